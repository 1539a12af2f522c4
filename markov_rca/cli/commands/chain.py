"""`markov-rca chain`: the questions about whole journeys, on files."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from markov_rca.cli.options import ReadingOptions, TableOrJsonOption, TimezoneOption, with_reading_options
from markov_rca.errors import InputError
lazy from markov_rca.cli.journey_files import read_paths
lazy from markov_rca.journeys.overview import Explorer, likeliest
lazy from markov_rca.markov.chain import select_order
lazy from markov_rca.reporting.chain import sections
lazy from markov_rca.reporting.terminal import print_sections

_LOGS = "Event logs"


def _states(help_text: str, *flags: str) -> typer.models.OptionInfo:
    return typer.Option(*flags, help=help_text, metavar="STATE")


def _of_logs(help_text: str, metavar: str) -> typer.models.OptionInfo:
    return typer.Option(help=help_text, metavar=metavar, rich_help_panel=_LOGS)


@with_reading_options
def chain(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Event logs, or tables of session_id, t, state.")
    ],
    reading: ReadingOptions,
    goal: Annotated[
        str | None, _states("What counts as conversion. By default, a name like purchase.")
    ] = None,
    origin: Annotated[str | None, _states("Follow the journeys from this state on.", "--from")] = None,
    absorbing: Annotated[list[str] | None, _states("A state that ends a journey. Repeatable.")] = None,
    order: Annotated[str, typer.Option(metavar="N|auto", help="How many steps back matter.")] = "1",
    smoothing: Annotated[float, typer.Option(help="A count to add to every transition.")] = 0,
    move: Annotated[
        list[str] | None, typer.Option(metavar="'A>B=0.5'", help="What if A led to B this often? Repeatable.")
    ] = None,
    remove: Annotated[list[str] | None, _states("What if all who came here were lost? Repeatable.")] = None,
    reroute: Annotated[bool, typer.Option("--reroute", help="With --remove: they go elsewhere.")] = False,
    after: Annotated[list[str] | None, _states("Predict the next state. Repeat it for a history.")] = None,
    as_given: Annotated[bool, typer.Option("--as-given", help="Add no (exit) to a table of steps.")] = False,
    top: Annotated[int, typer.Option(min=1, help="How many of the commonest steps to show.")] = 15,
    format: TableOrJsonOption = "table",
    start: Annotated[str | None, _of_logs("Only sessions that begin from this time.", "TIME")] = None,
    end: Annotated[str | None, _of_logs("Only sessions that begin before this time.", "TIME")] = None,
    client: Annotated[str | None, _of_logs("Only this client.", "NAME")] = None,
    platform: Annotated[str | None, _of_logs("Only this platform.", "NAME")] = None,
    session_gap: Annotated[str | None, _of_logs("The pause that ends a session: 30m.", "LENGTH")] = None,
    timezone: TimezoneOption = "UTC",
) -> None:
    """Fit a Markov chain to whole journeys: conversion, the steps that matter, what-ifs and predictions."""
    if order != "auto" and not order.isdecimal():
        raise InputError(f"--order takes a whole number or auto, not {order!r}.")
    moves = dict(map(_move, move or ()))

    of_logs = {"start": start, "end": end, "client": client, "platform": platform, "session_gap": session_gap}
    paths = read_paths(files, reading, timezone, of_logs, absorbing or (), as_given)
    choice = select_order(paths.sequences) if order == "auto" else None
    explorer = Explorer(
        paths.sequences, goal, origin, choice.order if choice else int(order), absorbing or (), smoothing
    )
    extras = {
        "what_if": explorer.what_if(moves, remove or (), reroute) if moves or remove else None,
        "prediction": after and likeliest(explorer.chain.predict(after)),
        "order_scores": choice and choice.scores.to_dict("records"),
        "notes": paths.notes,
    }
    overview = explorer.overview(top).model_copy(update=extras)
    if format == "json":
        sys.stdout.buffer.write(overview.model_dump_json(indent=2).encode() + b"\n")
    else:
        print_sections(sections(overview))


def _move(text: str) -> tuple[tuple[str, str], float]:
    move, _, share = text.rpartition("=")
    ends = move.replace("->", ">").replace("→", ">").split(">")
    try:
        source, target = (end.strip() for end in ends)
        return (source, target), float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    except ValueError:
        raise InputError(
            f"Cannot read --move {text!r}: write it like 'cart>checkout=0.6', in quotes."
        ) from None
