"""Reading transition counts in the shapes that people keep them in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from markov_rca.errors import InputError
from markov_rca.markov.chain.sequences import Labels, State, Steps

_SHAPES = (
    "a DataFrame of sources by targets, {source: {target: count}}, {(source, target): count}, "
    "or a square array with `states`"
)


def read_counts(counts: Any, states: Sequence[State] | None) -> tuple[Labels, Steps]:
    """The states are those given, or else the sources and then the other targets."""
    try:
        sources, targets, cells = _cells(counts, states)
    except InputError:
        raise
    except TypeError, ValueError, AttributeError:
        raise InputError(f"The counts must be numbers, in {_SHAPES}.") from None
    if not np.isfinite(cells.data).all() or (cells.data < 0).any():
        raise InputError("A count is negative or not finite.")
    if not cells.data.any():
        raise InputError("There is no transition to learn from: every count is zero.")
    labels = Labels(dict.fromkeys([*sources, *targets] if states is None else states))
    steps = Steps(labels.codes(sources)[cells.row, None], labels.codes(targets)[cells.col], cells.data)
    return labels, steps.where(cells.data > 0)


def _cells(counts: Any, states: Sequence[State] | None) -> tuple[list[State], list[State], sparse.coo_array]:
    if isinstance(counts, pd.DataFrame):
        is_sparse = all(isinstance(dtype, pd.SparseDtype) for dtype in counts.dtypes)
        cells = sparse.coo_array(
            counts.sparse.to_coo() if is_sparse else counts.to_numpy(float, na_value=np.nan)
        )
        cells.data = np.where(np.isnan(cells.data), 0.0, cells.data)  # a pivot leaves unseen moves empty
        if counts.index.intersection(counts.columns).empty and isinstance(counts.index, pd.RangeIndex):
            raise InputError("The counts' rows have no names: make the sources the DataFrame's index.")
        return counts.index.tolist(), counts.columns.tolist(), cells

    if isinstance(counts, Mapping | pd.Series):
        pairs = dict(counts.items())
        if all(isinstance(row, Mapping) for row in pairs.values()):
            sources = list(pairs)
            pairs = {(source, target): n for source, row in pairs.items() for target, n in row.items()}
        elif all(isinstance(pair, tuple) for pair in pairs):
            sources = list(dict.fromkeys(source for source, _ in pairs))
        else:
            raise TypeError
        targets = list(dict.fromkeys(target for _, target in pairs))
        rows = Labels(sources).codes([source for source, _ in pairs])
        columns = Labels(targets).codes([target for _, target in pairs])
        return sources, targets, sparse.coo_array((np.array(list(pairs.values()), float), (rows, columns)))

    cells = sparse.coo_array(counts, dtype=float)
    names = list(range(cells.shape[0]) if states is None else states)
    if cells.shape != (len(set(names)),) * 2 or len(names) != cells.shape[0]:
        raise InputError(
            f"An array of counts needs a row and a column for each state, but its shape is {cells.shape} "
            f"and there are {len(set(names)):,} distinct states."
        )
    return names, names, cells
