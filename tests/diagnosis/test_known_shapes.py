"""Changes that are plain to see, and that no simple fault of one step describes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy.sessions import in_segment, listed
from markov_rca.demo.shops import STORIES, events_of
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.random_site import random_site
from markov_rca.simulation.shop import shop_events
from markov_rca.simulation.site import site_events
from tests.support.known_shapes import (
    END,
    HOUR,
    MINUTE,
    SECOND,
    START,
    WEEK,
    claimed_loss,
    cut,
    is_step,
    lost,
    luck,
    minutes_late,
    only_cause,
    report_on,
    shop,
)

CLOSE = 0.3  # of a cost


def test_a_new_step_is_inserted_and_loses_nothing():
    rows = shop()
    payments = rows[is_step(rows, "payment")]
    report = report_on(
        pd.concat([rows, payments.assign(event="captcha", timestamp=payments.timestamp - SECOND)])
    )
    cause = only_cause(report)
    assert (cause["kind"], cause["event"], cause["related_event"]) == ("inserted", "payment", "captcha")
    assert claimed_loss(report) == 0


def payments_after_checkout(rows):
    return is_step(rows, "payment") & (rows.event.shift() == "checkout") & ~rows.opens


def test_two_steps_that_swap_places_are_reordered():
    rows = shop()
    hit = payments_after_checkout(rows)
    rows["event"] = rows.event.mask(hit, "checkout").mask(hit.shift(-1, fill_value=False), "payment")
    report = report_on(rows)
    cause = only_cause(report)
    assert (cause["kind"], {cause["event"], cause["related_event"]}) == ("reordered", {"checkout", "payment"})
    assert claimed_loss(report) == 0


def test_users_who_repeat_two_steps_and_finish_are_looping():
    rows = shop()
    hit = payments_after_checkout(rows)
    rows["timestamp"] += (hit.groupby(rows.session).cumsum() - hit) * 40 * SECOND
    repeats = [
        rows[hit].assign(event=event, timestamp=rows.timestamp[hit] + 10 * number * SECOND)
        for number, event in enumerate(["checkout", "payment"] * 2, start=1)
    ]
    report = report_on(pd.concat([rows, *repeats]))
    cause = only_cause(report)
    assert cause["kind"] == "looping"
    assert cause["event"] in ("checkout", "payment")
    assert claimed_loss(report) == 0


def test_a_slash_after_every_path_is_one_rename():
    rows = shop()
    rows["event"] = "/" + rows.event + np.where(rows.timestamp >= START, "/", "")
    report = report_on(rows, goal="/purchase")
    cause = only_cause(report)
    assert (cause["kind"], cause["event"]) == ("renamed", None)
    assert claimed_loss(report, "/purchase") == 0


def test_a_name_is_no_evidence_of_harm():
    rows = shop()
    report = report_on(rows.assign(event=rows.event.mask(is_step(rows, "search"), "search_multimedia")))
    cause = only_cause(report)
    assert (cause["kind"], cause["event"], cause["related_event"]) == (
        "renamed",
        "search",
        "search_multimedia",
    )
    assert claimed_loss(report) == 0


def test_a_page_that_keeps_its_count_is_not_blamed_for_one_with_a_similar_name():
    rows = shop()
    is_searcher = rows.session.isin(rows.session[is_step(rows, "search")]) & (luck(rows.session) < 0.5)
    new = rows[is_searcher & (rows.timestamp >= START)]
    new = new.assign(user=new.user + "b", event=new.event.replace("search", "search_v2"))
    report = report_on(pd.concat([rows, new]))
    assert {each["kind"] for each in report["causes"] if each["is_solid"]} <= {"inserted", "other", "traffic"}
    assert claimed_loss(report) == 0


def test_an_outcome_that_takes_over_is_a_real_loss():
    starts = shop().query("opens").assign(event="start")
    starts["user"] = "s" + starts.session.astype(str)
    draw, ends = luck(starts.session), starts.assign(timestamp=starts.timestamp + 20 * SECOND)

    def orders(share):
        is_out = draw < np.where(ends.timestamp >= START, share, 0.04)
        return pd.concat([starts, ends.assign(event=np.where(is_out, "out_of_stock", "order_confirmed"))])

    report = report_on(orders(0.3), goal="order_confirmed")
    cause = only_cause(report)
    assert (cause["kind"], cause["event"], cause["related_event"]) == (
        "error",
        "order_confirmed",
        "out_of_stock",
    )
    true = lost(orders(0.04), orders(0.3), "order_confirmed")
    assert claimed_loss(report, "order_confirmed") == pytest.approx(true, rel=CLOSE)


def test_every_step_may_fail():
    rows = shop()
    broken = cut(rows, (rows.timestamp >= START) & ~rows.opens & (luck(rows.index) < 0.25))
    report = report_on(broken)
    cause = only_cause(report)
    assert (cause["kind"], cause["event"]) == ("dead_end", None)
    assert claimed_loss(report) == pytest.approx(lost(rows, broken), rel=CLOSE)


def test_every_step_may_be_slow():
    rows = shop()
    rows["timestamp"] += (
        ((rows.timestamp >= START) & ~rows.opens).groupby(rows.session).cumsum() * 30 * SECOND
    )
    cause = only_cause(report_on(rows))
    assert (cause["kind"], cause["event"], cause["preexisting"]) == ("slow", None, False)
    assert abs(minutes_late(cause)) <= 10


@pytest.mark.parametrize(
    ("event", "segment"),
    [
        ("checkout", {"country": ["DE", "FR", "GB"]}),
        ("checkout", {"app_version": ["5.2.0", "5.2.1", "5.3.0"]}),
        ("product", {"browser": ["Chrome"], "country": ["US"], "device": ["mobile"]}),
    ],
)
def test_a_segment_may_have_several_values_or_three_attributes(event, segment):
    rows = shop()
    versions = np.array(["5.0.9", "5.1.0", "5.1.3", "5.2.0", "5.2.1", "5.3.0"])
    rows["app_version"] = versions[(luck(rows.user) * len(versions)).astype(int)]
    broken = cut(rows, is_step(rows, event) & in_segment(rows, segment))
    report = report_on(broken)
    cause = only_cause(report)
    assert cause["event"] == event
    assert {name: sorted(listed(values)) for name, values in cause["segment"].items()} == segment
    assert claimed_loss(report) == pytest.approx(lost(rows, broken), rel=CLOSE)


def test_a_property_of_the_step_itself_is_a_segment():
    rows = shop()
    methods = np.array(["card", "wallet", "invoice"])[(luck(rows.session) * 2.5).astype(int)]
    rows["method"] = pd.Series(methods).where(rows.event == "payment")
    cause = only_cause(report_on(cut(rows, is_step(rows, "payment") & (rows.method == "wallet"))))
    assert (cause["event"], cause["segment"]) == ("payment", {"method": "wallet"})


def test_a_fault_that_grows_is_dated_and_costed_from_its_start():
    rows = shop()
    broken = cut(
        rows, is_step(rows, "checkout") & (luck(rows.session) < (rows.timestamp - START) / (END - START))
    )
    report = report_on(broken)
    cause = only_cause(report)
    assert (cause["event"], cause["course"]) == ("checkout", "ramp")
    assert abs(minutes_late(cause)) <= 60
    assert claimed_loss(report) == pytest.approx(lost(rows, broken), rel=CLOSE)


def test_a_fault_that_comes_and_goes_is_intermittent():
    rows = shop()
    broken = cut(rows, is_step(rows, "checkout") & ((rows.timestamp - START) // (20 * MINUTE) % 2 == 0))
    report = report_on(broken)
    cause = only_cause(report)
    assert (cause["event"], cause["course"]) == ("checkout", "intermittent")
    assert claimed_loss(report) == pytest.approx(lost(rows, broken), rel=CLOSE)


def test_a_crashing_rollout_is_one_loss_counted_from_its_onset():
    rows, onset = shop(), START - 3 * HOUR
    began = rows.groupby("session").timestamp.transform("first")
    has_it = luck(rows.user) < ((began - onset) / (6 * HOUR)).clip(upper=0.7)
    rows["app_version"] = rows.app_version.mask(has_it, "5.3.0")
    broken = cut(rows, has_it & (rows.event == "checkout"))
    report = report_on(broken, alert="purchase")
    cause = only_cause(report)
    assert (cause["event"], cause["segment"]) == ("checkout", {"app_version": "5.3.0"})
    assert minutes_late(cause) < -60
    assert claimed_loss(report) == pytest.approx(lost(rows, broken, since=onset), rel=0.15)


def test_an_error_began_about_when_it_was_first_logged():
    story = next(each for each in STORIES if tuple(each.scope) == ("book-shop", "android"))
    day = START.floor("D")
    events = events_of(story, day.to_pydatetime()).drop(columns=["client", "platform"], errors="ignore")
    cause = only_cause(report_on(events, day + 12 * HOUR, day + 18 * HOUR, alert="payment"))
    first = events.timestamp[events.event == "payment_error"].min()
    assert (cause["kind"], cause["event"]) == ("error", "payment")
    assert -15 <= minutes_late(cause, first) <= 0


def test_a_fault_that_hits_the_rest_less_is_not_confined_to_a_segment():
    rows = shop()
    share = np.where(rows.device == "mobile", 1, 0.4)
    cause = only_cause(report_on(cut(rows, is_step(rows, "checkout") & (luck(rows.session) < share))))
    assert (cause["event"], cause["segment"]) == ("checkout", None)


def test_many_flags_do_not_crowd_out_the_attribute_that_tells():
    rows = shop()
    flags = {f"flag_{number}": np.where(luck(rows.user, number) < 0.5, "on", "off") for number in range(20)}
    broken = cut(rows.assign(**flags), is_step(rows, "checkout") & (rows.country == "US"))
    assert only_cause(report_on(broken))["segment"] == {"country": "US"}


def test_the_other_users_show_a_weak_fault_in_a_segment_of_a_site_that_drifts():
    site = replace(random_site(60, 3), drift=0.15)
    weeks = [site_events(site, START - back, END - back, 40_000, back.days) for back in (WEEK, 0 * WEEK)]
    event = weeks[0].event.value_counts().index[5]
    fault = Fault("blocked", event, START, share=0.4, segment={"browser": "Safari"})
    cause = only_cause(report_on(pd.concat([weeks[0], inject(weeks[1], fault)]), goal=event))
    assert (cause["event"], cause["segment"]) == (event, {"browser": "Safari"})


def test_a_fault_is_not_ordinary_for_having_struck_a_month_before():
    weeks = [shop_events(START - back * WEEK, END - back * WEEK, 4000, back) for back in range(5)]
    for back in (0, 4):
        weeks[back] = inject(weeks[back], Fault("blocked", "payment", START - back * WEEK, share=0.8))
    cause = only_cause(report_on(pd.concat(weeks)))
    assert (cause["kind"], cause["event"]) == ("blocked", "payment")
