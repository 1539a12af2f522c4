"""Tables of `session_id, t, state`, which have a step number and no clock."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from markov_rca.columns import EVENT, SEQUENCE, SESSION
from markov_rca.errors import InputError
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import Reading
from markov_rca.sources.cleaning import Unreadable, note_skipped
from markov_rca.sources.documents import text_column
from markov_rca.sources.field_names import FieldNames, MissingFieldError
from markov_rca.sources.files.formats import opened_files
from markov_rca.sources.files.paths import find_files, reading_errors
from markov_rca.sources.ids import usable_ids
from markov_rca.sources.masking import mask
from markov_rca.sources.recognition import find_layout
from markov_rca.sources.vendors import USUAL_NAMES

MOST_ROWS = 20_000_000
_LIKE_A_TIME = 1e8  # as a step number, it would join a user's visits into one
_NAMES = {
    SESSION: (
        "session_id",
        "session",
        "sequence_id",
        "journey_id",
        "case_id",
        *USUAL_NAMES["known_user"],
        *USUAL_NAMES["user"],
    ),
    SEQUENCE: ("t", "step", "step_number", "sequence", "seq", "position"),
    EVENT: ("state", *USUAL_NAMES["event"], "page"),
}


def read_steps(paths: Sequence[Path], reading: Reading, quality: QualityLog) -> pl.DataFrame | None:
    """The columns SESSION and EVENT, in the order of the steps. None if the first file is an event log."""
    batches: list[pl.DataFrame] = []
    broken = Unreadable()
    skipped: list[str] = []
    opened = opened_files(find_files(paths), lambda names: _step_fields(names, reading), skipped)
    for file in (file for *_, file in opened if file):
        fields = _step_fields(file.names, reading)
        if fields is None and batches:
            raise InputError(f"{file.names.where} is an event log among tables of steps: give one kind.")
        if fields is None:
            return None
        with reading_errors(file.names.where):
            for raw in file.batches(list(fields.values()), broken):
                batches.append(_typed(raw, fields, file.names.where))
                if sum(map(len, batches)) > MOST_ROWS:
                    raise InputError(f"There are over {MOST_ROWS:,} steps, the limit: give fewer sessions.")
    rows = sum(map(len, batches))
    steps = pl.concat(batches).drop_nulls() if batches else pl.DataFrame()
    broken.add(rows - len(steps), "a row with an empty cell")
    if broken.rows > len(steps):
        raise InputError(
            f"Most rows are unusable ({broken.rows:,}, such as {broken.first}): check the export."
        )
    if steps.is_empty():
        raise InputError("There are no steps or events to read: check the export.")
    quality.add("unreadable", "rows were broken or incomplete, and were skipped", broken.rows, broken.first)
    note_skipped(skipped, quality)
    return _in_order(steps, quality)


def _step_fields(names: FieldNames, reading: Reading) -> dict[str, str] | None:
    """None for the columns of an event log. If they are neither, the error is about the likelier."""
    try:
        find_layout(names, reading)
    except MissingFieldError:
        named = {role: getattr(reading.fields, role) for role in _NAMES}
        wanted = {role: (name,) if name else _NAMES[role] for role, name in named.items()}
        has_states = names.find("state") and not names.first(USUAL_NAMES["event"])
        if not (names.first(wanted[SEQUENCE]) or has_states) or reading.fields.timestamp:
            raise
        return {
            role: names.require(wanted[role], f"name the right one with --{role}-column") for role in wanted
        }
    return None


def _typed(raw: pl.DataFrame, fields: dict[str, str], where: str) -> pl.DataFrame:
    session, step, state = (
        text_column(raw[fields[role]]).str.strip_chars().str.normalize("NFC").replace("", None)
        for role in _NAMES
    )
    # 1,000 and 1.000 could be either side of 2, depending on who wrote them.
    number = step.str.replace(r"^(.*[.,]\d{3})$", "?").str.replace(",", ".").cast(pl.Float64, strict=False)
    if len(wrong := step.filter(~(number.abs() < _LIKE_A_TIME).fill_null(False) & step.is_not_null())):
        raise InputError(
            f"{where} has {wrong[0][:40]!r} in the column {fields[SEQUENCE]!r}, which is no step number. "
            "Write plain numbers with no thousands separator, or give --user-column and --time-column."
        )
    return pl.DataFrame({SESSION: usable_ids(session), SEQUENCE: number, EVENT: mask(state)})


def _in_order(steps: pl.DataFrame, quality: QualityLog) -> pl.DataFrame:
    steps = steps.sort(SESSION, SEQUENCE, EVENT)
    same = {name: pl.col(name).eq_missing(pl.col(name).shift()) for name in steps.columns}
    is_again = same[SESSION] & same[SEQUENCE]
    if len(clashes := steps.filter(is_again & ~same[EVENT])):
        session, step, _ = clashes.row(0)
        raise InputError(
            f"The session {session[:40]!r} has two states at step {step:.15g}, so its order is not known: "
            "give each session its own id, and each of its steps its own number."
        )
    distinct = steps.filter(~is_again)
    quality.add("repeated", "rows repeated a step and were counted once", len(steps) - len(distinct))
    return distinct.drop(SEQUENCE)
