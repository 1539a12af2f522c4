"""The auditor passes what is true of a log, and refutes each doctored claim."""

from copy import deepcopy
from functools import cache

import pandas as pd
import pytest

import markov_rca
from benchmarks.accuracy.audit import audit
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events

START, END = pd.Timestamp("2026-06-30 14:00Z"), pd.Timestamp("2026-06-30 18:00Z")
HOUR, WEEK = pd.Timedelta(hours=1), pd.Timedelta(weeks=1)
ONSET, SAFARI = START + HOUR, {"browser": "Safari"}
FAULTS = {
    "healthy": None,
    "blocked": Fault("blocked", "checkout", ONSET, segment=SAFARI),
    "error": Fault("error", "payment", ONSET, other_event="notice"),
    "old": Fault("blocked", "payment", START - 4 * HOUR),
    "renamed": Fault("renamed", "search", ONSET, other_event="find"),
    "taken over": Fault("renamed", "search", ONSET, other_event="help"),
    "slow": Fault("slow", "cart", ONSET),
    "duplicate": Fault("duplicate", "cart", ONSET),
    "dead_end": Fault("dead_end", "cart", ONSET),
    "link": Fault("broken_link", "product", ONSET, route=("reviews",)),
    "traffic": Fault("traffic", None, ONSET, share=0.5),
    "gap": Fault("data_gap", None, ONSET, ONSET + HOUR),
}


@cache
def healthy(seed=0):
    days = [
        shop_events(START - lag - 5 * HOUR, END - lag + HOUR, 10_000, seed + lag.days)
        for lag in (WEEK, 0 * WEEK)
    ]
    return pd.concat(days, ignore_index=True)


@cache
def log_and_report(name):
    """Only the report's counts are the product's. Each test writes the claims."""
    events = inject(healthy(), FAULTS[name]) if FAULTS[name] else healthy()
    report = markov_rca.analyze(events, START, END).to_dict()
    return events, report | {"causes": [], "verdict": "insufficient_data", "summary": ""}


def cause(kind, event, onset=ONSET, **fields):
    blank = dict.fromkeys(["segment", "route", "related_event", "end", "strength"])
    blank |= {"summary": "", "is_solid": True, "preexisting": False, "impact": [], "evidence": []}
    return blank | {"kind": kind, "event": event, "onset": onset and onset.isoformat()} | fields


def loss(events, **fields):
    return {
        "event": "purchase",
        "change": -events,
        "low": -events - 10,
        "high": -events + 10,
        "share": None,
        "is_real": True,
    } | fields


def purchases(events, segment=None):
    rows = events[events.event.eq("purchase") & events.timestamp.between(ONSET, END)]
    return len(rows[rows.browser == segment["browser"]] if segment else rows)


def sorts(name, *causes, **fields):
    events, report = log_and_report(name)
    claims = {"causes": list(causes), "verdict": "cause_found"} if causes else {}
    return {claim.partition(":")[0] for claim in audit(report | claims | fields, events, ["purchase"])}


TRUE_CAUSES = {
    "blocked": cause("blocked", "checkout", segment=SAFARI, strength=1.0),
    "error": cause("error", "payment", related_event="notice", summary="Failing since 15:00 UTC."),
    "old": cause("blocked", "payment", None, preexisting=True, strength=1.0),
    "renamed": cause("renamed", "search", related_event="find", summary="Nothing real was lost."),
    "slow": cause("slow", "cart"),
    "duplicate": cause("duplicate", "cart"),
    "dead_end": cause("dead_end", "cart", strength=1.0),
    "link": cause("broken_link", "product", related_event="reviews", strength=1.0),
    "traffic": cause("traffic", None, summary="Traffic has been down 50% since 15:00 UTC."),
    "gap": cause("data_gap", None, summary="The log has no events at all from 15:00 UTC."),
}


@pytest.mark.parametrize("name", TRUE_CAUSES)
def test_a_cause_is_refuted_only_in_a_log_without_it(name):
    assert sorts(name, TRUE_CAUSES[name]) == set()
    # A wait that has not changed is as likely to be longer as shorter.
    assert name == "slow" or sorts("healthy", TRUE_CAUSES[name])


