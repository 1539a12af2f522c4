"""The receiver of inbound alerts."""

from pydantic import ByteSize, Field, SecretStr

from markov_rca.settings.base import ConfigSection
from markov_rca.settings.secrets import SecretSection, SigningSecret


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
