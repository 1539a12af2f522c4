"""The dashboard as people use it: a real server, and Chromium."""

import json
import re
import shlex
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, timedelta

import polars as pl
import pytest
from playwright.sync_api import expect

from markov_rca.reporting.figures import clock
from markov_rca.reporting.formats import FORMATS, render_file
from markov_rca.reporting.text import visible
from markov_rca.store import shared
from markov_rca.store.database import open_store
from markov_rca.store.feedback import marks_of
from markov_rca.store.passes import begin_pass, finish_pass
from markov_rca.store.reports import load_report, save_report
from markov_rca.store.schema import anomalies
from tests.support.cli import COMMAND
from tests.support.dashboard import (
    LAPTOP,
    PHONE,
    Dashboard,
    choose,
    download,
    go,
    new_page,
    open_panel,
    sentence,
    settle,
    stored,
)
from tests.support.reports import HOSTILE, START, make_report, with_cause
from tests.support.servers import program

REPORTS = [
    make_report(incident={"id": "live", "status": "open"}),
    make_report(start=START - timedelta(days=1), incident={"id": "older"}, summary="An older fault."),
    make_report(incident={"id": "other", "client": "bolt", "platform": "ios"}, summary="A fault at bolt."),
    make_report(HOSTILE, incident={"id": "odd", "client": HOSTILE[0], "platform": HOSTILE[4]}),
    make_report(incident={"id": "absorbed", "merged_into": "older"}),
    *(
        make_report(start=START - timedelta(days=2 + n), incident={"id": f"past-{n}", "client": "past"})
        for n in range(50)
    ),
]


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "config.yaml").write_text("events: {type: files, path: events.parquet}")
    with open_store(f"sqlite:///{folder}/markov-rca.db") as store, store.transaction() as connection:
        for report in REPORTS:
            save_report(connection, report, START)
        finish_pass(connection, begin_pass(connection, "regular", START), START, 1, [f"bolt: {HOSTILE[0]}"])
    # It forgets a visitor who is cut off after a second, and not after two minutes.
    with Dashboard(folder / "config.yaml", STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="1") as server:
        yield server
        assert "Traceback" not in server.log.read_text()


def test_from_the_inbox_to_an_incident_and_back(page):
    page.goto("/")
    expect(page.locator("a.entry")).to_have_count(50)
    expect(page.locator(".facts")).to_contain_text("1 failed")
    page.locator("a.entry").first.click()
    expect(sentence(page)).to_have_text(REPORTS[0].summary)
    expect(page).to_have_url("/?incident=live")
    facts = page.locator("article .facts").bounding_box()
    assert 0 < facts["y"] < LAPTOP[1] - facts["height"]

    page.go_back()
    page.get_by_role("link", name="Page 2").click()
    expect(page.locator("a.entry")).to_have_count(4)
    choose(page, "Client", "acme")
    expect(page.locator("a.entry")).to_have_count(2)
    page.locator("a[data-incident=older]").click()
    expect(sentence(page)).to_have_text("An older fault.")
    page.get_by_role("button", name="Inbox").click()
    expect(page.locator("a.entry")).to_have_count(2)
    page.get_by_label("Search").fill("no such words")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No incident fits these filters")).to_be_visible()


def test_a_deep_link_its_downloads_and_the_drop_downs(page):
    page.goto("/?incident=older")
    expect(page.locator(".timeline path.now")).to_be_visible()
    page.get_by_text("Show every step").click()
    expect(page.get_by_test_id("stDataFrame").locator("table")).to_contain_text("add_to_cart")
    open_panel(page, "Download")
    for name, form in FORMATS.items():
        assert download(page, form.label) == render_file([REPORTS[1]], name)
    page.keyboard.press("Escape")

    for label, option, report in [
        ("Incident", "Tue 30 Jun", REPORTS[0]),
        ("Client", "bolt", REPORTS[2]),
        ("Client", "acme", REPORTS[0]),
        ("Incident", "Mon 29 Jun", REPORTS[1]),
    ]:
        choose(page, label, option)
        expect(sentence(page)).to_have_text(report.summary)
        expect(page).to_have_url(f"/?incident={report.incident.id}")


