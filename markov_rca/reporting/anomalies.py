"""A list of anomalies as a table, JSON or CSV. The last two can be read back as an anomaly file."""

import csv
import io
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

lazy import pandas as pd

from markov_rca.reporting import figures
from markov_rca.reporting.blocks import Section, Table
from markov_rca.reporting.text import spreadsheet_text
from markov_rca.values import Anomaly

COLUMNS = (
    "event",
    "start",
    "end",
    "expected",
    "observed",
    "direction",
    "client",
    "platform",
    "previous",
    "segment",
)


def anomaly_rows(anomalies: Sequence[Anomaly]) -> list[dict[str, Any]]:
    rows = ({**vars(anomaly), **anomaly.scope._asdict()} for anomaly in anomalies)
    return [{name: row[name] for name in COLUMNS} for row in rows]


def anomaly_frame(anomalies: Sequence[Anomaly]) -> pd.DataFrame:
    times = dict.fromkeys(("start", "end"), "datetime64[us, UTC]")
    frame = pd.DataFrame(anomaly_rows(anomalies), columns=COLUMNS, dtype=object)
    texts = dict.fromkeys(("event", "direction", "client", "platform"), str)
    return frame.astype({**times, **texts, "expected": float, "observed": float})


def to_json(anomalies: Sequence[Anomaly]) -> str:
    return json.dumps(anomaly_rows(anomalies), indent=2, default=datetime.isoformat) + "\n"


def to_csv(anomalies: Sequence[Anomaly]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.isoformat()
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        return spreadsheet_text(value) if isinstance(value, str) else value

    output = io.StringIO()
    output.write(",".join(COLUMNS) + "\n")
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(cell, row.values()) for row in anomaly_rows(anomalies))
    return output.getvalue()


def anomaly_section(anomalies: Sequence[Anomaly], zone: ZoneInfo) -> Section:
    """The scope is named only where there are several."""
    skipped = 0 if len({anomaly.scope for anomaly in anomalies}) > 1 else 1
    columns = ["Scope", "Event", f"From ({zone.key})", "For", "Expected", "Observed", "Change"]
    rows = [
        [
            str(each.scope),
            _subject(each),
            f"{each.start.astimezone(zone):%Y-%m-%d %H:%M}",
            figures.duration(each.end - each.start) if each.end else "still firing",
            f"{each.expected:,.0f}",
            f"{each.observed:,.0f}",
            _change(each.expected or 0, each.observed or 0),
        ][skipped:]
        for each in anomalies
    ]
    return Section("Anomalies", [Table(columns[skipped:], rows, text_columns=4 - skipped)])


def _subject(anomaly: Anomaly) -> str:
    segment = "".join(f", {name} = {value}" for name, value in (anomaly.segment or {}).items())
    return f"{anomaly.previous} → {anomaly.event}{segment}" if anomaly.previous else anomaly.event


def _change(expected: float, observed: float) -> str:
    if expected < 1:
        return "new" if observed else figures.NOTHING
    ratio = observed / expected
    return f"×{ratio:,.1f}" if ratio >= 2 else f"{figures.signed(100 * (ratio - 1))}%"
