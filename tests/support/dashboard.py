"""The dashboard as a real server, and a Chromium that can reach nothing but loopback."""

import os
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from markov_rca.settings.loading import load_settings
from markov_rca.store.database import open_store
from tests.support.servers import Server, program

LAPTOP, PHONE = (1366, 768), (390, 844)
_PATIENCE_MS = 90_000
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# The command, in a process that logs and stops any look-up or connection beyond loopback.
_FENCED = """
import sys

def fence(event, details):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "socket.sendto"):
        place = details[0] if "get" in event else details[1][0] if isinstance(details[1], tuple) else None
        if place not in (None, "127.0.0.1", "::1", "localhost"):
            print("Tried to reach", place, flush=True)
            raise OSError("Only loopback may be reached")

sys.addaudithook(fence)
from markov_rca.cli import main
main()
"""
expect.set_options(timeout=_PATIENCE_MS)


class Dashboard(Server):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.process_options = {"env": {**os.environ, "TMPDIR": str(self.folder)}}

    def command(self):
        return [sys.executable, "-c", _FENCED, "dashboard", "--config", self.config, "--port", self.port]

    def is_ready(self):
        return self.answers("/_stcore/health")

    def __exit__(self, *error):
        log = self.log.read_text()
        super().__exit__(*error)
        assert "Tried to reach" not in log, log


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def new_page(browser, size=LAPTOP, scheme="light", **options):
    """Fails if the page asks for anything beyond this machine."""
    viewport = dict(zip(("width", "height"), size, strict=True))
    asked = []
    with browser.new_context(viewport=viewport, color_scheme=scheme, **options) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.on("request", lambda request: asked.append(request.url))
        yield context.new_page()
    assert [url for url in asked if urlsplit(url).hostname not in (None, "127.0.0.1")] == []


def settle(page):
    """Wait until Streamlit has drawn the whole view."""
    page.locator("[data-testid=stMain] [data-testid=stElementContainer]").first.wait_for(state="attached")
    page.locator("[data-testid=stApp][data-test-script-state=notRunning]").wait_for()
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)


def choose(page, label, option):
    """Pick from a drop-down. Scrolling closes one, so it is brought into view before it is opened."""
    settle(page)
    box = page.get_by_role("combobox", name=label, exact=True)
    box.evaluate(
        """box => new Promise(done => {
            box.scrollIntoView({block: "center", behavior: "instant"});
            requestAnimationFrame(() => requestAnimationFrame(done));
        })"""
    )
    box.click()
    page.get_by_role("option", name=option).click()


def go(page, view):
    """By the top bar."""
    settle(page)
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def sentence(page):
    return page.locator("article h1")


def download(page, label):
    with page.expect_download() as saved:
        page.get_by_role("button", name=label, exact=True).click()
    return saved.value.path().read_bytes()


@contextmanager
def stored(dashboard):
    """A transaction on its store."""
    with open_store(load_settings(dashboard.config).store) as store, store.transaction() as connection:
        yield connection
