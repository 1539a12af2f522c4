"""CSV, TSV and xlsx: rows of cells, under the first row that names the columns we need."""

import csv
import mmap
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv
lazy import fastexcel

from markov_rca.errors import InputError
from markov_rca.sources import limits
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.field_names import FieldNames, MissingFieldError
from markov_rca.sources.json_columns import packed_fields, sample_of
from markov_rca.sources.limits import line_too_long
from markov_rca.sources.vendors import SNOWPLOW_COLUMNS, SNOWPLOW_HEADER

ROWS_SEARCHED = 200


class DelimitedFile:
    def __init__(
        self, path: Path, name: str, head: str, encoding: str, find_columns: Callable[[FieldNames], object]
    ) -> None:
        self._path, self._name, self._encoding = path, name, encoding
        self._has_header = (
            head.partition("\n")[0].count("\t") != SNOWPLOW_COLUMNS - 1 or "event_id\t" in head.lower()[:999]
        )
        if self._has_header:
            (self._header_line, self._separator), self.names = find_header(_rows(head), name, find_columns)
        else:
            self._header_line, self._separator = 0, "\t"
            self.names = FieldNames([SNOWPLOW_HEADER.get(n, "") for n in range(SNOWPLOW_COLUMNS)], name)
        self._columns = self.names.all
        if "{" in head:
            self.names = _with_packed_fields(self)

    def batches(self, fields: Sequence[str], broken: Unreadable) -> Iterator[pl.DataFrame]:
        def skip(row: arrow_csv.InvalidRow) -> str:
            if row.text.strip(f"{self._separator} \t\x1a"):
                cells = f"{row.actual_columns} fields instead of {row.expected_columns}"
                broken.add(1, f"row {row.number} of {self._name}, with {cells}")
            return "skip"

        positions = {str(self._columns.index(field)): field for field in fields}
        _refuse_long_lines(self._path, self._name)
        try:
            with pa.OSFile(str(self._path)) as file:
                reader = arrow_csv.open_csv(
                    file,
                    arrow_csv.ReadOptions(
                        skip_rows=self._header_line,
                        column_names=[str(position) for position in range(len(self._columns))],
                        encoding=self._encoding,
                        block_size=limits.MAX_LINE_BYTES,
                        use_threads=False,  # or broken rows have no number
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self._separator,
                        quote_char=self._has_header and '"',
                        newlines_in_values=True,
                        invalid_row_handler=skip,
                    ),
                    arrow_csv.ConvertOptions(
                        include_columns=list(positions), column_types=dict.fromkeys(positions, pa.string())
                    ),
                )
                for number, batch in enumerate(reader):
                    cells = pl.DataFrame(batch).rename(positions)
                    # A row may run over many lines, within quotes.
                    if (
                        cells.select(pl.all().str.len_bytes()).sum_horizontal() > limits.MAX_LINE_BYTES
                    ).any():
                        raise line_too_long(self._name)
                    yield tidy_cells(cells[1:] if self._has_header and not number else cells)
        except pa.ArrowInvalid as error:
            if "straddl" in str(error):
                raise line_too_long(self._name) from None
            if "invalid UTF8" in str(error):
                raise UnicodeError from None
            raise


def _refuse_long_lines(path: Path, name: str) -> None:
    """Looks back from each limit's length to the last line break, so next to nothing is read."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = 0
        while (end := start + limits.MAX_LINE_BYTES + 1) <= len(text):
            if not (start := text.rfind(b"\n", start, end) + 1 or text.rfind(b"\r", start, end) + 1):
                raise line_too_long(name)


def _with_packed_fields(file: DelimitedFile | WorkbookFile) -> FieldNames:
    inner = packed_fields(
        dict.fromkeys(file.names.all), lambda some: sample_of(file.batches(some, Unreadable()))
    )
    return file.names.with_unpacked(inner)


def _rows(head: str) -> Iterator[tuple[tuple[int, str], list[str]]]:
    """Each of the first lines, split by the separator that it alone shows: a title must not decide."""
    for number, line in enumerate(re.split(r"\r\n|\r|\n", head, maxsplit=ROWS_SEARCHED)[:ROWS_SEARCHED]):
        line = line[: csv.field_size_limit()].replace("\0", "")
        try:
            separator = csv.Sniffer().sniff(line[:2000].replace('"', ""), delimiters=",;\t|").delimiter
        except csv.Error:
            separator = ","
        yield (number, separator), next(csv.reader([line], delimiter=separator, skipinitialspace=True))


class WorkbookFile:
    """The first sheet that has the header, and those that go on under the same one."""

    def __init__(self, path: Path, name: str, find_columns: Callable[[FieldNames], object]) -> None:
        rows = (
            ((sheet[number + 1 :], cells), cells)
            for sheet in _sheets(path, name)
            for number, cells in enumerate(sheet.head(ROWS_SEARCHED).iter_rows())
        )
        (self._cells, header), self.names = find_header(rows, name, find_columns)
        for (more, _), cells in rows:
            if cells == header:  # it may be a filtered copy, so only new rows count
                more.columns = columns = self._cells.columns
                more = more.join(self._cells, on=columns, how="anti", nulls_equal=True)
                self._cells = pl.concat([self._cells, more])
        self._columns = self.names.all
        self.names = _with_packed_fields(self)

    def batches(self, fields: Sequence[str], broken: Unreadable) -> Iterator[pl.DataFrame]:
        yield tidy_cells(self._cells.select(pl.nth(self._columns.index(f)).alias(f) for f in fields))


def _sheets(path: Path, name: str) -> Iterator[pl.DataFrame]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                limit = limits.MAX_WORKBOOK_BYTES // 2**20
                raise InputError(f"{name} unpacks to over {limit:,} MB, the limit for xlsx: save it as CSV.")
    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        for sheet in workbook.sheet_names:
            yield workbook.load_sheet(sheet, header_row=None, dtypes="string").to_polars()
    except fastexcel.FastExcelError:
        raise InputError(
            f"Cannot read {name} as a workbook: save it again as xlsx, with no password."
        ) from None


def find_header[Place](
    rows: Iterable[tuple[Place, Sequence[str | None]]],
    name: str,
    find_columns: Callable[[FieldNames], object],
) -> tuple[Place, FieldNames]:
    """If no row will do, the error is about the first of the widest, which is most likely the header."""
    widest, failure = 0, MissingFieldError(f"{name} has no header: add a first row that names the columns.")
    for place, cells in rows:
        if len(cells) > limits.MAX_COLUMNS:
            raise InputError(f"{name} has over {limits.MAX_COLUMNS:,} columns, the limit: export fewer.")
        names = FieldNames([(cell or "").strip().strip('"') for cell in cells], name)
        try:
            if not (names.has("event") and names.has("properties")):  # the rest may be packed in that
                find_columns(names)
        except MissingFieldError as error:
            if (width := sum(map(bool, names.all))) > widest:
                widest, failure = width, error
        else:
            return place, names
    raise failure


def tidy_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """Without padding, blank rows, or the header again where two files were joined."""
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    is_header = pl.all_horizontal(column.eq_missing(column.name) for column in cells)
    return cells.filter(~pl.all_horizontal(pl.all().is_null()) & ~is_header)
