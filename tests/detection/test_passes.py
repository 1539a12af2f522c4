"""Detection pass after pass, over a log that stands in for a database."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import markov_rca
from markov_rca.analysis.detecting import daily_turn
from markov_rca.detection.counts import TICK
from markov_rca.errors import InputError
from markov_rca.pipeline.detect import detect_and_write, detect_anomalies, forget_counts
from markov_rca.reporting.anomalies import anomaly_frame
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.store.anomalies import anomalies_in
from markov_rca.store.database import open_store
from markov_rca.store.monitors import complete_until
from markov_rca.values import ALL_EVENTS, DEFAULT_SCOPE, Scope, Span
from tests.support.counts import HOUR, at
from tests.support.watching import Arriving

ONSET = at("2026-06-05 13:00")
DATABASE = {"type": "mongodb", "database": "never", "collection": "opened"}
MINUTE = timedelta(minutes=1)


@pytest.fixture(scope="module")
def shop():
    return shop_events("2026-06-01", "2026-06-08", 5000, seed=3)[["user", "event", "timestamp", "device"]]


@pytest.fixture
def settings(configure):
    return configure(events=DATABASE)


def look(settings, source, now, **options):
    """The spans that a pass reads."""
    source.now, source.spans = now, []
    _, outcome = detect_and_write(settings, source, now=now, **options)
    outcome.raise_for_failures()
    return source.spans


def watch(settings, source, start, length):
    for now in pd.date_range(start, start + length, freq=TICK).to_pydatetime():
        look(settings, source, now)
    return stored(settings, start - HOUR)


def stored(settings, since=ONSET - HOUR):
    with open_store(settings.store) as store, store.reading() as connection:
        return anomalies_in(connection, DEFAULT_SCOPE, Span(since, at("2026-07-01")))


def lag_at(settings, now):
    with open_store(settings.store) as store, store.reading() as connection:
        return now - complete_until(connection, settings, DEFAULT_SCOPE, now)


def lost(events, event, hours):
    return inject(events, Fault("tracking_lost", event, ONSET, ONSET + hours * HOUR))


def test_an_anomaly_fires_grows_and_ends_under_one_start(settings, shop):
    source, seen = Arriving(lost(shop, "product", 3)), []
    for hours in range(6):
        look(settings, source, ONSET + hours * HOUR)
        seen.append([(each.start, each.end) for each in stored(settings) if not each.previous])
    assert seen == [[], *[[(ONSET, None)]] * 3, *[[(ONSET, ONSET + 3 * HOUR)]] * 2]


def test_passes_at_any_pace_find_what_one_look_at_the_whole_log_finds(settings, shop):
    events = inject(shop, Fault("blocked", "cart", ONSET, ONSET + 14 * HOUR, segment={"device": "mobile"}))
    events = inject(events, Fault("data_gap", None, ONSET + 6.2 * HOUR, ONSET + 8 * HOUR))
    source = Arriving(events)
    for minutes in (-60, 5, 10, 17, 61, 200, 380, 385, 420, 485, 655, 660, 670, 1215, 1700):
        look(settings, source, ONSET + minutes * MINUTE)
    live = anomaly_frame(stored(settings)).sort_values(["start", "event", "expected"], ignore_index=True)
    whole = markov_rca.detect(events, ONSET, ONSET + 1700 * MINUTE)
    assert {"cart", ALL_EVENTS} <= set(live["event"])
    assert live.equals(whole.sort_values(["start", "event", "expected"], ignore_index=True))


def test_a_lasting_change_never_expires_and_then_ends_for_good(configure, shop):
    settings, source = (
        configure(events=DATABASE, detection={"accept_after": "30h"}),
        Arriving(lost(shop, "cart", 99)),
    )
    for hours in range(4, 59, 6):
        look(settings, source, now := ONSET + hours * HOUR)
        assert [each.end_as_of(now) is None for each in stored(settings) if each.event == "cart"] == [
            hours < 30
        ] * 2


def test_a_pass_reads_only_the_last_hour_or_so_and_nothing_within_a_tick(settings, shop):
    source = Arriving(shop)
    assert min(look(settings, source, ONSET)).start <= at("2026-06-01")
    assert look(settings, source, ONSET + 4 * MINUTE) == []
    assert min(look(settings, source, ONSET + TICK)).start >= ONSET - 45 * MINUTE
    assert min(look(settings, source, ONSET + HOUR)).start >= ONSET - 3 * HOUR


def test_a_day_is_counted_once_more_for_its_late_events(configure, shop):
    settings, source = configure(events=DATABASE, pipeline={"look_back": "6h"}), Arriving(shop)
    look(settings, source, at("2026-06-05 05:00"))
    assert min(look(settings, source, at("2026-06-05 06:00"))).start <= at("2026-06-04")
    assert min(look(settings, source, at("2026-06-05 07:00"))).start > at("2026-06-05")


def test_counts_are_made_afresh_when_the_names_change_or_on_request(settings, configure, shop):
    source, now = Arriving(shop), at("2026-06-03")
    look(settings, source, now)
    renamed = configure(events={**DATABASE, "names": {"ignore": ["help"]}})
    assert min(look(renamed, source, now)).start <= at("2026-06-01")
    forget_counts(settings)
    assert min(look(settings, source, now + HOUR)).start <= at("2026-06-01")


def test_a_pass_under_a_clock_far_ahead_does_not_blind_the_next(settings, shop):
    source = Arriving(lost(shop[shop["timestamp"] < ONSET + 2 * HOUR], "cart", 2))
    look(settings, source, ONSET + timedelta(days=30))
    look(settings, source, ONSET + 2 * HOUR)
    assert [each.confirmed_at for each in stored(settings)] == [ONSET + 2 * HOUR] * 2


def test_a_look_at_part_of_an_anomaly_neither_repeats_nor_shortens_it(configure, shop):
    settings = configure(events=DATABASE, pipeline={"longest_incident": "1h"})
    source = Arriving(lost(shop, "product", 9))
    look(settings, source, ONSET + 7 * HOUR)
    before = stored(settings)
    look(settings, source, ONSET + 7 * HOUR, since=ONSET + HOUR, until=ONSET + 2.5 * HOUR)
    assert before and stored(settings) == before


def test_a_database_that_falls_silent_is_one_anomaly_until_its_backlog_arrives(settings, shop):
    is_held = shop["timestamp"].between(ONSET, ONSET + 4 * HOUR)
    source = Arriving(shop, (ONSET + 4 * HOUR - shop["timestamp"]).where(is_held, timedelta()))
    for minutes in (-180, -5, 10, 25, 30):
        look(settings, source, ONSET + minutes * MINUTE)
    assert stored(settings) == []
    for minutes in (40, 120, 235):
        look(settings, source, ONSET + minutes * MINUTE)
        assert [(each.event, each.start, each.end) for each in stored(settings)] == [
            (ALL_EVENTS, ONSET, None)
        ]
    look(settings, source, ONSET + 245 * MINUTE)
    assert [each.end for each in stored(settings)] == [ONSET + 235 * MINUTE]


def test_an_old_import_and_a_file_just_end(settings, configure, shop):
    ended = Arriving(shop[shop["timestamp"] < ONSET])
    for days in (2, 3):
        look(settings, ended, ONSET + timedelta(days=days))
    for hours in (0, 1, 4):
        look(configure(), ended, ONSET + hours * HOUR)
    assert stored(settings) == []


def test_a_file_that_has_been_growing_and_stops_is_silent(configure, shop):
    source = Arriving(shop[shop["timestamp"] < ONSET])
    for minutes in (-10, -5, 90):
        look(configure(), source, ONSET + minutes * MINUTE)
    assert [each.event for each in stored(configure())] == [ALL_EVENTS]


@pytest.mark.parametrize(("late", "minutes"), [(None, 30), ("purchase", 20), ("cart", 45)])
def test_a_usual_lag_is_learned_and_raises_nothing(settings, shop, late, minutes):
    lag = (shop["event"].eq(late) | (late is None)).astype(int) * pd.Timedelta(minutes=minutes)
    assert watch(settings, Arriving(shop, lag), ONSET, 2.5 * HOUR) == []
    assert lag_at(settings, ONSET + 2.5 * HOUR) == minutes * MINUTE


def test_events_that_come_once_an_hour_raise_nothing(settings, shop):
    source = Arriving(shop, shop["timestamp"].dt.ceil("h") - shop["timestamp"])
    assert watch(settings, source, ONSET + TICK, 3.5 * HOUR) == []


def test_a_prompt_log_is_judged_at_once(settings, shop):
    watch(settings, Arriving(shop, timedelta(seconds=10)), ONSET, HOUR)
    assert lag_at(settings, ONSET + HOUR) == timedelta()


def test_a_scope_that_fails_stops_no_other_and_is_tried_again(settings, shop):
    class Failing(Arriving):
        def read(self, scope, *rest, **options):
            if scope.client == "bad":
                raise InputError("No such field.")
            return super().read(scope, *rest, **options)

    source = Failing(lost(shop, "product", 3))
    for _ in range(2):
        with pytest.raises(Exception, match="bad/web: No such field"):
            look(settings, source, ONSET + 5 * HOUR, scopes=[Scope("bad", "web"), DEFAULT_SCOPE])
    assert "product" in {each.event for each in stored(settings)}


def test_a_named_scope_does_its_daily_work_at_its_turn_and_finds_what_one_look_does(settings, shop):
    scope, midnight = Scope("acme", "web"), at("2026-06-06")
    turn = midnight + daily_turn(scope)
    events = inject(shop, Fault("blocked", "cart", turn - HOUR, turn + HOUR))
    source = Arriving(events)
    source._source = frame_source(events.assign(arrival="0"), ZoneInfo("UTC"), **scope._asdict())
    reach = [min(look(settings, source, now)).start for now in (midnight - HOUR, turn - TICK, turn + TICK)]
    assert reach[1] > midnight - 5 * HOUR and reach[2] <= at("2026-06-01")
    look(settings, source, turn + 4 * HOUR)
    with open_store(settings.store) as store, store.reading() as connection:
        live = anomalies_in(connection, scope, Span(midnight, turn + 4 * HOUR))
    whole = markov_rca.detect(events, midnight, turn + 4 * HOUR, **scope._asdict())
    order = ["start", "event", "expected"]
    assert "cart" in set(whole["event"])
    assert (
        anomaly_frame(live)
        .sort_values(order, ignore_index=True)
        .equals(whole.sort_values(order, ignore_index=True))
    )


def test_a_pass_within_a_tick_that_is_done_does_not_even_list_the_scopes(settings, shop):
    source, listings = Arriving(shop), []
    source.scopes = lambda: listings.append(source.now) or [DEFAULT_SCOPE]
    with open_store(settings.store) as store:
        for minutes in (0, 1, 5, 6, 7):
            source.now = at("2026-06-02") + minutes * MINUTE
            if minutes == 7:
                forget_counts(settings)
            detect_anomalies(settings, store, source, None, None, source.now, on_failure=pytest.fail)
    assert [each.minute for each in listings] == [0, 5, 7]
