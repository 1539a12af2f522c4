"""When passes stop, or the clock is wrong."""

from datetime import UTC, datetime, timedelta

import pytest

from markov_rca.notify.delivery import deliver_due
from markov_rca.pipeline.run import run_pass
from markov_rca.store.database import open_store
from markov_rca.store.destinations import destinations
from markov_rca.store.outbox import outbox
from markov_rca.store.schema import incidents
from tests.support.receiver import Receiver
from tests.support.site import at, log_with


def test_after_three_days_down_one_message_says_what_was_missed(site, receiver):
    outages = [("checkout", 14), ("payment", 38), ("cart", 62)]
    site.write_events(log_with(*(("blocked", event, hour, hour + 4) for event, hour in outages), until=76))
    with Receiver() as chat:
        site.configure(notify=[{"type": "webhook", "url": receiver.url}, {"type": "slack", "url": chat.url}])
        site.alert("search", -20, -19)  # before the first pass, so it is history
        site.run(8)
        for event, hour in outages:
            site.alert(event, hour, hour + 4)
        site.alert("search", 10, 11)
        site.run(75, history_budget=timedelta(microseconds=1))
        assert receiver.taken == []  # it waits until all that was missed is known
        site.run(75.1)
        site.run(75.2)
    (body,), (said,) = receiver.taken, chat.taken
    assert (body["data"]["severity"], body["data"]["incident"]["status"], len(body["covers"])) == (
        "critical",
        "resolved",
        4,
    )
    assert said["text"].startswith(
        "CRITICAL acme/web: 3 incidents came and went while markov-rca was not running."
    )


@pytest.mark.timeout(120)
def test_what_a_pass_left_while_the_clock_was_an_hour_fast_delays_nothing(site, receiver):
    site.configure(pipeline={"lease": "1s"})
    site.alert("checkout", 14)
    receiver.answer = lambda call: (429, {"Retry-After": "60"})
    site.run(15.5)
    receiver.answer = lambda call: 200
    ahead = datetime.now(UTC) + timedelta(hours=1)
    with open_store(site.settings.store) as store:
        with store.transaction() as connection:
            for table in (incidents, destinations):
                connection.execute(table.update().values(lease_token="killed", lease_until=ahead))
            connection.execute(outbox.update().values(queued_at=ahead, due_at=ahead))
        assert len(site.run(16)) == 1
        deliver_due(store, site.settings)
    assert receiver.types == ["opened"]


def test_an_incident_that_a_clock_30_days_ahead_closed_reopens(site, receiver):
    site.alert("checkout", 14)
    site.run(15.5)
    site.run(15.5 + 30 * 24)
    (report,) = site.run(16)
    assert (report.incident.status, report.incident.end, report.cause.event) == ("open", at(16), "checkout")
    assert receiver.types == ["opened", "resolved", "opened"]


def test_only_a_good_regular_pass_calls_the_heartbeat(site, monkeypatch):
    with Receiver() as monitor:
        monkeypatch.setenv("HEARTBEAT", f"{monitor.url}/s3cret")
        site.configure(pipeline={"heartbeat_url_env": "HEARTBEAT"})
        site.run(10)
        site.run(10, since=at(0), mode="quiet")
        assert [call.path for call in monitor.calls] == ["/hook/s3cret"]

        monitor.answer = lambda call: 500
        outcome = run_pass(site.settings, now=at(11))
        assert (outcome.failures, len(outcome.warnings)) == ([], 1)
        assert "heartbeat" in outcome.warnings[0] and "s3cret" not in outcome.warnings[0]

        site.alert("checkout", 10, 11, client="unknown")
        assert run_pass(site.settings, now=at(12)).failures
        assert len(monitor.calls) == 2
