"""Where analyses run: in threads, or in processes of this machine. A job needs no store."""

import multiprocessing
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.errors import MarkovRcaError
from markov_rca.pipeline.children import end_with_the_parent
from markov_rca.pipeline.outcome import explained
from markov_rca.reporting.data import Period
from markov_rca.reporting.report import Report
from markov_rca.settings.root import Settings
from markov_rca.settings.sources import EventSettings
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_events
from markov_rca.values import Span


@dataclass(frozen=True)
class SourceOfPass:
    """Equal within one pass only, so that a long-lived worker sees files that have changed since the last."""

    pass_token: str
    settings: EventSettings = field(compare=False, repr=False)


@dataclass(frozen=True)
class Job:
    request: Request
    source: SourceOfPass
    unless_size: int | None  # the stored report stands if the source still has this many rows
    stored_window: Period | None = None  # what the stored report was made from
    stored_baseline: Period | None = None


@dataclass(frozen=True)
class JobResult:
    report: Report | None  # None: the stored one stands
    size: int
    has_less_data: bool = False  # than the stored report, since events have expired


def do_job(job: Job, source: EventSource | None = None) -> JobResult:
    """Without `source`, as in a worker process, it opens its own."""
    request, gap = job.request, job.request.settings.session_gap
    try:
        source = source or _opened(job.source, request.zone)
        # Counted first, so that events which arrive during the analysis show as late ones next time.
        size = source.size(request.scope, Span(request.span.start - gap, request.span.end + gap))
        if size == job.unless_size:
            return JobResult(None, size)
        report = analyze(source, request)
        return JobResult(report, size, _has_less_data(report, job, source))
    except Exception as error:
        raise explained(error) from None


def _has_less_data(report: Report, job: Job, source: EventSource) -> bool:
    """Fewer events are no loss while the source still holds the old ones, as after a new `ignore` rule."""

    def has_shrunk(old: Period | None, new: Period | None) -> bool:
        if old is None or (new is not None and new.events >= old.events):
            return False
        return source.size(job.request.scope, Span(old.start, old.end)) < old.events

    return has_shrunk(job.stored_window, report.window) or (
        # A growing incident is followed for as long as it has any baseline.
        (report.baseline is None or job.stored_window is None or report.window.end <= job.stored_window.end)
        and has_shrunk(job.stored_baseline, report.baseline)
    )


@lru_cache(maxsize=2)
def _opened(source: SourceOfPass, zone: ZoneInfo) -> EventSource:
    return open_events(source.settings, zone)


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
