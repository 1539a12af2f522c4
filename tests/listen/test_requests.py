"""What `listen` accepts and stores."""

import hmac
import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook

from markov_rca.errors import InputError, TransientError
from markov_rca.listen.alerts import read_alerts
from markov_rca.listen.app import build_app
from markov_rca.pipeline.intake import record_alerts
from markov_rca.settings.root import Settings
from markov_rca.store.database import open_store
from markov_rca.store.schema import anomalies
from markov_rca.values import Scope
from tests.support.listener import TOKEN
from tests.support.receiver import SECRET

START = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=2)
END = START + timedelta(hours=1)
BEARER = {"authorization": f"Bearer {TOKEN}"}
PLAIN = {"client": "acme", "platform": "web", "event": "cart", "start": START.isoformat()}
BODY = json.dumps(PLAIN).encode()


def settings_with(**listen):
    events = {"type": "files", "path": "events.csv"}
    return Settings(timezone="Asia/Tokyo", events=events, listen={"token": TOKEN, "secret": SECRET, **listen})


class Door:
    def __init__(self, store, **listen):
        self.store, self.news, self.settings = store, [], settings_with(**listen)
        self.client = TestClient(build_app(store, self.settings, self.news.append))

    def post(self, content, headers=BEARER, **options):
        body = json.dumps(content) if isinstance(content, dict | list) else content
        return self.client.post("/alerts", content=body, headers=headers, **options)

    def stored(self):
        with self.store.reading() as connection:
            rows = connection.execute(anomalies.select().order_by(anomalies.c.event))
            return [(row.client, row.platform, row.event, row.start, row.end) for row in rows]


@pytest.fixture
def door(tmp_path):
    with open_store(f"sqlite:///{tmp_path}/rca.db") as store:
        yield Door(store)


def alert(status="firing", end="0001-01-01T00:00:00Z", **labels):
    return {
        "status": status,
        "labels": {"alertname": "Drop", "client": "acme", "platform": "web", "event": "cart", **labels},
        "annotations": {"summary": "Fewer events than usual"},
        "startsAt": f"{START:%FT%T}.000000000Z",
        "endsAt": end,
        "generatorURL": "http://127.0.0.1:9/graph",
        "fingerprint": "0123456789abcdef",
    }


def alertmanager(*alerts):
    """With every field that its documentation lists for version 4."""
    group = {"groupKey": "{}:{}", "groupLabels": {}, "commonLabels": {}, "commonAnnotations": {}}
    sender = {"version": "4", "receiver": "rca", "externalURL": "http://127.0.0.1:9", "truncatedAlerts": 0}
    return {**sender, **group, "status": "firing", "alerts": list(alerts)}


def grafana(*alerts):
    """With the fields that its documentation adds."""
    more = {"values": {"B": 4.5}, "silenceURL": "", "dashboardURL": "", "panelURL": "", "imageURL": ""}
    extra = {"version": "1", "orgId": 1, "title": "[FIRING:1]", "state": "alerting", "message": "**Firing**"}
    return alertmanager(*(each | more for each in alerts)) | extra


@pytest.mark.parametrize("sender", [alertmanager, grafana])
def test_an_alert_fires_repeats_and_resolves_as_one_anomaly(door, sender):
    for _ in range(2):
        assert door.post(sender(alert())).status_code == 202
    assert door.stored() == [("acme", "web", "cart", START, None)]
    for _ in range(2):
        door.post(sender(alert("resolved", END.isoformat())))
    door.post(sender(alert()))  # a retry that the all-clear overtook
    assert door.stored() == [("acme", "web", "cart", START, END)]
    assert door.news[2:] == [{Scope("acme", "web")}, set(), set()]


def test_an_alert_that_still_fires_long_after_its_all_clear_reopens(door):
    door.post(alertmanager(alert("resolved", END.isoformat())))
    later = datetime.now(UTC) + timedelta(hours=1)
    record_alerts(door.store, door.settings, read_alerts(BODY, door.settings, later).anomalies, later)
    assert door.stored()[0][4] is None


