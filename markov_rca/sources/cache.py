"""Events that earlier passes have read, kept on this machine in a file for each scope and hour.

A file holds any subset of its hour's events and no record of which. Logs only grow, so a stretch is complete
when the source counts as many events in it as the files have. That finds late events, and needs no lock:
whichever process writes last, and whatever is deleted, the next count says what to read.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import polars as pl
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from markov_rca.columns import TIMESTAMP
from markov_rca.sources.cleaning import with_usable_ids
from markov_rca.sources.ids import with_hashed_ids
from markov_rca.sources.timestamps import UTC_NS
from markov_rca.values import SECOND_NS, Span, from_ns, to_ns

# A count does not show an edit in place, so this is how long one can go unseen.
LIFETIME = timedelta(hours=6)
MOST_CELLS = 16_000_000  # rows times columns, of one read or file: they are held in memory
_WORTH_A_COUNT = 1000  # fewer rows are read as quickly as they are searched for a late one
_HOUR = 3600  # every range here is of whole seconds since 1970
_SUFFIX, _NONCE_BYTES = ".markov-rca", 12


@dataclass
class Cache:
    """A folder of encrypted tables. What cannot be read or written is simply not cached."""

    folder: Path | None  # none: in the cache folder of whoever runs the process
    most_bytes: int
    _untrimmed_bytes: float = inf  # so the first write trims, also in a worker that never closes its source

    def load(self, key: bytes) -> tuple[pl.DataFrame, float] | None:
        """The table, and since when the oldest of its rows have been kept."""
        with suppress(OSError, InvalidTag, ValueError), self._path(key).open("rb") as file:
            if _is_fresh(since := os.fstat(file.fileno()).st_mtime):
                return pl.read_ipc(AESGCM(key).decrypt(file.read(_NONCE_BYTES), file.read(), None)), since
        return None

    def save(self, key: bytes, table: pl.DataFrame, since: float) -> None:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + AESGCM(key).encrypt(nonce, table.write_ipc(None, compression="lz4").getvalue(), None)
        with suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self._folder, suffix=_SUFFIX, delete=False) as file:
                file.write(sealed)
            os.utime(file.name, (since, since))
            Path(file.name).replace(self._path(key))
        self._untrimmed_bytes += len(sealed)
        if self._untrimmed_bytes > self.most_bytes / 20:
            self.trim()

    def trim(self) -> None:
        """Delete what has expired, and then the oldest until the rest fits."""
        self._untrimmed_bytes, files, kept = 0, [], 0
        with suppress(OSError):
            for path in self._folder.glob(f"*{_SUFFIX}"):
                with suppress(FileNotFoundError):
                    files.append((path.stat(), path))
            for stat, path in sorted(files, key=lambda each: -each[0].st_mtime):
                kept += stat.st_size
                if kept > self.most_bytes or not _is_fresh(stat.st_mtime):
                    path.unlink(missing_ok=True)

    @property
    def _folder(self) -> Path:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
        return self.folder or Path(home, "markov-rca", "events")

    def _path(self, key: bytes) -> Path:
        return self._folder / f"{hashlib.sha256(key).hexdigest()[:32]}{_SUFFIX}"


def _is_fresh(since: float) -> bool:
    return abs(time.time() - since) < LIFETIME.total_seconds()


@dataclass(frozen=True)
class CachedLog:
    """One scope's events, read through the cache."""

    cache: Cache
    # All that decides the rows, and a secret of the source's. It gives each file its name and its key.
    identity: str
    columns: int
    count: Callable[[Span], int]
    fetch: Callable[[list[Span]], Iterable[pl.DataFrame]]

    def rows(self, span: Span) -> pl.DataFrame | None:
        """Those of the span's seconds, by time and with ids hashed. None if they are none or too many."""
        wanted = range(to_ns(span.start) // SECOND_NS, -(-to_ns(span.end) // SECOND_NS))
        if not 0 < (size := self.count(_span(wanted))) <= MOST_CELLS / self.columns:
            return None
        hours = range(wanted.start // _HOUR, -(-wanted.stop // _HOUR))
        files = {hour: file for hour in hours if (file := self.cache.load(self._key(hour)))}
        tables = [table for table, _ in files.values()]
        seconds = np.concatenate([np.zeros(0, int), *map(_seconds, tables)])
        if not (stale := _joined(self._stale(seconds, wanted, size, is_whole=True))):
            return _stacked(tables)

        fetched = (with_hashed_ids(with_usable_ids(each)) for each in self.fetch(list(map(_span, stale))))
        edges = [edge for each in stale for edge in (each.start, each.stop)]
        tables = [table.filter(np.searchsorted(edges, _seconds(table), "right") % 2 == 0) for table in tables]
        if not (tables := tables + [each.cast({TIMESTAMP: UTC_NS}) for each in fetched]):
            return None
        rows = _stacked(tables).sort(TIMESTAMP)
        bounds = np.searchsorted(_seconds(rows), np.arange(hours.start, hours.stop + 1) * _HOUR)
        changed = {hour for each in stale for hour in range(each.start // _HOUR, -(-each.stop // _HOUR))}
        for hour, first, stop in zip(hours, bounds, bounds[1:], strict=False):
            if (
                hour in changed
                and (stop > first or hour in files)
                and (stop - first) * rows.width < MOST_CELLS
            ):
                self.cache.save(self._key(hour), rows[first:stop], files.get(hour, (0, time.time()))[1])
        return rows

    def _stale(self, seconds: np.ndarray, part: range, size: int, is_whole: bool = False) -> Iterator[range]:
        """By bisection, in order: where the source, which has `size` rows in `part`, differs from us."""
        held = seconds[slice(*np.searchsorted(seconds, [part.start, part.stop]))]
        if is_whole and len(held) and held[-1] + 1 < part.stop:
            split = int(held[-1]) + 1  # new events mostly lie beyond, where they cannot offset a deletion
        elif len(held) == size:
            return
        elif not len(held) or size <= _WORTH_A_COUNT or len(part) == 1:
            yield part
            return
        else:
            splits = (int(held[0]), int(held[len(held) // 2]), part.start + 1)
            split = next(each for each in splits if each > part.start)
        before, after = range(part.start, split), range(split, part.stop)
        later = self.count(_span(after))
        yield from self._stale(seconds, before, size - later)
        yield from self._stale(seconds, after, later)

    def _key(self, hour: int) -> bytes:
        return hashlib.sha256(f"{self.identity} {hour}".encode()).digest()


def _span(seconds: range) -> Span:
    return Span(from_ns(seconds.start * SECOND_NS), from_ns(seconds.stop * SECOND_NS))


def _seconds(table: pl.DataFrame) -> np.ndarray:
    return table[TIMESTAMP].to_physical().to_numpy() // SECOND_NS


def _stacked(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, how="diagonal", rechunk=True)


def _joined(parts: Iterable[range]) -> list[range]:
    joined: list[range] = []
    for part in parts:
        start = joined.pop().start if joined and joined[-1].stop == part.start else part.start
        joined.append(range(start, part.stop))
    return joined
