"""Every sentence of a diagnosis, written from its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from markov_rca.diagnosis.findings import Cause, Change, Diagnosis, Figures, Finding, Impact, Kind, Measure
from markov_rca.reporting import figures
from markov_rca.values import Span

_READ_AS_ADJECTIVES = ("device", "device_type", "os", "platform", "browser")
# {where} is who is hit, by which route and since when.
_CLAUSES: dict[Kind, str] = {
    "blocked": "{event} {was} failing{where}",
    "broken_link": "{event} {was} failing{where}",
    "dead_end": "{event} {was} a dead end{where}: users leave right after it",
    "error": "{event} {was} failing with {related}{where}",
    "tracking_lost": "{event} {was} missing from the log{where}, though users go on",
    "duplicate": "{event} {was} logged twice{where}",
    "renamed": "{event} {was} logged as {related}{where}",
    "slow": "{event} {was} slow{where}",
    "inserted": "{event} {was} {beside} by a new step, {related},{where}",
    "reordered": "{event} {was} coming before {related}, not after it,{where}",
    "looping": "{event} {was} repeated{with_related}{where}",
    "traffic": "{event} {was} the start of {more} visits{where}",
    "other": "{event} {was} {how}{where}",
}
_SITE_WIDE_CLAUSES: dict[Kind, str] = {
    "dead_end": "every step {was} failing{where}",
    "slow": "every step {was} slow{where}",
    "duplicate": "every event {was} logged twice{where}, which is a fault of the data and not a broken step",
    "tracking_lost": "events of every kind {were} missing from the log{where}",
    "looping": "steps of every kind {were} repeated{where}",
    "renamed": "many events {were} logged under new names{where}",
    "other": "the whole site {was} out of the ordinary{where}",
}
# Changes of no named kind whose figure tells what they are.
_HOWS = {
    "entries": "cutting sessions in two, as if users got a new id there,",
    "wait_before": "logged later than it happens",
}
_COURSES = {"step": "", "ramp": " more and more", "intermittent": " intermittently"}
_MEASURES = {
    "arrivals": "Share of visits to {sources} that led to {event}",
    "reach": "Share of sessions that reached {event}",
    "entries": "Share of sessions that began at {event}",
    "exits": "Share of visits to {event} after which users left",
    "repeats": "Share of {event} events that were logged twice",
    "returns": "Share of visits to {event} that were not the session's first there",
    "reloads": "Share of events that repeat the one before",
    "wait_before": "Median wait before {event}",
    "wait_after": "Median wait after {event}",
    "volume": "Share of events with a name that the earlier weeks lack",
    "sessions": "Sessions begun per minute",
    "events": "Events per minute",
}


def quoted_impact(cause: Cause) -> Impact | None:
    """The one cost to quote: the first that is clear, and goals come first."""
    impacts = [each for each in cause.impact if round(each.change)]
    return min(impacts, key=lambda each: not each.is_clear, default=None)


def audience(segment: Mapping[str, str | Sequence[str]]) -> str:
    """Such as `mobile Safari users` or `users with country DE or FR`."""
    values = {name: figures.either(each) for name, each in segment.items()}
    is_plain = {
        name: name.lower() in _READ_AS_ADJECTIVES and isinstance(each, str) and each[:1].isalpha()
        for name, each in segment.items()
    }
    plain = sorted(
        (name for name in values if is_plain[name]), key=lambda name: _READ_AS_ADJECTIVES.index(name.lower())
    )
    others = [f"{name} {value}" for name, value in values.items() if not is_plain[name]]
    return " ".join([*(values[name] for name in plain), "users"]) + (
        f" with {' and '.join(others)}" if others else ""
    )


@dataclass(frozen=True)
class Narrator:
    span: Span
    zone: ZoneInfo
    sessions: Figures
    is_over: bool = False  # write what still holds at the window's end in the past tense

    def causes(self, diagnosis: Diagnosis) -> list[Cause]:
        return [self._worded(finding) for finding in diagnosis.findings]

    def summary(self, diagnosis: Diagnosis) -> str:
        findings = diagnosis.findings
        if diagnosis.decisive:
            second = f" Separately, {self._clause(findings[1])}." if diagnosis.decisive > 1 else ""
            return self._sentence(findings[0]) + second + self._unexplained(diagnosis, " Also, {}.")
        if diagnosis.verdict == "insufficient_data":
            if not self.sessions.window:
                return "The window has no events."
            few = (
                f"There are too few sessions to tell: {self.sessions.window:,} in the window "
                f"and {self.sessions.baseline:,} in the baseline."
            )
            return few + self._unexplained(diagnosis, " Still, {}.")
        solid = next((each for each in findings if each.cause.is_solid), None)
        if moved := self._unexplained(diagnosis, "{}, and the cause is unknown."):
            return moved + (f" Separately, {self._clause(solid)}." if solid else "")
        return (
            f"No step newly broke, though {self._clause(solid)}."
            if solid
            else "Nothing stands out from ordinary variation."
        )

    def _unexplained(self, diagnosis: Diagnosis, form: str) -> str:
        """The goal or alerted event that moved most clearly, if no cause accounts for it."""
        causes = [each.cause for each in diagnosis.findings[: diagnosis.decisive]]
        explained = {
            each.event for cause in causes for each in cause.impact if each.is_clear or cause.event is None
        }
        explained |= {cause.event for cause in causes if cause.event}

        def is_worth_saying(change: Change) -> bool:
            if change.event in diagnosis.roles and not causes:  # someone was woken for it
                return (
                    change.is_beyond_chance
                    and abs(change.observed - change.expected) > 0.15 * change.expected
                )
            return change.observed < change.low

        moved = [each for each in diagnosis.changes if each.event not in explained and is_worth_saying(each)]
        if not moved:
            return ""
        change = min(moved, key=lambda each: (each.observed + 1) / (each.expected + 1))
        size = (
            ("stopped" if self.is_over else "has stopped")
            if not change.observed
            else f"{'was' if self.is_over else 'is'} {_moved(Figures(change.observed, change.expected))}"
        )
        return form.format(
            f"{change.event} {size}: {change.observed:,} events "
            f"against {change.expected:,.0f} in the baseline"
        )

    def _worded(self, finding: Finding) -> Cause:
        cause = finding.cause
        timeline = cause.timeline and cause.timeline.model_copy(
            update={"measure": _measure(finding.measure, cause)}
        )
        return cause.model_copy(
            update={
                "summary": self._sentence(finding),
                "evidence": self._evidence(finding),
                "timeline": timeline,
            }
        )

    def _sentence(self, finding: Finding) -> str:
        cause, text = finding.cause, self._clause(finding)
        if not (cause.event and text.startswith(cause.event)):  # an event's name keeps its case
            text = text[0].upper() + text[1:]
        return f"{text}{_cost(finding) if cause.is_solid and cause.kind not in ('bots', 'data_gap') else ''}."

    def _clause(self, finding: Finding) -> str:
        cause, when = finding.cause, self._when(finding)
        was = "may have been" if not cause.is_solid else "was" if cause.end or self.is_over else "has been"
        if cause.kind == "data_gap":
            return self._gap(finding)
        if cause.kind == "bots":
            return self._bots(finding)
        if cause.kind == "traffic" and cause.event is None:
            assert finding.exposed is not None
            whose = f" from {audience(cause.segment)}" if cause.segment else ""
            return (
                "the mix of users changed: " * finding.is_mix
                + f"traffic{whose} {was} {_moved(finding.exposed)}{when}"
            )
        route = cause.route or ([cause.related_event or ""] if cause.kind == "broken_link" else [])
        where = _COURSES[cause.course] * (cause.kind != "other") + (
            f" after {' → '.join(route)}" if route else ""
        )
        where += f" for {audience(cause.segment)}" if cause.segment else ""
        return (_CLAUSES if cause.event else _SITE_WIDE_CLAUSES)[cause.kind].format(
            event=cause.event,
            was=was,
            were={"has been": "have been", "was": "were"}.get(was, was),
            related=cause.related_event,
            with_related=f" with {cause.related_event}" if cause.related_event else "",
            more="more" if finding.is_rise else "fewer",
            how=(finding.is_described and _HOWS.get(finding.measure.name)) or _how(cause),
            beside="followed" if finding.is_after else "preceded",
            where=where + when,
        )

    def _gap(self, finding: Finding) -> str:
        cause = finding.cause
        assert cause.onset and finding.exposed
        stretch = f"from {self._clock(cause.onset)} {f'to {self._clock(cause.end)}' if cause.end else 'on'}"
        others = f", nor in {finding.count - 1} shorter {'stretches' if finding.count > 2 else 'stretch'}" * (
            finding.count > 1
        )
        return (
            f"the log has no events at all {stretch}{others}, "
            f"where about {_about(finding.exposed.baseline)} were due: "
            "the data is late or lost, or the whole site was down"
        )

    def _bots(self, finding: Finding) -> str:
        cause = finding.cause
        assert finding.exposed is not None
        who = {0: "a few ids", 1: "one id"}.get(finding.count, f"{finding.count:,} ids")
        if finding.is_swarm:
            who = f"about {_about(finding.count)} ids with one event each"
        added, mostly = (
            finding.exposed.window - finding.exposed.baseline,
            f", mostly {cause.event}," * bool(cause.event),
        )
        return (
            f"{who} added about {_about(added)} events{mostly}{self._when(finding)}: "
            "that looks like bots, not people"
        )

    def _when(self, finding: Finding) -> str:
        cause = finding.cause
        since = "from" if self.is_over else "since"
        if cause.onset is None:
            return f" {since} before this window" + (f", until {self._clock(cause.end)}" if cause.end else "")
        if cause.end is not None:
            return f" from {self._clock(cause.onset)} to {self._clock(cause.end)}"
        return f" {since} {self._clock(cause.onset)}{' or earlier' * finding.may_be_old}"

    def _clock(self, moment: datetime) -> str:
        """With the day, unless the whole window is on that day."""
        days = {
            each.astimezone(self.zone).date()
            for each in (moment, self.span.start, self.span.end - timedelta(seconds=1))
        }
        return f"{moment.astimezone(self.zone):%a} " * (len(days) > 1) + figures.clock(moment, self.zone)

    def _evidence(self, finding: Finding) -> list[str]:
        cause, exposed = finding.cause, finding.exposed
        if cause.kind == "data_gap" and exposed:
            return [
                f"{figures.percent(cause.strength)} of the window is silent; "
                f"in the baseline that time holds {exposed.baseline:,} events."
            ]
        if cause.kind == "bots":
            return [
                f"They made {figures.percent(cause.strength)} of the window's events, "
                "and were left out of the search for a broken step."
            ]
        among = f" among {audience(cause.segment)}" if cause.segment else ""
        if finding.measure.name == "sessions" and exposed:
            return [
                f"{exposed.window:,.0f} sessions began{among}, "
                f"against {exposed.baseline:,.0f} in the same minutes of the baseline."
            ]

        def written(value: float) -> str:
            return figures.measured(value, cause.timeline.unit if cause.timeline else "share")

        shifts = {
            _measure(finding.measure, cause) + among: exposed,
            "For everyone else": finding.others,
            f"By other routes to {''.join(finding.measure.sources[-1:])}": finding.other_routes,
        }
        facts = [
            f"{subject}: {written(each.window)}, against {written(each.baseline)} in the baseline."
            for subject, each in shifts.items()
            if each
        ]
        if finding.earlier is not None:
            when = "this window" if cause.onset is None else self._clock(cause.onset)
            facts.append(
                f"In the hours before {when} it was {'already ' * (cause.onset is None)}"
                f"{written(finding.earlier)}."
            )
        if finding.related:
            facts.append(
                f"{cause.related_event} was logged {finding.related.window:,} times, "
                f"against {finding.related.baseline:,} in the baseline."
            )
        return facts


def _how(cause: Cause) -> str:
    """A change of no known kind is told by what it did to its event's own count."""
    own = next((each for each in cause.impact if each.event == cause.event and each.is_clear), None)
    if own is None:
        return (
            f"out of the ordinary, along with {cause.related_event},"
            if cause.related_event
            else "out of the ordinary"
        )
    return (
        "unusually common"
        if own.change > 0
        else "unusually rare"
        if own.observed != 0
        else "stopped altogether"
    )


