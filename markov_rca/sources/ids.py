"""Telling an id from what programs write when they have none."""

import polars as pl

from markov_rca.columns import KNOWN_USER, MESSAGE_ID, OTHER_USER, SESSION, USER

# What programs write when they have no id. The analysis finds others by how they behave.
_PLACEHOLDERS = ("undefined", "null", "none", "nil", "nan", "na", "n/a", "<na>", "(null)", "(not set)", "\\n")
_NIL_UUID = "00000000-0000-0000-0000-000000000000"
_NO_ID = sorted(
    {spelling for word in _PLACEHOLDERS for spelling in (word, word.upper(), word.title())}
    | {"", " ", "NaN", "[object Object]", _NIL_UUID}
)
_LONGEST_NUMBER = 22  # and longer than any placeholder but the nil UUID


def usable_ids(ids: pl.Series) -> pl.Series:
    """Null for a placeholder, and 42 for 42.0. Clean ids, the usual case, are only looked at."""
    id_ = pl.first()
    frame = ids.to_frame()
    if (ids.str.len_bytes() > _LONGEST_NUMBER).all():
        is_placeholder, is_float = id_ == _NIL_UUID, pl.lit(False)
    else:
        is_placeholder, is_float = id_.is_in(_NO_ID), id_.str.ends_with(".0")
    has_placeholders, has_floats = frame.select(placeholders=is_placeholder.any(), floats=is_float.any()).row(
        0
    )
    if has_floats:
        id_ = id_.str.replace(r"^(-?\d+)\.0$", "${1}")
    if has_placeholders:
        id_ = pl.when(~is_placeholder).then(id_)
    return frame.select(id_).to_series() if has_placeholders or has_floats else ids


def written_ids(batch: pl.DataFrame) -> list[str]:
    """The columns of ids that are still text."""
    roles = (USER, KNOWN_USER, OTHER_USER, SESSION, MESSAGE_ID)
    return [role for role in roles if batch.schema.get(role) == pl.String]


def with_hashed_ids(batch: pl.DataFrame) -> pl.DataFrame:
    """Hashing needs no table of the ids seen, and lets users be split up and sampled on the hash alone."""
    return batch.with_columns(
        pl.when(pl.col(role).is_not_null()).then(pl.col(role).hash()) for role in written_ids(batch)
    )


def first_usable(candidates: list[pl.Series], are_ids: bool) -> pl.Series:
    if len(candidates) == 1:
        return candidates[0]
    usable = [usable_ids(c) if are_ids else c.replace("", None) for c in candidates]
    return pl.select(pl.coalesce(usable)).to_series()
