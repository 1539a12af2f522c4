"""The dashboard."""

import re
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from markov_rca.settings.base import ConfigSection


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
