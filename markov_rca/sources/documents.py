"""Nested, loosely typed data, from JSON, MongoDB, Arrow or Python, as flat columns."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import repeat
from typing import Any, TypeVar
from uuid import UUID

import polars as pl
import pyarrow as pa

Document = dict[str, Any]
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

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


def field_paths(documents: Iterable[Document]) -> list[str]:
    """The dotted paths that hold single values, the commonest first."""
    seen = Counter(path for document in documents for path in _leaves(document, ""))
    return [path for path, _ in seen.most_common()]


def has_dotted_keys(document: Document) -> bool:
    return any(
        "." in key or (type(value) is dict and has_dotted_keys(value)) for key, value in document.items()
    )


def to_frame(documents: Sequence[Document], paths: Iterable[str]) -> pl.DataFrame:
    found: dict[str, list[Any]] = {}
    return pl.DataFrame([text_series(path, values_at(documents, path, found)) for path in paths])


def flattened(frame: Frame) -> Frame:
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
            holders = values_at(documents, parent, found)
            found[path] = [
                holder.get(key) if type(holder) is dict else document.get(path)
                for holder, document in zip(holders, documents, strict=True)
            ]
    return found[path]


def _leaves(document: Document, prefix: str) -> Iterator[str]:
    for key, value in document.items():
        if isinstance(value, dict) and not any(wrapper in value for wrapper in (*_WRAPPERS, "$binary")):
            if prefix.count(".") < 8:
                yield from _leaves(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield f"{prefix}{key}"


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
    return flattened(pl.DataFrame(table if schema == table.schema else table.cast(schema)))


def has_fixed_offsets(schema: pa.Schema) -> bool:
    return any(_in_utc(field) != field for field in schema)


def _in_utc(field: pa.Field) -> pa.Field:
    """Polars crashes on a zone such as +05:30."""
    kind = field.type
    if pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):
        return field.with_type(pa.timestamp(kind.unit, "UTC"))
    return field.with_type(pa.struct(map(_in_utc, kind))) if pa.types.is_struct(kind) else field
