"""Recognising a source's layout from the names of its fields and the config."""

import re
from collections.abc import Collection, Iterable

from markov_rca.columns import (
    EVENT,
    KNOWN_USER,
    MESSAGE_ID,
    OTHER_USER,
    SEQUENCE,
    SESSION,
    TIMESTAMP,
    USER,
)
from markov_rca.settings.sources import Reading
from markov_rca.sources.field_names import FieldNames, key_of, spellings
from markov_rca.sources.layout import CLIENT, LOADED_PREFIX, NANOSECONDS, PLATFORM, REQUIRED, Layout
from markov_rca.sources.masking import masked
from markov_rca.sources.vendors import (
    ACTION,
    DATE,
    PAGE,
    PROPERTY_BAGS,
    RECEIVED,
    USER_AGENT,
    USUAL_NAMES,
    VAGUE_EVENT_NAMES,
    VENDORS,
    Vendor,
)

OPTIONAL = (KNOWN_USER, SESSION, SEQUENCE, MESSAGE_ID)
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

    if [key_of(field) for field in usual[EVENT]] == ["name"] and names.has("email"):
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
        fields = (names.first(spellings(each)) or names.unseen(each) for each in places)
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
            fields += _present(names, spellings(name)) or filter(None, [unseen])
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
    if found[TIMESTAMP] and key_of(found[TIMESTAMP][0]).endswith("time"):  # it may be only the time of day
        found[DATE] = first(DATE)
    if names.has("anonymous_id") and not found[MESSAGE_ID]:  # as in Segment's tables
        found[MESSAGE_ID] = _present(names, ["id"])
    visitors, known = (_present(names, USUAL_NAMES[role]) for role in (USER, KNOWN_USER))
    ids = {USER: visitors or known, KNOWN_USER: known if visitors else ()}
    return found | ids | {PAGE: first(PAGE), USER_AGENT: first(USER_AGENT)}


def _present(names: FieldNames, wanted: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(names.find, wanted)))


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
        if (field := names.first(spellings(path))) in others:
            found[name] = field  # type: ignore[assignment]
    for field in sorted(others, key=lambda field: (field.count("."), field)):
        name = field.rpartition(".")[2].lstrip("$")
        if _ALWAYS_WANTED.fullmatch(key_of(name)) and field not in found.values():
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
    words = [key_of(each) for each in (name, *re.split(r"[\W_]", name))]
    is_usual = [bool(_ALWAYS_WANTED.fullmatch(word)) for word in words]
    return not is_usual[0], bool(_BOOKKEEPING.search(name)), not any(is_usual)
