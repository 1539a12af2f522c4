"""Which of a source's fields hold the user, the event, the time and the rest, and its rows as events."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from markov_rca.columns import ATTRIBUTE_PREFIX, EVENT, KNOWN_USER, SEQUENCE, TIMESTAMP, USER
from markov_rca.errors import InputError
from markov_rca.settings.sources import Reading
from markov_rca.sources.documents import text_column
from markov_rca.sources.ids import first_usable
from markov_rca.sources.timestamps import UTC_NS
from markov_rca.sources.vendors import USUAL_NAMES, VENDORS, Vendor

CLIENT, PLATFORM = "client", "platform"
REQUIRED = {"user": "--user-column", "event": "--event-column", "timestamp": "--time-column"}
OPTIONAL = ("known_user", "session", "sequence", "message_id")
# `load` keeps under this prefix what the config has no field for, and what a BSON date cannot hold.
LOADED_PREFIX = "_rca_"
NANOSECONDS = "nanoseconds"

_MAX_FOUND_ATTRIBUTES = 24
_DESCRIBES_THE_USER = re.compile(
    r"(browser|device|os|country|region|language|locale|appversion|plan|variant)"
)
_BOOKKEEPING = re.compile(r"(?i:(^|[_. $])(id|uuid|ip|url|type|name|date|time|at)$|stamp)|[a-z](Id|At)$")


class MissingFieldError(InputError):
    """The data lacks a field that is needed."""

    role: str | None = None


@dataclass(frozen=True)
class Layout:
    roles: dict[str, tuple[str, ...]]  # in a row, the first field with a usable value counts
    attributes: dict[str, str]  # name: field
    vendor: str | None = None

    @property
    def is_utc(self) -> bool:
        """Every known export defines its times as UTC."""
        return self.vendor is not None

    @property
    def time_field(self) -> str:
        return self.roles["timestamp"][0]

    def fields(self, attributes: bool = True) -> list[str]:
        return list(dict.fromkeys([self.time_field, *self.text_fields(attributes)]))

    def of_scopes(self) -> "Layout":
        """Only what tells whose a row is, and when."""
        roles = {role: fields for role, fields in self.roles.items() if role in (TIMESTAMP, CLIENT, PLATFORM)}
        return Layout(roles, {})

    def text_fields(self, attributes: bool) -> list[str]:
        needed = [field for role, fields in self.roles.items() if role != TIMESTAMP for field in fields]
        return list(dict.fromkeys([*needed, *(self.attributes.values() if attributes else ())]))

    def to_events(self, raw: pl.DataFrame, times: pl.Series, attributes: bool) -> pl.DataFrame:
        """From the source's own fields to the table of `markov_rca.columns`. No row is dropped."""
        events = {TIMESTAMP: times}
        for role, fields in self.roles.items():
            if role == NANOSECONDS:
                rest = raw[fields[0]].cast(pl.Int64, strict=False).fill_null(0)
                events[TIMESTAMP] = (times.dt.epoch("ns") + rest).cast(UTC_NS)
            elif role == SEQUENCE:
                events[role] = text_column(raw[fields[0]]).cast(pl.Float64, strict=False).fill_nan(None)
            elif role != TIMESTAMP:
                events[role] = first_usable([text_column(raw[field]) for field in fields], role)
        if self.vendor == "Mixpanel":
            events[USER] = events[USER].str.strip_prefix("$device:")
        if KNOWN_USER in events and self.vendor == "PostHog":  # there, any row's id may be a signed-in one
            events[KNOWN_USER] = events[KNOWN_USER].set(events[KNOWN_USER].eq_missing(events[USER]), None)
        if attributes:
            for name, field in self.attributes.items():
                events[ATTRIBUTE_PREFIX + name] = text_column(raw[field])
        return pl.DataFrame(events)


class FieldNames:
    """The data's fields, found whatever their case, spaces and punctuation."""

    def __init__(self, fields: Sequence[str], where: str) -> None:
        self.all, self.where = list(fields), where
        self._by_key: dict[str, list[str]] = {}
        for field in fields:
            self._by_key.setdefault(_key(field), []).append(field)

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
        there = listed(self.all) or "empty ones"
        raise MissingFieldError(f"{self.where} has no column or field {names[0]!r}, only {there}: {fix}.")


