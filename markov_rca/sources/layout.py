"""Which of a source's fields hold the user, the event, the time and the rest, and its rows as events."""

from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from markov_rca.columns import (
    ATTRIBUTE_PREFIX,
    EVENT,
    KNOWN_USER,
    MESSAGE_ID,
    OTHER_USER,
    SEQUENCE,
    SESSION,
    TIMESTAMP,
    USER,
)
from markov_rca.sources import user_agents
from markov_rca.sources.documents import text_column
from markov_rca.sources.ids import first_usable
from markov_rca.sources.json_columns import unpacked
from markov_rca.sources.timestamps import UTC_NS, TimeReader, with_dates
from markov_rca.sources.vendors import (
    DATE,
    GENERIC_EVENTS,
    RECEIVED,
    USER_AGENT,
    Vendor,
)

CLIENT, PLATFORM = "client", "platform"
REQUIRED = {"user": "--user-column", "event": "--event-column", "timestamp": "--time-column"}
# `load` keeps under this prefix what the config has no field for, and what a BSON date cannot hold.
LOADED_PREFIX = "_rca_"
NANOSECONDS = "nanoseconds"

_OF_THE_TIME = (TIMESTAMP, DATE, RECEIVED)


@dataclass(frozen=True)
class Layout:
    roles: dict[str, tuple[str, ...]]  # in a row, the first field with a usable value counts
    attributes: dict[str, tuple[str, ...]]  # by name, likewise
    vendor: Vendor | None = None
    packed: frozenset[str] = frozenset()  # columns that hold several fields, as JSON text does
    is_loaded: bool = False
    unread: tuple[str, ...] = ()  # the columns of a wide table that did not become attributes

    @property
    def is_utc(self) -> bool:
        return self.vendor is not None and self.vendor.is_utc

    @property
    def time_field(self) -> str:
        return self.roles[TIMESTAMP][0]

    def columns(self, attributes: bool = True) -> list[str]:
        """What to read from the source."""
        return list(dict.fromkeys(map(self._column_of, self._fields(attributes))))

    def only(self, *roles: str) -> Layout:
        """Just these roles and the time."""
        kept = {role: fields for role, fields in self.roles.items() if role in (*roles, *_OF_THE_TIME)}
        return replace(self, roles=kept, attributes={})

    def times(self, raw: pl.DataFrame, reader: TimeReader) -> tuple[pl.Series, pl.Series]:
        """Each row's time as it is written, and as it is read: null where it cannot be."""
        raw = unpacked(raw, self.only()._fields(attributes=False), self.packed)
        written = raw[self.time_field]
        if DATE in self.roles:
            written = with_dates(written, raw[self.roles[DATE][0]])
        times = reader.read(written, self.is_utc)
        if RECEIVED in self.roles:
            times = reader.unshifted(times, self._texts(raw, RECEIVED))
        return written, times

    def to_events(self, raw: pl.DataFrame, times: pl.Series, attributes: bool) -> pl.DataFrame:
        """From the source's own columns to the table of `markov_rca.columns`. No row is dropped."""
        raw = unpacked(raw, self._fields(attributes, time=False), self.packed)
        events = {TIMESTAMP: times}
        for role in (EVENT, USER, KNOWN_USER, OTHER_USER, SESSION, MESSAGE_ID, CLIENT, PLATFORM):
            if role in self.roles:
                events[role] = self._texts(raw, role)
        if NANOSECONDS in self.roles:
            rest = raw[self.roles[NANOSECONDS][0]].cast(pl.Int64, strict=False).fill_null(0)
            events[TIMESTAMP] = (times.dt.epoch("ns") + rest).cast(UTC_NS)
        if SEQUENCE in self.roles:
            events[SEQUENCE] = _sequence([raw[field] for field in self.roles[SEQUENCE]])
        for role in GENERIC_EVENTS.keys() & self.roles:
            if (is_generic := events[EVENT].is_in(GENERIC_EVENTS[role]).fill_null(False)).any():
                steps = _paths(self._texts(raw.filter(is_generic), role)).replace("", None)
                steps = steps.fill_null(events[EVENT].filter(is_generic))
                events[EVENT] = events[EVENT].clone().scatter(is_generic.arg_true(), steps)
        if KNOWN_USER in events and not self.is_loaded:
            events |= self._comparable(events[USER], events[KNOWN_USER])
        if attributes:
            events |= self._attributes(raw)
        return pl.DataFrame(events)

    def _comparable(self, visitors: pl.Series, known: pl.Series) -> dict[str, pl.Series]:
        """The two ids spelled so that they are equal only if they are the same."""
        if self.vendor is None:  # visitor 5 is not customer 5
            return {USER: visitors.str.replace(r"^([1-9]\d*)(\.0)?$", "visitor ${1}")}
        if self.vendor.name == "Mixpanel":
            return {
                USER: visitors.str.strip_prefix("$device:"),
                KNOWN_USER: known.str.strip_prefix("$device:"),
            }
        return {}

    def _attributes(self, raw: pl.DataFrame) -> dict[str, pl.Series]:
        found = {
            name: first_usable([text_column(raw[field]) for field in fields], are_ids=False)
            for name, fields in self.attributes.items()
        }
        if USER_AGENT in self.roles and (agents := self._texts(raw, USER_AGENT)).count():
            for parsed in user_agents.described(agents):
                found[parsed.name] = found.get(parsed.name, parsed).fill_null(parsed)
        return {ATTRIBUTE_PREFIX + name: values for name, values in found.items()}

    def _texts(self, raw: pl.DataFrame, role: str) -> pl.Series:
        candidates = [text_column(raw[field]) for field in self.roles[role]]
        return first_usable(candidates, are_ids=role in (USER, KNOWN_USER, OTHER_USER, MESSAGE_ID))

    def _fields(self, attributes: bool, time: bool = True) -> list[str]:
        unwanted = (*(() if time else _OF_THE_TIME), *(() if attributes else (USER_AGENT,)))
        fields = [field for role, fields in self.roles.items() if role not in unwanted for field in fields]
        return list(dict.fromkeys([*fields, *(chain(*self.attributes.values()) if attributes else ())]))

    def _column_of(self, field: str) -> str:
        return parent if (parent := field.partition(".")[0]) in self.packed else field


def _paths(urls: pl.Series) -> pl.Series:
    return urls.str.replace(r"^https?://[^/?#]*/?", "/")


def _sequence(parts: list[pl.Series]) -> pl.Series:
    numbers = [text_column(part).cast(pl.Float64, strict=False).fill_nan(None) for part in parts]
    if len(numbers) == 1:
        return numbers[0]
    # Three in a float's 53 bits. The first loses its high ones, which the events of one instant share.
    order = numbers[0].fill_null(0) % 2**27
    for number in numbers[1:]:
        order = order * 2**13 + number.fill_null(0).clip(0, 2**13 - 1)
    return order