def test_each_alert_of_a_group_has_its_own_status(door):
    time_out = (END + timedelta(days=1)).isoformat()
    ended = alert("resolved", END.isoformat(), event="home")
    door.post(alertmanager(alert("resolved", END.isoformat()), alert(end=time_out, severity="low"), ended))
    assert [(row[2], row[4]) for row in door.stored()] == [("cart", None), ("home", END)]


def test_label_names_are_configurable(door):
    door = Door(door.store, labels={"client": "tenant", "platform": "app", "event": "metric"})
    door.post(grafana(alert(tenant="zeta", app="ios", metric="pay")))
    assert door.stored() == [("zeta", "ios", "pay", START, None)]


def test_missing_labels_mean_the_default_scope_and_the_alerts_name(door):
    door.post(alertmanager(alert() | {"labels": {"alertname": "checkout"}}))
    assert door.stored() == [("default", "default", "checkout", START, None)]


def test_grafanas_test_button_opens_no_incident(door):
    answer = door.post(grafana(alert(alertname="TestAlert", instance="Grafana")))
    assert (answer.status_code, door.stored()) == (202, [])


@pytest.mark.parametrize(
    "body",
    [
        PLAIN | {"end": END.isoformat()},
        [PLAIN | {"end": END.timestamp() * 1000, "note": "ignored", "expected": float("nan")}],
        PLAIN | {"endsAt": int(END.timestamp())},
        PLAIN | {"End": f"{END + timedelta(hours=9):%F %T}", "event": " cart "},
        json.dumps(PLAIN | {"end": END.isoformat()}).encode("utf-8-sig"),
        json.dumps(PLAIN | {"end": END.isoformat()}).encode("utf-16"),
    ],
)
def test_a_plain_anomaly_as_people_write_it(door, body):
    assert door.post(body).status_code == 202
    assert door.stored() == [("acme", "web", "cart", START, END)]


@pytest.mark.parametrize("end", [None, "", 0, "0001-01-01T00:00:00Z"])
def test_a_plain_anomaly_with_no_end_is_open(door, end):
    assert door.post(PLAIN | {"end": end}).json()["anomalies"][0]["end"] is None


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"7", "not a JSON object"),
        ({"event": "cart"}, "start is missing"),
        ({"alerts": [{"status": "firing"}]}, "no labels"),
        (PLAIN | {"start": "yesterday-ish"}, "yesterday-ish"),
        (PLAIN | {"end": "2001-01-01"}, "ends before it starts"),
        (PLAIN | {"client": "x" * 201}, "200 characters"),
        (PLAIN | {"event": {"$ne": 1}}, "event"),
        (PLAIN | {"event": "\ud800"}, "event"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_explained(door, body, named):
    answer = door.post(body)
    assert (answer.status_code, door.stored()) == (400, [])
    assert named in answer.json()["detail"]


def test_one_bad_alert_does_not_cost_its_group(door):
    answer = door.post(alertmanager(alert() | {"startsAt": None}, alert())).json()
    assert (answer["problems"], len(door.stored())) == (["Alert 1: start is missing."], 1)


def test_a_truncated_group_is_pointed_out(door):
    (problem,) = door.post(alertmanager(alert()) | {"truncatedAlerts": 3}).json()["problems"]
    assert "max_alerts" in problem


KEYS = st.sampled_from(["alerts", "labels", "event", "start", "end", "startsAt", "status", "observed"])
SCALARS = st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.just(START.isoformat())


@given(
    st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5), KEYS
)
def test_any_json_gives_sound_anomalies_or_a_plain_error(value, key):
    for content in (value, PLAIN | {key: value}, alertmanager(alert() | {key: value})):
        try:
            received = read_alerts(json.dumps(content).encode(), settings_with(), END)
        except InputError:
            continue
        assert all(each.event and (each.end or each.start) >= each.start for each in received.anomalies)


