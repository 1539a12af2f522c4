"""What the pipeline knows of an incident beyond its own window. These values are part of a report's JSON."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from markov_rca.diagnosis.findings import Kind
from markov_rca.records import Record
from markov_rca.values import Severity

# pending: no alert fires, and there are too few events since to tell. ongoing: they show that it goes on.
# accepted: it has lasted for `accept_after`. unknown: the events never told.
Recovery = Literal["pending", "ongoing", "recovered", "accepted", "unknown"]
LONGEST_LINK = 2000
WebLink = Annotated[str, StringConstraints(pattern=r"^https?://\S+$", max_length=LONGEST_LINK)]


class Link(Record):
    text: str
    url: WebLink | None = None


class ChangeEvent(Record):
    """Something that people did: a deploy, a flag, a campaign."""

    time: datetime
    title: str = Field(min_length=1, max_length=500)
    kind: str = Field("deploy", min_length=1, max_length=40)
    client: str | None = Field(None, max_length=200, description="Null is every client.")
    platform: str | None = Field(None, max_length=200)
    url: WebLink | None = None


class Mute(Record):
    """It silences what fits all of the fields that are not null."""

    id: int
    client: str | None = None
    platform: str | None = None
    event: str | None = None
    kind: Kind | None = None
    until: datetime
    reason: str
    author: str | None = None


class EarlierIncident(Record):
    id: str
    start: datetime
    end: datetime


class ScopeHit(Record):
    id: str
    client: str
    platform: str
    status: Literal["open", "resolved"]
    severity: Severity
    summary: str
    cost: str = Field(description="In words.")


class Shared(Record):
    """Several incidents told as one. The other scopes are written as `client/platform`."""

    severity: Severity
    hit: list[ScopeHit] = Field(description="Costliest first.")
    not_hit: list[str] = Field([], description="Tested for the fault, and clear of it.")
    undecided: list[str] = Field([], description="Tested, with too few sessions to tell.")
    muted: list[str] = Field([], description="Hit, and left out of the totals.")
