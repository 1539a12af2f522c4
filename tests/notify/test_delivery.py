"""The outbox, against endpoints that fail."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from markov_rca.errors import TransientError
from markov_rca.notify import dispatcher
from markov_rca.notify.announce import announce
from markov_rca.notify.delivery import resend_messages
from markov_rca.notify.dispatcher import Dispatcher, back_off
from markov_rca.store import outbox
from markov_rca.store.destinations import take_lease
from tests.support.desk import NOW, hook, on_both_stores, report
from tests.support.receiver import HANG, Receiver
from tests.support.servers import wait_until


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(dispatcher, "back_off", lambda failures: timedelta(0))


@pytest.fixture
def slow_retries(monkeypatch):
    monkeypatch.setattr(dispatcher, "back_off", lambda failures: timedelta(hours=1))


def many(count):
    return [report(id=f"inc-{n}") for n in range(count)]


@on_both_stores
def test_an_announcement_that_fails_leaves_no_message_and_is_made_later(desk, receiver):
    desk.configure(hook(receiver))
    desk.store_reports(report())
    with pytest.raises(ZeroDivisionError), desk.store.transaction() as connection:
        announce(connection, desk.settings, NOW)
        raise ZeroDivisionError
    assert desk.messages() == []
    desk.announce()
    assert desk.states() == ["pending"]


@on_both_stores
def test_retries_keep_the_id_the_body_and_the_order(desk, receiver, quick_retries):
    desk.configure(hook(receiver, timeout="2s"))
    receiver.script += [500, HANG, 429, 404]
    for each in (report(), report(cause={"kind": "slow"}), report("resolved")):
        desk.announce(each)
    delivery = desk.deliver(patience=60)
    assert receiver.types == ["opened", "updated", "resolved"]
    assert len({(call.id, call.body) for call in receiver.calls[:5]}) == 1
    assert (delivery.sent, delivery.waiting, delivery.problems) == (3, 0, [])


def test_back_off_doubles_up_to_five_minutes():
    for failures, seconds in [(1, 1), (2, 2), (5, 16), (10, 300), (10**6, 300)]:
        assert 0.9 * seconds <= back_off(failures).total_seconds() <= seconds


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_the_whole_destination(desk, receiver, quick_retries, status, as_date):
    desk.configure(hook(receiver))
    later = datetime.now(UTC) + timedelta(hours=2)
    receiver.script.append((status, {"Retry-After": format_datetime(later, True) if as_date else "7200"}))
    desk.announce(*many(3))
    assert desk.deliver(patience=60).waiting == 3
    assert len(receiver.calls) == 1
    assert abs(desk.messages()[0].due_at - later) < timedelta(minutes=10)


@pytest.mark.parametrize("header", ["soon", "-5", "1.5", "9" * 400, ""])
def test_an_odd_retry_after_loses_nothing(desk, receiver, slow_retries, header):
    desk.configure(hook(receiver))
    receiver.script.append((429, {"Retry-After": header}))
    desk.tell(report())
    (message,) = desk.messages()
    assert (message.state, message.error) == ("pending", "it answered 429 Too Many Requests")


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_redirects_are_not_followed(desk, receiver, other, status):
    desk.configure(hook(receiver))
    receiver.script.append((status, {"Location": other.url}))
    desk.tell(report())
    assert (other.calls, desk.states()) == ([], ["failed"])


def test_an_endpoint_that_hangs_delays_no_other(desk, receiver, other, slow_retries):
    desk.configure(hook(receiver, timeout="1h"), hook(other))
    receiver.answer = lambda call: HANG
    desk.announce(*many(5))
    with Dispatcher(desk.store, desk.settings) as running:
        wait_until(lambda: len(other.taken) == 5 and receiver.calls)
        receiver.released.set()
    assert len(receiver.calls) == 1  # its other messages did not each wait their turn to fail
    assert (running.delivery.sent, running.delivery.waiting) == (5, 5)


def test_one_message_that_fails_holds_up_its_own_incident_alone(desk, receiver, slow_retries):
    desk.configure(hook(receiver))
    receiver.script.append(500)
    desk.announce(report(id="a"))
    desk.announce(report("resolved", id="a"), report(id="b"))
    desk.deliver()
    assert desk.states() == ["pending", "pending", "sent"]


def test_an_endpoint_that_fails_everything_is_left_alone_for_a_while(desk, receiver, slow_retries):
    desk.configure(hook(receiver))
    receiver.answer = lambda call: 500
    desk.announce(*many(20))
    desk.deliver()
    assert len(receiver.calls) == 5


@on_both_stores
def test_messages_that_were_given_up_are_resent_in_order(desk, receiver, quick_retries):
    desk.configure(hook(receiver, give_up_after="0.001s"))
    receiver.script += [500, 500]
    desk.tell(report(), report("resolved"))
    assert desk.states() == ["failed", "failed"]
    assert resend_messages(desk.store, desk.settings).sent == 2
    assert receiver.types == ["opened", "resolved"]
    assert [call.id for call in receiver.calls[:2]] == [call.id for call in receiver.calls[2:]]


def test_a_resend_never_reopens_what_was_resolved_since(desk, receiver):
    desk.configure(hook(receiver))
    receiver.script.append(400)
    desk.tell(report(), report("resolved"))
    resend_messages(desk.store, desk.settings)
    assert (receiver.types, desk.states()) == (["resolved"], ["superseded", "sent"])


@on_both_stores
def test_couriers_at_once_send_each_message_once(desk, receiver, other):
    desk.configure(hook(receiver), hook(other))
    desk.announce(*many(15))
    with ThreadPoolExecutor(4) as pool:
        deliveries = list(pool.map(lambda _: desk.deliver(), range(4)))
    assert len(receiver.calls) == len(other.calls) == 15
    assert sum(each.sent for each in deliveries) == 30


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
def test_more_destinations_than_postgresql_has_connections(desk, receiver):
    desk.configure(*(hook(receiver, url=f"{receiver.url}/{n}", timeout="5m") for n in range(160)))
    desk.tell(report())
    assert len({call.path for call in receiver.calls}) == len(receiver.calls) == 160


def test_a_store_that_fails_ends_the_delivery_and_loses_nothing(desk, receiver, monkeypatch):
    def disk_full(*_):
        raise TransientError("The store cannot be used.")

    desk.configure(hook(receiver))
    monkeypatch.setattr(outbox, "record_sent", disk_full)
    with pytest.raises(TransientError):
        desk.tell(report())
    assert desk.states() == ["pending"]


def test_a_slow_send_keeps_its_lease(desk, receiver):
    desk.configure(hook(receiver, timeout="1h"), pipeline={"lease": "2s"})
    receiver.script.append(HANG)
    desk.announce(report())
    with Dispatcher(desk.store, desk.settings):
        wait_until(lambda: receiver.calls)
        desk.deliver()
        desk.deliver()
        assert len(receiver.calls) == 1
        receiver.released.set()


def test_the_lease_of_a_killed_process_is_waited_out(desk, receiver):
    desk.configure(hook(receiver, name="ops"))
    desk.announce(report())
    with desk.store.transaction() as connection:
        assert take_lease(connection, "ops", "killed", timedelta(seconds=1))
    assert desk.deliver().sent == 1


@pytest.mark.parametrize("name", [None, "ops"])
def test_mending_a_url_delivers_what_waited_and_repeats_nothing(desk, receiver, other, slow_retries, name):
    desk.configure(hook(receiver, name=name))
    receiver.script += [200, 404]
    desk.tell(*many(2))
    desk.configure(hook(other, name=name))
    desk.tell(*many(2))
    assert [call.id for call in other.calls] == [receiver.calls[1].id]


def test_editing_a_filter_repeats_nothing(desk, receiver):
    desk.configure(hook(receiver, clients="acme"))
    desk.tell(report())
    desk.configure(hook(receiver, clients=["acme", "zeta"]))
    desk.tell(report(), report("resolved"))
    assert receiver.types == ["opened", "resolved"]


def test_a_new_entry_does_not_take_the_place_of_one_whose_filter_was_edited(desk, receiver, other):
    desk.configure(hook(receiver))
    desk.tell(report())
    desk.configure(hook(other), hook(receiver, clients="acme", internal=True))
    desk.tell(report())
    assert receiver.types == other.types == ["opened"]


def test_a_removed_destination_is_reported_and_passes_nothing_on(desk, receiver, other):
    desk.configure(hook(receiver, name="old", clients="acme"))
    desk.announce(report())
    desk.configure(hook(other))
    (problem,) = desk.deliver().problems
    assert "old" in problem and "not in the config" in problem
    assert receiver.calls == other.calls == []


@pytest.mark.parametrize("kind", ["webhook", "slack", "apprise"])
def test_no_secret_reaches_the_store_the_log_or_a_warning(desk, tmp_path, caplog, slow_retries, kind):
    caplog.set_level(logging.DEBUG)
    with Receiver(answer=lambda call: 500) as failing:
        scheme = "json" if kind == "apprise" else "http"
        desk.configure({"type": kind, "url": f"{scheme}://me:hunter2@127.0.0.1:{failing.port}/hunter2"})
        desk.announce(report())
        (problem,) = desk.deliver().problems
    assert failing.calls
    assert "hunter2" not in problem + caplog.text + repr(desk.settings)
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("rca.db*"))
