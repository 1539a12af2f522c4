import json

import numpy as np
import pytest

from tests.support.cli import markov_rca
from tests.support.site import log_with


def priced(events, price, currency):
    is_purchase = events.event == "purchase"
    return events.assign(
        revenue=np.where(is_purchase, price, np.nan), currency=np.where(is_purchase, currency, None)
    )


def test_a_shared_incident_adds_up_each_currency_apart_and_lists_sort_by_cost(site, receiver):
    shops = {"cheap": (10, "EUR"), "dear": (100, "EUR"), "tokyo": (5000, "JPY")}
    outage = log_with(("blocked", "checkout", 14, None))
    site.write_logs({name: priced(outage, *price) for name, price in shops.items()})
    site.configure(analysis={"goals": ["purchase"], "value": "revenue"})
    for name in shops:
        site.alert("purchase", 14, client=name)
    reports = {each.incident.client: each for each in site.run(18)}

    lost = reports["dear"].cost.most_events
    (own,) = reports["dear"].cost.money
    assert (own.unit, own.amount, own.per_hour) == ("EUR", 100 * lost, pytest.approx(25 * lost, rel=0.1))
    assert own.low < own.amount < own.high
    assert f"{own.amount:,.0f} EUR" in str(reports["dear"]) and "an hour" in str(reports["dear"])
    (body,) = receiver.taken
    assert {each["unit"]: each["amount"] for each in body["data"]["cost"]["money"]} == {
        "EUR": 110 * lost,
        "JPY": 5000 * lost,
    }
    assert f"{110 * lost:,.0f} EUR and {5000 * lost:,.0f} JPY" in body["data"]["summary"]

    listed = json.loads(
        markov_rca("reports", "list", "--sort", "cost", "-c", site.config, "-f", "json").stdout
    )
    assert [each["incident"]["client"] for each in listed] == ["dear", "cheap", "tokyo"]
