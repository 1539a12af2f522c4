"""The message: the body of a webhook, and what every other destination is worded from."""

from bisect import bisect_right
from datetime import datetime
from itertools import accumulate
from typing import Literal

from pydantic import Field

from markov_rca.records import Record
from markov_rca.reporting.report import Report

MessageType = Literal["incident.opened", "incident.updated", "incident.resolved"]
OPENED: MessageType = "incident.opened"
UPDATED: MessageType = "incident.updated"
RESOLVED: MessageType = "incident.resolved"

_ENVELOPE_BYTES = 500  # room for what is added later: the link and the count of omitted transitions


class CoveredIncident(Record):
    id: str
    client: str
    platform: str


class Message(Record):
    """The body of a webhook. Fields that have a default are left out while they hold it."""

    type: MessageType
    timestamp: datetime = Field(description="When the news was found, whenever it was delivered.")
    data: Report
    url: str | None = Field(None, description="The report in the dashboard.")
    omitted_transitions: int = Field(0, description="How many of the lowest ranked did not fit.")
    covers: list[CoveredIncident] = Field([], description="The incidents that this one message stands for.")
    was_muted: bool = Field(False, description="It is sent because a mute has ended.")
    test: bool = Field(False, description="Sent by `markov-rca notify test`.")

    @property
    def is_open(self) -> bool:
        return self.data.incident.status == "open"

    @property
    def clients(self) -> set[str]:
        """All that it speaks of."""
        shared = self.data.shared
        others = [*shared.not_hit, *shared.undecided, *shared.muted] if shared else []
        hit = {each.client for each in self.covers} or {self.data.incident.client}
        return hit | {scope.rpartition("/")[0] for scope in others}

    def to_json(self) -> str:
        fields = type(self).model_fields
        return self.model_dump_json(
            exclude={name for name, field in fields.items() if getattr(self, name) == field.default}
        )


def fitted_message(
    type: MessageType, report: Report, now: datetime, most_bytes: int, was_muted: bool
) -> Message:
    """The message, with as many of the best-ranked transitions as fit."""
    covers = [CoveredIncident(**dict(each)) for each in report.shared.hit] if report.shared else []

    def keeping(count: int) -> Message:
        data = report.model_copy(update={"transitions": report.transitions[:count]})
        return Message(
            type=type,
            timestamp=now,
            data=data,
            covers=covers,
            was_muted=was_muted,
            omitted_transitions=len(report.transitions) - count,
        )

    room = most_bytes - _ENVELOPE_BYTES - len(keeping(0).to_json().encode())
    candidates = report.transitions[: max(room, 0) // 100]  # none is shorter than 100 bytes
    sizes = accumulate(len(each.model_dump_json().encode()) + 1 for each in candidates)
    return keeping(bisect_right(list(sizes), room))
