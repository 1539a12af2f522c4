"""A stored report as it reads today: in the config's zone and, once it is over, in the past tense."""

import re
from zoneinfo import ZoneInfo

from markov_rca.reporting.figures import clock
from markov_rca.reporting.report import Report


def as_of_today(report: Report, zone: ZoneInfo) -> Report:
    incident = report.incident
    if incident.status == "resolved" and incident.recovery != "accepted" and report.past_summary:
        report = report.model_copy(update={"summary": report.past_summary})
    return report if report.timezone == zone.key else _in_zone(report, zone)


def _in_zone(report: Report, zone: ZoneInfo) -> Report:
    """Its sentences were written once, so the times in them are exchanged. All are a cause's onset or end."""
    exchanged: dict[str, str] = {}
    for time in (time for cause in report.causes for time in (cause.onset, cause.end) if time):
        old, new = (f"{time.astimezone(each):%a} {clock(time, each)}" for each in (report.zone, zone))
        exchanged |= {old: new, clock(time, report.zone): clock(time, zone)}
    times = re.compile("|".join(map(re.escape, exchanged)))

    def told(text: str) -> str:
        return times.sub(lambda found: exchanged.get(found[0], ""), text)

    causes = [
        each.model_copy(update={"summary": told(each.summary), "evidence": list(map(told, each.evidence))})
        for each in report.causes
    ]
    return report.model_copy(update={"timezone": zone.key, "summary": told(report.summary), "causes": causes})
