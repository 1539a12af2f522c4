"""JSON text straight into columns, and the columns that pack many fields into one.

A packed column holds objects as JSON text, as PostHog's `properties` does, or lists of keys and values, as
GA4's `event_params` does. The fields inside have dotted names, like nested ones.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
from pydantic_core import from_json

from markov_rca.sources.documents import as_object, as_text, field_paths, text_column, to_frame

SAMPLE_ROWS = 2_000
_SPREAD_ROWS = 50
_MAY_BE_PACKED = re.compile(
    r"(?i)[^.]*(properties|params|props)|context|traits|attributes|(meta)?data|payload"
    r"|device|geo|app_info|traffic_source|ecommerce"
)
_TYPED = pl.Struct({f"{kind}_value": pl.String for kind in ("string", "int", "float", "double")})
_PAIRS = pl.List(pl.Struct({"key": pl.String, "value": _TYPED}))
_WRAPPED = r'^\{"\$(?:date|oid|uuid|number\w+)": (?:\{"\$numberLong": )?"([^"\\]*)"\}\}?$'


def sample_of(batches: Iterable[pl.DataFrame]) -> dict[str, list[Any]]:
    """Of each column: the first rows, and some of every batch, since fields come and go."""
    sample: dict[str, list[Any]] = {}
    for batch in batches:
        for column in batch:
            sample.setdefault(column.name, column.head(SAMPLE_ROWS).to_list()).extend(varied(column))
    return sample


def packed_fields(
    columns: Iterable[str], sample: Callable[[list[str]], Mapping[str, list[Any]]]
) -> dict[str, list[str]]:
    """Each packed column's fields. `sample` gives some values of the columns that it is asked for."""
    likely = [column for column in columns if _MAY_BE_PACKED.fullmatch(column)]
    found = {
        column: field_paths({column: inner} for value in values if (inner := as_object(value)))
        for column, values in (sample(likely) if likely else {}).items()
    }
    return {column: paths for column, paths in found.items() if paths}


def varied(values: pl.Series) -> list[Any]:
    """A few of these objects, to find fields in: evenly spread, and of each number of fields."""
    if values.dtype == pl.String:
        sizes = values.str.count_matches('":', literal=True)
    elif values.dtype == pl.List:
        sizes = values.list.len()
    else:
        return values.head(_SPREAD_ROWS).to_list()
    is_new = (sizes.is_first_distinct() | sizes.is_last_distinct()).arg_true().head(SAMPLE_ROWS)
    return values.gather(is_new).to_list() + values.gather_every(len(values) // _SPREAD_ROWS + 1).to_list()


def unpacked(raw: pl.DataFrame, fields: Sequence[str], packed: Collection[str]) -> pl.DataFrame:
    """With a column for each of the fields that lie in a packed one."""
    for column in packed:
        if keys := [field.partition(".")[2] for field in fields if field.startswith(f"{column}.")]:
            raw = raw.hstack([each.alias(f"{column}.{each.name}") for each in _inside(raw[column], keys)])
    return raw


def _inside(values: pl.Series, keys: list[str]) -> pl.DataFrame:
    """Polars takes a batch whole or not at all, so an irregular one is read row by row."""
    with suppress(pl.exceptions.PolarsError):
        if values.dtype != pl.String:
            if values.dtype == pl.List:
                return _from_pairs(values, keys)
        elif values.str.starts_with("[").any():
            return _from_pairs(values.str.json_decode(_PAIRS), keys)
        elif not values.str.contains(rf'^\{{\s*"{re.escape(values.name)}"').any():
            lines = values.fill_null("{}").str.replace_all("\n", " ", literal=True) + "\n"
            if (found := read_objects(lines.to_list(), keys)) is not None and len(found) == len(values):
                return found
    return to_frame([as_object(value) or {} for value in values.to_list()], keys)


def _from_pairs(lists: pl.Series, keys: list[str]) -> pl.DataFrame:
    pairs = lists.to_frame("pair").with_row_index().explode("pair").unnest("pair")
    pairs = pairs.filter(pl.col("key").is_in(keys))
    values = pairs["value"].struct.unnest() if pairs["value"].dtype == pl.Struct else pairs.select("value")
    pairs = pairs.with_columns(value=pl.select(pl.coalesce(map(text_column, values))).to_series())
    columns = []
    for key in keys:
        own = pairs.filter(key=key)
        nulls = pl.repeat(None, len(lists), dtype=pl.String, eager=True).alias(key)
        columns.append(nulls.scatter(own["index"], own["value"]))
    return pl.DataFrame(columns)


def read_objects(lines: list[str], paths: Sequence[str], packed: Collection[str] = ()) -> pl.DataFrame | None:
    """What `to_frame` makes of them, but with no Python object a row. None if Polars cannot read them all."""
    keys = [path.split(".") for path in paths]
    try:
        schema = _schema([key[:1] if key[0] in packed else key for key in keys])
        objects = unpacked(pl.read_ndjson("".join(lines).encode(), schema=schema), paths, packed)
        return pl.DataFrame([_unwrapped(objects[p] if p in objects else _at(objects, p)) for p in paths])
    except pl.exceptions.PolarsError:
        return None


def _schema(paths: list[list[str]]) -> dict[str, pl.DataType]:
    inner = {key: [path[1:] for path in paths if path[0] == key] for key, *_ in paths}
    return {key: pl.Struct(_schema(rest)) if all(rest) else pl.String() for key, rest in inner.items()}


def _at(objects: pl.DataFrame, path: str) -> pl.Series:
    first, *rest = path.split(".")
    values = objects[first]
    for key in rest:
        values = values.struct.field(key)
    return values.alias(path)


def _unwrapped(values: pl.Series) -> pl.Series:
    """Asked for text, Polars gives an object or a list as its JSON."""
    if not (values.str.starts_with("{") | values.str.starts_with("[")).any():
        return values
    values = values.str.replace(_WRAPPED, "${1}")
    others = {}
    for text in values.filter(values.str.contains(r"^[{\[]")).unique():
        with suppress(ValueError):
            others[text] = as_text(from_json(text))
    return values.replace(others) if others else values
