"""The whole config: a YAML file, overridden by MARKOV_RCA_* environment variables."""

from datetime import date
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from markov_rca.settings.analysis import AnalysisSettings
from markov_rca.settings.base import config_folder
from markov_rca.settings.detection import DetectionSettings
from markov_rca.settings.hidden_states import HiddenStateSettings
from markov_rca.settings.notify import Destinations
from markov_rca.settings.pipeline import PipelineSettings
from markov_rca.settings.servers import DashboardSettings, ListenSettings
from markov_rca.settings.sources import AnomalySettings, EventSettings, InfluxChanges
from markov_rca.times import parse_zone

_SQLITE = "sqlite:///"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MARKOV_RCA_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    timezone: str = "UTC"
    holidays: tuple[date, ...] = ()
    analysis: AnalysisSettings = Field(default_factory=AnalysisSettings)
    events: EventSettings
    anomalies: AnomalySettings | None = None  # none: alerts arrive through `listen` alone
    changes: InfluxChanges | None = None
    store: SecretStr = SecretStr("sqlite:///markov-rca.db")
    notify: Destinations = ()
    pipeline: PipelineSettings = Field(default_factory=PipelineSettings)
    listen: ListenSettings = Field(default_factory=ListenSettings)
    dashboard: DashboardSettings = Field(default_factory=DashboardSettings)
    detection: DetectionSettings = Field(default_factory=DetectionSettings)
    hidden_states: HiddenStateSettings = Field(default_factory=HiddenStateSettings)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return parse_zone(name).key

    @field_validator("events")
    @classmethod
    def _reading_the_value(cls, events: EventSettings, info: ValidationInfo) -> EventSettings:
        analysis = info.data.get("analysis")
        return events.model_copy(update={"value": analysis and analysis.value})

    @field_validator("store")
    @classmethod
    def _sqlite_beside_the_config(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value()
        if not text.startswith(_SQLITE) or text.endswith(":memory:"):
            return url
        return SecretStr(f"{_SQLITE}{config_folder.get() / text.removeprefix(_SQLITE)}")

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        **_others: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings
