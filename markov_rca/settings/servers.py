"""Our own two servers: the receiver of alerts, and the dashboard."""

import re
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, SecretStr, field_validator

from markov_rca.settings.base import ConfigSection, SecretSection, SigningSecret


class AlertLabels(ConfigSection):
    """Which of an alert's labels says what."""

    client: str = Field("client", min_length=1)
    platform: str = Field("platform", min_length=1)
    event: str = Field("event", min_length=1)


class ListenSettings(SecretSection):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8787, ge=1, le=65535)
    token: SecretStr | None = Field(None, min_length=16)
    secret: SigningSecret | None = None
    max_body: ByteSize = Field(ByteSize(4_000_000), gt=0)  # one group may hold a whole fleet's alerts
    labels: AlertLabels = Field(default_factory=AlertLabels)


class DashboardSettings(ConfigSection):
    url: str | None = None  # as people reach it; messages link there
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8501, ge=1, le=65535)
    allow: tuple[str, ...] = ()  # accounts and domains; with any, people must sign in

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
            raise ValueError("write it like https://rca.example.com")
        return url.rstrip("/")

    @field_validator("allow", mode="before")
    @classmethod
    def _one_or_several(cls, entries: object) -> object:
        return entries.split(",") if isinstance(entries, str) else entries

    @field_validator("allow")
    @classmethod
    def _accounts_or_domains(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        cleaned = tuple(entry.strip().lower().removeprefix("*@").removeprefix("@") for entry in entries)
        if not all(re.fullmatch(r"([^@\s*,]+@)?[\w-]+(\.[\w-]+)+", entry) for entry in cleaned):
            raise ValueError("list accounts (oncall@example.com) or whole domains (example.com)")
        return cleaned
