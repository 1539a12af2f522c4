"""How long the dashboard takes to open with 10,000 stored incidents, in headless Chromium."""

import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page

from benchmarks.harness import print_table
from markov_rca.store import shared
from markov_rca.store.database import open_store
from markov_rca.store.feedback import add_mark
from markov_rca.store.reports import save_report
from tests.support.dashboard import Dashboard, chromium, new_page
from tests.support.reports import make_report

INCIDENTS = 10_000
CLIENTS, SHARING = 160, 40
REPEATS = 5
ROW, CHART = "a.entry", ".heatmap"  # a report arrives whole, so its last chart shows that it is all there


def fill_store(folder: Path) -> None:
    """Reports of 40 states, and one of 2,000. A tenth are marked, one in 200 is open.

    The first 800 make 20 shared incidents, which are the costliest.
    """
    usual, now = make_report(extra_states=32), datetime.now(UTC)
    with open_store(f"sqlite:///{folder}/markov-rca.db") as store, store.transaction() as connection:
        save_report(connection, make_report(extra_states=1992, incident={"id": "large"}), now)
        for number in range(1, INCIDENTS):
            start = now - timedelta(hours=number)
            incident = {
                "id": f"{number:016x}",
                "client": f"client-{number % CLIENTS}",
                "platform": ("web", "ios", "android")[number // CLIENTS % 3],
                "status": "resolved" if number % 200 else "open",
                "start": start,
                "end": start + timedelta(hours=3),
            }
            report = usual.model_copy(update={"incident": usual.incident.model_copy(update=incident)})
            save_report(connection, report, now)
            if number % 10 == 0:
                add_mark(connection, report, number % 50 > 0, "", None, now)
        for first in range(1, 800, SHARING):
            fault = shared.SharedIncident(f"shared-{first}", usual.causes[0], now, now, False, SHARING)
            shared.save_shared(connection, fault)
            for number in range(first, first + SHARING):
                shared.set_member(connection, fault.id, f"{number:016x}")
            shared.label_members(connection, fault.id)


def seconds_until(page: Page, action: Callable[[], object], selector: str) -> float:
    began = time.perf_counter()
    action()
    # Checked on every frame: Playwright's own waits back off to half a second.
    page.wait_for_function(
        """selector => [...document.querySelectorAll('[data-testid^=stBidiComponent]')]
            .some(host => host.shadowRoot?.querySelector(selector))""",
        arg=selector,
    )
    return time.perf_counter() - began


def one_visit(page: Page, number: int) -> dict[str, float]:
    def load(path: str, selector: str) -> float:
        return seconds_until(page, lambda: page.goto(path, wait_until="commit"), selector)

    return {
        "The inbox, with an empty browser cache": load("/", ROW),
        "The inbox, by its URL": load("/", ROW),
        "A report, by a click in the inbox": seconds_until(
            page, page.locator(ROW, has_not_text="Shared").nth(number).click, CHART
        ),
        "The inbox, by a click in a report": seconds_until(page, page.get_by_text("← Inbox").click, ROW),
        "The inbox, with the shared incidents on top": load("/?status=resolved", ROW),
        "A report, by its URL": load(f"/?incident={5000 + number:016x}", CHART),
        "A report of 2,000 states, by its URL": load("/?incident=large", CHART),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill_store(folder)
        (folder / "config.yaml").write_text("events: {type: files, path: events}")
        visits = []
        with Dashboard(folder / "config.yaml") as dashboard, chromium() as browser:
            for number in range(REPEATS):
                with new_page(browser, base_url=dashboard.url) as page:
                    visits.append(one_visit(page, number))
            cpu = sum(psutil.Process(dashboard.process.pid).cpu_times()[:2])
    print(f"The server took {cpu:.1f} s of CPU for all {REPEATS * len(visits[0])} pages, with its start.")
    times = {step: [visit[step] for visit in visits] for step in visits[0]}
    print_table(
        [f"With {INCIDENTS:,} incidents", f"median of {REPEATS}, s", "slowest, s"],
        [(step, f"{median(seconds):.2f}", f"{max(seconds):.2f}") for step, seconds in times.items()],
    )


if __name__ == "__main__":
    main()
