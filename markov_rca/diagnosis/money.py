"""What a change in a goal comes to in money."""

from collections import defaultdict

import numpy as np

from markov_rca.amounts import read_amounts
from markov_rca.diagnosis.evidence import Evidence
from markov_rca.diagnosis.findings import Cause, Impact
from markov_rca.markov.window import Sample

CURRENCY = "currency"  # the attribute that names it
_FEWEST_VALUES = 30  # a segment's own events say what one is worth, if it has this many


def with_values(cause: Cause, evidence: Evidence) -> Cause:
    impacts = [_with_value(each, cause, evidence) if each.is_real else each for each in cause.impact]
    return cause.model_copy(update={"impact": impacts})


def _with_value(impact: Impact, cause: Cause, evidence: Evidence) -> Impact:
    """The events lost are taken to be worth what those logged were, in each currency for its share."""
    state = evidence.state_of(impact.event)
    if evidence.goal_states and state not in evidence.goal_states:
        return impact
    samples = [each.sample for each in evidence.periods.values()]
    for segment in (cause.segment, None):
        amounts = _amounts(
            [(each, each.within(segment or {}) & each.inside & (each.state == state)) for each in samples],
            evidence.value or "",
        )
        if (count := sum(map(len, amounts.values()))) >= _FEWEST_VALUES:
            break
    if not count:
        return impact
    commonest, *others = sorted(amounts, key=lambda currency: (-len(amounts[currency]), currency or ""))
    each = np.pad(amounts[commonest], (0, count - len(amounts[commonest])))
    value = impact.change * each.mean()
    # The events that were lost differ among themselves, and so do those that their worth is taken from.
    spread = 1.96 * each.std() * np.sqrt(abs(impact.change) + impact.change**2 / count)
    margin = np.hypot((impact.high - impact.low) / 2 * each.mean(), spread)
    return impact.model_copy(
        update={
            "value": round(float(value), 2),
            "value_low": round(float(value - margin), 2),
            "value_high": round(float(value + margin), 2),
            "currency": commonest,
            "other_values": {
                currency or "": round(impact.change * sum(amounts[currency]) / count, 2)
                for currency in others
            },
        }
    )


def _amounts(chosen: list[tuple[Sample, np.ndarray]], field: str) -> dict[str | None, list[float]]:
    """By currency, of the marked events that have one."""
    written = [
        pair
        for sample, is_chosen in chosen
        for pair in zip(sample.values(field, is_chosen), sample.values(CURRENCY, is_chosen), strict=True)
    ]
    parsed = read_amounts(text for text, _ in written)
    amounts = defaultdict(list)
    for text, currency in written:
        if text in parsed:
            amount, sign = parsed[text]
            amounts[currency.strip().upper() if currency else sign].append(amount)
    return amounts
