"""From the evidence to a verdict and its causes."""

from dataclasses import replace

from markov_rca.diagnosis.bots import find_bots
from markov_rca.diagnosis.causes import describe
from markov_rca.diagnosis.evidence import BASELINE, WINDOW, Evidence
from markov_rca.diagnosis.findings import Diagnosis, Finding
from markov_rca.diagnosis.gaps import coverage, find_gap
from markov_rca.diagnosis.impact import changes_of
from markov_rca.diagnosis.money import with_values
from markov_rca.diagnosis.search import Search
from markov_rca.diagnosis.selection import select_faults
from markov_rca.diagnosis.sessions import build_sessions
from markov_rca.diagnosis.traffic import find_traffic
from markov_rca.diagnosis.verdict import conclude


def diagnose(evidence: Evidence) -> Diagnosis:
    if not len(evidence.window.events_per_minute):
        return Diagnosis("insufficient_data")
    is_covered = coverage(evidence)
    findings: list[Finding | None] = [find_gap(evidence, ~is_covered[WINDOW])]
    if evidence.window.events:
        bots = find_bots(evidence)
        findings.append(bots.finding)
        sessions = build_sessions(evidence, is_covered, bots.users)
        if sessions.in_window.any() and (sessions.period == BASELINE).any():
            search = Search(sessions, evidence)
            fits, null = select_faults(search)
            findings += [describe(fit, null, evidence) for fit in fits]
            findings.append(find_traffic(null, evidence))
    found = [
        replace(each, cause=with_values(each.cause, evidence)) if evidence.value else each
        for each in findings
        if each
    ]
    return conclude(found, changes_of(evidence, is_covered), evidence)
