"""Secrets that a section may take from the environment, by `<key>_env: NAME`."""

from typing import Annotated, Any

from pydantic import AfterValidator, SecretStr, model_validator

from markov_rca.settings.base import ConfigSection, secret_from_env

_SECRET_KEYS = ("url", "secret", "token", "routing_key")


class SecretSection(ConfigSection):
    @model_validator(mode="before")
    @classmethod
    def _read_the_environment(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        for key in filter(cls.model_fields.__contains__, _SECRET_KEYS):
            if f"{key}_env" in given:
                if key in given:
                    raise ValueError(f"give {key} or {key}_env, not both")
                given[key] = secret_from_env(str(given.pop(f"{key}_env"))).get_secret_value()
            if isinstance(given.get(key), str):
                given[key] = given[key].strip()  # a secret read from a file ends in a line break
        return given


def _signing_secret(secret: SecretStr) -> SecretStr:
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

    try:
        Webhook(secret.get_secret_value())
    except (ValueError, EmptyWebhookSecretError):
        raise ValueError("write whsec_ and then base64 text, as from `openssl rand -base64 32`") from None
    return secret


SigningSecret = Annotated[SecretStr, AfterValidator(_signing_secret)]
