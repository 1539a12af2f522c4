"""Changes that take users off a step's usual path in the log, though all of them get through."""

import numpy as np
import pandas as pd
import pytest

from tests.support.known_shapes import (
    MINUTE,
    SECOND,
    START,
    claimed_loss,
    is_step,
    luck,
    only_cause,
    report_on,
    shop,
)


def test_a_step_that_is_skipped_from_one_page_is_no_broken_link():
    rows = shop()
    report = report_on(rows[~(is_step(rows, "product") & (rows.event.shift() == "search") & ~rows.opens)])
    cause = only_cause(report)
    assert (cause["kind"], cause["event"]) == ("tracking_lost", "product")
    assert "after search" in cause["summary"]
    assert claimed_loss(report) == 0


@pytest.mark.parametrize("event", ["checkout", "cart"])
def test_a_new_id_at_one_step_loses_nothing(event):
    rows = shop()
    is_new = (is_step(rows, event) & ~rows.opens).groupby(rows.session).cumsum() > 0
    report = report_on(rows.assign(user=rows.user.mask(is_new, rows.user + "b")))
    cause = only_cause(report)
    assert (cause["kind"], cause["event"]) == ("other", event)
    assert "as if users got a new id there" in cause["summary"]
    assert claimed_loss(report) == 0


def test_an_event_that_is_stamped_late_loses_nothing():
    rows = shop()
    rows["timestamp"] += is_step(rows, "cart") * (5 + 5 * luck(rows.index)) * MINUTE
    report = report_on(rows)
    assert only_cause(report)["summary"].startswith("cart has been logged later than it happens")
    assert claimed_loss(report) == 0


def test_an_error_that_users_get_past_at_the_second_try_loses_nothing():
    rows = shop()
    hit = is_step(rows, "payment") & ~rows.opens
    hit &= hit.groupby(rows.session).cumsum() == 1
    tries = [
        rows[hit].assign(event="notice"),
        rows[hit].assign(event=rows.event.shift()[hit], timestamp=rows.timestamp[hit] + 6 * SECOND),
    ]
    rows["timestamp"] += hit.groupby(rows.session).cumsum() * 15 * SECOND
    report = report_on(pd.concat([rows, *tries]))
    cause = only_cause(report)
    assert (cause["kind"], cause["event"], cause["related_event"]) == ("inserted", "payment", "notice")
    assert claimed_loss(report) == 0


def test_pages_that_all_reload_are_one_cause():
    rows = shop()
    hit = (rows.timestamp >= START) & (luck(rows.index) < 0.6)
    rows["timestamp"] += (hit.groupby(rows.session).cumsum() - hit) * 20 * SECOND
    again = rows[hit].assign(timestamp=rows.timestamp[hit] + np.timedelta64(15, "s"))
    cause = only_cause(report_on(pd.concat([rows, again])))
    assert (cause["kind"], cause["event"]) == ("looping", None)
