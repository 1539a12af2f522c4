"""Who is woken for what, from the events to the services."""

import re
from pathlib import Path

import pandas as pd
import pytest
import yaml

import markov_rca
from tests.support.receiver import Receiver
from tests.support.site import at, log_with

MANUAL = (Path(__file__).parents[2] / "docs/notifications.md").read_text(encoding="utf-8")


def with_a_rise():
    more = log_with(sessions_per_day=3000, seed=2)
    more = more[more.timestamp.between(at(14), at(20))]
    return pd.concat([log_with(), more.assign(user="new-" + more.user.astype(str))]).astype({"user": str})


CASES = {
    "a rise": (with_a_rise, 14, "info"),
    "nothing": (log_with, 14, "info"),
    "lost tracking": (lambda: log_with(("tracking_lost", "cart", 14, None)), 14, "warning"),
    "a new name": (lambda: log_with(("renamed", "cart", 14, None)), 14, "warning"),
    "a day of silence": (lambda: log_with(("data_gap", None, -3.5, None)), -3.5, "critical"),
    "three minutes' wait": (
        lambda: log_with(("slow", "payment", 14, None, {"seconds": 180})),
        14,
        "critical",
    ),
    "an outage": (lambda: log_with(("blocked", "checkout", 14, None)), 14, "critical"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_manual_s_entries_and_the_old_one_page_for_harm_alone(site, receiver, monkeypatch, case):
    events, start, severity = CASES[case]
    monkeypatch.setenv("PAGERDUTY_KEY", "k" * 32)
    pager = yaml.safe_load(re.search(r"- (\{type: pagerduty.*\})", MANUAL)[1])
    with Receiver() as new, Receiver() as old, Receiver() as chat:
        site.configure(
            analysis={"goals": ["purchase"]},
            notify=[
                {"type": "webhook", "url": receiver.url},
                {"type": "slack", "url": chat.url},
                pager | {"url": new.url},
                pager | {"url": old.url, "name": "old", "verdicts": ["cause_found"], "min_impact": 50},
            ],
        )
        site.write_events(events())
        site.alert("purchase", start)
        site.run(20)
    assert [body["data"]["severity"] for body in receiver.taken] == [severity]
    assert [body["text"].split(":")[0] for body in chat.taken] == [f"{severity.upper()} acme/web"] * (
        severity != "info"
    )
    for pages in (new.taken, old.taken):
        assert [body["payload"]["summary"][:18] for body in pages] == ["CRITICAL acme/web:"] * (
            severity == "critical"
        )


@pytest.mark.parametrize(("direction", "severity"), [("down", "warning"), ("up", "info")])
def test_an_unexplained_alert_is_a_warning_if_it_is_of_a_fall(direction, severity):
    alert = {"event": "search", "start": at(14), "end": at(17), "direction": direction}
    report = markov_rca.analyze(log_with(), anomalies=[alert])
    assert (report.verdict, report.severity) == ("no_clear_cause", severity)


def test_a_goal_that_is_clearly_down_is_critical_with_no_cause():
    events = log_with(("blocked", "purchase", 14, None)).assign(revenue=20, currency="EUR")
    found = markov_rca.analyze(events, at(14), at(20), goals=["purchase"], value="revenue")
    report = found.model_copy(update={"verdict": "no_clear_cause", "causes": []})
    assert report.severity == "critical"
    assert report.cost.most_events == report.changes[0].expected > 30
    assert [(each.unit, each.amount) for each in report.cost.money] == [
        ("EUR", pytest.approx(20 * report.cost.most_events))
    ]
    assert f"{report.cost.money[0].amount:,.0f} EUR" in str(report)


@pytest.mark.parametrize(
    ("faults", "zone", "severity"),
    [
        ([("traffic", None, 0, None, {"share": 0.85})], "UTC", "warning"),
        ([("traffic", None, 4, None, {"share": 0.75})], "America/New_York", "warning"),
        ([("traffic", None, 4, None, {"share": 0.75})], "UTC", "critical"),
        ([("traffic", None, 0, None, {"share": 0.6}), ("blocked", "payment", 9, None)], "UTC", "critical"),
    ],
)
def test_a_day_that_is_quiet_from_its_start_pages_nobody_unless_a_step_breaks(faults, zone, severity):
    events = log_with(*faults, sessions_per_day=3000)
    report = markov_rca.analyze(events, at(faults[0][2]), at(18), goals=["purchase"], timezone=zone)
    assert report.severity == severity
    assert "data_gap" not in [each.kind for each in report.causes]
