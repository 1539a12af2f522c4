"""What is known beforehand: which steps were alerted, and which faults were found elsewhere or earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.conditions import Step
from markov_rca.diagnosis.evidence import Evidence
from markov_rca.diagnosis.faults import FaultModel
from markov_rca.diagnosis.findings import Cause, Kind
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Segment, Subgroup


@dataclass(frozen=True)
class Hints:
    alerted: frozenset[int]
    steps: list[Step]  # those that must be among the features, however rare
    suspected: list[tuple[Kind, Step, Subgroup]]
    segments: list[Subgroup]  # that were alerted

    @classmethod
    def of(cls, evidence: Evidence, sessions: Sessions) -> Hints:
        pairs = [
            (evidence.state_of(each.event), evidence.state_of(each.previous)) for each in evidence.anomalies
        ]
        # An alert on no event is of a dead end, after its previous one.
        alerted = {state for event, previous in pairs if (state := event or previous)}
        links = [Step(event, (previous,)) for event, previous in pairs if event and previous]
        suspected = [
            each for cause in evidence.suspected if (each := _as_hypothesis(cause, evidence, sessions))
        ]
        steps = [
            *map(Step, [*sorted(alerted), *evidence.goal_states]),
            *links,
            *(step for _, step, _ in suspected),
        ]
        coded = [_coded(dict(each.segment), sessions) for each in evidence.anomalies if each.segment]
        segments = [Subgroup(each[0], cost=constants.SEGMENT_COST) for each in coded if each and each[0]]
        steps = [step for step in dict.fromkeys(steps) if step.event]
        return cls(frozenset(alerted), steps, suspected, list(dict.fromkeys(segments)))

    def subgroups_for(self, fault: FaultModel) -> list[Subgroup]:
        """Where a suspected fault is tested, at no cost for a search."""
        return [
            subgroup for kind, step, subgroup in self.suspected if (kind, step) == (fault.kind, fault.step)
        ]


def _as_hypothesis(
    cause: Cause, evidence: Evidence, sessions: Sessions
) -> tuple[Kind, Step, Subgroup] | None:
    """None where this log lacks its event, its route or its segment."""
    names = cause.route or (
        [cause.related_event]
        if cause.kind in ("broken_link", "reordered", "looping") and cause.related_event
        else []
    )
    event, route = evidence.state_of(cause.event), tuple(filter(None, map(evidence.state_of, names)))
    coded = _coded(cause.segment or {}, sessions)
    if coded is None or (cause.event and not event) or len(route) < len(names):
        return None
    segment, held = coded
    since, until = (evidence.minute(each) if each else 0 for each in (cause.onset, cause.end))
    subgroup = Subgroup(
        segment,
        since if 0 < since < sessions.minutes else None,
        until if 0 < until < sessions.minutes else None,
    )
    return "blocked" if cause.kind == "broken_link" else cause.kind, Step(event, route, held), subgroup


def _coded(
    labels: Mapping[str, str | Sequence[str]], sessions: Sessions
) -> tuple[Segment, tuple[str, int] | None] | None:
    """The segment, and the step's own property. None where this log lacks a value."""
    segment, held = [], None
    for name, values in sorted(labels.items()):
        column = sessions.attributes.get(name) or sessions.properties.get(name)
        wanted = [values] if isinstance(values, str) else values
        codes = tuple(code for code, value in enumerate(column.values if column else ()) if value in wanted)
        if not codes:
            return None
        if name in sessions.attributes:
            segment.append((name, codes))
        else:
            held = (name, codes[0])
    return tuple(segment), held
