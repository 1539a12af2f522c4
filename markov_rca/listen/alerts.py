"""A request's body as anomalies: an Alertmanager or Grafana webhook, or plain JSON."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from markov_rca.errors import InputError
from markov_rca.incidents import CLOCK_SKEW
from markov_rca.settings.base import problems_in
from markov_rca.settings.root import Settings
from markov_rca.sources.field_names import FieldNames
from markov_rca.sources.masking import masked
from markov_rca.times import parse_time
from markov_rca.values import Anomaly, Scope

_TIME_KEYS = {
    "start": ("start", "starts_at", "start_time", "started_at"),
    "end": ("end", "ends_at", "end_time", "ended_at"),
}
_GRAFANAS_TEST = {"alertname": "TestAlert", "instance": "Grafana"}
_GRAFANAS_OWN_FAILURES = ("DatasourceError", "DatasourceNoData")  # they carry their rule's labels

ScopeName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class _Fields(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    client: ScopeName
    platform: ScopeName
    event: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    start: Annotated[str, StringConstraints(max_length=100)]
    end: Annotated[str, StringConstraints(max_length=100)] | None = None
    status: Literal["firing", "resolved"] | None = None
    direction: Literal["down", "up"] | None = None
    expected: float | None = None
    observed: float | None = None

    @field_validator("status", "direction", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("direction", "expected", "observed", mode="wrap")
    @classmethod
    def _not_worth_losing_the_alert(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            return None


@dataclass
class Received:
    anomalies: list[Anomaly] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # these never refuse a request


def read_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON: {error}.") from None


def read_alerts(body: bytes, settings: Settings, now: datetime) -> Received:
    """One bad alert does not cost the others of its group: senders do not retry what was refused."""
    content = read_json(body)
    is_group = isinstance(content, dict) and "alerts" in content
    alerts = content["alerts"] if is_group else content
    received = Received()
    for number, alert in enumerate(alerts if isinstance(alerts, list) else [alerts], start=1):
        try:
            if not isinstance(alert, dict):
                raise InputError("it is not a JSON object.")
            labels = alert["labels"] if isinstance(alert.get("labels"), dict) else {}
            if (name := labels.get("alertname")) in _GRAFANAS_OWN_FAILURES:
                received.warnings.append(f"Alert {number}: {name} is about Grafana's query, so is skipped.")
            elif not _GRAFANAS_TEST.items() <= labels.items():
                given = _labelled(alert, settings) if is_group else _plain(alert, settings)
                received.anomalies.append(_anomaly(given, settings, now))
                if (start := received.anomalies[-1].start) > now + CLOCK_SKEW:
                    received.warnings.append(
                        f"Alert {number}: it starts in the future ({start:%Y-%m-%d %H:%M} UTC), and is not "
                        "analysed until then: check the sender's clock and time zone."
                    )
        except InputError as error:
            received.problems.append(f"Alert {number}: {error}")
    if is_group and content.get("truncatedAlerts"):
        received.problems.append("The sender left some alerts out: set its max_alerts to 0.")
    return received


def _labelled(alert: dict[str, Any], settings: Settings) -> dict[str, Any]:
    labels = alert.get("labels")
    if not isinstance(labels, dict):
        raise InputError("it has no labels.")
    given = {role: labels.get(label) for role, label in settings.listen.labels}
    return given | {
        "event": given["event"] or labels.get("alertname"),
        "status": alert.get("status"),
        "start": alert.get("startsAt"),
        "end": alert.get("endsAt"),
    }


def _plain(alert: dict[str, Any], settings: Settings) -> dict[str, Any]:
    keys = FieldNames(list(alert), "The anomaly")
    usual = {role: (label, role) for role, label in settings.listen.labels} | _TIME_KEYS
    found = {role: keys.first(usual.get(role, [role])) for role in _Fields.model_fields}
    return {role: alert[key] for role, key in found.items() if key}


def _anomaly(given: dict[str, Any], settings: Settings, now: datetime) -> Anomaly:
    defaults = {"client": settings.events.client, "platform": settings.events.platform}
    try:
        fields = _Fields(
            **defaults | {role: value for role, value in given.items() if value not in (None, "")}
        )
    except ValidationError as error:
        raise InputError(problems_in(error)) from None
    start = parse_time(fields.start, settings.zone)
    # Go writes "no time" as the year 1. A firing alert's end, if it has one, is only when it would time out.
    has_end = fields.end and fields.end != "0" and not fields.end.startswith("0001-01-01")
    end = parse_time(fields.end, settings.zone) if has_end and fields.status != "firing" else None
    if fields.status == "resolved":
        end = max(end or now, start)  # an all-clear counts, whatever its clock said
    if end and end < start:
        raise InputError("it ends before it starts: swap the two.")
    measures = fields.model_dump(include={"direction", "expected", "observed"})
    return Anomaly(Scope(fields.client, fields.platform), masked(fields.event), start, end, now, **measures)
