"""A stored report as it reads today: in the config's zone and, once it is over, in the past tense."""

import re
from zoneinfo import ZoneInfo

from markov_rca.reporting.figures import clock
from markov_rca.reporting.report import Report

_STILL = re.compile(r" (has|have) been (.*?)(?: since |(?=[;.]))")


def as_of_today(report: Report, zone: ZoneInfo) -> Report:
    report, incident = _in_zone(report, zone), report.incident
    if incident.status == "open" or incident.recovery == "accepted":
        return report

    def past(found: re.Match[str]) -> str:
        return f" {'was' if found[1] == 'has' else 'were'} {found[2]}" + " from " * found[0].endswith(
            " since "
        )

    return report.model_copy(update={"summary": _STILL.sub(past, report.summary)})


def _in_zone(report: Report, zone: ZoneInfo) -> Report:
    """Its sentences were written once, so the times in them are exchanged. All are a cause's onset or end."""
    if report.timezone == zone.key:
        return report
    times = [time for cause in report.causes for time in (cause.onset, cause.end) if time]

    def told(text: str) -> str:
        for time in times:
            old, new = (f"{time.astimezone(each):%a} {clock(time, each)}" for each in (report.zone, zone))
            text = text.replace(old, new).replace(clock(time, report.zone), clock(time, zone))
        return text

    causes = [
        each.model_copy(update={"summary": told(each.summary), "evidence": list(map(told, each.evidence))})
        for each in report.causes
    ]
    return report.model_copy(update={"timezone": zone.key, "summary": told(report.summary), "causes": causes})
