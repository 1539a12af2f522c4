"""The report as CSV: a row for each ranked transition, beside its incident's verdict."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from markov_rca.diagnosis.findings import Transition
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.headline import audience, main_impact
from markov_rca.reporting.text import spreadsheet_text

_INCIDENT = ["incident", "client", "platform", "start", "end"]
_TRANSITION = [field.alias or name for name, field in Transition.model_fields.items()]
_VERDICT = [
    "verdict",
    "cause_event",
    "cause_kind",
    "segment",
    "onset",
    "impact_event",
    "impact_change",
    "summary",
]


def to_csv(reports: Sequence[ReportData]) -> str:
    output = io.StringIO()
    columns = [*_INCIDENT, "rank", *_TRANSITION, *_VERDICT]
    # Quoted text stays in one cell where a spreadsheet splits on semicolons too.
    writer = csv.DictWriter(output, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    output.write(",".join(columns) + "\n")
    for report in reports:
        shared = _defused(_about(report))
        rows = [{"rank": rank, **each.model_dump()} for rank, each in enumerate(report.transitions, 1)]
        writer.writerows(shared | _defused(row) for row in rows or [{}])
    return output.getvalue()


def _about(report: ReportData) -> dict[str, Any]:
    incident, zone = report.incident, report.zone
    times = [time.astimezone(zone).isoformat() for time in (incident.start, incident.end)]
    about: dict[str, Any] = dict(
        zip(_INCIDENT, [incident.id, incident.client, incident.platform, *times], strict=True)
    )
    about |= {"verdict": report.verdict, "summary": report.summary}
    if report.filter:
        about["segment"] = ", ".join(f"{name} = {value}" for name, value in report.filter.items())
    if cause := report.cause:
        whom = cause.model_copy(update={"segment": {**(report.filter or {}), **(cause.segment or {})}})
        about |= {"cause_event": cause.event, "cause_kind": cause.kind, "segment": audience(whom)}
        about["onset"] = cause.onset and cause.onset.astimezone(zone).isoformat()
    if (impact := main_impact(report)) and impact.is_real:
        about |= {"impact_event": impact.event, "impact_change": impact.change}
    return about


def _defused(row: dict[str, Any]) -> dict[str, Any]:
    return {name: spreadsheet_text(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
