"""Times and zones as people type them."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from difflib import get_close_matches
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

lazy from dateutil import parser
lazy from pytimeparse2 import parse

from markov_rca.errors import InputError
from markov_rca.values import Span, from_ns

# Epoch numbers are read for 1990 to 2100. Within those years a number's size gives its unit away.
EPOCH_SECONDS = (631_152_000, 4_102_444_800)
TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./ -]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)(?![\d:])")
_TWO_UNLIKE_DATES = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


class AmbiguousDateError(InputError):
    """A date such as 03/04/2026, with nothing to say which number is the day."""


def parse_zone(name: str | tzinfo) -> ZoneInfo:
    typed = str(name).strip().replace(" ", "_")
    if typed.upper() == "UTC":
        return ZoneInfo("UTC")  # spares listing every zone
    known = {zone.lower(): zone for zone in available_timezones()}
    if typed.lower() in known:
        return ZoneInfo(known[typed.lower()])
    alike = [zone for zone in known if zone.endswith(f"/{typed.lower()}")]
    alike += get_close_matches(typed.lower(), known, n=1)
    example = known[alike[0]] if alike and alike[0] != "utc" else "Europe/Berlin"
    raise InputError(f"Unknown time zone {str(name)!r}: use a name such as {example} or UTC.")


def parse_time(value: Any, zone: ZoneInfo, day_first: bool | None = None) -> datetime:
    """Text, a datetime, a date or an epoch number, in UTC. A time with no zone is read in `zone`."""
    if hasattr(value, "to_pydatetime"):
        value = value.to_pydatetime(warn=False) if value == value else None  # NaT differs from itself
    if isinstance(value, datetime):
        moment: datetime | None = value
    elif isinstance(value, date):
        moment = datetime.combine(value, time())
    else:
        text = str(value).strip()
        moment = _from_epoch(text) or parse_text(text, zone, day_order([text], day_first))
    if moment is None or not 1900 <= moment.year < 2200:
        raise InputError(f"Cannot read {str(value)[:60]!r} as a time: write it like 2026-06-30T14:00.")
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def parse_deadline(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """A time, or a length from now such as 4h."""
    is_length = re.fullmatch(r"\s*(\d{1,4}(\.\d+)?\s*[a-zA-Z]+\s*)+", text)
    seconds = parse(text) if is_length else None
    if isinstance(seconds, int | float):
        return parse_time(now + min(timedelta(seconds=seconds), timedelta(days=3650)), zone)
    return parse_time(text, zone)


def day_order(texts: Iterable[str], day_first: bool | None) -> bool | None:
    """Whether the day comes first: as given, or as the dates show. None if it makes no difference."""
    if day_first is not None:
        return day_first
    shown = {shows: text for text in texts if (shows := _order_shown(text))}
    if "day" in shown and "month" in shown:
        raise InputError(
            f"The dates mix day-first ({shown['day']!r}) and month-first ({shown['month']!r}): "
            "write them all one way, best like 2026-06-30."
        )
    if shown.keys() == {"either"}:
        raise AmbiguousDateError(
            f"The date {shown['either']!r} is ambiguous, as the day or the month may come first: "
            "pass --day-first or --month-first (day_first: true or false in the config or in Python)."
        )
    return "day" in shown if shown else None


def parse_text(text: str, zone: ZoneInfo, day_first: bool | None) -> datetime | None:
    """A whole date in any spelling, or None. It is naive unless the text gives an offset."""

    def offset_of(name: str | None, seconds: int | None) -> tzinfo | None:
        if seconds is not None:
            return timezone(timedelta(seconds=seconds))
        return None if name is None else _abbreviated(name, zone)

    if day_first is not None and _order_shown(text) == ("month" if day_first else "day"):
        return None  # dateutil would quietly swap the two
    swap = bool(day_first and _DAY_AND_MONTH.search(text))
    # dateutil reads GMT+2 the POSIX way, as two hours behind. Browsers and people mean ahead.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)|\s*\(.*\)$| @", "", text)
    # Go and Java name the zone after its offset.
    text = re.sub(r"(?<=\d)( ?[+-]\d\d:?\d\d|Z)( [A-Z]{3,5}|\[[\w/+-]+\])$", r"\1", text)
    try:
        first, second = (
            parser.parse(text, default=default, dayfirst=swap, tzinfos=offset_of)
            for default in _TWO_UNLIKE_DATES
        )
    except ValueError, OverflowError, ArithmeticError:
        return None
    return first if first == second else None  # they differ if part of the date is missing


def _order_shown(text: str) -> str | None:
    match = _DAY_AND_MONTH.search(text)
    if match is None:
        return None
    first, second = int(match[1]), int(match[3])
    if first == second or not 1 <= min(first, second) <= 12 or max(first, second) > 31:
        return None
    return "day" if first > 12 else "month" if second > 12 else "either"


def _abbreviated(name: str, zone: ZoneInfo) -> tzinfo:
    """Abbreviations are not unique (CST is three zones), so only the configured zone's are known."""
    for month in (1, 7):
        local = datetime(date.today().year, month, 1, tzinfo=zone)  # noqa: DTZ011
        if local.tzname() == name:
            return timezone(local.utcoffset() or timedelta())
    raise ValueError(name)


def _from_epoch(text: str) -> datetime | None:
    if re.fullmatch(r"\d{9,19}(\.\d+)?", text):
        whole, _, fraction = text.partition(".")
        for ticks in TICKS_PER_SECOND:
            if EPOCH_SECONDS[0] <= int(whole) // ticks < EPOCH_SECONDS[1]:
                return from_ns(int(whole + fraction[:9].ljust(9, "0")) // ticks)
    return None


def parse_range(
    since: Any, until: Any, zone: ZoneInfo, day_first: bool | None = None
) -> tuple[datetime | None, datetime | None]:
    """As typed after --since and --until, or into a flow's form."""
    first, last = (None if text is None else parse_time(text, zone, day_first) for text in (since, until))
    if first and last:
        Span(first, last)  # refuses an end before its start
    return first, last
