"""What passes would have sent, on a simulated clock."""

import json
from datetime import timedelta

import pandas as pd
import pytest

import markov_rca
from markov_rca.diagnosis.findings import Change
from markov_rca.pipeline.publishing import is_borne_out
from markov_rca.pipeline.run import run_pass
from markov_rca.reporting.report import Report
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.cli import markov_rca as run
from tests.support.counts import HOUR, at
from tests.support.watching import Arriving, live_messages

START, ONSET, END = at("2026-06-09 13:30"), at("2026-06-09 14:00"), at("2026-06-09 17:30")
SAFARI = Fault("blocked", "add_to_cart", ONSET, ONSET + 1.5 * HOUR, segment={"browser": "Safari"})
NOWHERE = {"type": "webhook", "url": "http://127.0.0.1:9/never-called"}
DATABASE = {"type": "mongodb", "database": "never", "collection": "opened"}


@pytest.fixture(scope="module")
def healthy():
    return shop_events("2026-06-01", END, 5000, seed=4).drop(columns=["country", "app_version"])


@pytest.fixture(scope="module")
def broken(healthy):
    return inject(healthy, SAFARI)


@pytest.fixture(scope="module")
def messages(broken):
    return markov_rca.replay(broken, START, END, goals=["purchase"])


def sent_at(message):
    return pd.Timestamp(message["timestamp"])


def cause(message):
    first = message["data"]["causes"][0]
    return first["kind"], first["event"], first["segment"]


def test_a_fault_in_one_segment_is_named_soon_and_resolved_after_its_end(messages):
    opened, *_, resolved = messages
    assert (opened["type"], resolved["type"]) == ("incident.opened", "incident.resolved")
    assert cause(opened) == ("blocked", "add_to_cart", {"browser": "Safari"})
    assert ONSET < sent_at(opened) <= ONSET + timedelta(minutes=40)
    assert sent_at(resolved) > SAFARI.end


def test_cutting_the_log_at_a_message_leaves_it_unchanged(broken, messages):
    for message in (messages[0], messages[-1]):
        cut = broken[broken["timestamp"] < sent_at(message)]
        assert message in markov_rca.replay(cut, START, sent_at(message), goals=["purchase"])


def test_live_passes_send_the_same(broken, messages, configure):
    settings = configure(events=DATABASE, notify=[NOWHERE], analysis={"goals": ["purchase"]})
    assert live_messages(settings, Arriving(broken), START, END) == messages


def test_analyze_backfill_and_replay_find_the_same_incidents(broken, messages, configure, tmp_path):
    broken.to_parquet(tmp_path / "events.parquet")
    settings = configure(analysis={"goals": ["purchase"]})
    analysed, backfilled = (
        {each.incident.id: (each.incident.start, each.incident.end, each.summary) for each in reports}
        for reports in (
            markov_rca.analyze_incidents(broken, goals=["purchase"]),
            run_pass(settings, at("2026-06-01"), END, mode="quiet").reports,
        )
    )
    assert analysed == backfilled
    assert pd.Timestamp(messages[0]["data"]["incident"]["start"]) in [
        start for start, *_ in analysed.values()
    ]


def test_an_anomaly_that_the_diagnosis_does_not_bear_out_is_not_announced(healthy):
    keen = {"detection": {"sensitivity": "high"}}
    assert len(markov_rca.detect(healthy, "2026-06-08", END, **keen))
    assert markov_rca.replay(healthy, "2026-06-08", END, **keen) == []


def test_alerts_from_upstream_are_replayed_as_they_would_have_come(broken):
    alert = {"event": "cart", "start": ONSET + HOUR, "end": ONSET + 1.3 * HOUR}
    opened = markov_rca.replay(broken, START, ONSET + 1.5 * HOUR, anomalies=[alert])[0]
    assert sent_at(opened) == alert["start"] + timedelta(minutes=5)
    assert [(each["event"], each["end"]) for each in opened["data"]["incident"]["anomalies"]] == [
        ("cart", None)
    ]


def test_the_command_lists_messages_and_totals_and_stores_nothing(broken, messages, configure, tmp_path):
    broken.to_parquet(tmp_path / "events.parquet")
    configure(notify=[NOWHERE], analysis={"goals": ["purchase"]})
    before, times = set(tmp_path.iterdir()), ["--start", START.isoformat(), "--end", END.isoformat()]
    assert (
        json.loads(run("replay", "--config", tmp_path / "config.yaml", *times, "-f", "json").stdout)
        == messages
    )
    assert set(tmp_path.iterdir()) == before
    lines = [line.split() for line in run("replay", tmp_path / "events.parquet", *times).stdout.splitlines()]
    assert ["2026-06-08", str(len(messages)), "0", "0", str(len(messages)), "1"] in lines


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segment": {"browser": "Safari"}}, "leave those options out"),
        ({"start": END, "end": START}, "swap them"),
    ],
)
def test_what_cannot_be_replayed_is_explained(healthy, options, message):
    with pytest.raises(markov_rca.InputError, match=message):
        markov_rca.replay(healthy[:100], **options)


def test_a_quiet_day_that_is_listed_as_a_holiday_sends_nothing(healthy):
    quiet = inject(healthy, Fault("traffic", None, "2026-06-09", share=0.8))
    assert len(markov_rca.detect(quiet, "2026-06-09", END))
    assert markov_rca.replay(quiet, "2026-06-09", END, goals=["purchase"], holidays=["2026-06-09"]) == []


def test_an_old_gap_to_the_baseline_bears_out_no_anomaly(messages):
    report = Report.model_validate(messages[0]["data"])

    def is_news(**changes):
        causes = [report.causes[0].model_copy(update=changes)]
        conversions = [each for each in report.incident.anomalies if each.previous]
        halved = [Change(event="login", is_goal=True, observed=50, expected=100, low=70, high=130)]
        changed = report.model_copy(update={"causes": causes, "changes": halved})
        return is_borne_out(changed.with_incident(anomalies=conversions))

    assert is_news() and is_news(preexisting=True)
    assert not is_news(preexisting=True, onset=None)
    assert not is_news(score=4)
