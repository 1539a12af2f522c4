"""The data-quality log: what was dropped, merged or suspect while events were read."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class QualityEntry:
    kind: str  # a stable name for programs, such as "no_user"
    text: str  # reads after the count: "rows had no usable user id and were dropped"
    count: int
    example: str | None = None  # the first case; never a user id


@dataclass
class QualityLog:
    entries: dict[str, QualityEntry] = field(default_factory=dict)

    def add(self, kind: str, text: str, count: int, example: str | None = None) -> None:
        if count:
            entry = self.entries.get(kind, QualityEntry(kind, text, 0, example))
            self.entries[kind] = replace(entry, count=entry.count + int(count))
