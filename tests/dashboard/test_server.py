import socket

import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from markov_rca.dashboard.context import Context
from markov_rca.settings.loading import load_settings
from markov_rca.values import DEFAULT_SCOPE
from tests.support.cli import markov_rca
from tests.support.dashboard import Dashboard, chromium, new_page


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """With an empty store, and no events where the config says."""
    config = tmp_path_factory.mktemp("bare") / "config.yaml"
    config.write_text("events: {type: files, path: missing.csv}")
    with Dashboard(config) as server:
        yield server


def is_accepted(server, host, origin):
    with socket.create_connection(("127.0.0.1", server.port)) as opened:
        try:
            with connect(f"ws://{host}:{server.port}/_stcore/stream", sock=opened, origin=origin):
                return True
        except InvalidStatus:
            return False


def test_it_listens_on_loopback_alone(bare):
    listening = [
        each for each in psutil.Process(bare.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_other_sites_are_refused_without_asking_anyone(bare):
    assert is_accepted(bare, "127.0.0.1", bare.url)
    assert not is_accepted(bare, "127.0.0.1", "http://other.invalid")
    assert not is_accepted(bare, "other.invalid", f"http://other.invalid:{bare.port}")
    assert "Tried to reach" not in bare.log.read_text()


def test_a_busy_port_is_one_clear_line(bare):
    result = markov_rca("dashboard", "--config", bare.config, "--port", bare.port)
    assert result.returncode == 2 and result.stderr.startswith("Error: Cannot listen on 127.0.0.1:")


def test_empty_and_broken_states_say_what_to_do(bare):
    with chromium() as browser, new_page(browser) as page:
        page.goto(bare.url)
        expect(page.get_by_text("No incidents yet")).to_be_visible()
        page.get_by_role("link", name="Analyze").click()
        expect(page.get_by_text("missing.csv")).to_be_visible()
        expect(page.get_by_text("Upload a file")).to_be_visible()


def test_events_added_to_a_file_are_seen_without_a_restart(tmp_path):
    (tmp_path / "config.yaml").write_text("events: {type: files, path: events.csv}")
    log = tmp_path / "events.csv"
    log.write_text("user,event,timestamp\na,home,2026-06-01T10:00:00Z\n")
    context = Context(load_settings(tmp_path / "config.yaml"), tmp_path / "config.yaml")
    first = context.events
    assert first is context.events and first.extent(DEFAULT_SCOPE).end.day == 1
    log.write_text(log.read_text() + "a,home,2026-06-02T10:00:00Z\n")
    assert context.events.extent(DEFAULT_SCOPE).end.day == 2
