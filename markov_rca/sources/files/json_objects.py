"""JSON and JSON Lines files."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl
from pydantic_core import from_json

from markov_rca.errors import InputError
from markov_rca.sources import limits
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.documents import Document, as_text, field_paths, has_dotted_keys, to_frame
from markov_rca.sources.layout import FieldNames
from markov_rca.sources.limits import line_too_long

_SAMPLE_OBJECTS = 2_000
_BATCH_CHARACTERS = 8 * 2**20
_BETWEEN_ITEMS = re.compile(r"[\s,\[\]]*")
_ENVELOPES = ("events", "anomalies", "batch", "results", "data", "rows", "records", "items")
_WRAPPED = r'^\{"\$(?:date|oid|uuid|number\w+)": (?:\{"\$numberLong": )?"([^"\\]*)"\}\}?$'


class JsonFile:
    is_sample = True

    def __init__(self, path: Path, name: str, head: str, encoding: str) -> None:
        self._path, self._name = path, name
        self._encoding = "utf-8-sig" if encoding == "utf_8" else encoding
        self._is_lines = not head.lstrip().startswith("[") and bool(re.search(r"(?m)^ ?\{.*\}\s*$", head))
        broken = Unreadable()
        objects = (
            each for number, texts in self._blocks() for each in self._documents(number, texts, broken)
        )
        self._has_envelopes = False
        sample = list(islice(objects, _SAMPLE_OBJECTS))
        self._has_dotted_keys = any(map(has_dotted_keys, sample))
        self.names = FieldNames(field_paths(sample), name)
        if not self.names.all:
            broken.refuse_if_most_of(broken.rows, name)

    def batches(self, fields: Sequence[str], broken: Unreadable) -> Iterator[pl.DataFrame]:
        """Polars takes a block whole or not at all, so one with a broken row is read row by row."""
        is_regular = not (self._has_envelopes or self._has_dotted_keys)
        for number, texts in self._blocks():
            cells = read_objects(texts, fields) if is_regular else None
            yield to_frame(list(self._documents(number, texts, broken)), fields) if cells is None else cells

    def _blocks(self) -> Iterator[tuple[int, list[str]]]:
        """Some megabytes of lines or items at a time, with the number of the first."""
        first, texts, characters = 1, [], 0
        for text in self._lines() if self._is_lines else self._elements():
            texts.append(text)
            characters += len(text)
            if characters > _BATCH_CHARACTERS:
                yield first, texts
                first, texts, characters = first + len(texts), [], 0
        yield first, texts

    def _documents(self, first: int, texts: list[str], broken: Unreadable) -> Iterator[Document]:
        for number, text in enumerate(texts, first):
            try:
                value = from_json(text)
            except ValueError:
                value = None
            if type(value) is not dict:
                if text.strip():
                    place = "line" if self._is_lines else "item"
                    broken.add(1, f"{place} {number} of {self._name}, which is not a JSON object")
            elif len(value) < 6 and (enclosed := _enclosed(value)) is not None:
                self._has_envelopes = True
                yield from enclosed
            else:
                yield value

    def _lines(self) -> Iterator[str]:
        with self._path.open(encoding=self._encoding) as file:
            for line in iter(partial(file.readline, limits.MAX_LINE_BYTES), ""):
                if len(line) == limits.MAX_LINE_BYTES:
                    raise line_too_long(self._name)
                yield line

    def _elements(self) -> Iterator[str]:
        """An array's items, or objects spread over many lines, each as one line."""
        decoder, rest, depth = json.JSONDecoder(), "", 0
        with self._path.open(encoding=self._encoding) as file:
            for block in iter(partial(file.read, _BATCH_CHARACTERS), ""):
                text, end = rest + block, 0
                while between := _BETWEEN_ITEMS.match(text, end):
                    depth += between[0].count("[") - between[0].count("]")
                    start = between.end()
                    try:
                        end = decoder.raw_decode(text, start)[1]
                    except (ValueError, RecursionError):  # it goes on in the next block, or is broken
                        break
                    if end - start > limits.MAX_LINE_BYTES:
                        raise line_too_long(self._name)
                    yield text[start:end].replace("\n", " ") + "\n"
                if len(rest := text[start:]) > limits.MAX_LINE_BYTES:
                    raise line_too_long(self._name)
        if rest or depth:
            raise InputError(f"{self._name} is not valid JSON: check that the file is whole.")


def _enclosed(value: Document) -> list[Document] | None:
    """The rows of an API's answer, such as {"events": [...]}."""
    for key in _ENVELOPES:
        rows = value.get(key)
        if type(rows) is list and not any(re.search("time|start", name) for name in value):
            return [row for row in rows if type(row) is dict]
    return None


def read_objects(lines: list[str], paths: Sequence[str]) -> pl.DataFrame | None:
    """What `to_frame` makes of them, but with no Python object a row. None if Polars cannot read them all."""
    try:
        objects = pl.read_ndjson("".join(lines).encode(), schema=_schema([path.split(".") for path in paths]))
        return pl.DataFrame([_unwrapped(_at(objects, path)) for path in paths])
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