def _measure(measure: Measure, cause: Cause) -> str:
    sources = " → ".join(cause.route) if cause.route else " or ".join(measure.sources)
    return _MEASURES[measure.name].format(
        event=measure.event or ("all" if measure.name == "repeats" else "any step"), sources=sources
    )


def _moved(counts: Figures) -> str:
    if not counts.baseline:
        return "up from nothing"
    ratio = counts.window / counts.baseline
    return f"up {ratio:.1f}-fold" if ratio > 2 else f"{'up' if ratio > 1 else 'down'} {abs(ratio - 1):.0%}"


def _about(number: float) -> str:
    """No more digits than an estimate deserves."""
    size = round(abs(number))
    return f"{round(size, min(0, 3 - len(str(size)))):,}"


def _cost(finding: Finding) -> str:
    """The end of a cause's sentence."""
    impact = quoted_impact(finding.cause)
    if impact is None or not impact.is_clear:
        return ""
    size, direction = _about(impact.change), "drop" if impact.change < 0 else "rise"
    if not impact.is_real:
        error = "too few" if impact.change < 0 else "too many"
        comfort = "" if finding.is_beside_a_fall else ", but nothing real was lost"
        return f"; the log has about {size} {impact.event} events {error}{comfort}"
    if impact.share is not None and impact.share >= 0.3:
        share = "all" if impact.share >= 0.995 else f"{impact.share:.0%}"
        return f"; that explains {share} of the {direction} in {impact.event}, about {size} events"
    return f"; that {'cost' if impact.change < 0 else 'added'} about {size} {impact.event} events"
