"""The accuracy tables, from the results of the cases."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.accuracy.logs import REAL_LOGS
from benchmarks.accuracy.shapes import OF_SEVERAL_VALUES
from benchmarks.harness import print_table

Summary = Callable[[pd.Series], str]


def _share(values: pd.Series) -> str:
    return f"{values.explode().dropna().astype(float).mean():.1%}"


def _median(values: pd.Series) -> str:
    return f"{values.explode().dropna().astype(float).median():.1%}"


def _minutes(values: pd.Series) -> str:
    return f"{values.median():.1f} min"


def _seconds(values: pd.Series) -> str:
    return f"{values.mean():.2f} s"


def _mean(values: pd.Series) -> str:
    return f"{values.mean():.2f}"


def _count(values: pd.Series) -> str:
    return str(values.map(bool).sum())


def _f1(counts: pd.Series) -> str:
    right, extra, missed = np.sum(counts.tolist(), axis=0)
    return f"{2 * right / (2 * right + extra + missed):.2f}"


SINGLE = "group == 'single' and is_real"
UNTOUCHED = "variant == 'untouched' and group =="
FAULTY = "variant == 'single' and group =="
SHAPES, PLAIN_LOSSES = "group == 'shapes'", "group in ('single', 'segment', 'route') and touched >= 100"
SEVERAL_VALUES = f"variant in {[each.__name__ for each in OF_SEVERAL_VALUES]}"
# name: (which cases, which judgement, how it is summed up)
MEASURES: dict[str, tuple[str, str, Summary]] = {
    "named with a verdict, real logs": (SINGLE, "is_right", _share),
    "the same, 30+ sessions touched": (f"{SINGLE} and touched >= 30", "is_right", _share),
    "the same, 100+ sessions touched": (f"{SINGLE} and touched >= 100", "is_right", _share),
    "first in the list, verdict or not": (SINGLE, "is_listed_first", _share),
    "named by the largest raw delta": (SINGLE, "delta_is_right", _share),
    "named by a z-test": (SINGLE, "z_test_is_right", _share),
    "right, when it blames a step": (f"{SINGLE} and blames_a_step_first", "is_right", _share),
    "right kind, where the event is right": (SINGLE, "has_kind", _share),
    "slow steps named": ("variant == 'single' and true_kind == 'slow'", "is_right", _share),
    "a segment claimed where there is none": (SINGLE, "claims_segment", _share),
    "a second step blamed for one fault": (SINGLE, "has_extra_cause", _share),
    "median onset error, 100+ sessions touched": (f"{SINGLE} and touched >= 100", "onset_error", _minutes),
    "named, simulated sites": ("group == 'single' and not is_real", "is_right", _share),
    "named, one earlier week only": (f"{FAULTY} 'one_week'", "is_right", _share),
    "named, live windows": (f"{FAULTY} 'live'", "is_right", _share),
    "named, busy sites": (f"{FAULTY} 'busy'", "is_right", _share),
    "named, with an alert": ("group == 'alerted'", "is_right", _share),
    "a step blamed, untouched real windows": (
        f"{UNTOUCHED} 'untouched' and is_real",
        "blames_a_healthy_step",
        _share,
    ),
    "the same, real changes counted": (f"{UNTOUCHED} 'untouched' and is_real", "blames_a_step", _share),
    "any cause found in them, traffic too": (f"{UNTOUCHED} 'untouched' and is_real", "is_found", _share),
    "a step blamed, untouched, one earlier week only": (
        f"{UNTOUCHED} 'one_week'",
        "blames_a_healthy_step",
        _share,
    ),
    "the same, with real changes counted": (f"{UNTOUCHED} 'one_week'", "blames_a_step", _share),
    "a step blamed, untouched live windows": (f"{UNTOUCHED} 'live'", "blames_a_healthy_step", _share),
    "a step blamed, untouched simulated and busy sites": (
        "variant == 'untouched' and group != 'live' and not is_real",
        "blames_a_step",
        _share,
    ),
    "a step blamed for a new mix of users": ("group == 'mix'", "blames_a_healthy_step", _share),
    "a step blamed in an odd but healthy log": ("group == 'oddities'", "blames_a_healthy_step", _share),
    "shapes: right": (SHAPES, "is_right", _share),
    "shapes: cost within a factor of two": (SHAPES, "cost_is_close", _share),
    "shapes: median error of a stated cost": (SHAPES, "cost_errors", _median),
    "shapes: coverage of its 95% interval": (SHAPES, "cost_is_covered", _share),
    "plain faults of 100+ sessions: cost within a factor of two": (PLAIN_LOSSES, "cost_is_close", _share),
    "plain faults: median error of a stated cost": (PLAIN_LOSSES, "cost_errors", _median),
    "plain faults: coverage of its 95% interval": (PLAIN_LOSSES, "cost_is_covered", _share),
    "a loss claimed for a harmless change": ("group != 'process'", "claims_false_loss", _share),
    "several values or three attributes: overlap with the users hit": (SEVERAL_VALUES, "overlap", _mean),
    "segment faults: event and segment right": ("group == 'segment'", "has_segment", _share),
    "route faults: event and route right": ("group == 'route'", "has_route", _share),
    "two faults of 100+ sessions: both named": ("group == 'double'", "has_every_fault", _share),
    "same answer with the window moved by an hour": ("group == 'moved'", "is_steady", _share),
    "video incidents: F1 of the segments": ("group == 'video'", "segment_counts", _f1),
    "video incidents: called harmless": ("group == 'video'", "is_called_harmless", _share),
    "process changes: found, with no loss claimed": ("group == 'process'", "is_right", _share),
    "reports with a claim that the auditor refutes": ("number >= 0", "refuted", _count),
    "the same, on the days of the real logs": ("group == 'days'", "refuted", _count),
    "CPU time of an analysis": ("number >= 0", "seconds", _seconds),
}


def print_tables(results: list[dict]) -> None:
    cases = pd.DataFrame(results)
    cases = cases.reindex(columns=[*{*cases, "touched", "true_kind"}]).assign(
        is_real=cases["log"].isin(REAL_LOGS)
    )
    rows = [[name, _figure(cases.query(some), *how)] for name, (some, *how) in MEASURES.items()]
    print_table(["measure", "figure (cases)"], [row for row in rows if row[1]])

    if len(singles := cases.query("group == 'single' or group == 'untouched'")):
        rows = [
            [
                log,
                _figure(own.query("group == 'single'"), "is_right", _share),
                _figure(own.query("group == 'untouched'"), "blames_a_healthy_step", _share),
            ]
            for log, own in singles.groupby("log")
        ]
        print_table(["log", "named with a verdict", "a step blamed, untouched"], rows)
    if len(shapes := cases.query(SHAPES)):
        rows = [
            [
                name,
                _figure(own, "is_right", _share),
                _figure(own, "cost_is_close", _share),
                _tally(own["wrong"]),
            ]
            for name, own in shapes.groupby("variant", sort=False)
        ]
        worst = shapes["is_right"].astype(float).groupby(shapes["variant"]).mean().min()
        rows.append(["the worst shape", f"{worst:.1%}", "", ""])
        print_table(["shape", "right", "cost within a factor of two", "what was wrong"], rows)
    if "refuted" in cases and len(claims := cases["refuted"].explode().dropna()):
        print_table(["refuted claim", "times"], claims.str.partition(":")[0].value_counts().items())


def _figure(cases: pd.DataFrame, column: str, summary: Summary) -> str:
    values = cases[column].dropna() if column in cases else pd.Series()
    # A case has a cost for each goal.
    count = values.explode().count() if column.startswith("cost") else len(values)
    return f"{summary(values)} ({count})" if count else ""


def _tally(values: pd.Series) -> str:
    return ", ".join(f"{name} {count}" for name, count in values.value_counts().items())
