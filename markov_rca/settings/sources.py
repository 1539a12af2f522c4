"""Where events and anomalies come from."""

from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from markov_rca.settings.base import ConfigPath, ConfigSection, Duration


class EventFields(ConfigSection):
    """Which field holds what, as dotted paths. Those left out are recognised by name."""

    user: str | None = None
    event: str | None = None
    timestamp: str | None = None
    known_user: str | None = None
    session: str | None = None
    sequence: str | None = None
    message_id: str | None = None
    client: str | None = None
    platform: str | None = None


class NamingRules(ConfigSection):
    """In patterns, `*` stands for any text."""

    fold_urls: bool = True
    ignore: tuple[str, ...] = ()
    rename: dict[str, str] = Field(default_factory=dict)
    group: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class Reading(ConfigSection):
    """How events are read, wherever they are kept."""

    fields: EventFields = Field(default_factory=EventFields)
    attributes: tuple[str, ...] | None = None  # none: the other fields
    value: str | None = None  # `analysis.value`, which is read however rare it is
    day_first: bool | None = None
    names: NamingRules = Field(default_factory=NamingRules)
    client: str = "default"  # whose events these are, where no field or name says
    platform: str = "default"


class FileEvents(Reading):
    type: Literal["files"] = "files"
    path: ConfigPath


class MongoEvents(Reading):
    type: Literal["mongodb"] = "mongodb"
    uri: SecretStr = SecretStr("mongodb://127.0.0.1:27017")
    database: str = Field(min_length=1)
    collection: str = Field(min_length=1)
    timeout: Duration = timedelta(minutes=5)  # for each answer of the server

    @field_validator("database", "collection")
    @classmethod
    def _known_placeholders(cls, name: str) -> str:
        if set(name.replace("{client}", "").replace("{platform}", "")) & {"{", "}"}:
            raise ValueError("the only placeholders are {client} and {platform}")
        return name


class AnomalyFields(ConfigSection):
    """Which column, tag or field holds what. Those left out are recognised by name."""

    event: str | None = None
    start: str | None = None
    end: str | None = None
    client: str | None = None
    platform: str | None = None
    level: str | None = None


class FileAnomalies(ConfigSection):
    type: Literal["files"] = "files"
    path: ConfigPath
    fields: AnomalyFields = Field(default_factory=AnomalyFields)
    day_first: bool | None = None


class InfluxAnomalies(ConfigSection):
    type: Literal["influxdb"] = "influxdb"
    url: str = "http://127.0.0.1:8086"
    database: str = Field(min_length=1)
    retention_policy: str | None = None
    measurement: str = Field("anomalies", min_length=1)
    token: SecretStr | None = None  # InfluxDB 2 and 3
    username: str | None = None  # InfluxDB 1
    password: SecretStr | None = None
    format: Literal["intervals", "levels"] = "intervals"
    firing_levels: tuple[str, ...] = ("warn", "warning", "crit", "critical")
    fields: AnomalyFields = Field(default_factory=AnomalyFields)
    look_back: Duration = timedelta(days=30)  # how long before a range an anomaly in it may have begun
    timeout: Duration = timedelta(seconds=30)

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if "@" in url or parts.query:
            raise ValueError("keep credentials out of the URL: use token, or username and password")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("write it like http://127.0.0.1:8086")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if (self.username is None) != (self.password is None) or (self.token and self.username):
            raise ValueError("give either a token, or a username and a password")
        return self


class InfluxChanges(InfluxAnomalies):
    """Deploys, flags and campaigns, a point each."""

    measurement: str = Field("changes", min_length=1)


class DetectedAnomalies(ConfigSection):
    """Anomalies are found in the events themselves."""

    type: Literal["detect"] = "detect"


EventSettings = Annotated[MongoEvents | FileEvents, Field(discriminator="type")]
AnomalySettings = Annotated[InfluxAnomalies | FileAnomalies | DetectedAnomalies, Field(discriminator="type")]
