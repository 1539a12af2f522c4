"""InfluxQL and line protocol over HTTP: the one path that InfluxDB 1, 2 and 3 share."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from influxdb_client import InfluxDBClient
from influxdb_client.client.exceptions import InfluxDBError
from urllib3.exceptions import HTTPError

from markov_rca.errors import InputError, MarkovRcaError, TransientError
from markov_rca.settings.sources import InfluxAnomalies
from markov_rca.sources import limits
from markov_rca.sources.field_names import FieldNames
from markov_rca.values import MINUTE_NS

Row = dict[str, Any]
_CONNECT_MS = 3_000
# Fields that we write beside the documented ones.
EXACT_END = "end_microseconds"  # `end` has only milliseconds
EXACT_NAMES = "exact_names"  # JSON, for the tags that line protocol would change
WRITTEN_AT = "written_at"  # which of an anomaly's points is the latest


class MissingDatabaseError(InputError):
    """The database or bucket does not exist."""


class TooWideError(MarkovRcaError):
    """InfluxDB 3 Core reads only so many files in one query."""


def quoted(identifier: str) -> str:
    return '"' + identifier.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def literal(value: object) -> str:
    """InfluxDB 3.0 to 3.6 ignore bound parameters."""
    if value is not None and not isinstance(value, str):
        return json.dumps(value)
    return "'" + (value or "").replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


def _chunks(body: str) -> Iterator[Row]:
    """InfluxDB 3 sends none if there are no rows, and puts nothing between them."""
    decoder = json.JSONDecoder()
    while body := body.lstrip():
        chunk, end = decoder.raw_decode(body)
        if not isinstance(chunk, dict) or not chunk.keys() & {"results", "error"}:
            raise json.JSONDecodeError("no results", body, end)
        yield chunk
        body = body[end:]


class Influx:
    def __init__(self, settings: InfluxAnomalies) -> None:
        self._settings = settings
        self.name = f"InfluxDB at {settings.url}"
        if settings.password:
            token = f"{settings.username}:{settings.password.get_secret_value()}"
        else:
            token = settings.token.get_secret_value().strip() if settings.token else ""
        self._client = InfluxDBClient(
            settings.url,
            token=token or None,  # type: ignore[arg-type]
            auth_basic=bool(settings.password),
            timeout=(_CONNECT_MS, settings.timeout.total_seconds() * 1000),  # type: ignore[arg-type]
        )

    def query(self, statement: str, method: str = "GET") -> Iterator[Row]:
        """Each row by column, with times in nanoseconds."""
        return self._query(self._place, statement, method)

    @cached_property
    def _place(self) -> dict[str, str]:
        """InfluxDB 3 has no retention policies, and keeps what is written to one in the database `db/rp`."""
        database, policy = self._settings.database, self._settings.retention_policy
        if not policy:
            return {"db": database}
        with suppress(InputError):
            if list(self._query(place := {"db": f"{database}/{policy}"}, "SHOW MEASUREMENTS LIMIT 1", "GET")):
                return place
        return {"db": database, "rp": policy}

    def _query(self, place: dict[str, str], statement: str, method: str) -> Iterator[Row]:
        # Unless it is chunked, an answer is cut off at the server's max-row-limit with no error.
        options = {**place, "q": statement, "epoch": "ns", "chunked": "true"}
        with self._explained_errors():
            response = self._call("/query", method, options, {"Accept": "application/json"})
            is_partial = False
            for chunk in _chunks(response.data.decode()):
                for result in chunk.get("results", [chunk]):
                    if "error" in result:  # inside a 200
                        raise self._refusal(200, result["error"])
                    is_partial = result.get("partial", False)
                    for series in result.get("series", ()):
                        yield from (
                            dict(zip(series["columns"], row, strict=True)) for row in series.get("values", ())
                        )
            if is_partial:
                raise TransientError(f"{self.name} broke off its answer: try again.")

    def write(self, lines: list[str]) -> None:
        with self._explained_errors():
            headers = {"Content-Type": "text/plain; charset=utf-8"}
            self._call("/write", "POST", self._place, headers, "\n".join(lines).encode()).drain_conn()

    def close(self) -> None:
        self._client.close()

    def _call(
        self, path: str, method: str, options: dict[str, str], headers: Row, body: bytes | None = None
    ) -> Any:
        return self._client.api_client.call_api(
            path,
            method,
            query_params=list(options.items()),
            header_params=headers,
            body=body,
            _preload_content=False,
            _return_http_data_only=True,
        )

    @contextmanager
    def _explained_errors(self) -> Iterator[None]:
        try:
            yield
        except InfluxDBError as error:
            body = getattr(error, "body", None) or error.message or ""
            text = body.decode(errors="replace") if isinstance(body, bytes) else str(body)
            raise self._refusal(getattr(error, "status", 0) or 0, text) from None
        except HTTPError, OSError:
            raise TransientError(
                f"Cannot reach {self.name}, or it stopped answering: check the server and anomalies.url."
            ) from None
        except json.JSONDecodeError, UnicodeDecodeError:
            raise InputError(f"{self.name} does not answer like InfluxDB: check anomalies.url.") from None

    def _refusal(self, status: int, text: str) -> MarkovRcaError:
        settings, reason = self._settings, " ".join(text.split())[:200]
        if status in (401, 403):
            return InputError(
                f"{self.name} refused access to {settings.database!r}: check anomalies.token, or for "
                "InfluxDB 1 anomalies.username and anomalies.password, and what they are allowed."
            )
        if re.search("(?i)(database|bucket).* not found|no dbrp mapping", reason):
            return MissingDatabaseError(
                f"{self.name} has no database or bucket {settings.database!r}: check anomalies.database."
            )
        if "retention policy not found" in reason:
            return InputError(f"{self.name} has no such retention policy: check anomalies.retention_policy.")
        if "file limit" in reason:
            return TooWideError(f"{self.name} refused a query: {reason}")
        if status == 0:
            return InputError(
                f"No secure connection to {self.name}: check anomalies.url and its certificate."
            )
        if status == 429 or status >= 500 or (status == 200 and _sounds_transient(reason)):
            return TransientError(f"{self.name} is busy or failing ({status}: {reason}): try again.")
        if status in (404, 405) or 300 <= status < 400:
            return InputError(f"{self.name} does not answer like InfluxDB ({status}): check anomalies.url.")
        return MarkovRcaError(f"{self.name} refused a request: {reason}")


def _sounds_transient(reason: str) -> bool:
    return any(word in reason for word in ("timeout", "interrupted", "closed", "shutdown", "concurrent"))


class Measurement:
    def __init__(self, influx: Influx, settings: InfluxAnomalies) -> None:
        self._influx, self._name = influx, quoted(settings.measurement)
        self.where = f"The measurement {settings.measurement!r}"
        fields = influx.query(f"SHOW FIELD KEYS FROM {self._name}")
        self.field_types = {row["fieldKey"]: row["fieldType"] for row in fields}
        self.tags = [row["tagKey"] for row in influx.query(f"SHOW TAG KEYS FROM {self._name}")]
        self.names = FieldNames(list(dict.fromkeys(["time", *self.tags, *self.field_types])), self.where)

    def points(
        self, first: int, last: int, condition: str = "", most: int = limits.MAX_ANOMALIES + 1
    ) -> list[Row]:
        """Those from the first nanosecond to the last, both included, in order of time."""
        during = f"time >= {max(first, 0)} AND time <= {min(last, 2**63 - 2)}"
        statement = f"SELECT * FROM {self._name} WHERE {during}{condition and f' AND ({condition})'}"
        try:
            points = list(self._influx.query(f"{statement} LIMIT {most}"))
        except TooWideError:
            if last - first < 60 * MINUTE_NS:
                raise
            middle = (first + last) // 2
            points = self.points(first, middle, condition, most)
            if len(points) < most:
                points += self.points(middle + 1, last, condition, most - len(points))
        if len(points) > limits.MAX_ANOMALIES:
            raise InputError(
                f"{self.where} has over {limits.MAX_ANOMALIES:,} points in the range, the limit: "
                "check anomalies.measurement, or shorten the range or anomalies.look_back."
            )
        return points
