"""What an incident has cost, in events and in money. Amounts in different units are never added up."""

from collections.abc import Iterable
from datetime import timedelta

from markov_rca.diagnosis.findings import Impact
from markov_rca.records import Record
from markov_rca.reporting.data import ReportData


class Loss(Record):
    unit: str
    amount: float
    low: float
    high: float
    per_hour: float


class Cost(Record):
    events: list[Loss] = []
    money: list[Loss] = []

    @property
    def most_events(self) -> float:
        return max((each.amount for each in self.events), default=0)


def cost_of(report: ReportData) -> Cost:
    """Losses only: a rise costs nothing, and nor does a fault of the log."""
    events: list[Loss] = []
    for cause in report.named_causes:
        lasted = (cause.end or report.incident.end) - (cause.onset or report.incident.start)
        hours = max(lasted, timedelta(minutes=1)) / timedelta(hours=1)
        for each in (
            cause.impact if report.shared else filter(lambda each: each.event == goal(report), cause.impact)
        ):
            if each.is_real and each.change < 0:
                events.append(_loss(each.event, each.change, each.low, each.high, hours))
    return Cost(events=_totals(events))


def goal(report: ReportData) -> str | None:
    """The one event that the cost is counted in, since a user who misses one step misses the next too."""
    goals = {each.goal for each in report.journeys.conversions} if report.journeys else set()
    impacts: list[Impact] = [each for cause in report.named_causes for each in cause.impact if each.is_real]
    return next((each.event for each in sorted(impacts, key=lambda each: each.event not in goals)), None)


def in_words(cost: Cost) -> str:
    return ", ".join(f"{each.amount:,.0f} {each.unit} events" for each in cost.events if round(each.amount))


def _loss(unit: str, change: float, low: float, high: float, hours: float) -> Loss:
    return Loss(unit=unit, amount=-change, low=-high, high=-low, per_hour=-change / hours)


def _totals(losses: Iterable[Loss]) -> list[Loss]:
    """The ends of the intervals are added too, which is safe however the errors are correlated."""
    totals: dict[str, Loss] = {}
    for each in losses:
        if known := totals.get(each.unit):
            each = each.model_copy(
                update={name: x + getattr(known, name) for name, x in each if name != "unit"}
            )
        totals[each.unit] = each
    return sorted(totals.values(), key=lambda each: -each.amount)
