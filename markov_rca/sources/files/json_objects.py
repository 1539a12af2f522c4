"""JSON and JSON Lines files."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl
from pydantic_core import from_json

from markov_rca.errors import InputError
from markov_rca.sources import limits
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.documents import (
    NESTED_EVENTS,
    Document,
    field_paths,
    has_dotted_keys,
    is_inherited,
    packed_keys,
    to_frame,
)
from markov_rca.sources.field_names import FieldNames
from markov_rca.sources.json_columns import SAMPLE_ROWS, read_objects, varied
from markov_rca.sources.limits import line_too_long
from markov_rca.sources.vendors import USUAL_NAMES, VAGUE_EVENT_NAMES

_BATCH_CHARACTERS = 8 * 2**20
_BETWEEN_ITEMS = re.compile(r"[\s,\[\]]*")
_ENVELOPES = ("events", "anomalies", "batch", "results", "data", "rows", "records", "items", "sessions")


class JsonFile:
    def __init__(self, path: Path, name: str, head: str, encoding: str) -> None:
        self._path, self._name = path, name
        self._encoding = "utf-8-sig" if encoding == "utf_8" else encoding
        self._is_lines = not head.lstrip().startswith("[") and bool(re.search(r"(?m)^ ?\{.*\}\s*$", head))
        broken = Unreadable()
        objects = (
            each for number, texts in self._blocks() for each in self._documents(number, texts, broken)
        )
        self._has_envelopes = self._has_dotted_keys = False
        self.names, self._packed = FieldNames([], name, is_sample=True), set[str]()
        self._learn_from(list(islice(objects, SAMPLE_ROWS)))
        if not self.names.all:
            broken.refuse_if_most_of(broken.rows, name)

    def batches(self, fields: Sequence[str], broken: Unreadable) -> Iterator[pl.DataFrame]:
        """Polars takes a block whole or not at all, so one with a broken row is read row by row.

        Fields come and go, so `names` grows on the way.
        """
        for number, texts in self._blocks():
            self._learn_from(list(self._documents(0, varied(pl.Series(texts)), Unreadable())))
            is_regular = not (self._has_envelopes or self._has_dotted_keys)
            cells = read_objects(texts, fields, self._packed) if is_regular else None
            yield to_frame(list(self._documents(number, texts, broken)), fields) if cells is None else cells

    def _learn_from(self, sample: list[Document]) -> None:
        self._has_dotted_keys |= any(map(has_dotted_keys, sample))
        self._packed |= packed_keys(sample)
        self.names = self.names.with_more(field_paths(sample))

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
            elif (enclosed := _enclosed(value)) is not None:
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
                    except ValueError, RecursionError:  # it goes on in the next block, or is broken
                        break
                    if end - start > limits.MAX_LINE_BYTES:
                        raise line_too_long(self._name)
                    yield text[start:end].replace("\n", " ") + "\n"
                if len(rest := text[start:]) > limits.MAX_LINE_BYTES:
                    raise line_too_long(self._name)
        if rest or depth:
            raise InputError(f"{self._name} is not valid JSON: check that the file is whole.")


def _enclosed(value: Document) -> list[Document] | None:
    """The events of a session, or the rows of an API's answer such as {"results": [...]}."""
    rows = value.get(NESTED_EVENTS)
    if type(rows) is list and "event" not in value and all(type(row) is dict for row in rows):
        shared = {name: each for name, each in value.items() if is_inherited(name)}
        return [shared | row for row in rows]
    for key in _ENVELOPES if len(value) < 6 else ():
        rows = value.get(key)
        if type(rows) is dict and len(value) < 3 and (inner := _enclosed(rows)) and not _is_a_row(value):
            return inner
        if type(rows) is list and not _is_a_row(value):
            return [each for row in rows if type(row) is dict for each in _enclosed(row) or [row]]
    return None


def _is_a_row(value: Document) -> bool:
    """An event may have a list of its own, such as an order's `items`."""
    names = FieldNames(list(value), "")
    is_event = all(
        any(map(names.has, usual))
        for usual in (USUAL_NAMES["timestamp"], (*USUAL_NAMES["event"], *VAGUE_EVENT_NAMES))
    )
    return is_event or any(re.search("time|start", name) for name in value)
