"""Timing, peak memory and tables, for every benchmark."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tests.support.real_logs import real_logs_folder


@dataclass(frozen=True)
class Measured:
    result: Any
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the whole process
    added_mb: float  # the peak, less what the process held before the work


def real_data() -> Path:
    return real_logs_folder() or sys.exit("This benchmark needs the public logs in data/ or $REAL_LOGS.")


def best_time(work: Callable[[], Any], repeats: int = 3) -> tuple[Any, float]:
    """The result, and the shortest of a few runs: noise only ever adds time."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return result, min(seconds)


def cpu_seconds() -> float:
    """Of this process and of the children that have ended. Other work on the machine hardly changes it."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def best_times(work: Callable[[], Any], repeats: int = 3) -> tuple[Any, float, float]:
    """As `best_time`, and the least CPU time too."""
    runs = []
    for _ in range(repeats):
        began = cpu_seconds()
        result, seconds = best_time(work, 1)
        runs.append((seconds, cpu_seconds() - began))
    return result, *map(min, zip(*runs, strict=True))


def in_own_process(work: Callable[..., Any], *arguments: Any, repeats: int = 1) -> Measured:
    """Run a module-level function in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, work, arguments, repeats).result()


def _measure(work: Callable[..., Any], arguments: tuple[Any, ...], repeats: int) -> Measured:
    before = psutil.Process().memory_info().rss / 1e6
    result, seconds, cpu = best_times(lambda: work(*arguments), repeats)
    return Measured(result, seconds, cpu, peak_mb(), peak_mb() - before)


def peak_mb() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, getrusage also counts the parent's memory at the time of the fork.
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
