"""The command, from an alert to the message about it."""

import json
import socket
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.cli import markov_rca
from tests.support.listener import TOKEN, Alertmanager, Listener
from tests.support.receiver import SECRET
from tests.support.servers import wait_until

NOW = datetime.now(UTC).replace(microsecond=0)
START = NOW - timedelta(hours=3)


def broken_until(end):
    healthy = shop_events(NOW - timedelta(days=8), NOW + timedelta(hours=2), sessions_per_day=4000)
    return inject(healthy, Fault("blocked", "add_to_cart", START, end)).assign(client="acme", platform="web")


@pytest.fixture(scope="module")
def events():
    return broken_until(None)


@pytest.fixture
def config(tmp_path, receiver):
    fields = {"client": "client", "platform": "platform"}
    return {
        "events": {"type": "files", "path": str(tmp_path / "events.parquet"), "fields": fields},
        "notify": [{"type": "webhook", "url": receiver.url, "secret": SECRET}],
    }


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_real_alertmanager_opens_and_resolves_an_incident(request, store, events, config, receiver):
    events.to_parquet(config["events"]["path"])
    if store == "postgresql":
        config["store"] = request.getfixturevalue("postgres").new_database()
    labels = {"alertname": "FewEvents", "client": "acme", "platform": "web"}
    alerts = [
        {"labels": labels | {"event": name}, "startsAt": START.isoformat()} for name in ("cart", "checkout")
    ]

    with Listener(config) as listener, Alertmanager(listener) as alertmanager:
        alertmanager.post(alerts)
        wait_until(lambda: receiver.taken)
        broken_until(NOW - timedelta(hours=1)).to_parquet(config["events"]["path"])
        alertmanager.post([each | {"endsAt": datetime.now(UTC).isoformat()} for each in alerts])
        wait_until(lambda: "resolved" in receiver.types)
        listener.stop()
        assert listener.process.returncode == 0
        assert not any(word in listener.log.read_text() for word in ("Traceback", "ERROR", TOKEN))

    opened, resolved = (Webhook(SECRET).verify(call.body, call.headers)["data"] for call in receiver.calls)
    assert (opened["incident"]["status"], opened["causes"][0]["event"]) == ("open", "add_to_cart")
    assert resolved["incident"]["id"] == opened["incident"]["id"]
    assert [each["event"] for each in resolved["incident"]["anomalies"]] == ["cart", "checkout"]


def test_an_acknowledged_alert_survives_a_kill(events, config, receiver):
    with Listener(config) as listener:  # the events are missing, so it cannot finish before the kill
        listener.post({"client": "acme", "platform": "web", "event": "cart", "start": START.isoformat()})
        listener.process.kill()
        listener.process.wait()
        events.to_parquet(config["events"]["path"])
        listener.start()
        wait_until(lambda: receiver.taken)
    assert receiver.types == ["opened"]


def test_it_does_not_start_without_a_token_or_on_a_port_in_use(tmp_path, config):
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = ["listen", "--config", tmp_path / "config.yaml", "--port", taken.getsockname()[1]]
        no_token, in_use = markov_rca(*words), markov_rca(*words, env={"MARKOV_RCA_LISTEN__TOKEN": TOKEN})
    assert (no_token.returncode, "MARKOV_RCA_LISTEN__TOKEN" in no_token.stderr) == (2, True)
    assert (in_use.returncode, "--port" in in_use.stderr) == (2, True)
