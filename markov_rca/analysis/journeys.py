"""Reading whole journeys: for a chain, from logs or tables of steps, and for a visit model, from history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from markov_rca.analysis.reading import read_window
from markov_rca.columns import EVENT, SESSION
from markov_rca.errors import InputError
from markov_rca.journeys.staleness import change_of_events
from markov_rca.journeys.visits import Visits, joined, visits_in
from markov_rca.markov.chain.chain import never_left
from markov_rca.markov.chain.sequences import Labels, Sequences
from markov_rca.markov.states import EXIT_NAME, START_NAME
from markov_rca.markov.window import Window
from markov_rca.quality import QualityLog
from markov_rca.sources.base import EventSource
from markov_rca.values import Scope, Span

MOST_EVENTS = 5_000_000
FEWEST_VISITS = 200
_DAY = timedelta(days=1)
_EVENTS_A_DAY = 5_000
_ENOUGH_EVENTS = 7 * _EVENTS_A_DAY  # so that even a busy site's model has seen every day of the week


@dataclass(frozen=True)
class Paths:
    sequences: Sequences
    notes: list[str]


def read_sessions(
    source: EventSource, scope: Scope, span: Span, gap: timedelta, most_events: int = MOST_EVENTS
) -> Window:
    window = read_window(source, scope, span, gap, sample_events=most_events)
    if not (window.sample.inside & window.sample.is_first).any():
        raise InputError("No session begins in that period: choose another.")
    return window


def paths_of_sessions(window: Window) -> Paths:
    """The sessions that begin in the window, from `(start)` to `(exit)`."""
    visits = visits_in(window, len(window.sample), longest=len(window.sample))
    sequences = _with_start(_with_exit(_sequences(visits), np.ones(visits.count, dtype=bool)))
    notes = _quality_notes(window.quality)
    if window.sample.fraction < 1:
        notes.append(f"The figures are those of a random {window.sample.fraction:.0%} of the users.")
    return Paths(sequences, notes)


def paths_of_steps(
    steps: pl.DataFrame, quality: QualityLog, absorbing: Sequence[str], as_given: bool
) -> Paths:
    """Sessions that stop short of an absorbing state go on to `(exit)`. Or they would count for nothing."""
    names = tuple(steps[EVENT].unique().sort())
    state = steps[EVENT].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    sequences = Sequences(Labels(names), state, steps[SESSION].is_first_distinct().to_numpy())
    notes = _quality_notes(quality)
    if as_given or sequences.is_first.sum() == 1:
        return Paths(sequences, notes)

    sequences = sequences.cut_after(named := sequences.labels.mask(absorbing))
    last = sequences.state[sequences.is_last]
    stops_short = ~(named | never_left(sequences.steps(1), len(names)))[last]
    if stops_short.mean() > 0.5:  # the table marks no ends, and a state is never left only because it is rare
        stops_short = ~named[last]
    if stops_short.any():
        sequences = _with_exit(sequences, stops_short)
        notes.append(
            f"{EXIT_NAME} was added to the {stops_short.sum():,} sessions that reach no absorbing state. "
            "--as-given leaves it out."
        )
    return Paths(sequences, notes)


def _sequences(visits: Visits) -> Sequences:
    names = sorted(visits.event_counts)
    return Sequences(Labels(names), visits.coded(names, -1), visits.is_first)


def _with_start(sequences: Sequences) -> Sequences:
    before = np.flatnonzero(sequences.is_first)
    state = np.insert(sequences.state + 1, before, 0)
    return Sequences(Labels([START_NAME, *sequences.labels.names]), state, state == 0)


def _with_exit(sequences: Sequences, which: np.ndarray) -> Sequences:
    labels = Labels(dict.fromkeys([*sequences.labels.names, EXIT_NAME]))
    before = np.flatnonzero(sequences.is_last)[which] + 1
    state = np.insert(sequences.state, before, labels.code(EXIT_NAME))
    return Sequences(labels, state, np.insert(sequences.is_first, before, False))


def _quality_notes(quality: QualityLog) -> list[str]:
    return [
        f"{line.count:,} {line.text}{f' (such as {line.example})' if line.example else ''}."
        for _, line in sorted(quality.entries.items())
    ]


def stretches(
    source: EventSource, scope: Scope, span: Span, gap: timedelta, alerts: Sequence[Span]
) -> Iterator[Visits]:
    """The visits that touch no alert, newest first, in runs of as many days as it takes to judge them."""
    days: list[Visits] = []
    end, events = span.end, 0
    while end > span.start and events < _ENOUGH_EVENTS:
        day = Span(max(span.start, end - _DAY), end)
        window = read_window(source, scope, day, gap, sample_events=4 * _EVENTS_A_DAY)
        days.append(visits_in(window, _EVENTS_A_DAY, alerts))
        end, events = day.start, events + len(days[-1])
        if sum(each.count for each in days) >= FEWEST_VISITS:
            yield joined(days)
            days = []
    if days:
        yield joined(days)


def like_the_latest(history: Sequence[Visits]) -> Visits:
    """All of it, or if the site has changed meanwhile, the part that looks like its first stretch."""
    latest, everything = history[0], joined(history)
    if not change_of_events(everything.event_counts, latest):
        return everything
    return joined([each for each in history if not change_of_events(latest.event_counts, each)])
