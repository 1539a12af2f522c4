"""Choosing and reading the periods that a window is compared with: its baseline and its controls."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property, partial
from zoneinfo import ZoneInfo

from markov_rca.analysis.reading import SAMPLE_EVENTS, read_window
from markov_rca.analysis.request import WEEKS_BACK, Request
from markov_rca.diagnosis.evidence import Evidence
from markov_rca.markov.holes import find_holes
from markov_rca.markov.window import Window, align
from markov_rca.reporting.data import PassedOverWeek
from markov_rca.sources.base import EventSource
from markov_rca.values import Span

LONGEST_LEAD_UP = timedelta(hours=24)
SHORTEST_LEAD_UP = timedelta(minutes=90)  # an alert can come an hour after the fault
DATED_TRAFFIC = timedelta(hours=3)  # how far before the window a change in traffic is dated
LARGEST_HOLE = 0.1
_TIMES_UNLIKE, _FEWEST_SESSIONS = 4, 10
_FEWEST_CONTROL_EVENTS = 60_000  # fewer cost next to nothing to read


@dataclass(frozen=True)
class BaselineChoice:
    baseline: Window | None
    reason: str
    weeks_back: int | None = None
    is_fit: bool = False
    passed_over: tuple[PassedOverWeek, ...] = ()
    other_fit_weeks: tuple[Window, ...] = ()


@dataclass(frozen=True)
class Periods:
    window: Window
    choice: BaselineChoice
    evidence: Evidence | None  # None where there is no baseline


def gather(source: EventSource, request: Request) -> Periods:
    reader = PeriodReader(source, request)
    window = reader.window()
    choice = choose_baseline(reader, window)
    if choice.baseline is None:
        return Periods(window, choice, None)

    start = request.span.start
    since = start - _lead_up_length(choice.baseline)
    if since < choice.baseline.span.end <= start:
        since = choice.baseline.span.end
    lead_up = reader.read(Span(since, start), request.clock)
    alerts = (anomaly.span_as_of(request.clock) for anomaly in request.known_anomalies)
    goals = request.settings.goals
    window, baseline, lead_up, *earlier = align(
        window,
        choice.baseline,
        [lead_up, *choice.other_fit_weeks],
        keep={*goals, *(anomaly.event for anomaly in request.anomalies)},
    )
    evidence = Evidence(
        window=window,
        baseline=baseline,
        zone=request.zone,
        earlier_weeks=tuple(earlier),
        lead_up=lead_up if lead_up.events else None,
        lead_up_anomalies=tuple(sorted(alert for alert in alerts if alert.overlaps(lead_up.span))),
        anomalies=tuple(request.anomalies),
        goals=goals,
        value=request.settings.value,
        examples=request.settings.examples,
        suspected=tuple(request.suspected),
        baseline_lead_up=partial(
            reader.read, Span(baseline.span.start - DATED_TRAFFIC, baseline.span.start), None
        ),
    )
    return Periods(window, choice, evidence)


def _lead_up_length(baseline: Window) -> timedelta:
    """A day, or on a busy site the whole minutes that hold enough events."""
    enough = lead_up_budget(baseline.events)
    length = min(baseline.span.length * (enough / baseline.events), LONGEST_LEAD_UP)
    return max(SHORTEST_LEAD_UP, length - length % timedelta(minutes=1))


@dataclass(frozen=True)
class PeriodReader:
    """Reads every period of a request by one rule."""

    source: EventSource
    request: Request
    sample_events: int = SAMPLE_EVENTS

    def window(self) -> Window:
        return self.counterpart(self.request.elapsed)

    def week_span(self, weeks_back: int) -> Span:
        return weeks_earlier(self.request.elapsed, weeks_back, self.request.zone)

    def counterpart(self, span: Span) -> Window:
        """A span that stands for the window. If that is live, this is cut off at the same offset."""
        request = self.request
        return self.read(span, span.end + (request.clock - request.elapsed.end) if request.is_live else None)

    def read(self, span: Span, cut_off: datetime | None) -> Window:
        request = self.request
        gap = request.settings.session_gap
        keeps_ids = bool(request.settings.examples) and span == request.elapsed
        return read_window(
            self.source, request.scope, span, gap, cut_off, self.sample_events, request.segment, keeps_ids
        )


@dataclass(frozen=True)
class _Flaw:
    reason: str
    share: float  # of the week's span that it spoils


class _Week:
    """One candidate. It is read only if it may be needed."""

    def __init__(self, reader: PeriodReader, span: Span, weeks_back: int | None) -> None:
        self._reader, self.span, self.weeks_back = reader, span, weeks_back
        self.calendar_flaw = _anomaly_in(span, reader) or _holiday_in(span, reader)

    @cached_property
    def window(self) -> Window:
        return self._reader.counterpart(self.span)

    def flaw(self, references: list[Window], nearer: list[_Week]) -> _Flaw | None:
        return self.calendar_flaw or self.hole(references) or self.unlikeness(references[0], nearer)

    def unlikeness(self, window: Window, nearer: list[_Week]) -> _Flaw | None:
        """A week from before a launch, say. It is far from the window, where a nearer week is not."""

        def is_far(other: Window) -> bool:
            counts = sorted(each.sessions + _FEWEST_SESSIONS for each in (window, other))
            return counts[1] > _TIMES_UNLIKE * counts[0]

        if is_far(self.window) and not all(is_far(week.window) for week in nearer):
            return _Flaw(f"it had {self.window.sessions:,} sessions, against {window.sessions:,} now", 1.0)
        return None

    def hole(self, references: list[Window]) -> _Flaw | None:
        if not self.window.events:
            return _Flaw("it has no events", 1.0)
        holes = find_holes(self.window, [each for each in references if each is not self.window])
        share = sum((hole.length for hole in holes), timedelta()) / self.window.span.length
        return _Flaw(f"the log has a hole across {share:.0%} of it", share) if share > LARGEST_HOLE else None


def choose_baseline(reader: PeriodReader, window: Window) -> BaselineChoice:
    """The nearest fit week, else the best that has data."""
    if reader.request.baseline_start is not None:
        return _by_hand(reader, window, reader.request.baseline_start)

    weeks: list[_Week] = []
    references = [window]
    for weeks_back in range(1, WEEKS_BACK + 1):
        weeks.append(_Week(reader, reader.week_span(weeks_back), weeks_back))
        if not weeks[-1].calendar_flaw:
            references.append(weeks[-1].window)
        flaws = {week: flaw for at, week in enumerate(weeks) if (flaw := week.flaw(references, weeks[:at]))}
        fit = [week for week in weeks if week not in flaws]
        if fit and sum(week.window.events for week in fit) >= weeks_budget(fit[0].window.events):
            break

    def passed_over(some: list[_Week]) -> tuple[PassedOverWeek, ...]:
        return tuple(
            PassedOverWeek(weeks_back=week.weeks_back or 0, start=week.span.start, reason=flaws[week].reason)
            for week in some
        )

    if fit:
        chosen, nearer = fit[0], weeks[: weeks.index(fit[0])]
        why = "; ".join(f"not {_ago(week)}, because {flaws[week].reason}" for week in nearer)
        reason = f"The same hours {_ago(chosen)}{'; ' + why if why else ''}."
        others = tuple(week.window for week in fit[1:])
        return BaselineChoice(chosen.window, reason, chosen.weeks_back, True, passed_over(nearer), others)

    def damage(week: _Week) -> float:
        own = week.calendar_flaw, week.hole(references), week.unlikeness(window, weeks[: weeks.index(week)])
        return sum(flaw.share for flaw in own if flaw)

    with_data = [week for week in weeks if week.window.events]
    if not with_data:
        return _day_before(reader, window) or BaselineChoice(
            None, f"the log has no events in the same hours of the {WEEKS_BACK} weeks before"
        )
    chosen = min(with_data, key=damage)
    reason = (
        f"No week of the last {WEEKS_BACK} is fit. This is the best, {_ago(chosen)}, "
        f"although {flaws[chosen].reason}."
    )
    rest = passed_over([week for week in weeks if week is not chosen])
    return BaselineChoice(chosen.window, reason, chosen.weeks_back, False, rest)


def _by_hand(reader: PeriodReader, window: Window, start: datetime) -> BaselineChoice:
    begins = Span(start, start).start
    week = _Week(reader, Span(begins, begins + window.span.length), None)
    if not week.window.events:
        return BaselineChoice(None, "the chosen baseline has no events")
    flaw = week.flaw([window], [])
    reason = f"Chosen by hand, although {flaw.reason}." if flaw else "Chosen by hand."
    return BaselineChoice(week.window, reason, is_fit=flaw is None)


def _day_before(reader: PeriodReader, window: Window) -> BaselineChoice | None:
    """Our own detection works from a log's third day, so what it raises must be diagnosed by then too."""
    if not any(each.is_detected for each in reader.request.anomalies):
        return None
    back = timedelta(days=window.span.length.days + 1)
    day = reader.counterpart(Span(window.span.start - back, window.span.end - back))
    earlier = "a day" if back.days == 1 else f"{back.days} days"
    return (
        BaselineChoice(day, f"No earlier week has data, so these are the same hours {earlier} earlier.")
        if day.events
        else None
    )


