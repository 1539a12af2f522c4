"""Which of a source's fields hold the user, the event, the time and the rest, and its rows as events."""

import re
from collections.abc import Collection, Iterable, Sequence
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
from markov_rca.errors import InputError
from markov_rca.settings.sources import Reading
from markov_rca.sources import user_agents
from markov_rca.sources.documents import text_column
from markov_rca.sources.ids import first_usable
from markov_rca.sources.json_columns import unpacked
from markov_rca.sources.limits import MAX_COLUMNS
from markov_rca.sources.masking import masked
from markov_rca.sources.timestamps import UTC_NS, TimeReader, with_dates
from markov_rca.sources.vendors import (
    ACTION,
    DATE,
    GENERIC_EVENTS,
    PAGE,
    PROPERTY_BAGS,
    RECEIVED,
    USER_AGENT,
    USUAL_NAMES,
    VAGUE_EVENT_NAMES,
    VENDORS,
    Vendor,
)

CLIENT, PLATFORM = "client", "platform"
REQUIRED = {"user": "--user-column", "event": "--event-column", "timestamp": "--time-column"}
OPTIONAL = (KNOWN_USER, SESSION, SEQUENCE, MESSAGE_ID)
# `load` keeps under this prefix what the config has no field for, and what a BSON date cannot hold.
LOADED_PREFIX = "_rca_"
NANOSECONDS = "nanoseconds"

_OF_THE_TIME = (TIMESTAMP, DATE, RECEIVED)
_MAX_FOUND_ATTRIBUTES = 24
_WIDEST_TABLE, _OF_A_WIDER = 64, 16  # attributes. The second is as many as a diagnosis searches.
_ALWAYS_WANTED = re.compile(
    r"browser|device|os|country|region|language|locale|appversion|plan|variant|revenue|value|total|currency"
)
_BOOKKEEPING = re.compile(
    r"(?i:(^|[_. $])(id|uuid|ip|url|path|referrer|type|name|title|event_text|date|time|at|token)$"
    r"|stamp|^[$_\[]|^mp_)|[a-z](Id|At)$"
)
_PRIVATE = re.compile(
    r"(?i)(^|[_. $])(ip|phone|password|secret|cookie|authorization|street|dob|birthday|ssn|iban|surname"
    r"|(first|last|full|given|family|user)[_ ]?name|(phone|mobile|card)[_ ]?number"
    r"|((ip|home|street|postal|billing|shipping|delivery)[_ ]?|(?<![_ ]))address([_ ]?(line)?[_ ]?\d)?"
    r"|birth[_ ]?date|date[_ ]?of[_ ]?birth)$"
)


class MissingFieldError(InputError):
    """The data lacks a field that is needed."""

    role: str | None = None  # of several, the event before the others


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


class FieldNames:
    """The data's fields, found whatever their case, spaces and punctuation.

    Those of a sample of documents, and those inside `packed` columns, may not be all that later rows have.
    """

    def __init__(
        self, fields: Sequence[str], where: str, is_sample: bool = False, packed: Collection[str] = ()
    ) -> None:
        self.all, self.where, self.is_sample, self.packed = list(fields), where, is_sample, frozenset(packed)
        self._by_key: dict[str, list[str]] = {}
        for field in fields:
            self._by_key.setdefault(_key(field), []).append(field)

    def with_unpacked(self, inner: dict[str, list[str]]) -> FieldNames:
        """With each of these columns replaced by the fields inside it."""
        fields = [path for field in self.all for path in inner.get(field, [field])]
        fields += [path for column, paths in inner.items() if column not in self.all for path in paths]
        return FieldNames(fields, self.where, self.is_sample, inner)

    def with_more(self, fields: Iterable[str]) -> FieldNames:
        widened = list(dict.fromkeys([*self.all, *fields]))[: max(MAX_COLUMNS, len(self.all))]
        return FieldNames(widened, self.where, self.is_sample, self.packed)

    def find(self, name: str) -> str | None:
        alike = self._by_key.get(_key(name), [])
        matches = [field for field in alike if field == name] or alike
        if len(matches) > 1:
            raise InputError(f"{self.where} has two columns for {name!r} ({listed(matches)}): rename one.")
        return matches[0] if matches else None

    def first(self, names: Iterable[str]) -> str | None:
        return next(filter(None, map(self.find, names)), None)

    def require(self, names: Sequence[str], fix: str) -> str:
        if found := self.first(names):
            return found
        raise self.lacks(names[:1], fix)

    def lacks(self, names: Iterable[str], fix: str) -> MissingFieldError:
        lacking, there = " or ".join(map(repr, names)), listed(map(masked, self.all)) or "empty ones"
        return MissingFieldError(f"{self.where} has no column or field {lacking}, only {there}: {fix}.")

    def has(self, name: str) -> bool:
        """As a field in any of its spellings, or as an object that holds some."""
        is_parent = any(f".{name}." in f".{field}".lower() for field in self.all)
        return is_parent or any(_key(each) in self._by_key for each in _spellings(name))

    def unseen(self, name: str) -> str | None:
        """What to read the field as, if later rows may have it."""
        parent, _, key = name.partition(".")
        inside = (f"{column}.{key}" for column in self.packed if key and _key(column) == _key(parent))
        return name if self.is_sample else next(inside, None)


