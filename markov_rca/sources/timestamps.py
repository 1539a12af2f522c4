"""Columns of times in any spelling, read as UTC."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import polars as pl

from markov_rca.times import EPOCH_SECONDS, TICKS_PER_SECOND, day_order, parse_text
from markov_rca.values import SECOND_NS, to_ns

UTC_NS = pl.Datetime("ns", "UTC")
_NAIVE_NS = pl.Datetime("ns")
_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_LAST_SECOND = 7_258_118_400  # the year 2200
_CLOCK = r"(?i)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s*([ap])\.?m\b\.?)?"
_DAYS_BEFORE_1970 = 25_569
_TIME_OF_DAY = r"^\s*(1899-12-3[01] )?\d\d?:\d\d"
_NOON = "12:00:00"
_USUAL_DELAY_SECONDS = 900


@dataclass
class TimeReader:
    """Reads the batches of one source, and remembers the order of day and month once a date shows it."""

    zone: ZoneInfo
    day_first: bool | None = None

    def read(self, values: pl.Series, is_utc: bool = False) -> pl.Series:
        """Null where a value is no time. `is_utc` says that times with no zone are in UTC."""
        zone = ZoneInfo("UTC") if is_utc else self.zone
        if values.dtype == pl.Date:
            values = values.cast(pl.Datetime("us"))
        if isinstance(values.dtype, pl.Datetime):
            values = _plausible(values, _TICKS[values.dtype.time_unit])
            if getattr(values.dtype, "time_zone", None):
                return values.dt.convert_time_zone("UTC")
            return _localised(values, zone)
        if values.dtype.is_numeric():
            return _from_epoch(values)
        if values.dtype.is_nested():
            return pl.repeat(None, len(values), dtype=UTC_NS, eager=True)
        return self._from_text(values.cast(pl.String).str.strip_chars(), zone)

    def unshifted(self, times: pl.Series, received: pl.Series) -> pl.Series:
        """Epoch numbers that count the local clock are off from the time of receipt by the zone's offset."""
        local, true = _localised(times.dt.replace_time_zone(None), self.zone), self.read(received)
        as_utc, as_local = (
            (each.dt.epoch("s") - true.dt.epoch("s")).abs().median() for each in (times, local)
        )
        return local if as_local is not None and as_local < _USUAL_DELAY_SECONDS < as_utc else times  # type: ignore[operator]

    def _from_text(self, texts: pl.Series, zone: ZoneInfo) -> pl.Series:
        """Each spelling gets the rows that are still unread, beginning with the first row's."""
        times = pl.repeat(None, len(texts), dtype=UTC_NS, eager=True)
        unread = texts.is_not_null().arg_true()
        first = texts.gather(unread.head(1))
        usual = (_iso_with_offset, _iso_local, _epoch_text, _spreadsheet_days)
        fitting = next((spelling for spelling in usual if spelling(first, zone).count()), None)
        for spelling in (*sorted(usual, key=lambda each: each is not fitting), self._any_spelling):
            if len(unread):
                found = spelling(texts.gather(unread), zone)
                if len(found) == len(texts) and not found.has_nulls():
                    return found.alias("")
                times.scatter(unread, found)
                unread = unread.filter(found.is_null())
        return times

    def _any_spelling(self, texts: pl.Series, zone: ZoneInfo) -> pl.Series:
        """dateutil is slow, so it sees each date once, at noon, and the clock is added afterwards."""
        texts = texts.str.head(100)
        dates = texts.str.replace(_CLOCK, _NOON)
        examples = pl.DataFrame({"date": dates, "text": texts}).unique("date", maintain_order=True)
        examples = examples.filter(pl.col("date").str.contains(r"\d\d"))
        self.day_first = day_order(examples["text"], self.day_first)
        parsed = {text: parse_text(text, zone, self.day_first) for text in examples["date"]}
        usable = {text: time for text, time in parsed.items() if time and 1970 <= time.year < 2200}
        local = {text: to_ns(t.replace(tzinfo=ZoneInfo("UTC"))) for text, t in usable.items() if not t.tzinfo}
        fixed = {text: to_ns(t) for text, t in usable.items() if t.tzinfo}

        since_noon = _since_noon(texts)
        local_ns, fixed_ns = (
            dates.replace_strict(noons, default=None, return_dtype=pl.Int64) + since_noon
            if noons
            else pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
            for noons in (local, fixed)
        )
        return fixed_ns.cast(UTC_NS).fill_null(_localised(local_ns.cast(_NAIVE_NS), zone))


def with_dates(times: pl.Series, dates: pl.Series) -> pl.Series:
    """Where a time is only the time of day, its row's date is put before it."""
    if times.dtype == pl.Duration:  # as pandas holds a database's TIME
        times = (times.dt.total_nanoseconds() % (86_400 * SECOND_NS)).cast(pl.Time)
    if times.dtype == pl.Time:
        times = times.dt.to_string("%H:%M:%S%.f")
    if times.dtype != pl.String or dates.dtype.is_nested() or not times.str.contains(_TIME_OF_DAY).any():
        return times
    # A workbook's cell has both parts: a date is at midnight, and a time of day is in 1899.
    clocks = times.str.replace(r"^1899-12-3[01] ", "")
    days = dates.cast(pl.String).str.replace(r"[ T]00:00:00.*$", "")
    serial = _spreadsheet_days(days, ZoneInfo("UTC"))
    days = serial.dt.to_string("%F").fill_null(days) if serial.count() else days
    return (days + " " + clocks).zip_with(times.str.contains(_TIME_OF_DAY).fill_null(False), times)


