"""Where messages go, and which incidents each destination hears of."""

import hashlib
import json
from collections import Counter
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeFloat,
    SecretStr,
)

from markov_rca.settings.base import Duration, SecretSection, SigningSecret
from markov_rca.values import Severity, Verdict


def _listed(value: Any) -> Any:
    # A blank `clients:` must not come to mean every client.
    if value is None or value in ([], ()):
        raise ValueError("name at least one, or leave the key out to mean all")
    return value if isinstance(value, list | tuple) else [value]


def _web_address(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # its text would quote the URL
        is_valid = False
    if not is_valid:
        raise ValueError("write a whole URL that begins with http:// or https://")
    return url


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
WebAddress = Annotated[SecretStr, AfterValidator(_web_address)]


class Route(SecretSection):
    """What all destinations share. An empty filter admits everything."""

    type: str
    url: SecretStr
    name: str | None = Field(None, min_length=1, max_length=100)
    clients: Names = Field((), validation_alias=AliasChoices("clients", "client"))
    platforms: Names = Field((), validation_alias=AliasChoices("platforms", "platform"))
    verdicts: Annotated[tuple[Verdict, ...], BeforeValidator(_listed)] = Field(
        (), validation_alias=AliasChoices("verdicts", "verdict")
    )
    min_severity: Severity = "warning"
    min_impact: float = Field(0, ge=0)
    min_value: NonNegativeFloat | dict[str, NonNegativeFloat] | None = None  # for all currencies, or for each
    internal: bool = False  # our own people, who may follow links even though `clients` is set
    timeout: Duration = timedelta(seconds=10)
    give_up_after: Duration = timedelta(days=3)

    @cached_property
    def address(self) -> str:
        """A digest of where messages land, safe to store."""
        return _digest(self.type, *(secret.get_secret_value() for secret in self._address_parts()))

    @cached_property
    def audience(self) -> str:
        """A digest of which incidents it hears of."""
        filters = (self.clients, self.platforms, self.verdicts)
        # Only where they are set, so that an entry keeps the key that it had without them.
        optional = self.model_dump(include={"min_severity", "min_value"}, exclude_defaults=True)
        return _digest(self.type, *map(sorted, filters), float(self.min_impact), *optional.items())

    @cached_property
    def key(self) -> str:
        """How the store and people know this destination, whatever its place in the list."""
        return self.name or f"{self.type}-{_digest(self.address, self.audience)[:8]}"

    @property
    def is_internal(self) -> bool:
        """Otherwise it is a client's own, and learns nothing of other clients or of our tools."""
        return self.internal or not self.clients

    def admits(self, client: str) -> bool:
        return not self.clients or client in self.clients

    def _address_parts(self) -> list[SecretStr]:
        return [self.url]


class WebhookDestination(Route):
    type: Literal["webhook"]
    url: WebAddress
    min_severity: Severity = "info"
    secret: SigningSecret | None = None
    max_body: ByteSize = ByteSize(500_000)  # half of what nginx takes by default

    def _address_parts(self) -> list[SecretStr]:
        return [self.url, self.secret or SecretStr("")]


class SlackDestination(Route):
    type: Literal["slack"]
    url: WebAddress


class PagerDutyDestination(Route):
    type: Literal["pagerduty"]
    url: WebAddress = SecretStr("https://events.pagerduty.com/v2/enqueue")
    routing_key: SecretStr = Field(min_length=1)
    min_severity: Severity = "critical"
    severity: Literal["critical", "error", "warning", "info"] | None = None  # none: the report's

    def _address_parts(self) -> list[SecretStr]:
        return [self.url, self.routing_key]


class AppriseDestination(Route):
    type: Literal["apprise"]


Destination = Annotated[
    WebhookDestination | SlackDestination | PagerDutyDestination | AppriseDestination,
    Field(discriminator="type"),
]


def _names_are_distinct(destinations: tuple[Route, ...]) -> tuple[Route, ...]:
    for key, count in Counter(each.key for each in destinations).items():
        if count > 1:
            raise ValueError(f"the destination {key} is listed twice: remove one, or name them apart")
    return destinations


Destinations = Annotated[tuple[Destination, ...], AfterValidator(_names_are_distinct)]
