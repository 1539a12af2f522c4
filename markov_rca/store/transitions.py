"""A report's transitions as Parquet. They are nearly all of a large report, and this is 25 times smaller."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from operator import attrgetter
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from markov_rca.diagnosis.findings import Transition

_TYPES: dict[str, Any] = {name: field.annotation for name, field in Transition.model_fields.items()}
_adapter = cache(lambda: TypeAdapter(list[Transition]))


def _share(side: str) -> pl.Expr:
    count = pl.col(f"{side}_count")
    return count / count.sum().over("source").clip(1)


# A value that follows from the counts is stored as null, so nothing is lost where it does not.
_IMPLIED = {
    "window": _share("window"),
    "baseline": _share("baseline"),
    "delta": _share("window") - _share("baseline"),
}


def packed(transitions: Sequence[Transition]) -> bytes:
    table = pl.DataFrame({name: list(map(attrgetter(name), transitions)) for name in _TYPES}, _TYPES)
    table = table.with_columns(pl.when(pl.col(name) != each).then(name) for name, each in _IMPLIED.items())
    table.write_parquet(file := BytesIO(), compression_level=12, statistics=False)
    return file.getvalue()


def unpacked(stored: bytes) -> list[Transition]:
    table = pl.read_parquet(stored).with_columns(
        pl.col(name).fill_null(each) for name, each in _IMPLIED.items()
    )
    return _adapter().validate_python(table.to_dicts())