def _ago(week: _Week) -> str:
    return "a week earlier" if week.weeks_back == 1 else f"{week.weeks_back} weeks earlier"


def _anomaly_in(span: Span, reader: PeriodReader) -> _Flaw | None:
    request = reader.request
    # A window with no alerts of its own is about every event.
    alerted = {anomaly.event for anomaly in request.anomalies}
    clashes = [
        (_share_of(span, anomaly.span_as_of(request.clock)), anomaly.event)
        for anomaly in request.known_anomalies
        if (not alerted or anomaly.event in alerted) and span.overlaps(anomaly.span_as_of(request.clock))
    ]
    if not clashes:
        return None
    share, event = max(clashes)
    return _Flaw(f"it had its own anomaly on {event}", share)


def _holiday_in(span: Span, reader: PeriodReader) -> _Flaw | None:
    for day in sorted(reader.request.holidays):
        midnight = datetime.combine(day, time(), reader.request.zone)
        holiday = Span(midnight, midnight + timedelta(days=1))
        if span.overlaps(holiday):
            return _Flaw(f"{day} is a holiday", _share_of(span, holiday))
    return None


def _share_of(span: Span, other: Span) -> float:
    return (min(span.end, other.end) - max(span.start, other.start)) / (span.length or timedelta(seconds=1))


