"""Where analyses run: in threads, or in processes of this machine. A job needs no store."""

import multiprocessing
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.errors import MarkovRcaError
from markov_rca.pipeline.children import end_with_the_parent
from markov_rca.pipeline.outcome import explained
from markov_rca.pipeline.recovery import Course, Following, follow, new_fault
from markov_rca.pipeline.schedule import RunOptions
from markov_rca.reporting.data import Period
from markov_rca.reporting.report import Report
from markov_rca.settings.root import Settings
from markov_rca.settings.sources import EventSettings
from markov_rca.sources.base import EventSource
from markov_rca.sources.cache import Cache
from markov_rca.sources.opening import open_events
from markov_rca.values import Span


@dataclass(frozen=True)
class SourceOfPass:
    """Equal within one pass only, so that a long-lived worker sees files that have changed since the last."""

    pass_token: str
    settings: EventSettings = field(compare=False, repr=False)
    cache: Cache | None = field(compare=False)


def cache_for(settings: Settings, options: RunOptions) -> Cache | None:
    """A pass over a range, or one that is to do all again, reads afresh. Examples need the ids as written."""
    if (
        not options.is_regular
        or options.again
        or settings.analysis.examples
        or not settings.pipeline.cache_mb
    ):
        return None
    return Cache(settings.pipeline.cache_folder, settings.pipeline.cache_mb * 10**6)


@dataclass(frozen=True)
class Job:
    request: Request
    source: SourceOfPass
    stored: Report | None = None  # without its evidence
    unless_size: int | None = None  # the stored report stands if the source still has this many rows
    following: Following | None = None


@dataclass(frozen=True)
class JobResult:
    report: Report | None  # None: the stored one stands
    size: int
    has_less_data: bool = False  # than the stored report, since events have expired
    course: Course = field(default_factory=Course)
    new_fault: Span | None = None  # after the incident's window


def do_job(job: Job, source: EventSource | None = None) -> JobResult:
    """Without `source`, as in a worker process, it opens its own."""
    try:
        return _do(job, source or _opened(job.source, job.request.zone))
    except Exception as error:
        raise explained(error) from None


def _do(job: Job, source: EventSource) -> JobResult:
    request, stored, gap = job.request, job.stored, job.request.settings.session_gap
    result = JobResult(None, job.unless_size or 0)

    def analyse(until: datetime, unless_size: int | None = None) -> Report:
        nonlocal result
        span = Span(request.span.start, max(request.span.end, until))
        # Counted first, so that events which arrive during the analysis show as late ones next time.
        size = source.size(request.scope, Span(span.start - gap, span.end + gap))
        if stored and size == unless_size:
            return stored
        report = analyze(source, replace(request, span=span))
        result = JobResult(report, size, bool(stored and _has_less_data(report, stored, source)))
        return stored if stored and result.has_less_data else report

    # While a fault is followed, its window matters less than the events that have come since.
    if stored and stored.incident.recovery in ("pending", "ongoing") and job.unless_size is not None:
        report = stored
    else:
        report = analyse(request.span.end, job.unless_size)
    if job.following is None:
        return result
    following = job.following
    if result.has_less_data and not following.closed_as:
        following = replace(following, closed_as=Course("unknown"))
    course = follow(report, request, following, partial(analyze, source), analyse)
    struck = new_fault(result.report or report, request, following, partial(analyze, source))
    return replace(result, course=course, new_fault=struck)


def _has_less_data(report: Report, stored: Report, source: EventSource) -> bool:
    """Fewer events are no loss while the source still holds the old ones, as after a new `ignore` rule."""

    def has_shrunk(old: Period | None, new: Period | None) -> bool:
        if old is None or (new is not None and new.events >= old.events):
            return False
        return source.size(stored.incident.scope, Span(old.start, old.end)) < old.events

    # The oldest weeks expire first. Doing without them is better than missing news of the window.
    is_settled = stored.incident.status == "resolved" and report.window == stored.window
    weeks = {week.start: week for week in report.earlier_weeks}
    if is_settled and any(has_shrunk(old, weeks.get(old.start)) for old in stored.earlier_weeks):
        return True
    return has_shrunk(stored.window, report.window) or (
        # A growing incident is followed for as long as it has any baseline.
        (report.baseline is None or report.window.end <= stored.window.end)
        and has_shrunk(stored.baseline, report.baseline)
    )


@lru_cache(maxsize=2)
def _opened(source: SourceOfPass, zone: ZoneInfo) -> EventSource:
    return open_events(source.settings, zone, source.cache)


@dataclass(frozen=True)
class Executor:
    size: int
    do: Callable[[Job], JobResult]  # blocks; called from `size` threads at once


# The last argument is the number of analyses ahead.
OpenExecutor = Callable[[Settings, EventSource, int], AbstractContextManager[Executor]]


@contextmanager
def threads(settings: Settings, events: EventSource, _analyses: int) -> Iterator[Executor]:
    yield Executor(settings.pipeline.workers, partial(do_job, source=events))


@contextmanager
def processes(size: int) -> Iterator[Executor]:
    """A pool of one for each thread, so that a process killed for its memory takes no other job with it."""
    pools: dict[int, ProcessPoolExecutor] = {}

    def do(job: Job) -> JobResult:
        thread = threading.get_ident()
        if thread not in pools:
            pools[thread] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), end_with_the_parent)
        try:
            return pools[thread].submit(do_job, job).result()
        except BrokenExecutor:
            del pools[thread]
            raise MarkovRcaError(
                "The analysis was killed, perhaps for lack of memory: add some, or lower pipeline.workers."
            ) from None

    try:
        yield Executor(size, do)
    finally:
        for pool in list(pools.values()):
            pool.shutdown(wait=False)
