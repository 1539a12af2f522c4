"""An id that stands for many people joins and splits nobody, whatever its spelling and its column."""

from datetime import timedelta

import pandas as pd
import pytest

from markov_rca.analysis.reading import read_window
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.values import DEFAULT_SCOPE, Span
from tests.support.events import ZONE, at

LOG = shop_events(at("13:00"), at("20:00"), 3_000)[["user", "event", "timestamp"]]
NUMBER = pd.Series(pd.factorize(LOG["user"])[0] + 1, LOG.index)
DEVICE, ACCOUNT = "d" + NUMBER.astype(str), "a" + NUMBER.astype(str)
IS_GUEST = NUMBER % 10 < 7
IS_FROM_SERVER = LOG["event"].isin(["payment", "purchase"])
STEPS = LOG.drop(columns="user")


def window(events, **options):
    span = Span(at("14:00"), at("19:00"))
    return read_window(frame_source(events, ZONE, **options), DEFAULT_SCOPE, span, timedelta(minutes=30))


def counts(events, **options):
    found = window(events, **options)
    return found.states, found.sessions, found.counts.toarray().tolist()


@pytest.mark.parametrize("placeholder", ["anonymous", "0", "-1", "invité"])
@pytest.mark.parametrize("device", ["user_pseudo_id", "anonymous_id", "session_id"])
def test_a_placeholder_for_the_account(placeholder, device):
    events = STEPS.assign(**{device: DEVICE}, user_id=ACCOUNT.mask(IS_GUEST, placeholder))
    assert counts(events.rename(columns={"event": "event_name"})) == counts(LOG)


def test_several_placeholders_and_no_real_account():
    assert counts(STEPS.assign(device_id=DEVICE, user_id=(NUMBER % 3 - 1))) == counts(LOG)


@pytest.mark.parametrize("buyers", [3, 10_000])
def test_a_servers_constant_device_id(buyers):
    is_server = IS_FROM_SERVER & NUMBER.isin(NUMBER[IS_FROM_SERVER].unique()[-buyers:])
    events = STEPS.assign(device_id=DEVICE.mask(is_server, "backend"), user_id=ACCOUNT)
    assert counts(events) == counts(LOG)


def test_a_servers_events_that_name_nobody_are_still_counted():
    events = STEPS.assign(device_id=DEVICE.mask(IS_FROM_SERVER, "backend"), user_id=ACCOUNT.mask(IS_GUEST))
    assert window(events).events == window(LOG).events


def test_a_person_with_many_devices_stays_one():
    per_event = DEVICE.mask(IS_FROM_SERVER, "random" + LOG.index.astype(str))
    assert counts(STEPS.assign(anonymous_id=per_event, user_id=ACCOUNT)) == counts(LOG)


def test_two_people_on_one_device_are_two_and_neither_is_split():
    clocks = ["15:00", "15:01", "15:10", "15:11"]
    events = pd.DataFrame(
        {"device_id": "d", "user_id": [None, "a", None, "b"], "event": ["home", "login"] * 2}
    )
    found = window(events.assign(timestamp=[at(clock) for clock in clocks]))
    assert found.sample.session.tolist() == [0, 0, 1, 1]


def test_a_visitors_number_is_not_a_customers():
    assert counts(STEPS.assign(visitor_id=NUMBER, user_id=(NUMBER + 1).mask(IS_GUEST))) == counts(LOG)


def test_a_placeholder_in_the_only_id_column_is_no_user():
    events = LOG.assign(user=ACCOUNT.mask(IS_GUEST, "guest"))
    assert counts(events) == counts(LOG[~IS_GUEST])
    assert window(events).quality.entries["shared_id"].count > len(LOG) / 2
    assert counts(events.assign(visit=DEVICE), session_column="visit") == counts(
        LOG.assign(visit=DEVICE), session_column="visit"
    )


def test_a_bot_is_left_for_the_diagnosis():
    events = inject(LOG, Fault("bots", "search", at("13:00")))
    assert "shared_id" not in window(events).quality.entries


@pytest.mark.parametrize("share", [2, 1])
def test_a_placeholder_for_the_message_id_drops_no_repeat(share):
    ids = pd.Series(LOG.index.astype(str), LOG.index).mask(NUMBER % share == 0, "unknown")
    assert counts(LOG.assign(message_id=ids)) == counts(LOG)


def test_a_placeholder_for_the_session_id_splits_no_session():
    visits = DEVICE + LOG["timestamp"].groupby(NUMBER).diff().gt("30min").groupby(NUMBER).cumsum().astype(str)
    assert counts(LOG.assign(visit=visits.mask(IS_FROM_SERVER, "-1")), session_column="visit") == counts(LOG)


def test_each_users_own_session_numbers_are_obeyed():
    second_half = LOG.groupby("user").cumcount() >= 2
    numbered = counts(LOG.assign(visit=second_half + 1), session_column="visit")
    assert numbered == counts(LOG.assign(visit=DEVICE + second_half.astype(str)), session_column="visit")


@pytest.mark.parametrize(
    "ids",
    [
        {"anonymous_id": DEVICE.mask(IS_GUEST, "blocked"), "device_id": "x" + DEVICE},
        {"visitor_id": NUMBER.mask(IS_GUEST, 0), "session_id": NUMBER + 7},
        {"user_id": ACCOUNT.mask(IS_GUEST, "0"), "distinct_id": DEVICE},
        {"visitor_id": DEVICE.mask(NUMBER % 2 == 0, "-"), "device_id": DEVICE, "uid": ACCOUNT.mask(IS_GUEST)},
    ],
    ids=" ".join,
)
def test_the_next_id_column_stands_in_for_a_placeholder(ids):
    assert counts(STEPS.assign(**ids)) == counts(LOG)


def test_message_ids_that_everyone_has_drop_only_repeats_of_the_same_time():
    events = LOG.assign(message_id=LOG.groupby("user").cumcount() % 3)
    assert counts(pd.concat([events, events])) == counts(LOG)
