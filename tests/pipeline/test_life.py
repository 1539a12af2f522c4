"""An incident from its first alert to its end, as the store and a webhook see it."""

import pytest

from markov_rca.store.database import open_store
from markov_rca.store.reports import find_report
from tests.support.site import at, shop_log


def without(first, last):
    return shop_log()[~shop_log().timestamp.between(at(first), at(last))]


def test_it_opens_grows_and_resolves_under_one_id(site, receiver, store_url):
    site.configure(store=store_url)
    site.alert("checkout", 14)
    (opened,) = site.run(16)
    assert (opened.incident.status, opened.provisional, opened.incident.end) == ("open", True, at(16))
    assert opened.cause.event == "checkout"

    site.alert("purchase", 15)
    (grown,) = site.run(16.5)
    assert len(grown.incident.anomalies) == 2
    assert grown.window.events > opened.window.events

    site.alert("checkout", 14, 17)
    site.alert("purchase", 15, 17)
    (ended,) = site.run(17.1)
    assert (ended.incident.status, ended.provisional) == ("open", True)
    (final,) = site.run(20)
    assert (final.incident.status, final.provisional) == ("resolved", False)
    assert site.run(21) == []

    assert {each.incident.id for each in (opened, grown, ended, final)} == {site.stored()[0].incident_id}
    assert receiver.types == ["opened", "resolved"]


def test_a_late_alert_merges_two_incidents_into_the_older(site, receiver, store_url):
    site.configure(store=store_url)
    site.alert("checkout", 14, 15)
    site.alert("purchase", 16)
    older, younger = site.run(16.5)

    site.alert("payment", 14.5, 16.25)
    survivor, merged = site.run(16.75)
    assert (survivor.incident.id, len(survivor.incident.anomalies)) == (older.incident.id, 3)
    assert survivor.incident.status == "open"
    assert (merged.incident.id, merged.incident.status) == (younger.incident.id, "resolved")
    assert merged.incident.merged_into == older.incident.id
    told = [body["type"] for body in receiver.taken if body["data"]["incident"]["id"] == younger.incident.id]
    assert told == ["incident.opened", "incident.resolved"]
    assert [each.incident.id for each in site.run(17)] == [older.incident.id]


def test_a_merged_incident_follows_its_survivor_into_a_second_merge(site):
    for event, start in (("a", 10), ("b", 12), ("c", 14)):
        site.alert(event, start, start + 1)
    first, _, third = site.run(20)
    site.alert("d", 12.5, 14.5)
    site.run(20)
    site.alert("e", 10.5, 12.5)
    site.run(20)
    with open_store(site.settings.store) as store, store.reading() as connection:
        assert find_report(connection, third.incident.id).incident.merged_into == first.incident.id


def test_an_earlier_alert_written_late_moves_the_start_but_not_the_id(site):
    site.alert("purchase", 15, 17)
    (before,) = site.run(18)
    site.alert("checkout", 14, 16)
    (after,) = site.run(19)
    assert (after.incident.id, after.incident.start) == (before.incident.id, at(14))


def test_a_lost_all_clear_resolves_after_a_day(site, receiver):
    site.alert("checkout", 14)
    site.run(16)
    (expired,) = site.run(14 + 25)
    assert (expired.incident.status, expired.incident.end) == ("resolved", at(14 + 24))
    assert receiver.types == ["opened", "resolved"]


def test_late_events_are_picked_up_within_the_look_back_only(site):
    site.configure(pipeline={"look_back": "6h"})
    site.alert("search", 14, 17)
    site.write_events(without(15, 16.5))
    (early,) = site.run(20)
    assert site.run(20.5) == []

    site.write_events(without(16, 16.5))
    (fuller,) = site.run(21)
    assert fuller.window.events > early.window.events
    assert site.run(24) == []

    site.write_events(shop_log())
    assert site.run(25) == []
    (whole,) = site.run(25, since=at(0))
    assert whole.window.events > fuller.window.events


@pytest.mark.parametrize(("now", "told"), [(20, ["opened"]), (17 + 25, [])])
def test_one_that_is_over_when_first_seen_is_told_once_unless_it_is_history(site, receiver, now, told):
    site.alert("checkout", 14, 17)
    assert len(site.run(now)) == 1
    assert site.run(now + 1) == []
    assert receiver.types == told


def test_a_backfill_is_silent_unless_asked(site, receiver):
    site.alert("checkout", 14, 17)
    assert len(site.run(20, since=at(0), mode="quiet")) == 1
    site.run(21)
    assert receiver.types == []
    site.run(100, since=at(0), mode="history")
    site.run(101, since=at(0), mode="history")
    assert receiver.types == ["opened"]


def test_a_range_takes_whole_incidents_and_leaves_the_others_for_later(site):
    site.alert("search", 2, 3)
    site.alert("checkout", 14, 15.5)
    site.alert("purchase", 15, 17)
    site.alert("search", 20, 21)
    (inside,) = site.run(48, since=at(10), until=at(14.5))
    assert (inside.incident.start, inside.incident.end) == (at(14), at(17))
    assert [each.incident.start for each in site.run(48)] == [at(2), at(20)]


def test_catch_up_bounds_how_far_back_a_pass_goes(site):
    site.configure(pipeline={"catch_up": "12h"})
    site.alert("search", 2, 3)
    site.alert("checkout", 14, 17)
    assert [each.incident.start for each in site.run(20)] == [at(14)]


def test_an_alert_that_the_source_has_forgotten_still_vets_the_baseline(site):
    site.alert("checkout", 14 - 7 * 24, 17 - 7 * 24)
    site.run(0)
    site.alerts.clear()
    site.alert("checkout", 14, 17)
    (report,) = site.run(18)
    assert report.baseline.weeks_back == 2


def test_an_alert_before_the_range_vets_the_baseline_without_being_analysed(site):
    site.alert("checkout", 14 - 7 * 24, 17 - 7 * 24)
    site.alert("checkout", 14, 17)
    (report,) = site.run(18, since=at(0))
    assert report.baseline.weeks_back == 2


def test_an_alert_in_the_future_waits_for_its_time(site):
    site.alert("checkout", 14, 17)
    assert site.run(10) == []
    (report,) = site.run(15)
    assert (report.incident.status, report.incident.end) == ("open", at(15))


def test_retention_deletes_old_reports_and_they_do_not_come_back(site, receiver, store_url):
    site.configure(store=store_url, pipeline={"retention": "30d"})
    site.alert("checkout", 14, 17)
    site.run(20)
    site.run(29 * 24)
    assert len(site.stored()) == 1
    site.run(32 * 24)
    assert site.run(33 * 24) == site.stored() == []
    assert len(site.run(33 * 24, since=at(0), mode="quiet", again=True)) == 1
    assert receiver.types == ["opened"]
