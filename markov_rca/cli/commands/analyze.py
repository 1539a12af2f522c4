"""`markov-rca analyze`: a one-off analysis of files."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from markov_rca.cli.options import (
    FormatOption,
    OutputOption,
    ReadingOptions,
    TimezoneOption,
    with_reading_options,
)
from markov_rca.values import Rank, parse_segment
lazy from markov_rca.analysis import run
lazy from markov_rca.analysis.one_off import one_off
lazy from markov_rca.cli.output import check_output, track, write_reports


def _time(help_text: str) -> typer.models.OptionInfo:
    return typer.Option(help=help_text, metavar="TIME")


@with_reading_options
def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Event files, folders or globs.")],
    reading: ReadingOptions,
    start: Annotated[str | None, _time("The window's start, such as 2026-06-30T14:00.")] = None,
    end: Annotated[str | None, _time("The window's end, which is not part of it.")] = None,
    anomalies: Annotated[Path | None, typer.Option(help="A file of alerts: event, start, end.")] = None,
    timezone: TimezoneOption = "UTC",
    goal: Annotated[list[str] | None, typer.Option(help="An event to count the cost in. Repeatable.")] = None,
    value: Annotated[
        str | None, typer.Option(metavar="FIELD", help="The field that holds a goal's worth.")
    ] = None,
    rank: Annotated[
        Rank, typer.Option(case_sensitive=False, help="How to order the transitions.")
    ] = "evidence",
    format: FormatOption = None,
    output: OutputOption = None,
    client: Annotated[str | None, typer.Option(help="Only this client.")] = None,
    platform: Annotated[str | None, typer.Option(help="Only this platform.")] = None,
    segment: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Only such events. Repeatable.")
    ] = None,
    baseline_start: Annotated[str | None, _time("Compare with the period that starts here.")] = None,
    holiday: Annotated[list[str] | None, _time("A day that is no fit baseline. Repeatable.")] = None,
    session_gap: Annotated[str, typer.Option(help="The pause that ends a session.")] = "30m",
    now: Annotated[str | None, _time("Analyse as of this time.")] = None,
) -> None:
    """Explain a window of event files, with no config or server.

    Give the window with --start and --end, or the alerts with --anomalies. With neither, it finds the
    incidents in the files.
    """
    check_output(output, inputs=[*files, anomalies])
    with one_off(
        files,
        start,
        end,
        anomalies=anomalies,
        timezone=timezone,
        now=now,
        goals=goal,
        value=value,
        rank=rank,
        session_gap=session_gap,
        holidays=holiday,
        baseline_start=baseline_start,
        segment=parse_segment(segment or ()),
        client=client,
        platform=platform,
        **reading,
    ) as call:
        reports = [run.analyze(call.source, request) for request in track(call.requests(), "Analysing")]
    if not reports:
        print("No incidents were found." if anomalies is None else "No alerts apply.", file=sys.stderr)
    write_reports(reports, format, output)
