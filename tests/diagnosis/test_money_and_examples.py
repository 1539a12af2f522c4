import numpy as np
import pytest

from tests.support.diagnoses import START, broken_shop, diagnosis_of


def purchases_lost(amounts, currencies=None):
    events = broken_shop("blocked", "payment", share=0.7)
    events = events.assign(revenue=np.resize(amounts, len(events)))
    if currencies:
        events["currency"] = np.resize(currencies, len(events))
    for field in {"revenue", "currency"} & set(events):
        events[field] = events[field].where(events.event == "purchase")
    return diagnosis_of(events, goals=["purchase"], value="revenue").causes[0].impact[0]


@pytest.mark.parametrize("amount", [1234.5, "1234.5", "1.234,50 €", "$1,234.50"])
def test_money_is_the_loss_times_the_value_however_it_is_written(amount):
    impact = purchases_lost([amount])
    assert impact.value == pytest.approx(1234.5 * impact.change)
    assert impact.value_low < impact.value < impact.value_high < 0


def test_currencies_are_not_added_up():
    impact = purchases_lost([10, 10, 10, 1000], ["EUR", "EUR", "EUR", "JPY"])
    assert impact.currency == "EUR"
    assert impact.value == pytest.approx(7.5 * impact.change, rel=0.15)
    assert impact.other_values == {"JPY": pytest.approx(250 * impact.change, rel=0.35)}


def test_examples_are_of_users_who_were_hit_and_only_on_request():
    events = broken_shop("blocked", "add_to_cart", segment={"browser": "Safari"})
    assert diagnosis_of(events).causes[0].examples == []
    examples = diagnosis_of(events, examples=3).causes[0].examples
    theirs = events[events.user.astype(str).isin(examples) & (events.timestamp >= START)]
    assert theirs.user.nunique() == 3
    assert set(theirs.browser) == {"Safari"}