def test_a_mark_is_stored_and_counted(page):
    page.goto("/?incident=other")
    open_panel(page, "Right or wrong?")
    page.get_by_label("Note").fill("**It** was the CDN")
    page.get_by_role("button", name="Diagnosis is right").click()
    expect(page.get_by_test_id("stText")).to_contain_text("**It** was the CDN")
    page.goto("/")
    expect(page.locator(".facts")).to_contain_text("100%1 of 1 marked")
    expect(page.locator("a[data-incident=other]")).to_contain_text("Confirmed")


def test_an_open_incidents_page_follows_the_pipeline(page, dashboard):
    def store_report(report):
        with stored(dashboard) as connection:
            save_report(connection, report, START)

    page.clock.install()
    page.goto("/?incident=live")
    expect(sentence(page)).to_have_text(REPORTS[0].summary)
    settle(page)
    for report in (REPORTS[0].model_copy(update={"summary": "It has spread."}), REPORTS[0]):
        store_report(report)
        page.clock.fast_forward("00:31")
        expect(sentence(page)).to_have_text(report.summary)
        settle(page)


def test_links_to_merged_and_unknown_incidents_lead_somewhere(page):
    page.goto("/?incident=absorbed")
    page.locator("article .warning", has_text="merged into").get_by_role("link").click()
    expect(sentence(page)).to_have_text("An older fault.")
    page.goto("/?incident=:red :key: ![x](http://127.0.0.1:9/x)")
    expect(page.get_by_test_id("stAlert")).to_contain_text("There is no incident ':red :\u2060key: ![x]")
    page.get_by_role("button", name="Inbox").click()
    expect(page.locator("a.entry").first).to_be_visible()


def test_names_stay_text(page):
    page.goto("/")
    expect(page.locator("a[data-incident=odd]")).to_contain_text(HOSTILE[0])
    assert page.locator("[data-testid=stMain] img").count() == 0
    page.locator("a[data-incident=odd]").click()
    expect(sentence(page)).to_contain_text(visible(HOSTILE[4]))
    settle(page)
    assert page.locator("[data-testid=stMain] img").count() == 0
    assert page.evaluate("window.hacked") is None


def test_the_list_survives_a_reload_and_a_visit_to_a_report(page):
    page.goto("/")
    open_panel(page, "More filters")
    choose(page, "Status", "Resolved")
    expect(page).to_have_url("/?status=resolved")
    page.keyboard.press("Escape")
    expect(page.locator("a[data-incident=live]")).to_have_count(0)
    page.get_by_role("link", name="Page 2").click()
    expect(page.locator("a.entry")).to_have_count(3)
    page.reload()
    for way_back in (
        page.get_by_role("button", name="Inbox").click,
        page.go_back,
        lambda: go(page, "Incidents"),
    ):
        expect(page.locator("a.entry")).to_have_count(3)
        page.locator("a.entry").first.click()
        expect(page.locator("article .about")).to_contain_text("Resolved")
        way_back()
    expect(page.locator("a.entry")).to_have_count(3)
    expect(page.get_by_text("Only: Resolved")).to_be_visible()


def test_a_search_finds_what_the_rows_show_and_what_was_alerted(page, dashboard):
    alert = {"client": "past", "platform": "web", "event": "voucher", "start": START, "incident_id": "past-7"}
    with stored(dashboard) as connection:
        connection.execute(anomalies.insert().values(**alert, id="a", segment={"country": "Peru"}))
    page.goto("/")
    for words, rows in {
        "ios": 1,
        "blocked acme": 2,
        "voucher": 1,
        "cash": 0,
        "country = Peru": 1,
        "Safari acme": 2,
        "browser = Safari bolt": 1,
    }.items():
        page.get_by_label("Search").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator("a.entry")).to_have_count(rows)