def weeks_budget(usual_events: float) -> float:
    """How many events of the earlier weeks are worth reading, where one of them holds `usual_events`.

    Past about three times a window's events, the controls add no power.
    """
    return min(max(_FEWEST_CONTROL_EVENTS, 1.7 * usual_events), 160_000)


def lead_up_budget(usual_events: float) -> float:
    return min(max(_FEWEST_CONTROL_EVENTS, usual_events), 100_000)


def weeks_earlier(span: Span, weeks: int, zone: ZoneInfo) -> Span:
    """It is shorter where the clocks skipped part of those hours, and longer where they repeated some."""
    first, last = (moment.astimezone(zone) - timedelta(weeks=weeks) for moment in (span.start, span.end))
    start = _first_reaching(first)
    # A window within the repeated hour can end at an earlier wall-clock time than it began.
    return Span(start, _first_reaching(last) if last > first else start + span.length)


def _first_reaching(local: datetime) -> datetime:
    """The first moment at which the zone's clocks showed this time, or jumped past it."""
    early, late = local.replace(fold=1).astimezone(UTC), local.replace(fold=0).astimezone(UTC)
    if late <= early:
        return late
    early = early.replace(microsecond=0)
    seconds = bisect_left(
        range(int((late - early).total_seconds())),
        True,
        key=lambda second: (early + timedelta(seconds=second)).astimezone(local.tzinfo) >= local,
    )
    return early + timedelta(seconds=seconds)