def find_layout(
    names: FieldNames, reading: Reading, scope_roles: Collection[str] = (), is_sample: bool = False
) -> Layout:
    """`scope_roles` may be recognised by name. If the names are a sample's, later rows may have more."""
    vendor = _vendor(names)
    roles: dict[str, tuple[str, ...]] = {}
    for role in (EVENT, USER, TIMESTAMP, *OPTIONAL, CLIENT, PLATFORM, NANOSECONDS):
        named = getattr(reading.fields, role, None)
        is_attribute = vendor is not None and role in vendor.attributes  # an export's own `platform`
        is_recognised = role not in (CLIENT, PLATFORM) or (role in scope_roles and not is_attribute)
        usual = USUAL_NAMES.get(role, ()) if is_recognised else ()
        try:
            roles[role] = _fields_for(role, names, named, getattr(vendor, role, ()), usual, is_sample)
        except MissingFieldError as error:
            error.role = role
            raise
    if roles.get("known_user") == roles["user"]:
        del roles["known_user"]
    roles = {role: fields for role, fields in roles.items() if fields}
    taken = {field for fields in roles.values() for field in fields}

    if reading.attributes is None:
        attributes = _found_attributes(names, vendor, taken, is_sample)
    else:
        fix = "correct events.attributes"
        attributes = {
            name: (names.find(name) or name) if is_sample else names.require([name], fix)
            for name in reading.attributes
        }
    return Layout(roles, attributes, vendor.name if vendor else None)


def listed(names: Iterable[object], most: int = 12) -> str:
    texts = [repr(str(name)[:40]) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _fields_for(
    role: str,
    names: FieldNames,
    named: str | None,
    exported: Sequence[str],
    usual: Sequence[str],
    is_sample: bool,
) -> tuple[str, ...]:
    """The one that the config names, else those of the vendor's export, else the first with a usual name."""
    fix = f"name the right one with {REQUIRED[role]} or " if role in REQUIRED else "correct "
    fix += f"events.fields.{role}"
    if named:
        may_come_later = is_sample and role in OPTIONAL
        return (names.find(named) or named,) if may_come_later else (names.require([named], fix),)
    if role == TIMESTAMP or (role in REQUIRED and not names.first(exported)):
        return (names.require([*exported, *usual], fix),)
    if exported:
        # A sample may lack a field that later rows have. A nested last resort is not worth fetching blind.
        unseen = [name for name in exported if is_sample and not (role == EVENT and "." in name)]
        return tuple(names.find(name) or name for name in exported if name in unseen or names.find(name))
    return tuple(filter(None, [names.first([LOADED_PREFIX + role, *usual])]))


def _vendor(names: FieldNames) -> Vendor | None:
    if all(map(names.find, REQUIRED)) or LOADED_PREFIX + NANOSECONDS in names.all:
        return None
    return next((v for v in VENDORS if any(all(map(names.find, mark)) for mark in v.marks)), None)


def _found_attributes(
    names: FieldNames, vendor: Vendor | None, taken: set[str], is_sample: bool
) -> dict[str, str]:
    """Every other field; of an export's hundreds, those that may describe the user."""
    others = [
        field
        for field in names.all
        if field.strip() and field not in taken and field != "_id" and not field.startswith(LOADED_PREFIX)
    ]
    if vendor is None and not is_sample:
        return {field.strip(): field for field in others}
    found: dict[str, str] = {}
    if vendor:
        found = {name: f for path, name in vendor.attributes.items() if (f := names.find(path)) in others}
        for field in sorted(others):
            name = field.rpartition(".")[2].lstrip("$")
            if _DESCRIBES_THE_USER.fullmatch(_key(name)):
                found.setdefault(name, field)
        others = [field for field in others if "." not in field and not _BOOKKEEPING.search(field)]
    for field in sorted(others, key=lambda field: field.count(".")):
        if len(found) < _MAX_FOUND_ATTRIBUTES and field not in found.values():
            found.setdefault(field, field)
    return found


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
