"""How numbers and times are written."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

NOTHING = "–"


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.0%}" if share in (0, 1) or 0.0995 <= share < 0.995 else f"{share:.1%}"


def signed(number: float, decimals: int = 0) -> str:
    rounded = round(number, decimals)
    return f"{rounded:+,.{decimals}f}" if rounded else "0"


def points(delta: float) -> str:
    """A change of share, in percentage points."""
    return signed(delta * 100, 1)


def measured(value: float | None, unit: str) -> str:
    """A value in one of a timeline's units."""
    if value is None or unit == "share":
        return percent(value)
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number} s" if unit == "seconds" else number


def money(amount: float, currency: str | None) -> str:
    return f"{amount:,.{0 if abs(amount) >= 10 else 2}f} {currency or ''}".rstrip()


def sentence(words: str) -> str:
    return f"{words.rstrip('.')}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(length: timedelta) -> str:
    """In its two largest units."""
    hours, minutes = divmod(round(length.total_seconds() / 60), 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "under a minute"


def clock(time: datetime, zone: ZoneInfo) -> str:
    return f"{time.astimezone(zone):%H:%M} {zone_label(time, zone)}"


def day(time: datetime, zone: ZoneInfo) -> str:
    local = time.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b %Y}"


def moment(time: datetime, zone: ZoneInfo) -> str:
    return f"{day(time, zone)}, {clock(time, zone)}"


def stretch(start: datetime, end: datetime, zone: ZoneInfo) -> str:
    """Such as `Tue 30 Jun 2026, 14:00 to 16:00 UTC`."""
    first = moment(start, zone)
    if zone_label(start, zone) == zone_label(end, zone):
        first = first.rpartition(" ")[0]
    return f"{first} to {clock(end, zone) if day(start, zone) == day(end, zone) else moment(end, zone)}"


def zone_label(time: datetime, zone: ZoneInfo) -> str:
    name = f"{time.astimezone(zone):%Z}"
    return f"UTC{name}" if name[0] in "+-" else name


def either(values: str | Sequence[str]) -> str:
    """Such as `DE, FR or GB`."""
    *first, last = [values] if isinstance(values, str) else values
    return f"{', '.join(first)} or {last}" if first else last
