"""Reading the files of `markov-rca chain`, whichever of its two kinds they are."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from markov_rca.analysis.journeys import Paths, paths_of_sessions, paths_of_steps, read_sessions
from markov_rca.analysis.one_off import one_off
from markov_rca.cli.options import ReadingOptions
from markov_rca.errors import InputError
from markov_rca.quality import QualityLog
from markov_rca.sources.field_names import listed
from markov_rca.sources.files.paths import plain_files
from markov_rca.sources.opening import reading_from
from markov_rca.sources.steps import read_steps
from markov_rca.times import parse_time
from markov_rca.values import Span


def read_paths(
    files: Sequence[Path],
    reading: ReadingOptions,
    timezone: str,
    of_logs: dict[str, Any],
    absorbing: Sequence[str],
    as_given: bool,
) -> Paths:
    """`of_logs` has the options that only an event log can take."""
    with ExitStack() as copies:
        # The header is read first, to tell the kind, and a pipe can be read only once.
        files = [
            next(copies.enter_context(closing(plain_files(path))))[0] if path.is_fifo() else path  # type: ignore[type-var]
            for path in files
        ]
        quality = QualityLog()
        steps = read_steps(files, reading_from(**reading), quality)
        if steps is None:
            options: dict[str, Any] = {**of_logs, **reading, "timezone": timezone, "attributes": []}
            return _read_log(files, **options)
    if given := [name.replace("_", "-") for name, value in of_logs.items() if value is not None]:
        raise InputError(f"--{given[0]} is for event logs, and this is a table of steps: leave it out.")
    return paths_of_steps(steps, quality, absorbing, as_given)


def _read_log(files: Sequence[Path], start: str | None, end: str | None, **options: Any) -> Paths:
    with one_off(files, **options) as call:
        if len(call.scopes) > 1:
            raise InputError(f"The events are of {listed(call.scopes)}: choose with --client and --platform.")
        first, last = (time and parse_time(time, call.zone, options["day_first"]) for time in (start, end))
        whole = call.source.extent(call.scopes[0])
        assert whole is not None  # files with no events are refused
        wanted = Span(
            first or min(whole.start, last or whole.start), last or max(whole.end, first or whole.end)
        )
        if not wanted.overlaps(whole):
            raise InputError(
                f"The log runs from {whole.start:%F %R} to {whole.end:%F %R} UTC: choose times in it."
            )
        span = Span(max(wanted.start, whole.start), min(wanted.end, whole.end))
        return paths_of_sessions(read_sessions(call.source, call.scopes[0], span, call.settings.session_gap))
