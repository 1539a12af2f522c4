"""What a change in a goal comes to in money."""

import re
from collections import defaultdict
from contextlib import suppress
from math import isfinite

import numpy as np

from markov_rca.diagnosis.evidence import Evidence
from markov_rca.diagnosis.findings import Cause, Impact
from markov_rca.markov.window import Sample

CURRENCY = "currency"  # the attribute that names it
_FEWEST_VALUES = 30  # a segment's own events say what one is worth, if it has this many
_DECIMAL_COMMA = re.compile(r",\d{1,2}\D*$")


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
    texts = {text for text, _ in written if text}
    has_decimal_comma = any(map(_DECIMAL_COMMA.search, texts))
    parsed = {text: _parsed(text, has_decimal_comma) for text in texts}
    amounts = defaultdict(list)
    for text, currency in written:
        amount, sign = parsed[text] if text else (None, None)
        if amount is not None and isfinite(amount):
            amounts[currency.strip().upper() if currency else sign].append(amount)
    return amounts


def _parsed(text: str, has_decimal_comma: bool) -> tuple[float | None, str | None]:
    """A number, or a price as a spreadsheet writes it, such as `1.234,50 €`."""
    if not has_decimal_comma:
        with suppress(ValueError):
            return float(text), None
    from price_parser import Price

    price = Price.fromstring(text, decimal_separator="," if has_decimal_comma else ".")
    return price.amount_float and price.amount_float * (-1 if "-" in text else 1), price.currency