def test_a_step_that_got_faster_is_not_slow():
    events = inject(healthy(), Fault("slow", "cart", START - 2 * WEEK, ONSET))
    events = inject(events, Fault("slow", "cart", START - 2 * WEEK, ONSET, wait="after"))
    report = markov_rca.analyze(events, START, END).to_dict() | {
        "causes": [cause("slow", "cart")],
        "summary": "",
    }
    assert any(claim.startswith("step: cart is slow") for claim in audit(report, events))


def test_a_candidate_claims_nothing():
    candidate = cause("blocked", "checkout", strength=1.0, is_solid=False)
    assert sorts("healthy", candidate, verdict="no_clear_cause") == set()
    assert sorts("healthy", candidate) == {"verdict"}


@pytest.mark.parametrize(
    ("path", "sort"),
    [
        (("window", "events"), "count"),
        (("baseline", "sessions"), "count"),
        (("transitions", 3, "window_count"), "transition"),
        (("transitions", 3, "baseline"), "transition"),
        (("transitions", 3, "delta"), "transition"),
    ],
)
def test_an_exact_figure_may_not_be_off_by_one(path, sort):
    report = field = deepcopy(log_and_report("healthy")[1])
    for key in path[:-1]:
        field = field[key]
    field[path[-1]] += 1
    assert sorts("healthy", **report) == {sort}


def test_a_missing_transition_is_refuted():
    assert sorts("healthy", transitions=log_and_report("healthy")[1]["transitions"][1:]) == {"transition"}


def test_a_live_window_is_counted_as_it_is_cut_off():
    events = healthy()[healthy().timestamp < END]
    report = markov_rca.analyze(events, START, END, now=END).to_dict()
    assert report["provisional"]
    assert audit(report | {"causes": [], "verdict": "insufficient_data"}, events) == []


def test_a_fault_is_held_against_its_own_segment():
    chrome = TRUE_CAUSES["blocked"] | {"segment": {"browser": ["Chrome", "Edge"]}}
    assert sorts("blocked", chrome) == {"step"}


def test_a_loss_is_no_larger_than_the_counts_allow():
    lost = purchases(healthy(), SAFARI)
    assert sorts("blocked", TRUE_CAUSES["blocked"] | {"impact": [loss(lost)]}) == set()
    assert sorts("blocked", TRUE_CAUSES["blocked"] | {"impact": [loss(3 * lost)]}) == {"cost"}
    assert sorts("blocked", TRUE_CAUSES["blocked"] | {"impact": [loss(-lost)]}) == {"cost"}


@pytest.mark.parametrize("seed", range(100, 600, 100))
def test_noise_does_not_refute_a_true_loss(seed):
    events = inject(healthy(seed), Fault("blocked", "cart", ONSET, share=0.4), seed)
    lost = purchases(healthy(seed)) - purchases(events)
    true = cause("blocked", "cart", strength=0.4, impact=[loss(lost, low=-lost, high=-lost)])
    report = log_and_report("healthy")[1] | {"causes": [true]}
    # The counts are another log's.
    assert {claim.partition(":")[0] for claim in audit(report, events)} == {"count", "transition"}


def test_a_loss_counts_once():
    lost = purchases(healthy())
    twice = [
        TRUE_CAUSES["error"] | {"impact": [loss(lost, share=0.87)]},
        cause("other", "cart", impact=[loss(lost, share=1.0)]),
    ]
    assert sorts("error", *twice) == {"shares", "cost"}


def test_an_observed_count_is_the_raw_count_since_the_onset():
    seen = purchases(log_and_report("dead_end")[0])
    for observed, refuted in ((seen, set()), (seen + 1, {"observed"})):
        impact = loss(50, since=ONSET.isoformat(), observed=observed, expected=200)
        assert sorts("dead_end", TRUE_CAUSES["dead_end"] | {"impact": [impact]}) == refuted


def test_nothing_is_lost_only_if_the_goals_held():
    outage = cause("renamed", "payment", related_event="notice", summary="Nothing real was lost.")
    assert sorts("error", outage) == {"nothing lost"}


def test_a_new_name_was_absent_before():
    assert sorts("taken over", cause("renamed", "search", related_event="help")) == {"new name"}


