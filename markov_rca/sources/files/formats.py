"""Opening a file of any format as flat columns."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import polars as pl
from charset_normalizer import from_bytes

from markov_rca.errors import InputError
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.field_names import FieldNames
from markov_rca.sources.files.json_objects import JsonFile
from markov_rca.sources.files.parquet import ParquetFile
from markov_rca.sources.files.paths import plain_files, reading_errors
from markov_rca.sources.files.spreadsheets import DelimitedFile, WorkbookFile

# Within the first lines, as a log that was cut into parts may begin with half an object.
# In a CSV file's cell, an object's quotes are doubled.
_JSON_START = re.compile(r'\A\s*(\[\s*\]|\{)|\A(.*\n){0,3}\s*(\[\s*)?\{\s*"[^"]')
_HEAD_BYTES = 2**20
_DATA = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx"}
_PERHAPS_DATA = {".txt", ".tab", ".psv", ".dat", ".log", ".xls", ""}  # not .bak or .tmp, which are copies


class DataFile(Protocol):
    names: FieldNames

    def batches(self, fields: Sequence[str], broken: Unreadable) -> Iterator[pl.DataFrame]: ...


def opened_files(
    files: Mapping[Path, bool], find_columns: Callable[[FieldNames], object], skipped: list[str]
) -> Iterator[tuple[Path, str, DataFile | None]]:
    """What `find_files` found, unpacked and opened, each with its name. None stands for an empty one.

    What merely lies in a folder or zip file, and is no table of the right sort, is added to `skipped`.
    So is a copy, such as a zip file's content beside it.
    """
    seen: set[tuple[object, ...]] = set()
    for packed, is_named in files.items():
        for path, name in plain_files(packed):
            suffix = path.suffix.lower()
            is_meant = suffix in _DATA or (packed.suffix.lower() != ".zip" and (is_named or path != packed))
            file = None
            try:
                if is_meant or suffix in _PERHAPS_DATA:
                    with reading_errors(name):
                        file = _open_file(path, name, find_columns)
                if file and not is_meant:
                    find_columns(file.names)
            except InputError:
                if is_meant:
                    raise
                file = None
            # Folders such as client=acme/ are part of the content.
            content = file and (
                _digest(path),
                *(part for part in (packed.parent / name).parent.parts if "=" in part),
            )
            if content not in seen and (file or is_meant):
                seen.update([content] if content else ())
                yield path, name, file
            else:
                skipped.append(name)


def _digest(path: Path) -> bytes:
    """Of a large file only the size and the two ends, as Parquet is otherwise read only in part."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES // 16)
        file.seek(max(size - _HEAD_BYTES // 16, len(head)))
        return hashlib.sha256(b"%d %b%b" % (size, head, file.read())).digest()


def _open_file(path: Path, name: str, find_columns: Callable[[FieldNames], object]) -> DataFile | None:
    """None if it is empty. The content decides the format. `find_columns` raises unless given the header."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return ParquetFile(path, name)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return WorkbookFile(path, name, find_columns)
    head, encoding = read_head(path, name)
    if not head.strip():
        return None
    if head.count("\0", 0, 1000) > 3:
        raise InputError(
            f"{name} is not a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file: export it as one."
        )
    if _JSON_START.search(head, endpos=100_000):
        file_of_objects = JsonFile(path, name, head, encoding)
        return file_of_objects if file_of_objects.names.all else None
    return DelimitedFile(path, name, head, encoding, find_columns)


def read_head(path: Path, name: str) -> tuple[str, str]:
    """The first megabyte or so, and the file's encoding."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        # End on a plain byte, and an even one, so as to cut no character in two.
        while not head[-1:].isascii() and len(head) < 2 * _HEAD_BYTES and (more := file.read(2)):
            head += more
    # Valid UTF-8 is never Windows-1252 by chance, though the library may like it better as that.
    matches = from_bytes(
        head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100, preemptive_behaviour=False
    )
    match = next((m for m in matches if m.encoding == "utf_8" and b"\0" not in head[:4]), matches.best())
    if match is None:
        raise InputError(f"{name} is neither Parquet, xlsx nor text in a known encoding: save it as UTF-8.")
    return str(match), match.encoding
