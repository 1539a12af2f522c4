"""`markov-rca reports list` and `show`, and `schema`."""

from typing import Annotated, Literal

import typer

from markov_rca.cli.options import ConfigOption, FormatOption, OutputOption, SinceOption, UntilOption
from markov_rca.values import Severity, Verdict
lazy from markov_rca.cli.output import check_output, print_listing, write_reports
lazy from markov_rca.notify.message import Message
lazy from markov_rca.records import schema_of
lazy from markov_rca.reporting.report import Report
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.store import reports
lazy from markov_rca.store.database import open_store
lazy from markov_rca.store.reports import find_report
lazy from markov_rca.times import parse_range

_TABLE_ROWS = 50

group = typer.Typer(name="reports", help="List and show the stored reports.", no_args_is_help=True)


@group.command("list")
def list_reports(
    config: ConfigOption,
    client: Annotated[str | None, typer.Option(help="Only this client's.")] = None,
    platform: Annotated[str | None, typer.Option(help="Only this platform's.")] = None,
    status: Annotated[
        Literal["open", "resolved"] | None, typer.Option(help="Only open, or only resolved, incidents.")
    ] = None,
    verdict: Annotated[Verdict | None, typer.Option(help="Only reports with this verdict.")] = None,
    severity: Annotated[Severity | None, typer.Option(help="Only reports of this severity.")] = None,
    sort: Annotated[Literal["newest", "cost"], typer.Option(help="Which come first.")] = "newest",
    since: SinceOption = None,
    until: UntilOption = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"At most this many. Default: {_TABLE_ROWS} on screen, else all."),
    ] = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """A line for each incident. With --format or --output, the whole reports."""
    settings = load_settings(config)
    check_output(output, [config])
    is_on_screen = output is None and format in (None, "table")
    limit = limit or (_TABLE_ROWS if is_on_screen else None)
    with open_store(settings.store) as store, store.reading() as connection:
        rows = reports.list_reports(
            connection,
            *parse_range(since, until, settings.zone),
            limit and limit + 1,
            sort,
            severity=severity,
            client=client,
            platform=platform,
            status=status,
            verdict=verdict,
        )
        if is_on_screen:
            shown = [row._asdict() for row in rows[:limit]]
            print_listing(shown, settings.zone, has_more=len(rows) > len(shown))
        else:
            write_reports(
                reports.load_reports(connection, [row.incident_id for row in rows[:limit]]), format, output
            )


@group.command("show")
def show_report(
    incident: Annotated[str, typer.Argument(help="The incident's id, or its first characters.")],
    config: ConfigOption,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """One incident's latest report."""
    check_output(output, [config])
    with open_store(load_settings(config).store) as store, store.reading() as connection:
        report = find_report(connection, incident)
    write_reports([report], format, output)
    if survivor := report.incident.merged_into:
        typer.echo(f"This incident has merged into {survivor}, whose report is the current one.", err=True)


def schema(
    webhook: Annotated[bool, typer.Option("--webhook", help="Of a webhook's whole body instead.")] = False,
) -> None:
    """Print the JSON Schema of a report."""
    print(schema_of(Message if webhook else Report))
