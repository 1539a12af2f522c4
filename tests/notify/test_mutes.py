from datetime import timedelta

import pytest

from markov_rca.store.database import open_store
from markov_rca.store.mutes import add_mute, relabel
from tests.support.cli import markov_rca
from tests.support.desk import NOW, hook, on_both_stores, report
from tests.support.site import Site, at

HOUR = timedelta(hours=1)


def mute(desk, hours=1, **fields):
    with desk.store.transaction() as connection:
        add_mute(connection, NOW, NOW + hours * HOUR, "Known", **fields)


@pytest.mark.parametrize(
    ("fields", "is_muted"),
    [
        ({"client": "acme"}, True),
        ({"event": "add_to_cart"}, True),
        ({"kind": "blocked"}, True),
        ({"client": "acme", "platform": "web", "event": "add_to_cart", "kind": "blocked"}, True),
        ({"client": "zeta"}, False),
        ({"client": "acme", "platform": "ios"}, False),
        ({"event": "purchase"}, False),  # alerted, but only a consequence
        ({"event": "add_to_cart", "kind": "tracking_lost"}, False),
    ],
)
def test_what_a_mute_silences(desk, receiver, fields, is_muted):
    desk.configure(hook(receiver))
    mute(desk, **fields)
    desk.tell(report(), report("resolved"))
    assert receiver.types == ([] if is_muted else ["opened", "resolved"])


@on_both_stores
def test_a_mute_that_has_lapsed_does_not_come_back_when_the_fault_proves_to_have_ended_under_it(
    desk, receiver
):
    desk.configure(hook(receiver))
    mute(desk, event="add_to_cart")
    mute(desk, 9, client="quiet")

    def tell(status, hours):
        clients = ("acme", "zeta", "quiet")
        desk.announce(*(report(status, id=each, client=each) for each in clients), now=NOW + hours * HOUR)
        desk.deliver()

    tell("open", 0)
    tell("open", 2)
    tell("resolved", 3)
    assert receiver.types == ["opened", "resolved"]
    assert [{each["client"] for each in body["covers"]} for body in receiver.taken] == [{"acme", "zeta"}] * 2


def test_a_second_fault_gets_through(desk, receiver):
    desk.configure(hook(receiver))
    mute(desk, event="add_to_cart")
    desk.tell(report())
    desk.tell(
        report().model_copy(update={"causes": report().causes + report(cause={"event": "payment"}).causes})
    )
    assert receiver.types == ["opened"]


@on_both_stores
def test_one_muted_after_its_page_is_recalled_when_the_mute_ends_and_always_closed(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(report(), now=NOW - HOUR)
    mute(desk, client="acme")
    desk.tell(report(cause={"event": "cart"}))
    desk.tell(report(), report(), now=NOW + 2 * HOUR)
    mute(desk, 9, client="acme")
    desk.tell(report("resolved"), now=NOW + 3 * HOUR)
    assert receiver.types == ["opened", "updated", "resolved"]
    assert receiver.taken[1]["was_muted"]


def test_what_ended_under_a_mute_is_not_told_afterwards(desk, receiver):
    desk.configure(hook(receiver))
    mute(desk, client="acme")
    desk.tell(report())
    with desk.store.transaction() as connection:
        relabel(connection, NOW + 2 * HOUR)
    desk.tell(report("resolved"), now=NOW + 2 * HOUR)
    assert receiver.types == []


@pytest.mark.parametrize(("muted", "covers"), [({"client": "c0"}, [["c1", "c2"]]), ({"kind": "blocked"}, [])])
def test_muted_scopes_are_left_out_of_a_shared_incident(desk, receiver, muted, covers):
    desk.configure(hook(receiver))
    mute(desk, **muted)
    desk.announce(*(report(id=f"inc-{n}", client=f"c{n}") for n in range(3)))
    desk.deliver()
    assert [sorted(each["client"] for each in body["covers"]) for body in receiver.taken] == covers


def test_a_muted_incident_is_analysed_and_listed_and_announced_once_it_outlasts_the_mute(tmp_path, receiver):
    site = Site(tmp_path, notify=[hook(receiver)])
    site.alert("checkout", 14)

    def command(*words):
        return markov_rca(*words, "-c", site.config)

    added = command("mutes", "add", "--event", "checkout", "--until", "2h", "--reason", "Fix in review")
    assert added.stdout.startswith("Mute 1: event checkout, until ")
    (muted,) = site.run(16)
    assert (muted.cause.event, muted.incident.mute.reason, receiver.types) == (
        "checkout",
        "Fix in review",
        [],
    )
    assert "open, muted" in command("reports", "list").stdout
    assert "Fix in review" in command("mutes", "list").stdout

    command("mutes", "remove", "1")
    with open_store(site.settings.store) as store, store.transaction() as connection:
        connection.exec_driver_sql("DELETE FROM mutes")  # the passes' clock is months behind the command's
        add_mute(connection, at(16), at(16.5), "Soon", client="acme")
    site.run(16.4)
    assert receiver.types == []
    site.run(16.6)
    assert receiver.types == ["opened"]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["--until", "2h"], "Name the client"),
        (["--until", "2h", "--client", "", "--kind", "slow"], "blank"),
        (["--until", "2h", "--kind", "broken"], "choose from blocked"),
        (["--until", "2020-01-01", "--client", "acme"], "in the future"),
        (["--until", "4", "--client", "acme"], "Cannot read"),
    ],
)
def test_a_wrong_mute_is_refused(tmp_path, words, problem):
    (tmp_path / "config.yaml").write_text("events: {type: files, path: events.csv}")
    refused = markov_rca("mutes", "add", *words, "--reason", "x", "-c", tmp_path / "config.yaml")
    assert (refused.returncode, problem in refused.stderr) == (2, True)