def test_a_step_that_keeps_its_count_among_new_visitors_is_not_renamed():
    events = healthy()
    new = events[events.user.isin(events.user[events.event == "search"]) & (events.timestamp >= ONSET)]
    events = pd.concat([events, new.assign(user=new.user + "b", event=new.event.replace("search", "find"))])
    report = log_and_report("healthy")[1] | {"causes": [TRUE_CAUSES["renamed"]]}
    assert any(claim.startswith("new name: search is renamed") for claim in audit(report, events))


def test_a_step_whose_count_rose_is_not_failing():
    events = inject(healthy(), Fault("traffic", None, START - 2 * WEEK, START - WEEK / 2, share=0.6))
    events = inject(events, Fault("blocked", "cart", ONSET, share=0.3))
    report = log_and_report("healthy")[1] | {"causes": [cause("blocked", "cart")]}
    assert any(claim.startswith("step: cart is blocked") for claim in audit(report, events))


@pytest.mark.parametrize("minutes", [-30, 30])
def test_an_onset_is_near_the_first_error(minutes):
    onset = ONSET + pd.Timedelta(minutes=minutes)
    assert sorts("error", cause("error", "payment", onset, related_event="notice")) == {"onset"}


def test_an_old_fault_is_not_new_nor_a_new_one_old():
    assert sorts("old", cause("blocked", "payment", START)) == {"onset"}
    assert sorts("error", cause("blocked", "payment", None, preexisting=True)) == {"onset"}


@pytest.mark.parametrize("size", ["down 15%", "up 97%", "up 9.1-fold"])
def test_a_traffic_figure_is_that_of_the_sessions(size):
    assert sorts("traffic", cause("traffic", None, summary=f"Traffic is {size}.")) == {"traffic"}


def test_traffic_is_compared_where_the_log_covers_both_periods():
    events = healthy()[healthy().timestamp >= END - WEEK - HOUR]
    report = log_and_report("healthy")[1] | {
        "causes": [cause("traffic", None, START, summary="It is up 4-fold.")]
    }
    assert any(claim.startswith("traffic") for claim in audit(report, events))


def test_a_real_fall_is_never_passed_over():
    quiet = {"verdict": "no_clear_cause", "summary": "Nothing stands out from ordinary variation."}
    assert sorts("healthy", **quiet) == set()
    assert sorts("old", **quiet | {"summary": "purchase is down, and the cause is unknown."}) == set()
    assert sorts("error", **quiet) == {"nothing stands out"}


def test_an_alert_keeps_its_raw_count_and_direction():
    events, report = log_and_report("traffic")
    seen = int((events.event.eq("home") & events.timestamp.between(START, END)).sum())

    def alerted(**fields):
        alert = {"event": "home", "start": START, "end": END, "expected": 2 * seen, "observed": seen}
        return {"incident": report["incident"] | {"anomalies": [alert | {"direction": "down"} | fields]}}

    assert sorts("traffic", **alerted()) == set()
    assert sorts("traffic", **alerted(observed=seen - 1)) == {"alert"}
    assert sorts("traffic", **alerted(direction="up")) == {"alert"}
    assert sorts("traffic", **alerted(), verdict="no_clear_cause") == {"nothing stands out"}


@pytest.mark.parametrize(
    ("text", "refuted"),
    [
        ("Failing since 15:00; that explains 60% of the drop in purchase, about 100 events.", set()),
        ("Failing since 15:40.", {"sentence"}),
        ("That cost about 700 purchase events.", {"sentence"}),
        ("That explains all of the drop in purchase, about 100 events.", {"sentence"}),
        ("That explains 60% of the rise in purchase, about 100 events.", {"sentence"}),
    ],
)
def test_a_sentence_quotes_the_fields(text, refuted):
    assert (
        sorts("error", TRUE_CAUSES["error"] | {"summary": text, "impact": [loss(100, share=0.6)]}) == refuted
    )


def test_evidence_quotes_the_raw_counts():
    evidence = ["notice was logged 12 times, against 0 in the baseline."]
    assert sorts("error", TRUE_CAUSES["error"] | {"evidence": evidence}) == {"sentence"}
