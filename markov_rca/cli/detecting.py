"""What `markov-rca detect` does with its options."""

import sys
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from markov_rca.analysis.detecting import find_anomalies
from markov_rca.analysis.one_off import OneOff
from markov_rca.api import one_off
from markov_rca.cli.output import track
from markov_rca.errors import InputError
from markov_rca.reporting.anomalies import anomaly_section, to_csv, to_json
from markov_rca.reporting.terminal import print_sections
from markov_rca.settings.base import typed
from markov_rca.settings.detection import DetectionSettings
from markov_rca.sources.opening import open_events
from markov_rca.times import parse_time
from markov_rca.values import Anomaly, Span

if TYPE_CHECKING:
    from markov_rca.pipeline.outcome import Outcome


@dataclass(frozen=True)
class Query:
    start: str | None
    end: str | None
    client: str | None
    platform: str | None
    choices: dict[str, str]  # of the config's `detection` section

    def times(self, zone: ZoneInfo, day_first: bool | None) -> tuple[datetime | None, datetime | None]:
        start, end = (parse_time(text, zone, day_first) if text else None for text in (self.start, self.end))
        if start and end:
            Span(start, end)  # refuses an end before its start
        return start, end


@dataclass(frozen=True)
class Found:
    anomalies: list[Anomaly]
    zone: ZoneInfo
    outcome: "Outcome | None" = None


def in_files(
    query: Query, files: list[Path], timezone: str, holidays: list[str] | None, reading: dict[str, Any]
) -> Found:
    detection = typed(DetectionSettings, **query.choices)
    scope: dict[str, Any] = {"client": query.client, "platform": query.platform}
    with one_off(files, timezone=timezone, holidays=holidays, **scope, **reading) as call:
        return Found(_look(call, detection, *query.times(call.zone, reading["day_first"])), call.zone)


def by_config(query: Query, config: Path, write: bool, recount: bool) -> Found:
    from markov_rca.pipeline.detect import FIRST_LOOK, detect_and_write, forget_counts
    from markov_rca.settings.loading import load_settings

    settings = load_settings(config)
    detection = typed(DetectionSettings, **dict(settings.detection) | query.choices)
    start, end = query.times(settings.zone, settings.events.day_first)
    if recount:
        forget_counts(settings)
    with closing(open_events(settings.events, settings.zone)) as events:
        call = OneOff(events, settings.zone, settings.analysis, holidays=settings.holidays)
        call = replace(call, client=query.client, platform=query.platform)
        if not write:
            return Found(_look(call, detection, start, end, FIRST_LOOK), settings.zone)
        settings = settings.model_copy(update={"detection": detection})
        anomalies, outcome = detect_and_write(settings, events, start, end, scopes=call.scopes)
    return Found(anomalies, settings.zone, outcome)


def show(found: Found, format: str, output: Path | None) -> None:
    """Then raise for any scope that failed."""
    if output is not None:
        # Excel needs the byte-order mark.
        text = to_json(found.anomalies) if format == "json" else "\ufeff" + to_csv(found.anomalies)
        try:
            output.write_bytes(text.encode())
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error.strerror}.") from None
    elif format != "table":
        sys.stdout.buffer.write((to_json if format == "json" else to_csv)(found.anomalies).encode())
    elif found.anomalies:
        print_sections([anomaly_section(found.anomalies, found.zone)])
    if found.outcome:
        found.outcome.raise_for_failures()
        print(f"Anomalies written: {len(found.anomalies):,}.", file=sys.stderr)
    elif not found.anomalies:
        print(
            "No anomalies were found. The first three days of a log only serve as history.", file=sys.stderr
        )


def _look(
    call: OneOff,
    detection: DetectionSettings,
    start: datetime | None,
    end: datetime | None,
    at_most: timedelta | None = None,
) -> list[Anomaly]:
    now, found = datetime.now(UTC), []
    for scope in track(call.scopes, "Counting"):
        if extent := call.source.extent(scope):
            until = end or now + detection.step
            since = start or (min(until, extent.end) - at_most if at_most else extent.start)
            span = Span(min(since, until), until)
            found += find_anomalies(call.source, scope, span, call.zone, detection, call.holidays, now)
    return found