def find_layout(
    names: FieldNames, reading: Reading, scope_roles: Collection[str] = (), is_surely_log: bool = True
) -> Layout:
    """`scope_roles` may be recognised by name."""
    is_loaded = LOADED_PREFIX + NANOSECONDS in names.all
    is_plain = is_loaded or all(map(names.find, REQUIRED))  # our own three columns are taken as they are
    vendor = None if is_plain else next((v for v in VENDORS if _is_marked(names, v)), None)
    usual = (
        _usual_fields(names, is_plain, is_surely_log) if vendor is None else _vendors_fields(names, vendor)
    )
    for role in scope_roles:
        if not (vendor and role in vendor.attributes):  # an export's own `platform` is an attribute
            usual[role] = _present(names, USUAL_NAMES[role])

    if [_key(field) for field in usual[EVENT]] == ["name"] and names.has("email"):
        usual[EVENT] = ()  # a table of people, such as Segment's `identifies`

    roles = usual | _required_fields(names, reading, usual)
    roles[OTHER_USER] = () if vendor else roles[USER][1:]
    for role in (*OPTIONAL, OTHER_USER, CLIENT, PLATFORM, NANOSECONDS):
        named, fix = getattr(reading.fields, role, None), f"correct events.fields.{role}"
        if named:
            roles[role] = (_named(names, named, fix) if role in OPTIONAL else names.require([named], fix),)
        elif loaded := _present(names, [LOADED_PREFIX + role]):
            roles[role] = loaded
    # A field that the config names is the only one for its purpose.
    for is_named, dropped in (
        (reading.fields.event, (PAGE, ACTION)),
        (reading.fields.timestamp, (RECEIVED,)),
        (reading.fields.user and not (vendor or is_plain or reading.fields.known_user), (KNOWN_USER,)),
        (roles.get(KNOWN_USER) == roles[USER], (KNOWN_USER,)),
        (reading.attributes is not None, (USER_AGENT,)),
    ):
        roles |= dict.fromkeys(dropped if is_named else (), ())
    roles = {role: fields for role, fields in roles.items() if fields}

    unread: list[str] = []
    if reading.attributes is None:
        taken = {field for role, fields in roles.items() for field in fields if role != PAGE or vendor}
        attributes = _found_attributes(names, vendor, taken)
        if len(attributes) > _WIDEST_TABLE:
            unread = sorted(attributes, key=_unlikeliness)[_OF_A_WIDER:]
            attributes = {name: field for name, field in attributes.items() if name not in unread}
    else:
        attributes = {name: _named(names, name, "correct events.attributes") for name in reading.attributes}
    by_name: dict[str, tuple[str, ...]] = {name: (field,) for name, field in attributes.items()}
    for name, fields in _money_fields(names, vendor, reading.value).items():
        own = tuple(dict.fromkeys([*by_name.get(name, ()), *fields]))
        by_name = {other: each for other, each in by_name.items() if each[0] not in own} | {name: own}
    return Layout(
        roles, by_name, vendor, names.packed, is_loaded, tuple(name for name in unread if name not in by_name)
    )


