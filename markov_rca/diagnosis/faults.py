"""The kinds of fault. Each is a way of editing healthy sessions, as the fault would at full strength."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from markov_rca.diagnosis import edits
from markov_rca.diagnosis.conditions import Step
from markov_rca.diagnosis.findings import Kind


@dataclass(frozen=True)
class FaultModel:
    kind: Kind
    step: Step
    edit: edits.Edit
    odds: float  # its prior probability, beside the other faults of one event
    related: int | None = None  # the event that takes its place, is put beside it, or is swapped with it
    # Which of the step's occurrences it strikes, in a session that it hits. A request is all that comes
    # under one timestamp, and the first of a session is none.
    where: Literal["anywhere", "entry", "inside", "again", "request"] = "anywhere"
    age: float = 0.0  # the seconds that a session must have lasted to be hit
    share: float = 1.0
    growth: float = 0.0  # if set, nothing is removed, and the sessions that are hit come this many times more

    @property
    def event(self) -> int | None:
        """A new event has no healthy step to edit, so it is the related one of a fault of every session."""
        return self.related if self.step.event is None or (self.growth and self.related) else self.step.event

    @property
    def is_after(self) -> bool:
        """The wait, the new step or the error comes after the event."""
        if isinstance(self.edit, edits.Stop):
            return self.edit.logged > 0
        return isinstance(self.edit, edits.Delay | edits.Insert) and self.edit.is_after


def plain_faults(step: Step, going_on: float) -> Iterator[FaultModel]:
    """The commonest form of each kind that needs no second event.

    To say that only the log is wrong takes users who go on from the step: `going_on` is their usual share.
    """
    yield FaultModel("blocked", step, edits.Stop(), 0.5)
    yield FaultModel(
        "tracking_lost", step, edits.Drop(), min(0.5, 0.005 + going_on) / (30 if step.route else 1)
    )
    if step.route:
        return
    yield FaultModel("dead_end", step, edits.Stop(logged=1), 0.4)
    if step.property:
        return
    yield FaultModel("duplicate", step, edits.Repeat(), 0.7)
    yield FaultModel("slow", step, edits.Delay(30), 0.15)
    yield FaultModel("slow", step, edits.Delay(30, is_after=True), 0.07)
    yield FaultModel("traffic", step, edits.Stop(), 1.0, where="entry")
    yield FaultModel("other", step, edits.Postpone(450), 0.01)


def variants(fault: FaultModel, is_batched: bool) -> Iterator[FaultModel]:
    """Other ways in which the same fault can show. A batched event often shares its timestamp with others."""
    edit = fault.edit
    if fault.growth or fault.kind == "traffic" or fault.share < 1 or getattr(edit, "then", "") == "retry":
        return
    if isinstance(edit, edits.Delay):
        for seconds, factor in ((8, 1), (2, 4), (60, 1), (180, 1)):
            yield replace(fault, edit=replace(edit, seconds=seconds, factor=factor))
    if fault.step.event is None:
        return
    if isinstance(edit, edits.Postpone):
        yield replace(fault, edit=edits.Postpone(45))
    if isinstance(edit, edits.Drop):
        yield replace(fault, edit=edits.Drop(is_skipped=True), odds=fault.odds / 3)
    if isinstance(edit, edits.Stop):
        if is_batched:
            yield replace(fault, edit=replace(edit, batch="kept"), odds=fault.odds / 4)
        if is_batched and not edit.logged:
            yield replace(fault, edit=replace(edit, batch="lost"), odds=fault.odds / 4)
        if not edit.logged:
            yield replace(fault, edit=replace(edit, then="retry"), odds=fault.odds / 2)
        if fault.kind == "blocked" and not fault.step.route and fault.where == "anywhere":
            yield replace(fault, edit=replace(edit, then="restart"), odds=fault.odds / 20)
            yield replace(fault, where="inside", odds=fault.odds / 5)
            yield replace(fault, where="again", odds=fault.odds / 50)
        if fault.kind == "dead_end":
            yield from (replace(fault, edit=edits.Stop(logged=more), odds=fault.odds / 20) for more in (2, 3))
    if fault.kind not in ("reordered", "looping"):
        yield replace(fault, share=0.5, odds=fault.odds / 3)


def site_wide_faults() -> Iterator[FaultModel]:
    every = Step(None)
    for share in (0.1, 0.2, 0.35, 0.6, 1.0):
        yield FaultModel("dead_end", every, edits.Stop(), 0.3, where="request", share=share)
    for share in (0.15, 0.4):
        yield FaultModel("dead_end", every, edits.Stop(), 0.2, share=share)
    for seconds in (60, 150, 400):
        yield FaultModel("dead_end", every, edits.Stop(), 0.05, age=seconds)
    for share in (0.2, 0.4, 0.7):
        yield FaultModel("tracking_lost", every, edits.Drop(), 0.1, share=share)
    for share in (0.3, 1.0):
        yield FaultModel("duplicate", every, edits.Repeat(), 0.5, share=share)
    for share in (0.3, 1.0):
        yield FaultModel("looping", every, edits.Loop(1), 0.05, share=share)
    yield FaultModel("slow", every, edits.Delay(30), 0.3, where="request")
    yield FaultModel("slow", every, edits.Delay(30), 0.1)


def faults_with(step: Step, other: int, is_new: bool, is_page: bool) -> Iterator[FaultModel]:
    """Those in which another event became commoner. A page is an old one that users mostly go on from."""
    assert step.event is not None
    odds, renaming = 1.0 if is_new else 0.2, edits.Rename(((step.event, other),))
    if is_page:
        yield FaultModel("blocked", step, edits.Stop(instead=other), odds / 5, other, where="inside")
        yield FaultModel("other", step, renaming, odds / 40, other)
    else:
        yield FaultModel("error", step, edits.Stop(instead=other), odds, other)
        yield FaultModel("error", step, edits.Stop(instead=other, then="retry"), odds / 2, other)
        yield FaultModel("renamed" if is_new else "error", step, renaming, odds / 2, other)
    if is_new:
        yield FaultModel("error", step, edits.Stop(logged=1, instead=other), odds / 10, other)
        yield FaultModel("inserted", step, edits.Retry(other), odds / 10, other, where="request")
        # A page like the old one, with visitors of its own.
        yield FaultModel("other", step, renaming, odds / 100, other, growth=1.0)
    for is_after in (False, True):
        yield FaultModel("inserted", step, edits.Insert(other, is_after), odds / 3, other)


def faults_of_order(first: int, second: int) -> Iterator[FaultModel]:
    """Those that make users go from `second` back to `first`."""
    if first == second:
        yield FaultModel("looping", Step(first), edits.Loop(1), 0.05)
    else:
        yield FaultModel("looping", Step(second, (first,)), edits.Loop(2), 0.05, first)
        yield FaultModel("reordered", Step(second, (first,)), edits.Swap(), 0.05, first)


def renaming(names: list[tuple[int, int]]) -> FaultModel:
    """Of many events at once, or of one to several new names."""
    (old, new), is_one = names[0], len({old for old, _ in names}) == 1
    return FaultModel(
        "renamed", Step(old if is_one else None), edits.Rename(tuple(names)), 0.3, new if is_one else None
    )


def surges(event: int) -> Iterator[FaultModel]:
    """More sessions begin at the event: like those that always did, only to leave again, or as new ids."""
    yield FaultModel("other", Step(event), edits.Split(), 0.1, where="inside")
    yield from (
        FaultModel("traffic", Step(event), edits.Keep(), 3.0, where="entry", growth=each) for each in (1.5, 8)
    )
    yield FaultModel("traffic", Step(None), edits.Stop(instead=event), 0.3, event, where="entry", growth=0.6)


def free_change(event: int) -> FaultModel:
    return FaultModel("other", Step(None), edits.Keep(), 0.3, event)
