"""The dashboard as a real server, and a Chromium that can reach nothing but loopback."""

import os
import sys
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from markov_rca.settings.loading import load_settings
from markov_rca.store.database import open_store
from tests.support.servers import Server, program, wait_until

LAPTOP, PHONE = (1366, 768), (390, 844)
_PATIENCE_MS, _ATTEMPT_MS = 90_000, 10_000
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--font-render-hinting=none",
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
    def __init__(self, config, **variables):
        super().__init__()
        self.config = config
        self.process_options = {"env": {**os.environ, "TMPDIR": str(self.folder), **variables}}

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
        page = context.new_page()
        page.runs = _Runs(page)
        yield page
    assert [url for url in asked if urlsplit(url).hostname not in (None, "127.0.0.1")] == []


class _Runs:
    """Whether the server owes the page a run. The page's own "running" comes late, or not at all."""

    def __init__(self, page):
        self.awaited = None
        page.on("websocket", self._follow)

    def _follow(self, socket):
        self.awaited = None
        socket.on("framesent", self._sent)
        socket.on("framereceived", self._received)

    def _sent(self, frame):
        message = BackMsg.FromString(frame)
        if message.HasField("rerun_script") and not message.rerun_script.fragment_id:
            self.awaited = "new_session"

    def _received(self, frame):
        kind = ForwardMsg.FromString(frame).WhichOneof("type")
        if kind == self.awaited:
            self.awaited = "script_finished" if kind == "new_session" else None


def _two_frames(page):
    page.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def settle(page):
    """Wait until Streamlit has drawn the whole view, with all that the last click or key asked for."""
    page.locator("[data-testid=stMain] [data-testid=stElementContainer]").first.wait_for(state="attached")
    _two_frames(page)
    wait_until(lambda: _two_frames(page) or not page.runs.awaited, what="the view's run to end")
    _two_frames(page)
    page.locator("[data-testid=stApp][data-test-script-state=notRunning]").wait_for()
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)


def choose(page, label, option):
    """Pick from a drop-down, opening it again if it closes first.

    Any scroll closes one. The browser reports a scroll at its next frame, which on a busy machine can come
    after the click that the scroll was for.
    """
    box = page.get_by_role("combobox", name=label, exact=True)
    for _ in range(_PATIENCE_MS // _ATTEMPT_MS):
        settle(page)
        box.scroll_into_view_if_needed()
        _two_frames(page)
        box.click()
        with suppress(BrowserTimeout):
            page.get_by_role("option", name=option).click(timeout=_ATTEMPT_MS)
            return settle(page)
    raise AssertionError(f"{label} offers {page.get_by_role('option').all_inner_texts()}, not {option}")


def open_panel(page, label):
    """A button's pop-over. A click is lost if the page moves between the press and the release."""
    settle(page)
    page.get_by_test_id("stPopoverButton").filter(has_text=label).click()
    expect(page.get_by_test_id("stPopoverBody")).to_be_visible()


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