def test_one_mark_is_stored_and_a_changed_segment_asks_again(page, dashboard):
    page.goto("/?incident=past-1")
    open_panel(page, "Right or wrong?")
    page.get_by_label("Note").fill("Not this")
    page.keyboard.press("Control+Enter")
    page.get_by_role("button", name="Diagnosis is wrong").dblclick(delay=100)
    expect(page.get_by_role("button", name="Marked wrong")).to_be_visible()
    settle(page)
    with stored(dashboard) as connection:
        assert [(mark.is_right, mark.note) for mark in marks_of(connection, "past-1")] == [
            (False, "Not this")
        ]
        causes = with_cause(segment={"browser": "Edge"}).causes
        save_report(
            connection, load_report(connection, "past-1").model_copy(update={"causes": causes}), START
        )
    page.reload()
    expect(page.get_by_role("button", name="Right or wrong?")).to_be_visible()
    page.goto("/?client=past")
    expect(page.locator(".facts")).to_contain_text("none marked yet")


@contextmanager
def restarted(dashboard, _):
    dashboard.stop()
    yield
    dashboard.start()


@contextmanager
def offline(_, page):
    page.context.set_offline(True)
    page.evaluate("sockets.forEach(each => each.close())")
    yield
    time.sleep(2)
    page.context.set_offline(False)


@pytest.mark.parametrize(("outage", "incident"), [(restarted, "past-2"), (offline, "past-3")])
def test_a_mark_and_a_download_work_after_an_outage(page, dashboard, outage, incident):
    page.add_init_script(
        "sockets = []; WebSocket = class extends WebSocket { constructor(...x) {sockets.push(super(...x))} }"
    )
    page.goto(f"/?incident={incident}")
    settle(page)
    with outage(dashboard, page):
        expect(page.get_by_role("button", name="Inbox")).to_be_disabled()
    expect(page.get_by_role("button", name="Inbox")).to_be_enabled()
    open_panel(page, "Download")
    assert json.loads(download(page, "JSON"))[0]["incident"]["id"] == incident
    page.keyboard.press("Escape")
    open_panel(page, "Right or wrong?")
    page.get_by_role("button", name="Diagnosis is right").click()
    expect(page.get_by_role("button", name="Confirmed")).to_be_visible()


def test_a_downloaded_csv_opens_in_a_spreadsheet_with_its_names_as_text(page, dashboard, tmp_path):
    names = ["=1+1", "+2*3", "-4+5", "@SUM(1)", "Größe", 'a,"b"', "x;y", "買う"]
    report = make_report(names, incident={"id": "sheet", "merged_into": "older"})
    with stored(dashboard) as connection:
        save_report(connection, report, START)
    page.goto("/?incident=sheet")
    open_panel(page, "Download")
    (tmp_path / "in.csv").write_bytes(download(page, "CSV"))
    convert = [program("gnumeric"), "--recalc", tmp_path / "in.csv", tmp_path / "out.xlsx"]
    subprocess.run(convert, check=True, env={"HOME": str(tmp_path), "LC_ALL": "C.UTF-8"})
    sheet = pl.read_excel(tmp_path / "out.xlsx")
    assert [name.removeprefix("'") for name in sheet["from"]] == [each.source for each in report.transitions]
    assert sheet["window_count"].to_list() == [each.window_count for each in report.transitions]


def test_each_table_says_whom_it_counts(page, dashboard):
    nothing = {"event": "untouched", "change": 0, "low": 0, "high": 0}
    lost = with_cause(kind="tracking_lost", impact=[nothing]).with_incident(id="lost", merged_into="older")
    with stored(dashboard) as connection:
        save_report(connection, lost, START)
    page.goto("/?incident=lost")
    for title, whom in {
        "instead": "Only browser = Safari",
        "Biggest falls": "Of all users",
        "Every step": "All users",
    }.items():
        expect(page.locator("article section", has=page.get_by_role("heading", name=title))).to_contain_text(
            whom
        )
    expect(page.locator("article")).to_contain_text("users go on")
    expect(page.locator("article")).not_to_contain_text(re.compile("users leave|untouched"))


