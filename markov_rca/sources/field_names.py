"""The names of a source's fields, and finding one however it is spelled."""

import re
from collections.abc import Collection, Iterable, Sequence

from markov_rca.errors import InputError
from markov_rca.sources.limits import MAX_COLUMNS
from markov_rca.sources.masking import masked
from markov_rca.sources.vendors import (
    PROPERTY_BAGS,
)


class MissingFieldError(InputError):
    """The data lacks a field that is needed."""

    role: str | None = None  # of several, the event before the others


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
            self._by_key.setdefault(key_of(field), []).append(field)

    def with_unpacked(self, inner: dict[str, list[str]]) -> FieldNames:
        """With each of these columns replaced by the fields inside it."""
        fields = [path for field in self.all for path in inner.get(field, [field])]
        fields += [path for column, paths in inner.items() if column not in self.all for path in paths]
        return FieldNames(fields, self.where, self.is_sample, inner)

    def with_more(self, fields: Iterable[str]) -> FieldNames:
        widened = list(dict.fromkeys([*self.all, *fields]))[: max(MAX_COLUMNS, len(self.all))]
        return FieldNames(widened, self.where, self.is_sample, self.packed)

    def find(self, name: str) -> str | None:
        alike = self._by_key.get(key_of(name), [])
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
        return is_parent or any(key_of(each) in self._by_key for each in spellings(name))

    def unseen(self, name: str) -> str | None:
        """What to read the field as, if later rows may have it."""
        parent, _, key = name.partition(".")
        inside = (f"{column}.{key}" for column in self.packed if key and key_of(column) == key_of(parent))
        return name if self.is_sample else next(inside, None)


def listed(names: Iterable[object], most: int = 12) -> str:
    texts = [repr(str(name)[:40]) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def spellings(name: str) -> list[str]:
    bag, _, key = name.partition(".")
    return [key, name, f"param_{key}"] if bag in PROPERTY_BAGS and key else [name]


def key_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
