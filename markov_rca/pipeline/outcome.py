"""What a pass did, and how its failures are told."""

import traceback
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from markov_rca.errors import InputError, MarkovRcaError, TransientError
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import visible
from markov_rca.values import Scope

_MOST_LINES = 20


class OutageError(TransientError):
    """What every incident needs is away, so the others would only wait for the same timeout."""


class Failure(NamedTuple):
    scope: Scope | None  # None: not one scope's, as when a server is down
    error: MarkovRcaError


@dataclass
class Outcome:
    reports: list[Report] = field(default_factory=list)  # those that this pass stored
    failures: list[Failure] = field(default_factory=list)
    old_failures: list[Failure] = field(default_factory=list)  # they no longer fail the pass
    delivery_problems: list[str] = field(default_factory=list)
    has_ever_worked: bool = True

    @property
    def failure_lines(self) -> list[str]:
        return _lines(self.failures)

    @property
    def warnings(self) -> list[str]:
        return [
            *(f"Still not analysed: {line}" for line in _lines(self.old_failures)),
            *self.delivery_problems,
        ]

    @property
    def may_pass(self) -> bool:
        """Whether trying again soon could put something right."""
        return any(isinstance(error, TransientError) for _, error in self.failures)

    def raise_for_failures(self) -> None:
        if not self.failures:
            return
        # Among scopes that work, one with bad data is a failure. If none ever has, the config is wrong.
        is_misconfigured = all(
            isinstance(error, InputError) and (scope is None or not self.has_ever_worked)
            for scope, error in self.failures
        )
        kind = InputError if is_misconfigured else TransientError if self.may_pass else MarkovRcaError
        raise kind("\n".join(self.failure_lines))


def explained(error: Exception) -> MarkovRcaError:
    """Any error as one line, so that a fault of ours on one incident is only that incident's failure."""
    if isinstance(error, MarkovRcaError):
        return error
    if isinstance(error, MemoryError):
        return MarkovRcaError("The analysis ran out of memory: lower pipeline.workers, or give it more.")
    place = "".join(
        f" at {Path(frame.filename).name}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )
    first_line = str(error).partition("\n")[0][:200]
    return MarkovRcaError(f"Unexpected {type(error).__name__}{place}: {first_line}")


def _lines(failures: list[Failure]) -> list[str]:
    """One for each cause, however many scopes it hit."""
    scopes_of: dict[str, set[Scope | None]] = defaultdict(set)
    for scope, error in failures:
        scopes_of[str(error)].add(scope)
    lines = [visible(_naming(scopes) + message) for message, scopes in scopes_of.items()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"There are {len(lines) - _MOST_LINES} more."]
    return lines


def _naming(scopes: set[Scope | None]) -> str:
    named = sorted(filter(None, scopes))
    if None in scopes:
        return ""
    return f"{named[0]}: " if len(named) == 1 else f"{named[0]} and {len(named) - 1} more: "
