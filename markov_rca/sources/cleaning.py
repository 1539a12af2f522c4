"""The step that files, MongoDB and DataFrames share: drop what is unusable, fold, mask, and log it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from markov_rca.columns import ATTRIBUTE_PREFIX, EVENT, KNOWN_USER, USER
from markov_rca.errors import InputError
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import NamingRules
from markov_rca.sources import limits
from markov_rca.sources.field_names import listed
from markov_rca.sources.ids import first_usable, usable_ids, written_ids
from markov_rca.sources.layout import REQUIRED
from markov_rca.sources.masking import mask, masked
from markov_rca.sources.naming import rename

_MAX_ATTRIBUTE_CHARACTERS = 200
_ROUNDED = r"^-?\d([.,]\d{1,5})?E\+\d\d$"


@dataclass
class Unreadable:
    """Rows that belong to no window, because they are broken or have no readable time."""

    rows: int = 0
    first: str | None = None

    def add(self, rows: int, first: str | None) -> None:
        if rows:
            self.rows += rows
            self.first = self.first or first

    def add_times(self, raw: pl.Series, times: pl.Series) -> None:
        if times.has_nulls():
            value = raw.cast(pl.String, strict=False)[times.is_null().arg_true()[0]]
            self.add(
                times.null_count(),
                f"the time {masked(value[:500])[:60]!r}" if value else "a row with no time",
            )

    def refuse_if_most_of(self, rows: int, where: str) -> None:
        if self.rows * 2 > rows:
            raise InputError(
                f"{where} is mostly unreadable ({self.rows:,} of {rows:,} rows; the first is {self.first}): "
                "mend the data, or name the right field with --time-column or events.fields.timestamp."
            )

    def note_on(self, quality: QualityLog) -> None:
        text = "rows of the source were broken or had no readable time, and were skipped"
        quality.add("unreadable", text, self.rows, self.first)


def note_skipped(files: Sequence[str], quality: QualityLog) -> None:
    quality.add(
        "skipped_files", "files were copies or no event logs, and were skipped", len(files), listed(files, 6)
    )


def clean(
    batches: Iterable[pl.DataFrame],
    rules: NamingRules,
    quality: QualityLog,
    sample: Callable[[], pl.DataFrame],
) -> Iterator[pl.DataFrame]:
    """One window's batches, cleaned. `sample` gives rows from anywhere in the source."""
    rows = kept = 0
    names: set[str] = set()
    for batch in batches:
        rows += batch.height
        if rows > limits.MAX_ROWS:
            raise InputError(
                f"The window has over {limits.MAX_ROWS:,} events, the limit: choose a shorter one."
            )
        batch, batch_names = _clean_batch(batch, rules, quality)
        names.update(batch_names)
        if len(names) > limits.MAX_NAMES:
            raise InputError(
                f"The window has over {limits.MAX_NAMES:,} different event names, the limit: "
                "check the event column, or group them under events.names."
            )
        kept += batch[EVENT].count()
        if batch.height:
            yield batch
    if kept * 10 < rows:
        refuse_if_unusable(sample())


def refuse_if_unusable(sample: pl.DataFrame) -> None:
    """A field that is next to always empty is the wrong field, not a quiet week."""
    users = first_usable([usable_ids(sample[role]) for role in (USER, KNOWN_USER) if role in sample], True)
    empty = {USER: users.null_count(), EVENT: (sample[EVENT].fill_null("") == "").sum()}
    for role, count in empty.items():
        if count > 0.9 * sample.height:
            raise InputError(
                f"{count:,} of {sample.height:,} rows looked at have no usable {role}: "
                f"name the right field with {REQUIRED[role]} or events.fields.{role}."
            )


def with_usable_ids(batch: pl.DataFrame) -> pl.DataFrame:
    ids = written_ids(batch)
    for column in batch.select(EVENT, *ids):
        if _longest(column) > limits.MAX_FIELD_BYTES:
            raise InputError(
                f"A value in the {column.name} field has {_longest(column):,} bytes, and the limit is "
                f"{limits.MAX_FIELD_BYTES:,}: check that it is the right field, or remove the row."
            )
    for column in batch.head(100).select(ids):
        if 2 * (rounded := column.filter(column.str.contains(_ROUNDED))).len() > column.count():
            raise InputError(
                f"A spreadsheet has rounded the ids in the {column.name} field, such as {rounded[0]}, so "
                "different ones are now equal: use the original export, or import that column as text."
            )
    return batch.with_columns(usable_ids(batch[role]) for role in ids)


def _clean_batch(
    batch: pl.DataFrame, rules: NamingRules, quality: QualityLog
) -> tuple[pl.DataFrame, pl.Series]:
    batch = with_usable_ids(batch).with_columns(
        _attribute(column) for column in batch if column.name.startswith(ATTRIBUTE_PREFIX)
    )
    if KNOWN_USER in batch:
        batch = batch.with_columns(pl.coalesce(USER, KNOWN_USER))
    if missing := batch[USER].null_count():
        quality.add("no_user", "rows had no usable user id and were dropped", missing)
        batch = batch.drop_nulls(USER)

    names = batch[EVENT].gather(batch[EVENT].hash().arg_unique())  # twice as fast as unique()
    renamed = rename(names, rules)
    if renamed["final"].has_nulls() or (renamed["final"] != renamed["raw"]).any():
        batch = _apply_names(batch, renamed, quality)
    return batch, renamed["final"].unique()


def _apply_names(batch: pl.DataFrame, renamed: pl.DataFrame, quality: QualityLog) -> pl.DataFrame:
    named = batch.select(raw=EVENT).join(renamed, on="raw", how="left", maintain_order="left")
    blank = named["folded"].null_count()
    quality.add("no_event", "rows had no event name and were dropped", blank)
    quality.add("ignored", "events were ignored by a rule", named["final"].null_count() - blank)
    quality.add(
        "urls_folded", "events had ids or queries folded out of their URL", int(named["is_folded"].sum())
    )
    quality.add("masked", "events had an e-mail address or a token masked", int(named["is_masked"].sum()))
    by_rule = int((named["final"] != named["folded"]).sum())
    quality.add("renamed", "events were renamed or grouped by a rule", by_rule)

    batch = batch.with_columns(named["final"].alias(EVENT))
    # A row with no event may be the only one that links two ids, as Segment's `identify` is.
    is_link = pl.col(KNOWN_USER) != pl.col(USER) if KNOWN_USER in batch else False
    return batch.filter(pl.col(EVENT).is_not_null() | is_link)


def _attribute(values: pl.Series) -> pl.Series:
    lengths = values.str.len_bytes()
    if (lengths > _MAX_ATTRIBUTE_CHARACTERS).any():  # cut last, or half an address would pass
        values = mask(values.str.head(10 * _MAX_ATTRIBUTE_CHARACTERS), True).str.head(
            _MAX_ATTRIBUTE_CHARACTERS
        )
    else:
        values = mask(values, keep_identifiers=True)
    return values.replace("", None) if lengths.min() == 0 else values


def _longest(texts: pl.Series) -> int:
    return int(texts.str.len_bytes().max() or 0)  # type: ignore[arg-type]