def standard_signature(body, age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    signature = Webhook(SECRET).sign("msg_1", at, body.decode())
    return {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": signature,
    }


def grafana_signature(body, age=None):
    stamp = {} if age is None else {"X-Grafana-Alerting-Timestamp": str(int(time.time()) - age)}
    signed = b"".join(f"{each}:".encode() for each in stamp.values()) + body
    return {"X-Grafana-Alerting-Signature": hmac.new(SECRET.encode(), signed, "sha256").hexdigest(), **stamp}


def test_each_way_to_authenticate(door):
    for headers in (
        BEARER,
        standard_signature(BODY),
        grafana_signature(BODY),
        grafana_signature(BODY, age=0),
    ):
        assert door.post(BODY, headers).status_code == 202
    assert door.post(BODY, {}, auth=("anyone", TOKEN)).status_code == 202


@pytest.mark.parametrize(("age", "end"), [(None, END), (0, None)])
def test_a_signature_with_no_time_cannot_be_replayed_to_reopen(door, age, end):
    ended = json.dumps(PLAIN | {"end": END.isoformat()}).encode()
    record_alerts(door.store, door.settings, read_alerts(ended, door.settings, END).anomalies, END)
    assert door.post(BODY, grafana_signature(BODY, age)).status_code == 202
    assert door.stored()[0][4] == end


def test_nor_to_record_a_change(door):
    body = b'{"title": "Release 5.2"}'
    for age, status in ((None, 401), (0, 202)):
        answer = door.client.post("/changes", content=body, headers=grafana_signature(body, age))
        assert answer.status_code == status


def test_a_status_is_read_in_any_case(door):
    door.post(PLAIN | {"status": " Resolved", "end": END.isoformat()})
    assert door.stored()[0][4] == END


def test_everyone_else_is_refused(door):
    for headers in (
        {},
        {"authorization": f"Bearer {TOKEN[:-1]}"},
        {"authorization": "Bearer é".encode()},
        {"authorization": "Basic !"},
        {"authorization": f"Bearer {SECRET}"},
        {"webhook-signature": "v1,"},
        standard_signature(BODY + b" "),
        standard_signature(BODY, age=600),
        grafana_signature(BODY + b" "),
        grafana_signature(BODY, age=600),
    ):
        assert door.post(BODY, headers).status_code == 401
    assert Door(door.store, token=None).post(BODY, {"authorization": "Bearer "}).status_code == 401
    assert door.stored() == []


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_past_the_limit_is_refused(door, is_chunked):
    body = BODY + b" " * 1000
    answer = Door(door.store, max_body="1kB").post(iter([body]) if is_chunked else body)
    assert (answer.status_code, door.stored()) == (413, [])


def test_what_cannot_be_stored_is_not_acknowledged(door, monkeypatch):
    def unreachable(_wait_seconds):
        raise TransientError("The store cannot be used.")

    monkeypatch.setattr(door.store, "transaction", unreachable)
    assert (door.post(PLAIN).status_code, door.news) == (503, [])


@pytest.mark.parametrize("name", ["DatasourceError", "DatasourceNoData"])
def test_a_failure_of_grafanas_own_query_is_no_anomaly(door, name):
    answer = door.post(alertmanager(alert(alertname=name)))
    assert (answer.status_code, door.stored()) == (202, [])
    assert name in answer.json()["problems"][0]


def test_an_alert_from_the_future_is_listed_as_a_problem(door):
    answer = door.post([PLAIN, {**PLAIN, "start": (START + timedelta(hours=4)).isoformat()}])
    (problem,) = answer.json()["problems"]
    assert problem.startswith("Alert 2: it starts in the future")


def test_a_locked_store_refuses_alerts_and_is_not_healthy(door, monkeypatch):
    for module in ("listen.app", "pipeline.intake"):
        monkeypatch.setattr(f"markov_rca.{module}.SENDER_WAIT_SECONDS", 0.05)
    with open_store(str(door.store.engine.url)) as other, other.transaction():
        assert (door.post(PLAIN).status_code, door.client.get("/health").status_code) == (503, 503)
    assert (door.post(PLAIN).status_code, door.client.get("/health").status_code) == (202, 200)