def test_a_report_marks_its_recovery_and_leads_to_earlier_incidents(page, dashboard):
    over = {"id": "over", "merged_into": "older", "recovered_at": START + timedelta(hours=2)}
    with stored(dashboard) as connection:
        save_report(connection, make_report(incident=over), START)
    page.goto("/?incident=over")
    expect(page.locator(".timeline .marks")).to_contain_text("16:00 UTC Recovered")
    assert page.locator(".timeline line.mark").get_attribute("x1") == "75.0%"  # of 13:00 to 17:00
    page.get_by_role("row", name="Mon 29 Jun").get_by_role("link").click()
    expect(sentence(page)).to_have_text("An older fault.")


@pytest.mark.parametrize("incident", ["live", "older"])
def test_a_mute_is_shown_listed_and_ended(page, incident):
    page.goto(f"/?incident={incident}")
    open_panel(page, "Mute")
    page.get_by_label("Reason").fill("A **fix** is in review")
    page.get_by_test_id("stPopoverBody").get_by_role("button", name="Mute").dblclick(delay=100)
    expect(page.get_by_role("button", name="Muted")).to_be_visible()
    page.goto("/")
    page.get_by_text("1 mute in force").click()
    expect(page.get_by_role("listitem").last).to_contain_text(
        re.compile(r"client acme, platform web, event add_to_cart, kind blocked.*\*\*fix")
    )
    expect(page.locator("a[data-incident=live]")).to_contain_text("Muted")
    page.locator(f"a[data-incident={incident}]").click()
    open_panel(page, "Muted")
    page.get_by_role("button", name="End this mute").click()
    expect(page.get_by_role("button", name="Muted")).to_have_count(0)
    page.goto("/")
    expect(page.locator("a[data-incident=live]")).not_to_contain_text("Muted")
    expect(page.get_by_text("in force")).to_have_count(0)


def test_a_long_name_leaves_the_date_readable_on_a_phone(browser, dashboard):
    with new_page(browser, PHONE, base_url=dashboard.url) as page:
        page.goto("/")
        date = page.locator("a[data-incident=odd] .when").bounding_box()
        assert date["width"] > 180 and date["height"] < 60


def test_a_shared_row_costs_what_its_report_does(page, dashboard):
    fault, end = make_report().cause, START + timedelta(hours=3)
    second = with_cause(
        event="search", impact=[{"event": "purchase", "change": -50, "low": -60, "high": -40}]
    )
    members = {"web": make_report(), "ios": make_report(causes=[*second.causes, fault])}
    with stored(dashboard) as connection:
        shared.save_shared(connection, shared.SharedIncident("shared-1", fault, START, end, False, 2))
        for platform, report in members.items():
            save_report(connection, report.with_incident(id=platform, client="duo", platform=platform), START)
            shared.set_member(connection, "shared-1", platform)
        shared.label_members(connection, "shared-1")
    page.goto("/?words=duo")
    expect(page.locator("a.entry > :last-child")).to_have_text("236 fewer purchase events")
    page.locator("a.entry").click()
    expect(page.locator("article .facts")).to_contain_text("236 fewer purchase events")


def test_an_empty_store_and_a_changed_zone(browser, tmp_path):
    (config := tmp_path / "my config.yaml").write_text(
        "events: {type: files, path: events.csv}\nanomalies: {type: detect}\ntimezone: Asia/Tokyo"
    )
    (tmp_path / "events.csv").write_text("user,event,timestamp\na,home,2026-06-01T10:00:00Z\n")
    with Dashboard(config) as dashboard, new_page(browser, base_url=dashboard.url) as page:
        page.goto("/")
        expect(page.get_by_test_id("stCode")).to_contain_text("markov-rca run")
        _, *words = shlex.split(page.get_by_test_id("stCode").inner_text().splitlines()[0])
        subprocess.run([*COMMAND, *words], check=True, cwd="/")
        page.reload()
        expect(page.locator(".facts")).to_contain_text("Healthy")

        past = f"It was failing from {clock(make_report().cause.onset, UTC)}."
        with stored(dashboard) as connection:
            save_report(connection, make_report(past_summary=past), START)
        for address, part in {"/": ".inbox", "/?incident=inc-1": "article"}.items():
            page.goto(address)
            expect(page.locator(part)).to_contain_text(re.compile(r"It was failing from \d\d:\d\d JST"))
            expect(page.locator(part)).not_to_contain_text("UTC")
