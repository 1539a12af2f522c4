"""What each kind of destination is sent. The schemas here restate each service's documented rules."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator, validate
from standardwebhooks import Webhook
from standardwebhooks.webhooks import WebhookVerificationError

from markov_rca.notify.destinations import problem_with, slack
from markov_rca.notify.message import OPENED, Message
from tests.support.cli import markov_rca
from tests.support.desk import DASHBOARD, NOW, hook, report
from tests.support.receiver import SECRET
from tests.support.reports import FOREIGN, FUNNEL, HOSTILE, make_report

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
LINK = f"{DASHBOARD}/?incident=inc-1"
TITLE = "CRITICAL acme/web: "
PINGS = "<!channel> <@U1> @everyone <http://127.0.0.1:9|x> [x](http://127.0.0.1:9) & co"
AWKWARD_NAMES = [FOREIGN, HOSTILE, [name + "<&>🛒" * 2000 for name in FUNNEL]]


def text(most):
    return {"type": "string", "minLength": 1, "maxLength": most}


def slack_text(most):
    kinds = {"enum": ["plain_text", "mrkdwn"]}
    return {"required": ["type", "text"], "properties": {"type": kinds, "text": text(most)}}


SLACK = {
    "required": ["text", "blocks"],
    "properties": {
        "text": text(4000),
        "blocks": {
            "maxItems": 50,
            "items": {
                "anyOf": [{"required": ["text"]}, {"required": ["fields"]}],
                "additionalProperties": False,
                "properties": {
                    "type": {"const": "section"},
                    "text": slack_text(3000),
                    "fields": {"minItems": 1, "maxItems": 10, "items": slack_text(2000)},
                },
            },
        },
    },
}
PAGERDUTY = {
    "required": ["routing_key", "event_action", "dedup_key"],
    "if": {"properties": {"event_action": {"const": "trigger"}}},
    "then": {"required": ["payload"]},
    "additionalProperties": False,
    "properties": {
        "routing_key": text(32),
        "event_action": {"enum": ["trigger", "acknowledge", "resolve"]},
        "dedup_key": text(255),
        "client": {"type": "string"},
        "links": {"type": "array", "items": {"required": ["href"]}},
        "payload": {
            "required": ["summary", "source", "severity"],
            "additionalProperties": False,
            "properties": {
                "summary": text(1024),
                "severity": {"enum": ["critical", "error", "warning", "info"]},
                "custom_details": {"type": "object"},
                **{
                    name: {"type": "string"}
                    for name in ("source", "timestamp", "component", "group", "class")
                },
            },
        },
    },
}
CHANGE_EVENT = {
    "required": ["routing_key", "payload"],
    "propertyNames": {"enum": ["routing_key", "payload", "links"]},
    "properties": {
        "payload": {
            "required": ["summary"],
            "propertyNames": {"enum": ["summary", "source", "timestamp", "custom_details"]},
            "properties": {"summary": text(1024)},
        }
    },
}


def pagerduty(receiver, **more):
    return {"type": "pagerduty", "url": receiver.url, "routing_key": "k" * 32, **more}


def apprise(receiver):
    return {"type": "apprise", "url": f"json://127.0.0.1:{receiver.port}/hook"}


def named(event):
    return [*FUNNEL[:4], event, *FUNNEL[5:]]


@pytest.mark.parametrize(("name", "options"), [("report", []), ("webhook", ["--webhook"])])
def test_the_published_schemas_are_current(name, options):
    current = json.loads(markov_rca("schema", *options).stdout)
    Draft202012Validator.check_schema(current)
    fix = f"run: markov-rca schema {' '.join(options)} > docs/schemas/{name}.json"
    assert json.loads((SCHEMAS / f"{name}.json").read_text()) == current, fix


def test_a_webhook_is_signed_and_holds_the_report(desk, receiver):
    desk.configure(hook(receiver, secret=SECRET))
    desk.tell(told := report(names=FOREIGN))
    (call,) = receiver.calls
    body = Webhook(SECRET).verify(call.body, call.headers)
    assert body == {"type": OPENED, "timestamp": f"{NOW:%FT%TZ}", "data": told.to_dict(), "url": LINK}
    validate(body, json.loads((SCHEMAS / "webhook.json").read_text()))
    validate(body["data"], json.loads((SCHEMAS / "report.json").read_text()))
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(call.body.replace(b"Safari", b"Chrome"), call.headers)


def test_a_huge_report_loses_only_its_lowest_transitions(desk, receiver):
    desk.configure(hook(receiver))
    huge = make_report(extra_states=1500, incident={"status": "open"})
    desk.tell(huge)
    (body,) = receiver.taken
    kept = body["data"]["transitions"]
    assert 490_000 < len(receiver.calls[0].body) <= 500_000
    assert kept == huge.to_dict()["transitions"][: -body["omitted_transitions"]]


def test_slack_leads_with_the_severity_and_the_client_and_links_to_the_report(desk, receiver):
    desk.configure({"type": "slack", "url": receiver.url})
    desk.tell(report(), report("resolved"), report("resolved", id="inc-2"))
    leads = [body["blocks"][0]["text"]["text"] for body in receiver.taken]
    assert leads == [TITLE + state + report().summary for state in ("", "Resolved. ", "Already over. ")]
    assert receiver.taken[0]["text"] == leads[0]
    assert receiver.taken[0]["blocks"][-1]["text"]["text"] == f"<{LINK}|Open the report>"


@given(st.text("<>&!@|#*_ \n\0é🛒amp;", min_size=1, max_size=30), st.sampled_from([1, 100, 3000]))
def test_no_name_is_markup_to_slack_or_breaks_its_limits(name, repeats):
    told = report(names=named(PINGS + name * repeats), client=name)
    payload = slack.payload(Message(type=OPENED, timestamp=NOW, data=told))
    validate(payload, SLACK)
    sent = json.dumps(payload)
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", sent)
    assert "&lt;!channel&gt;" in payload["text"]
    assert '"type": "mrkdwn"' not in sent


def test_pagerduty_triggers_and_resolves_on_one_key(desk, receiver):
    desk.configure(pagerduty(receiver, severity="error"))
    desk.tell(report(), report(cause={"kind": "slow"}), report("resolved"))
    assert [(body["event_action"], body["dedup_key"]) for body in receiver.taken] == [
        (action, "inc-1") for action in ("trigger", "trigger", "resolve")
    ]
    first = receiver.taken[0]
    assert first["payload"]["summary"] == TITLE + report().summary
    assert (first["payload"]["severity"], first["links"][0]["href"]) == ("error", LINK)


@pytest.mark.parametrize("names", AWKWARD_NAMES)
def test_pagerduty_pages_nobody_for_what_is_over_or_harmless(desk, receiver, names):
    desk.configure(pagerduty(receiver, url=f"{receiver.url}/v2/enqueue", min_severity="info"))
    harmless = {"kind": "traffic", "impact": []}
    desk.tell(
        report("resolved", names=names), report(id="inc-2", cause=harmless), report(id="inc-3", names=names)
    )
    assert [call.path for call in receiver.calls] == ["/hook/v2/change/enqueue"] * 2 + ["/hook/v2/enqueue"]
    for call, schema in zip(receiver.calls, (CHANGE_EVENT, CHANGE_EVENT, PAGERDUTY), strict=True):
        validate(call.json, schema)
        assert len(call.body) < 512_000
    assert receiver.taken[2]["payload"]["severity"] == "critical"


def test_apprise_leads_with_the_cause_and_pings_nobody(desk, receiver):
    desk.configure(apprise(receiver))
    desk.tell(report(), report(id="inc-2", names=named(PINGS)))
    plain, hostile = (body["message"] for body in receiver.taken)
    assert plain.splitlines()[:2] == [TITLE + report().summary, LINK]
    assert "everyone" in hostile
    assert not re.search(r"<[!@h]|@everyone|\]\(", hostile)


def test_apprise_follows_no_redirect(desk, receiver, other):
    desk.configure(apprise(receiver))
    receiver.answer = lambda call: (307, {"Location": other.url})
    desk.tell(report())
    assert (other.calls, desk.states()) == ([], ["pending"])


def test_a_url_that_apprise_does_not_know_is_found_without_sending(desk, receiver):
    desk.configure({"type": "apprise", "url": "nosuchservice://127.0.0.1"}, apprise(receiver))
    unknown, known = map(problem_with, desk.settings.notify)
    assert "does not know" in unknown
    assert (known, receiver.calls) == (None, [])


def test_no_kind_of_destination_links_a_client_to_the_dashboard(desk, receiver):
    kinds = [hook(receiver), {"type": "slack", "url": receiver.url}, pagerduty(receiver), apprise(receiver)]
    desk.configure(*({**each, "clients": "acme"} for each in kinds))
    desk.tell(report())
    assert len(receiver.calls) == 4
    assert not any(DASHBOARD.encode() in call.body for call in receiver.calls)
