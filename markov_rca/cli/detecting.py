"""What `markov-rca detect` and `markov-rca replay` do with their options."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from markov_rca.analysis.detecting import FIRST_LOOK, find_anomalies
from markov_rca.analysis.one_off import OneOff, one_off
from markov_rca.cli.output import track, write_output
from markov_rca.reporting.anomalies import anomaly_section, to_csv, to_json
from markov_rca.reporting.blocks import Bullets, Section, Table
from markov_rca.reporting.terminal import print_sections
from markov_rca.settings.base import typed
from markov_rca.settings.detection import DetectionSettings
from markov_rca.settings.loading import load_settings
from markov_rca.settings.root import Settings
from markov_rca.sources.opening import open_events
from markov_rca.times import parse_range
from markov_rca.values import SEVERITIES
lazy from markov_rca.pipeline.detect import detect_and_write, forget_counts
lazy from markov_rca.pipeline.replay import replay_call


@dataclass(frozen=True)
class Query:
    call: OneOff
    detection: DetectionSettings
    start: datetime | None
    end: datetime | None
    settings: Settings | None  # None with files


@contextmanager
def query(
    files: list[Path] | None,
    config: Path | None,
    times: tuple[str | None, str | None],
    choices: dict[str, str | None],
    **options: Any,
) -> Iterator[Query]:
    """`choices` go over the config's `detection` section, and `options` are those of `one_off`."""
    chosen = {name: value for name, value in choices.items() if value}
    if files:
        detection = typed(DetectionSettings, **chosen)
        with one_off(files, **{name: value for name, value in options.items() if value is not None}) as call:
            yield Query(call, detection, *parse_range(*times, call.zone, options["day_first"]), None)
        return
    assert config is not None
    settings = load_settings(config)
    detection = typed(DetectionSettings, **settings.detection.model_dump(exclude_unset=True) | chosen)
    start, end = parse_range(*times, settings.zone, settings.events.day_first)
    with closing(open_events(settings.events, settings.zone)) as events:
        call = OneOff(events, settings.zone, settings.analysis, holidays=settings.holidays)
        call = replace(call, client=options["client"], platform=options["platform"])
        yield Query(call, detection, start, end, settings.model_copy(update={"detection": detection}))


def detect(asked: Query, write: bool, recount: bool, format: str, output: Path | None) -> None:
    call, outcome = asked.call, None
    if asked.settings and (write or recount):
        if recount:
            forget_counts(asked.settings)
        if write:
            anomalies, outcome = detect_and_write(
                asked.settings, call.source, asked.start, asked.end, scopes=call.scopes
            )
    if not outcome:
        at_most = FIRST_LOOK if asked.settings else None
        anomalies = [
            anomaly
            for scope in track(call.scopes, "Detecting")
            for anomaly in find_anomalies(
                call.monitor(scope, asked.detection), asked.start, asked.end, at_most
            )
        ]

    if format != "table":
        # Excel needs the byte-order mark.
        text = to_json(anomalies) if format == "json" else "\ufeff" * bool(output) + to_csv(anomalies)
        write_output(text.encode(), output)
    elif anomalies:
        print_sections([anomaly_section(anomalies, call.zone)])
    if outcome:
        outcome.raise_for_failures()
        print(f"Anomalies written: {len(anomalies):,}.", file=sys.stderr)
    elif not anomalies:
        print(
            "No anomalies were found. The first three days of a log only serve as history.", file=sys.stderr
        )


def replay(asked: Query, format: str, output: Path | None) -> None:
    replayed = replay_call(asked.call, asked.detection, asked.start, asked.end, asked.settings, track)
    messages = list(replayed.messages)
    if format == "json":
        write_output(json.dumps([each.body for each in messages], indent=2).encode() + b"\n", output)
    elif messages:
        zone = asked.call.zone
        print_sections(
            [_messages(messages, zone), _weeks(messages, replayed.span.start, replayed.span.end, zone)]
        )
    if not messages:
        print(
            "No message would have been sent. The first days of a log only serve as history.", file=sys.stderr
        )


def _messages(messages: Sequence[Any], zone: ZoneInfo) -> Section:
    rows = [
        (
            f"{each.sent_at.astimezone(zone):%Y-%m-%d %H:%M}",
            each.body["data"]["severity"],
            each.body["type"].removeprefix("incident."),
            "{client}/{platform}".format(**each.body["data"]["incident"]),
            f"to {', '.join(each.destinations)}",
        )
        for each in messages
    ]
    # Scopes and destinations are named only where they differ.
    shown = [0, 1, 2, *(column for column in (3, 4) if len({row[column] for row in rows}) > 1)]
    lines = [
        f"{', '.join(row[column] for column in shown)}: {each.body['data']['summary']}"
        for row, each in zip(rows, messages, strict=True)
    ]
    return Section(f"Messages ({zone.key})", [Bullets(lines)])


def _weeks(messages: Sequence[Any], start: datetime, end: datetime, zone: ZoneInfo) -> Section:
    def week(moment: datetime) -> str:
        day = moment.astimezone(zone).date()
        return f"{day - timedelta(days=day.weekday())}"

    totals: Counter[tuple[str, str]] = Counter()
    for each in messages:
        opens = ["Incidents"] if each.body["type"] == "incident.opened" else []
        for column in (each.body["data"]["severity"], "Messages", *opens):
            totals.update([(week(each.sent_at), column), ("All", column)])
    days = [start + timedelta(days=number) for number in range((end - start).days + 1)]
    weeks = sorted({*map(week, days), *(week(each.sent_at) for each in messages)})
    columns = [*reversed(SEVERITIES), "Messages", "Incidents"]
    rows = [[name, *(f"{totals[name, column]:,}" for column in columns)] for name in (*weeks, "All")]
    return Section("Totals", [Table(["Week of", *map(str.capitalize, columns)], rows)])
