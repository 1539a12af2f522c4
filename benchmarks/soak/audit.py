"""Holding what was stored and received against what monitoring wrote."""

import re
import sys
from collections import Counter, defaultdict
from itertools import groupby, pairwise

import pandas as pd

from benchmarks.soak.stories import Outage, Story
from markov_rca.reporting.report import Report
from markov_rca.values import Scope
from tests.support.receiver import Call

# o: opened, a: opened and already over, u: updated, r: resolved.
_A_WHOLE_LIFE = re.compile("(ou*r|a)u*")


def audit(
    stories: list[Story],
    outages: list[Outage],
    logs: dict[Scope, pd.DataFrame],
    reports: list[Report],
    written: set[str],
    calls: list[Call],
) -> dict[str, int]:
    """Counts of faults. `written` has the id of every message that was seen in the outbox."""
    surviving = [report for report in reports if not report.incident.merged_into]
    stored = Counter(
        (
            each.incident.scope,
            frozenset((anomaly.event, anomaly.start) for anomaly in each.incident.anomalies),
        )
        for each in surviving
        if each.incident.status == "resolved"
    )
    expected = {
        (story[0][0].scope, frozenset((each.event, each.start) for write in story for each in write))
        for story in [*stories, *([[alert]] for outage in outages for alert in outage.alerts)]
    } | {(outage.scopes[3], frozenset()) for outage in outages}
    threads: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        threads[call.json["data"]["incident"]["id"]].append(call)
    # Repeats under one id are allowed, as delivery is at least once.
    told = {key: [next(tries) for _, tries in groupby(each, lambda c: c.id)] for key, each in threads.items()}
    lives = {key: "".join(map(_letter, messages)) for key, messages in told.items()}
    broken = {scope for outage in outages for scope in outage.scopes}

    def is_told_as_one(outage: Outage) -> bool:
        keys = [
            key
            for key, messages in told.items()
            if any(_scopes(each) & {*outage.scopes} for each in messages)
        ]
        heard = {*outage.scopes} - {outage.scopes[2]}
        return (
            len(keys) == 1
            and _scopes(told[keys[0]][-1]) == heard
            and bool(_A_WHOLE_LIFE.fullmatch(lives[keys[0]]))
        )

    def is_told(report: Report) -> bool:
        """One that merged before its first message was written is told as part of the other."""
        life = lives.get(report.incident.id, "")
        return bool(_A_WHOLE_LIFE.fullmatch(life) or (report.incident.merged_into and not life))

    untold = [each for each in reports if each.incident.scope not in broken and not is_told(each)]
    for scope, alerts in expected - stored.keys():
        found = [each.incident for each in surviving if each.incident.scope == scope and scope in broken]
        print("Lost:", scope, sorted(alerts), "Stored instead:", found, file=sys.stderr)
    for each in untold:
        print("Not told:", repr(lives.get(each.incident.id)), each.incident, each.summary, file=sys.stderr)
    muted = {outage.scopes[2] for outage in outages}
    return {
        "incidents lost": len(expected - stored.keys()),
        "reports stored twice": len(surviving) - len(expected & stored.keys()),
        "reports made from a partial read": sum(
            _misses_events(report, logs[report.incident.scope]) for report in surviving
        ),
        "messages lost": len(written - {call.id for call in calls if call.answer == 200}),
        "incidents not told from start to end": len(untold),
        "shared faults not told once, from start to end": sum(not is_told_as_one(each) for each in outages),
        "messages about a muted client": sum(bool(_scopes(call) & muted) for call in calls),
        "messages under two ids": sum(
            _news(earlier) == _news(later)
            for messages in told.values()
            for earlier, later in pairwise(messages)
        ),
        "messages out of order": sum(len(each) - len({call.id for call in each}) for each in told.values()),
        "ids with two bodies": len({(call.id, call.body) for call in calls})
        - len({call.id for call in calls}),
    }


def _letter(call: Call) -> str:
    kind, status = call.json["type"], call.json["data"]["incident"]["status"]
    return "a" if (kind, status) == ("incident.opened", "resolved") else kind.removeprefix("incident.")[0]


def _news(call: Call) -> tuple[object, ...]:
    report = call.json["data"]
    causes = [(each["event"], each["kind"], each["segment"], each["is_solid"]) for each in report["causes"]]
    state = [report["incident"][name] for name in ("status", "recovery")]
    return state, report["verdict"], report["severity"], causes, _scopes(call)


def _scopes(call: Call) -> set[Scope]:
    places = call.json.get("covers") or [call.json["data"]["incident"]]
    return {Scope(each["client"], each["platform"]) for each in places}


def _misses_events(report: Report, events: pd.DataFrame) -> bool:
    window = report.window
    return window.events != events["timestamp"].between(window.start, window.end, inclusive="left").sum()
