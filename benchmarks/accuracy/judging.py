"""Holding a report, as `to_dict()` gives it, against the truth."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy.sessions import MINUTE, in_segment, listed
from benchmarks.accuracy.truth import HARMLESS, Change, Truth

LEAST_OVERLAP = 0.8  # for a shape's segment to be right
LEAST_COST = 20  # goal events, lost or claimed, for a cost to be scored
_NO_STEP = ("traffic", "bots", "data_gap")


def judge(report: dict, truth: Truth) -> dict[str, Any]:
    """A question that does not apply is left out. A report is right only with a verdict."""
    causes = named_causes(report)
    blamed = [each for each in causes if each["kind"] not in _NO_STEP]
    unknown = [each for each in blamed if not _is_a_real_change(each, truth)]
    judgement = {
        "is_found": bool(causes),
        "blames_a_step": bool(blamed),
        "blames_a_healthy_step": bool(unknown),
        "blames_a_step_first": bool(causes) and causes[0] in blamed,
    }
    if truth.segments is not None:
        judgement |= _segments(blamed, truth.segments)
    if truth.changes:
        judgement |= _changes(report, causes, truth)
        judgement["has_extra_cause"] = len(unknown) > len(truth.changes)
    return judgement


def named_causes(report: dict) -> list[dict]:
    """The verdict's cause, and the other solid ones that are new."""
    if report["verdict"] != "cause_found":
        return []
    first, *others = report["causes"]
    return [first, *(each for each in others if each["is_solid"] and not each["preexisting"])]


def answer(report: dict) -> list:
    """What must not change when the window moves."""
    return [[each[key] for key in ("kind", "event", "segment")] for each in named_causes(report)[:1]]


def _is_a_real_change(cause: dict, truth: Truth) -> bool:
    return cause["event"] in truth.real_changes or (
        cause["kind"] == "inserted" and cause["related_event"] in truth.real_changes
    )


def _has_event(cause: dict, change: Change) -> bool:
    is_newcomer = change.newcomer is not None and change.newcomer in (cause["event"], cause["related_event"])
    return cause["event"] in change.events or is_newcomer


def _changes(report: dict, causes: list[dict], truth: Truth) -> dict[str, Any]:
    change, first = truth.changes[0], causes[0] if causes else None
    has_event = first is not None and any(_has_event(first, each) for each in truth.changes)
    costs = _costs(causes, truth)
    judgement = {
        "touched": min(each.touched for each in truth.changes),
        "true_kind": change.kind,
        "has_event": has_event,
        "is_listed_first": any(_has_event(each, change) for each in report["causes"][:1]),
        "has_every_fault": all(any(_has_event(each, one) for each in causes) for one in truth.changes),
        "has_segment": has_event and _as_sets(first["segment"]) == _as_sets(change.segment),
        "claims_segment": first is not None and first["segment"] is not None,
        "has_route": has_event and tuple(first["route"] or ()) == change.route,
        **costs,
        **_simple_methods(report, change),
    }
    if change.exposed is not None:
        judgement["overlap"] = _overlap([each for each in causes if _has_event(each, change)], change)
    if has_event:
        judgement["has_kind"] = first["kind"] == change.kind
        # With no onset, a cause is as old as the window.
        onset = pd.Timestamp(first["onset"] or report["window"]["start"])
        judgement["onset_error"] = abs(onset - change.onset) / MINUTE
    faults = {
        "verdict": first is None,
        "event": not has_event,
        "kind": has_event and change.kinds is not None and first["kind"] not in change.kinds,
        "segment": judgement.get("overlap", 1) < LEAST_OVERLAP,
        "course": has_event and change.course not in (None, first.get("course", "step")),
        "onset": has_event and not _began_in_time(first, change),
        # The plain faults are right by their event alone, and their kind is a measure of its own.
        "loss": change.kind is None and costs.get("claims_false_loss", False),
    }
    wrong = next((name for name, is_wrong in faults.items() if is_wrong), None)
    return judgement | {"is_right": wrong is None, "wrong": wrong}


def _began_in_time(cause: dict, change: Change) -> bool:
    if change.latest_onset is None:
        return True
    if cause["onset"] is None:  # "since before this window" is right only if it is so
        return cause["preexisting"] and change.onset < change.latest_onset - 120 * MINUTE
    return change.onset - 120 * MINUTE <= pd.Timestamp(cause["onset"]) <= change.latest_onset


def _as_sets(segment: dict | None) -> dict[str, set[str]]:
    return {name: set(listed(values)) for name, values in (segment or {}).items()}


def _overlap(causes: list[dict], change: Change) -> float:
    """Jaccard's index of the users in the segments named and in the true one, among those exposed."""
    hit = in_segment(change.exposed, change.segment)
    named = np.any([in_segment(change.exposed, each["segment"]) for each in causes] or [hit & False], axis=0)
    return float((hit & named).sum() / (hit | named).sum())


def _costs(causes: list[dict], truth: Truth) -> dict[str, Any]:
    """A goal's cost is the sum over the causes named. The log's own swings in traffic are no part of it."""
    if truth.costs is None:
        return {}
    causes = [each for each in causes if each is causes[0] or each["kind"] != "traffic"]
    impacts = [each for cause in causes for each in cause["impact"] if each["is_real"]]
    if truth.is_harmless:
        return {
            "claims_false_loss": any(each["event"] in truth.costs and each["high"] < 0 for each in impacts)
        }
    scores: dict[str, list] = {"costs": [], "cost_is_close": [], "cost_errors": [], "cost_is_covered": []}
    for goal, true in truth.costs.items():
        own = [each for each in impacts if each["event"] == goal]
        claimed, low, high = (sum(each[key] for each in own) for key in ("change", "low", "high"))
        if min(true, claimed) <= -LEAST_COST:
            scores["costs"].append([goal, true, claimed, low, high])
            scores["cost_is_close"].append(2 * true <= claimed <= true / 2)
            if own:
                scores["cost_errors"].append(abs(claimed - true) / max(abs(true), 1))
                scores["cost_is_covered"].append(low <= true <= high)
    return scores


def _segments(causes: list[dict], labels: list[dict[str, str]]) -> dict[str, Any]:
    """A segment of several values stands for each of its combinations, and counts only if it is exact."""
    segments = [each["segment"] for each in causes if each["segment"]]
    named = {
        frozenset(zip(segment, values, strict=True))
        for segment in segments
        for values in product(*map(listed, segment.values()))
    }
    true = {frozenset(label.items()) for label in labels}
    return {
        "segment_counts": [len(named & true), len(named - true), len(true - named)],
        "is_right": named == true,
        "is_called_harmless": bool(causes) and causes[0]["kind"] in HARMLESS,
    }


def _simple_methods(report: dict, change: Change) -> dict[str, bool]:
    """Is either end right, of the transition with the largest raw delta, or of that with the largest z?"""
    if not report["transitions"]:
        return {}
    cells = pd.DataFrame(report["transitions"])
    counts = cells[["window_count", "baseline_count"]]
    sizes = counts.groupby(cells["from"]).transform("sum").clip(lower=1)
    pooled, delta = counts.sum(axis=1) / sizes.sum(axis=1), cells["delta"].abs()
    z = delta / np.sqrt((pooled * (1 - pooled) * (1 / sizes).sum(axis=1)).clip(lower=1e-12))
    return {
        f"{name}_is_right": bool({*cells.loc[score.idxmax(), ["from", "to"]]} & change.events)
        for name, score in (("delta", delta), ("z_test", z))
    }
