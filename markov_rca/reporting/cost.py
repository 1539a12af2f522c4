"""What an incident has cost, in events and in money. Amounts in different units are never added up."""

from collections.abc import Iterable
from datetime import timedelta

from pydantic import Field

from markov_rca.diagnosis.findings import Change, Impact
from markov_rca.records import Record
from markov_rca.reporting import figures
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.severity import fallen_goals


class Loss(Record):
    unit: str = Field(description="An event, or a currency. Empty for money whose currency is not logged.")
    amount: float
    low: float
    high: float
    per_hour: float = Field(description="On average, while the fault lasted.")


class TotalCost(Record):
    events: list[Loss] = []
    money: list[Loss] = []

    @property
    def most_events(self) -> float:
        return max((each.amount for each in self.events), default=0)


def cost_of(report: ReportData) -> TotalCost:
    """Losses only: a rise costs nothing, and nor does a fault of the log."""
    events: list[Loss] = []
    money: list[Loss] = []
    for each, lasted in _losses(report):
        hours = max(lasted, timedelta(minutes=1)) / timedelta(hours=1)
        events.append(_loss(each.event, each.change, each.low, each.high, hours))
        if each.value and each.value_low is not None and each.value_high is not None:
            for unit, value in {each.currency or "": each.value, **each.other_values}.items():
                scale = value / each.value  # the other currencies are taken to be as uncertain as the first
                money.append(_loss(unit, value, each.value_low * scale, each.value_high * scale, hours))
    return TotalCost(events=_totals(events), money=_totals(money))


def counted_impacts(report: ReportData) -> list[Impact]:
    return [each for each, _ in _losses(report)]


def shortfall(fall: Change) -> Impact:
    change, low, high = (fall.observed - each for each in (fall.expected, fall.high, fall.low))
    return Impact(event=fall.event, change=change, low=low, high=high)


def _losses(report: ReportData) -> list[tuple[Impact, timedelta]]:
    """With how long each lasted. One event is counted, as a user who misses a step misses the next too."""
    incident, causes = report.incident, report.named_causes
    losses = [
        (each, (cause.end or incident.end) - (each.since or cause.onset or incident.start))
        for cause in causes
        for each in cause.impact
        if each.is_real
    ]
    if not any(each.change < 0 for each, _ in losses):
        priced = {each.event: each for each in report.shortfalls}
        for fall in fallen_goals(causes, report.changes):
            losses.insert(0, (priced.get(fall.event) or shortfall(fall), incident.end - incident.start))
    goals = {each.event for each in report.changes if each.is_goal}
    goals = goals or {each.goal for each in (report.journeys.conversions if report.journeys else ())}
    valued = [each.event for each, _ in losses if each.value is not None]
    counted = (
        valued[-1:] or [each.event for each, _ in sorted(losses, key=lambda x: x[0].event not in goals)][:1]
    )
    return [
        (each, lasted)
        for each, lasted in losses
        if each.change < 0 and (report.shared or each.event in counted)
    ]


def in_words(cost: TotalCost) -> str:
    """Such as `6,400 EUR (80 purchase events)`. What may be nothing is left out."""
    money = " and ".join(
        figures.money(each.amount, each.unit or "in value") for each in cost.money if each.low > 0
    )
    events = [f"{each.amount:,.0f} {each.unit} events" for each in cost.events if each.low > 0]
    return f"{money} ({', '.join(events)})" if money and events else money or ", ".join(events)


def _loss(unit: str, change: float, low: float, high: float, hours: float) -> Loss:
    amounts = {"amount": change, "low": high, "high": low, "per_hour": change / hours}
    return Loss(unit=unit, **{name: round(-each, 2) for name, each in amounts.items()})


def _totals(losses: Iterable[Loss]) -> list[Loss]:
    """The ends of the intervals are added too, which is safe however the errors are correlated."""
    totals: dict[str, Loss] = {}
    for each in losses:
        if known := totals.get(each.unit):
            each = each.model_copy(
                update={name: x + getattr(known, name) for name, x in each if name != "unit"}
            )
        totals[each.unit] = each
    return [each for each in totals.values() if each.amount > 0]
