"""The bare subtraction: a window's matrix, last week's, and the difference."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from markov_rca.analysis.periods import PeriodReader
from markov_rca.analysis.request import Request
from markov_rca.markov.counts import row_shares
from markov_rca.markov.states import EXIT, FIRST_EVENT, START
from markov_rca.markov.window import align
from markov_rca.sources.base import EventSource


@dataclass(frozen=True)
class Comparison:
    """Rows are `(start)` and the events; columns are the events and `(exit)`."""

    window: pd.DataFrame
    baseline: pd.DataFrame
    delta: pd.DataFrame
    window_counts: pd.DataFrame
    baseline_counts: pd.DataFrame


def compare(source: EventSource, request: Request) -> Comparison:
    reader = PeriodReader(source, request, sample_events=0)
    with ThreadPoolExecutor(2) as pool:
        window, baseline = pool.map(reader.counterpart, [request.elapsed, reader.week_span(1)])
    window, baseline = align(window, baseline)
    both = window.counts + baseline.counts
    seen = np.flatnonzero(both.sum(axis=0) + both.sum(axis=1))
    events = seen[seen >= FIRST_EVENT]
    rows, targets = [START, *events], [*events, EXIT]
    index = pd.Index([window.states[state] for state in rows], name="from")
    columns = pd.Index([window.states[state] for state in targets], name="to")

    def labelled(cells: sparse.csr_array) -> pd.DataFrame:
        return pd.DataFrame(cells[rows][:, targets].toarray(), index=index, columns=columns)

    now, before = labelled(row_shares(window.counts)), labelled(row_shares(baseline.counts))
    return Comparison(now, before, now - before, labelled(window.counts), labelled(baseline.counts))
