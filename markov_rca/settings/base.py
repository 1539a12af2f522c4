"""What all sections of the config share."""

import os
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pytimeparse2 import parse as parse_duration
lazy from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from markov_rca.errors import InputError

_SECRET_KEYS = ("url", "secret", "token", "routing_key", "heartbeat_url")


class ConfigSection(BaseModel):
    # Inputs stay out of error messages because some are secrets.
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True, defer_build=True
    )


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    seconds = None if str(value).replace(".", "").isdigit() else parse_duration(str(value))
    if seconds is None:
        raise ValueError("write a number with a unit, such as 90s, 30m, 6h or 7d")
    return seconds


Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0))]


def _from_config_folder(path: Path) -> Path:
    return config_folder.get() / path.expanduser()


def secret_from_env(name: str) -> SecretStr:
    if not os.environ.get(name):
        raise InputError(f"The config names the environment variable {name}, which is not set.")
    return SecretStr(os.environ[name])


# Relative paths start at the config file, so that a run does not depend on the working directory.
config_folder: ContextVar[Path] = ContextVar("config_folder", default=Path())
ConfigPath = Annotated[Path, AfterValidator(_from_config_folder)]


def typed[S: ConfigSection](section: type[S], **options: Any) -> S:
    """A section from a call's keyword options, in which None means not given."""
    try:
        return section(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise InputError(problems_in(error)) from None


def problems_in(error: ValidationError, given: Any = None) -> str:
    """One line that names each wrong key, and none of the values."""
    problems = []
    for problem in error.errors():
        key, types = _key(problem["loc"], given), problem.get("ctx", {}).get("expected_tags")
        plain = {
            "extra_forbidden": " is not a known setting",
            "missing": " is missing",
            "union_tag_not_found": ".type is missing",
            "union_tag_invalid": f".type must be one of {types}",
        }
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        problems.append(key + plain.get(problem["type"], f": {message}"))
    return "; ".join(problems) + "."


def _key(location: tuple[int | str, ...], given: Any) -> str:
    """The key as the user wrote it: pydantic also puts a section's `type` in the path."""
    key = ""
    for part in location:
        if isinstance(part, int):
            key, given = f"{key}[{part}]", given[part] if isinstance(given, list) else None
        elif not isinstance(given, dict):
            key = f"{key}.{part}"
        elif part in given or part != given.get("type"):
            key, given = f"{key}.{part}", given.get(part)
    return key.lstrip(".")


class SecretSection(ConfigSection):
    """It may take its secrets from the environment, by `<key>_env: NAME`."""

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
    try:
        Webhook(secret.get_secret_value())
    except ValueError, EmptyWebhookSecretError:
        raise ValueError("write whsec_ and then base64 text, as from `openssl rand -base64 32`") from None
    return secret


SigningSecret = Annotated[SecretStr, AfterValidator(_signing_secret)]
