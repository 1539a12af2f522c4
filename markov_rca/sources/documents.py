"""Nested, loosely typed data, from JSON, MongoDB, Arrow or Python, as flat columns."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import repeat
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic_core import from_json

Document = dict[str, Any]

NESTED_EVENTS = "events"
_LISTS = (list, np.ndarray)
_WRAPPED_PAIRS = "event_params"  # BigQuery's console saves the list as {"event_params": [...]}
# How mongoexport writes the types that JSON lacks.
_WRAPPERS = ("$date", "$oid", "$uuid", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal")


def as_text(value: Any) -> str | None:
    """One spelling for one value, so that 42, "42" and 42.0 are the same."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(int(value))  # BSON's Int64 prints its type too
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else None if value != value else str(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return str(UUID(bytes=bytes(value))) if len(value) == 16 else value.hex()
    if isinstance(value, dict):
        if isinstance(binary := value.get("$binary"), dict):
            return as_text(base64.b64decode(binary.get("base64", "")))
        return next((as_text(value[key]) for key in _WRAPPERS if key in value), None)
    return None if isinstance(value, list) else str(value)


def text_series(name: str, values: list[Any]) -> pl.Series:
    if not values or type(values[0]) is str:
        with suppress(TypeError, ValueError):
            return pl.Series(name, values, dtype=pl.String)
    if values.count(None) == len(values):
        return pl.repeat(None, len(values), dtype=pl.String, eager=True).alias(name)
    texts = [value if value is None or type(value) is str else as_text(value) for value in values]
    try:
        return pl.Series(name, texts, dtype=pl.String)
    except UnicodeEncodeError:  # half an emoji, left by cutting text short
        return pl.Series(name, [text and text.encode(errors="replace").decode() for text in texts])


def as_object(value: Any) -> Document | None:
    """An object, also from JSON text or from a list of keys and values."""
    if isinstance(value, str):
        try:
            value = from_json(value) if value.startswith(("{", "[")) else None
        except ValueError:
            return None
    if type(value) is dict and list(value) == [_WRAPPED_PAIRS]:
        value = value[_WRAPPED_PAIRS]
    if isinstance(value, _LISTS):
        pairs = [pair for pair in value if type(pair) is dict and "value" in pair]
        return {pair["key"]: _only(pair["value"]) for pair in pairs if type(pair.get("key")) is str}
    return value if isinstance(value, dict) else None


def _only(value: Any) -> Any:
    """GA4 has a field for each type, and fills one."""
    is_typed = type(value) is dict and any(key.endswith("_value") for key in value)
    return next((each for each in value.values() if each is not None), None) if is_typed else value


def packed_keys(documents: Iterable[Document]) -> set[str]:
    """Those whose value is an object in another form."""
    return {
        key
        for each in documents
        for key, value in each.items()
        if type(value) is not dict and as_object(value)
    }


def field_paths(documents: Iterable[Document]) -> list[str]:
    """The dotted paths that hold single values, the commonest first."""
    seen = Counter(leaf for document in documents for leaf in _leaves(document, ""))
    parents = {path.rpartition(".")[0] for path, _ in seen} | {
        path.partition(".")[0] for path, _ in seen if "." in path
    }
    leaves = (leaf for leaf, _ in seen.most_common())
    return list(dict.fromkeys(path for path, is_null in leaves if not (is_null and path in parents)))


def has_dotted_keys(document: Document) -> bool:
    return any(
        "." in key or (type(value) is dict and has_dotted_keys(value)) for key, value in document.items()
    )


def to_frame(documents: Sequence[Document], paths: Iterable[str]) -> pl.DataFrame:
    found: dict[str, list[Any]] = {}
    return pl.DataFrame([text_series(path, values_at(documents, path, found)) for path in paths])


def flattened[Frame: (pl.DataFrame, pl.LazyFrame)](frame: Frame) -> Frame:
    """Nested fields as columns of their own, named by dotted paths."""
    while structs := [name for name, dtype in frame.collect_schema().items() if dtype == pl.Struct]:
        frame = frame.unnest(structs, separator=".")
    return frame


def nested(frame: pl.DataFrame) -> list[Document]:
    """The reverse of `to_frame`: columns named by dotted paths become objects within objects."""

    def parts(paths: list[str], prefix: str) -> Iterator[pl.Expr]:
        for key in dict.fromkeys(path.partition(".")[0] for path in paths):
            inner = [path.partition(".")[2] for path in paths if path.startswith(f"{key}.")]
            value = pl.struct(parts(inner, f"{prefix}{key}.")) if inner else pl.lit(frame[prefix + key])
            yield value.alias(key)

    return pl.select(parts(frame.columns, "")).to_dicts()


def values_at(documents: Sequence[Document], path: str, found: dict[str, list[Any]]) -> list[Any]:
    """`found` keeps the objects met on the way, which paths with one parent share."""
    if path not in found:
        parent, _, key = path.rpartition(".")
        if not parent or (documents and path in documents[0]):
            found[path] = list(map(dict.get, documents, repeat(path)))
        else:
            if f"{parent}." not in found:
                holders = values_at(documents, parent, found)
                found[f"{parent}."] = [h if h is None or type(h) is dict else as_object(h) for h in holders]
            found[path] = [
                document.get(path) if holder is None else holder.get(key)
                for holder, document in zip(found[f"{parent}."], documents, strict=True)
            ]
    return found[path]


def _leaves(document: Document, prefix: str) -> Iterator[tuple[str, bool]]:
    """Each path, and whether its value is null."""
    for key, value in document.items():
        if not prefix and (inner := as_object(value)) is not None:
            value = inner
        if isinstance(value, dict) and not any(wrapper in value for wrapper in (*_WRAPPERS, "$binary")):
            if prefix.count(".") < 8:
                yield from _leaves(value, f"{prefix}{key}.")
        elif not isinstance(value, _LISTS):
            yield f"{prefix}{key}", value is None


def text_column(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return values
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype in (pl.Binary, pl.Object) or values.dtype.is_nested():
        return text_series(values.name, values.to_list())
    if values.dtype in (pl.Categorical, pl.Enum):  # a plain cast would copy each name for every row
        names = values.drop_nulls().unique()
        return values.to_physical().replace_strict(
            names.to_physical(), names.cast(pl.String), default=None, return_dtype=pl.String
        )
    if values.dtype == pl.Duration:
        return values.dt.to_string()
    return values.cast(pl.String)


def from_arrow(table: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    schema = pa.schema(map(_in_utc, table.schema))
    return flattened(exploded(pl.DataFrame(table if schema == table.schema else table.cast(schema))))


def exploded(frame: pl.DataFrame) -> pl.DataFrame:
    """A row for each event, where a row is a session with a list of `events`."""
    kind = frame.schema.get(NESTED_EVENTS)
    if not (isinstance(kind, pl.List) and kind.inner == pl.Struct):
        return frame
    rows = frame.filter(pl.col(NESTED_EVENTS).list.len() > 0).explode(NESTED_EVENTS)
    own = rows[NESTED_EVENTS].struct.unnest()
    return own.hstack(rows.select(name for name in rows.columns if name not in own and is_inherited(name)))


def is_inherited(field: str) -> bool:
    """Whether a session's field holds for each of its events."""
    return field != NESTED_EVENTS and not re.search(r"(?i)time|start|^ts$|_at$", field)


def has_fixed_offsets(schema: pa.Schema) -> bool:
    return any(_in_utc(field) != field for field in schema)


def _in_utc(field: pa.Field) -> pa.Field:
    """Polars crashes on a zone such as +05:30."""
    kind = field.type
    if pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):
        return field.with_type(pa.timestamp(kind.unit, "UTC"))
    return field.with_type(pa.struct(map(_in_utc, kind))) if pa.types.is_struct(kind) else field