def listed(names: Iterable[object], most: int = 12) -> str:
    texts = [repr(str(name)[:40]) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _required_fields(
    names: FieldNames, reading: Reading, usual: dict[str, tuple[str, ...]]
) -> dict[str, tuple[str, ...]]:
    """The one that the config names, else the usual ones. The error names all that are missing."""
    named = {role: getattr(reading.fields, role) for role in REQUIRED}
    found = {
        role: usual[role]
        if not name and set(usual[role]) & set(names.all)
        else _present(names, [name or role])
        for role, name in named.items()
    }
    if missing := [role for role in REQUIRED if not found[role]]:
        flags = " and ".join(f"{REQUIRED[role]} or events.fields.{role}" for role in missing)
        fix = f"name the right one{'s' * (len(missing) > 1)} with {flags}"
        error = names.lacks((named[role] or role for role in missing), fix)
        error.role = EVENT if EVENT in missing else missing[0]
        raise error
    return found


def _money_fields(names: FieldNames, vendor: Vendor | None, value: str | None) -> dict[str, tuple[str, ...]]:
    """Only goal events have these, so they are looked for in every row, whatever a sample shows."""
    if not value:
        return {}
    bags = [bag for bag in PROPERTY_BAGS if names.has(bag)]
    found = {}
    for name, field in ((value, value), ("currency", f"{value.rpartition('.')[0]}.currency".lstrip("."))):
        known = [path for path, ours in (vendor.attributes if vendor else {}).items() if ours == name]
        places = [*known, field, name, *(f"{bag}.{name}" for bag in bags)]
        fields = (names.first(_spellings(each)) or names.unseen(each) for each in places)
        found[name] = tuple(dict.fromkeys(filter(None, [*fields, names.find(f"param_{name}")])))
    return {name: fields for name, fields in found.items() if fields}


def _named(names: FieldNames, name: str, fix: str) -> str:
    return names.find(name) or names.unseen(name) or names.require([name], fix)


def _is_marked(names: FieldNames, vendor: Vendor) -> bool:
    return any(all(map(names.has, mark.split())) for mark in vendor.marks)


def _vendors_fields(names: FieldNames, vendor: Vendor) -> dict[str, tuple[str, ...]]:
    found = {}
    for role in (
        EVENT,
        USER,
        TIMESTAMP,
        KNOWN_USER,
        MESSAGE_ID,
        SEQUENCE,
        PAGE,
        ACTION,
        USER_AGENT,
        RECEIVED,
    ):
        fields: list[str] = []
        for name in getattr(vendor, role):
            unseen = None if role in (TIMESTAMP, SEQUENCE, RECEIVED) else names.unseen(name)
            fields += _present(names, _spellings(name)) or filter(None, [unseen])
        found[role] = tuple(dict.fromkeys(fields))
    if not set(found[USER]) & set(names.all):
        found[USER] += found[KNOWN_USER]
    found[EVENT] = found[EVENT] or _present(names, USUAL_NAMES[EVENT])[:1]
    found[TIMESTAMP] = (found[TIMESTAMP] or _present(names, USUAL_NAMES[TIMESTAMP]))[:1]
    return found


def _usual_fields(names: FieldNames, is_plain: bool, is_surely_log: bool) -> dict[str, tuple[str, ...]]:
    def first(role: str) -> tuple[str, ...]:
        return tuple(filter(None, [names.first(USUAL_NAMES[role])]))

    found = {role: first(role) for role in (EVENT, TIMESTAMP, MESSAGE_ID)}
    if is_plain:
        return found | {USER: _present(names, [USER])}
    if not found[EVENT] and is_surely_log and len(vague := _present(names, VAGUE_EVENT_NAMES)) == 1:
        found[EVENT] = vague
    if found[TIMESTAMP] and _key(found[TIMESTAMP][0]).endswith("time"):  # it may be only the time of day
        found[DATE] = first(DATE)
    if names.has("anonymous_id") and not found[MESSAGE_ID]:  # as in Segment's tables
        found[MESSAGE_ID] = _present(names, ["id"])
    visitors, known = (_present(names, USUAL_NAMES[role]) for role in (USER, KNOWN_USER))
    ids = {USER: visitors or known, KNOWN_USER: known if visitors else ()}
    return found | ids | {PAGE: first(PAGE), USER_AGENT: first(USER_AGENT)}


def _present(names: FieldNames, wanted: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(names.find, wanted)))


def _spellings(name: str) -> list[str]:
    bag, _, key = name.partition(".")
    return [key, name, f"param_{key}"] if bag in PROPERTY_BAGS and key else [name]


def _found_attributes(names: FieldNames, vendor: Vendor | None, taken: set[str]) -> dict[str, str]:
    """Every other column. Of documents and of an export's hundreds, those likeliest to describe the user."""
    others = [
        field
        for field in names.all
        if field.strip() and field not in taken and field != "_id" and not field.startswith(LOADED_PREFIX)
        if not _PRIVATE.search(field) and masked(field) == field
    ]
    if vendor is None and not (names.is_sample or names.packed):
        return {field.strip(): field for field in others}
    found: dict[str, str] = {}
    for path, name in vendor.attributes.items() if vendor else ():
        if (field := names.first(_spellings(path))) in others:
            found[name] = field  # type: ignore[assignment]
    for field in sorted(others, key=lambda field: (field.count("."), field)):
        name = field.rpartition(".")[2].lstrip("$")
        if _ALWAYS_WANTED.fullmatch(_key(name)) and field not in found.values():
            found.setdefault(name if vendor else field, field)
    for field in sorted(others, key=lambda field: field.count(".")):
        bag, _, key = field.partition(".")
        name = key if vendor and key and bag in PROPERTY_BAGS else field
        is_wanted = not vendor or not ("." in name or _BOOKKEEPING.search(name))
        if is_wanted and len(found) < _MAX_FOUND_ATTRIBUTES and field not in found.values():
            found.setdefault(name, field)
    return found


def _unlikeliness(name: str) -> tuple[bool, ...]:
    """Of describing the user. Values are not looked at, so that all the files of an export agree."""
    words = [_key(each) for each in (name, *re.split(r"[\W_]", name))]
    is_usual = [bool(_ALWAYS_WANTED.fullmatch(word)) for word in words]
    return not is_usual[0], bool(_BOOKKEEPING.search(name)), not any(is_usual)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