def _since_noon(texts: pl.Series) -> pl.Series:
    """Nanoseconds; 0 where there is no clock, and null where it is impossible."""
    hour, minute, second = (pl.col(group).cast(pl.Int64, strict=False) for group in "123")
    fraction = pl.col("4").str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False).fill_null(0)
    half = pl.col("5").str.to_lowercase()
    hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    seconds = (hour - 12) * 3600 + minute * 60 + second.fill_null(0)
    possible = (hour < 24) & (minute < 60) & (second.fill_null(0) <= 60)
    since_noon = pl.when(pl.col("1").is_null()).then(0).when(possible).then(seconds * SECOND_NS + fraction)
    return texts.str.extract_groups(_CLOCK).struct.unnest().select(since_noon).to_series()


def _iso(texts: pl.Series, ending: str) -> pl.Series:
    is_iso = texts.str.contains(r"^(19[7-9]|2[01]\d)\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
    if not is_iso.all():
        texts = texts.set(~is_iso, None)
    if texts.str.contains(" ", literal=True).any():
        texts = texts.str.replace(" UTC", "Z", literal=True).str.replace(" ", "T", literal=True)
    return texts.str.to_datetime(f"%Y-%m-%dT%H:%M:%S%.f{ending}", time_unit="ns", strict=False, cache=False)


def _iso_with_offset(texts: pl.Series, _zone: ZoneInfo) -> pl.Series:
    return _iso(texts, "%#z").cast(UTC_NS)


def _iso_local(texts: pl.Series, zone: ZoneInfo) -> pl.Series:
    return _localised(_iso(texts, ""), zone)


def _epoch_text(texts: pl.Series, _zone: ZoneInfo) -> pl.Series:
    whole = _from_epoch(texts.cast(pl.Int64, strict=False))
    if not whole.has_nulls():
        return whole
    # A spreadsheet's 1.78283E+12 has lost its minutes, so it is no time.
    exact = texts.set(texts.str.contains(r"^\d(\.\d{0,8})?[eE]"), None)
    return whole.fill_null(_from_epoch(exact.cast(pl.Float64, strict=False)))


def _spreadsheet_days(texts: pl.Series, zone: ZoneInfo) -> pl.Series:
    """A date cell that has lost its format shows the days since 1900, such as 46203.58333."""
    days = texts.set(~texts.str.contains(r"^[3-6]\d{4}([.,]\d+)?$"), None)
    seconds = (days.str.replace(",", ".").cast(pl.Float64) - _DAYS_BEFORE_1970) * 86_400
    seconds = seconds.round(3).zip_with(
        days.str.len_bytes() > 13, seconds.round()
    )  # no finer than is written
    return _localised(((seconds * 1000).round().cast(pl.Int64) * 10**6).cast(_NAIVE_NS), zone)


def _from_epoch(numbers: pl.Series) -> pl.Series:
    is_whole = numbers.dtype.is_integer()
    number = pl.first().cast(pl.Int64 if is_whole else pl.Float64, strict=False)
    low, high = EPOCH_SECONDS
    by_unit = []
    for ticks in TICKS_PER_SECOND:
        fitting = pl.when(number.is_between(low * ticks, high * ticks, closed="left")).then(number)
        if is_whole:
            by_unit.append(fitting * (SECOND_NS // ticks))
        else:  # a float holds today's time to the microsecond, and noise below that
            by_unit.append((fitting * (10**6 / ticks)).round().cast(pl.Int64, strict=False) * 1000)
    return numbers.to_frame().select(pl.coalesce(by_unit).cast(UTC_NS)).to_series()


def _plausible(times: pl.Series, ticks: int) -> pl.Series:
    """Without the placeholders that stand for no time, such as the years 1 and 9999."""
    since_1970 = times.to_physical()
    is_odd = (since_1970 < 0) | (since_1970 >= _LAST_SECOND * ticks)
    return times.scatter(is_odd.arg_true(), None) if is_odd.any() else times


def _localised(naive: pl.Series, zone: ZoneInfo) -> pl.Series:
    """As Python does it: the repeated hour is its first pass, and the missing hour keeps the old offset."""

    def in_zone(time: pl.Expr) -> pl.Expr:
        local = time.dt.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null")
        return local.dt.convert_time_zone("UTC")

    frame = naive.to_frame()
    times = frame.select(in_zone(pl.first())).to_series()
    if times.null_count() == naive.null_count():
        return times
    day = pl.duration(hours=24, time_unit=getattr(naive.dtype, "time_unit", "us"))
    return times.fill_null(frame.select(in_zone(pl.first() - day) + day).to_series())
