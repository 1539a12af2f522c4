import json

import pandas as pd
import polars as pl
import pytest

import markov_rca
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events

START, END = "2026-06-30 12:00", "2026-06-30 18:00"
ALERTS = pd.DataFrame({"event": ["checkout", "help"], "start": [START, "2026-06-30 03:00"]}).assign(
    end=[END, "2026-06-30 05:00"]
)


@pytest.fixture(scope="module")
def events():
    return inject(shop_events("2026-06-22", "2026-07-01", 5000), Fault("blocked", "checkout", START, END))


@pytest.fixture(scope="module")
def report(events):
    return markov_rca.analyze(events, START, END)


def test_every_public_name_loads():
    assert [getattr(markov_rca, name).__name__ for name in markov_rca.__all__] == markov_rca.__all__


def test_the_report_is_plain_json_and_keeps_both_matrices(events, report):
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["schema_version"] == 1
    comparison = markov_rca.compare(events, START, END)
    for name in ("window", "baseline", "delta"):
        matrix = getattr(comparison, name)
        pd.testing.assert_frame_equal(
            report.matrix(name).loc[matrix.index, matrix.columns], matrix, check_index_type=False
        )


def test_row_order_and_the_kind_of_frame_change_nothing(events, report):
    shuffled = events.sample(frac=1, random_state=1)
    untouched = shuffled.copy()
    assert markov_rca.analyze(shuffled, START, END) == report
    assert markov_rca.analyze(pl.from_pandas(shuffled), START, END) == report
    pd.testing.assert_frame_equal(shuffled, untouched)


def test_anomalies_alone_give_the_window(events):
    assert markov_rca.analyze(events, anomalies=ALERTS[:1]).cause.event == "checkout"
    assert len(markov_rca.analyze_incidents(events, ALERTS)) == 2
    with pytest.raises(markov_rca.InputError, match="2 incidents"):
        markov_rca.analyze(events, anomalies=ALERTS)


def test_alerts_of_one_scope_fit_events_that_name_none(events):
    alerts = ALERTS.assign(platform=["web", "ios"])
    assert markov_rca.analyze(events, anomalies=alerts[:1]).cause.event == "checkout"
    assert markov_rca.analyze(events, anomalies=alerts, platform="web").incident.platform == "web"
    with pytest.raises(markov_rca.InputError, match="same client and platform"):
        markov_rca.analyze_incidents(events, alerts)


def test_a_segment_may_have_several_values_and_none(events):
    events = events.assign(browser=events["browser"].replace("Edge", None), is_new=True)
    window = events[events["timestamp"].between(f"{START}Z", f"{END}Z", inclusive="left")]
    report = markov_rca.analyze(events, START, END, segment={"browser": ["Safari", None], "is_new": True})
    assert report.window.events == (window["browser"].fillna("Safari") == "Safari").sum()


def test_a_segment_narrows_the_analysis(events):
    safari = events[events.browser == "Safari"]
    narrowed = markov_rca.analyze(events, START, END, segment={"browser": "Safari"})
    assert narrowed.transitions == markov_rca.analyze(safari, START, END).transitions


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timezone": "Mars"}, "Unknown time zone"),
        ({"rank": "size"}, "rank"),
        ({"user_colum": "id"}, "user_column"),
        ({"now": "soon"}, "soon"),
        ({"session_gap": 30}, "unit"),
    ],
)
def test_a_wrong_option_is_named(events, options, cause):
    with pytest.raises(ValueError, match=cause):
        markov_rca.analyze(events, START, END, **options)
