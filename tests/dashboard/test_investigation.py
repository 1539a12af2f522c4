"""From an incident to its proof and back, in Chromium, on a pipeline's own reports."""

import csv
import io
import json
import re
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect

from markov_rca.dashboard import uploads
from markov_rca.reporting.context import ChangeEvent
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.store.change_events import add_changes
from tests.support.cli import markov_rca
from tests.support.dashboard import (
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
from tests.support.identity import identity_provider, write_secrets
from tests.support.servers import wait_until

END = datetime(2026, 6, 30, 18, tzinfo=UTC)
ONSET = END - timedelta(hours=5, minutes=29)
WINDOW = "start=2026-06-30T12:00:00Z&end=2026-06-30T18:00:00Z"


@pytest.fixture(scope="module")
def events():
    healthy = shop_events(END - timedelta(days=7, hours=8), END, sessions_per_day=5000)
    healthy = healthy[~healthy["timestamp"].between("2026-06-25T00:00Z", "2026-06-26T00:00Z")]
    healthy = healthy.assign(browser=healthy["browser"].where(healthy["browser"] != "Edge"))
    return inject(healthy, Fault("blocked", "checkout", ONSET, END, share=0.9))


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory, events):
    folder = tmp_path_factory.mktemp("investigation")
    both = pd.concat([events.assign(client=name, platform="web") for name in ("acme", "bolt")])
    both.to_parquet(folder / "events.parquet")
    alerts = [f"checkout,2026-06-30T12:00Z,2026-06-30T18:00Z,{name},web" for name in ("acme", "bolt")]
    (folder / "alerts.csv").write_text("\n".join(["event,start,end,client,platform", *alerts]))
    (config := folder / "config.yaml").write_text(
        "events: {type: files, path: events.parquet}\n"
        "anomalies: {type: files, path: alerts.csv}\n"
        "analysis: {goals: [purchase]}"
    )
    markov_rca(
        "backfill", "--config", config, "--since", "2026-06-30", "--until", "2026-07-01"
    ).check_returncode()
    with Dashboard(config) as server:
        with stored(server) as connection:
            add_changes(connection, [ChangeEvent(time=ONSET - timedelta(minutes=9), title="Release 42")])
        yield server
        assert "Traceback" not in server.log.read_text()


def alert(page):
    return page.get_by_test_id("stAlert").first


def heading(page):
    return page.get_by_role("heading", level=3).first


def saved(page, label):
    open_panel(page, "Download")
    content = download(page, label)
    page.keyboard.press("Escape")
    return content


def upload(page, path, content):
    settle(page)
    path.write_bytes(content)
    page.locator("input[type=file]").set_input_files(path)


def arrive(dashboard, time):
    """One more event for each client."""
    path = dashboard.config.parent / "events.parquet"
    log = pd.read_parquet(path)
    pd.concat([log, log.groupby("client").tail(1).assign(timestamp=time)]).to_parquet(path)


def test_from_the_fleet_to_the_proof_and_back(page):
    page.goto("/")
    expect(page.locator("a.entry")).to_have_count(1)
    expect(page.locator("a.entry")).to_contain_text("2 clients")
    expect(page.locator(".fleet table")).to_contain_text("Blocked: checkout1")
    expect(page.locator(".lane:has(i.critical) a")).to_have_text(["acme", "bolt"])
    cost = page.locator("a.entry > :last-child b").inner_text()
    page.locator("a.entry").click()
    expect(page.locator("article .facts b").last).to_have_text(cost)
    page.get_by_role("row", name="bolt/web").get_by_role("link").click()
    expect(page.locator("article .about")).to_contain_text("bolt / web")
    expect(sentence(page)).to_contain_text("checkout was failing")
    expect(page.locator(".timeline .marks")).to_contain_text("12:22 UTC Deploy: Release 42")
    began = page.locator(".timeline line.onset").get_attribute("x1")
    assert page.locator(f".timeline rect.bucket[x='{began}']").count() == 1

    go(page, "Journeys")
    expect(page).to_have_url(re.compile(f"client=bolt&platform=web&{WINDOW}"))
    expect(page.locator(".flows figcaption").nth(1)).to_contain_text("Baseline: Tue 23 Jun 2026, 12:00")
    expect(page.locator(".flows path.fall", has_text="payment → purchase")).to_have_count(2)
    go(page, "Analyze")
    expect(page.locator(".timeline .marks")).to_contain_text("Deploy: Release 42")
    go(page, "Event counts")
    expect(page.get_by_role("heading", name=re.compile("→ checkout"))).not_to_have_count(0)
    chart = page.get_by_test_id("stVegaLiteChart").first
    expect(chart).to_contain_text("deploy: Release 42")
    expect(chart).not_to_contain_text("e+")  # as in 3e+2
    expect(page.get_by_role("row", name="Blocked: checkout").get_by_role("link")).to_be_visible()
    page.get_by_role("link", name=re.compile(r"^Incident \w+")).first.click()
    expect(page.locator("article .about")).to_contain_text("bolt / web")
    page.get_by_role("link", name="shared-").click()
    expect(sentence(page)).to_contain_text("2 scopes")


def test_every_view_on_mongodb_and_postgresql_behind_sign_in(browser, mongod, postgres, events, tmp_path):
    events.to_parquet(tmp_path / "events.parquet")
    (tmp_path / "alerts.csv").write_text(
        "event,start,end,client,platform\ncheckout,2026-06-30T12:00Z,2026-06-30T18:00Z,acme,web"
    )
    settings = {
        "events": {
            "type": "mongodb",
            "uri": mongod.uri,
            "database": "views",
            "collection": "{client}.{platform}",
        },
        "anomalies": {"type": "files", "path": "alerts.csv"},
        "store": postgres.new_database(),
        "dashboard": {"allow": ["example.com"]},
    }
    (config := tmp_path / "config.yaml").write_text(json.dumps(settings))
    markov_rca(
        "load", tmp_path / "events.parquet", "--client", "acme", "--platform", "web", "-c", config
    ).check_returncode()
    markov_rca("backfill", "--since", "2026-06-30", "--until", "2026-07-01", "-c", config).check_returncode()
    dashboard = Dashboard(config)
    with identity_provider() as provider:
        write_secrets(tmp_path, provider.url, dashboard.url)
        provider.claims = {"email": "oncall@example.com", "email_verified": True}
        with dashboard, new_page(browser, base_url=dashboard.url) as page:
            page.goto(f"/journeys?{WINDOW}&goal=payment")
            page.get_by_role("button", name="Sign in").click()
            expect(heading(page)).to_contain_text("reach payment")
            go(page, "Analyze")
            expect(page.locator(".node.cause")).to_contain_text("checkout")
            go(page, "Event counts")
            expect(page.get_by_role("heading", name=re.compile("→ checkout"))).not_to_have_count(0)
            go(page, "Incidents")
            page.get_by_label("Search").fill("blocked checkout")
            page.keyboard.press("Enter")
            expect(page.locator("a.entry")).to_have_attribute("href", re.compile("words="))
            page.locator("a.entry").click()
            expect(sentence(page)).to_contain_text("checkout was failing")
            page.get_by_role("link", name="Sign out").click()
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()
            assert "Traceback" not in dashboard.log.read_text()


def test_choices_hold_through_a_bad_window_new_events_a_reload_and_other_views(page, dashboard):
    page.goto("/analyze")
    choose(page, "Segment", "browser = Safari")
    page.keyboard.press("Escape")
    expect(page.locator("article")).to_contain_text("Only browser = Safari")
    page.get_by_role("textbox", name="Baseline from").fill("2026-06-29")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("baseline="))
    choose(page, "Goal", "payment")
    for day, outcome in {"07": "Until is not after From", "06": "Only browser = Safari"}.items():
        settle(page)
        page.get_by_role("group", name="From (UTC)").get_by_role("spinbutton").nth(1).click()
        page.keyboard.type(f"{day}\n")
        page.locator("nav").first.click(position={"x": 900, "y": 5})
        expect(page.get_by_text(outcome)).to_be_visible()
    arrive(dashboard, END + timedelta(minutes=3))
    choose(page, "Client", "bolt")
    expect(page.locator("article .about")).to_contain_text("bolt / web")
    go(page, "Journeys")
    expect(heading(page)).to_contain_text("reach payment")
    page.reload()
    go(page, "Analyze")
    expect(page.locator("article .about")).to_contain_text("bolt / web")

    (report,) = json.loads(saved(page, "JSON"))
    assert report["baseline"]["start"] == report["window"]["start"].replace("-30T", "-29T")
    assert report["window"]["end"] == "2026-06-30T18:00:00Z"
    assert report["filter"] == {"browser": "Safari"}
    assert report["journeys"]["conversions"][0]["goal"] == "payment"
    row = next(csv.DictReader(io.StringIO(saved(page, "CSV").decode("utf-8-sig"))))
    assert "browser = Safari" in row["segment"]
    page.goto(re.sub("segment=[^&]*", "", page.url))
    (whole,) = json.loads(saved(page, "JSON"))
    assert whole["incident"]["id"] != row["incident"]
    assert 0.2 < report["window"]["events"] / whole["window"]["events"] < 0.4


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("analyze?start=2150-01-01&end=2150-01-02", "in the future. The events run from Tue 23 Jun"),
        ("analyze?start=2026-06-01&end=2026-06-02", "before the log begins. The events run from Tue 23 Jun"),
        (f"analyze?{WINDOW}&segment=browser=Lynx", "Nobody in this window has browser = Lynx"),
        (f"journeys?{WINDOW}&segment=browser=Lynx", "Nobody in this window has browser = Lynx"),
        ("event_counts?start=2026-07-03&end=2026-07-05", "after the log ends"),
        ("event_counts?start=2026-06-25T01:00Z&end=2026-06-25T23:00Z", "has no events in this window"),
        ("journeys?start=soon", "Cannot read 'soon' as a time"),
    ],
)
def test_an_empty_result_says_why(page, address, reason):
    page.goto(f"/{address}")
    expect(alert(page)).to_contain_text(reason)


@pytest.mark.parametrize(
    ("start", "end", "first", "last"), [("14:10", "14:40", 14, 15), ("13:45", "16:00", 13, 16)]
)
def test_event_counts_give_the_figures_of_the_period_that_they_name(page, events, start, end, first, last):
    page.goto(f"/event_counts?start=2026-06-30T{start}Z&end=2026-06-30T{end}Z")
    expect(page.get_by_text(f"Figures are of Tue 30 Jun 2026, {first}:00 to {last}:00 UTC")).to_be_visible()
    expect(heading(page)).to_contain_text(f"in {last - first} h, where")
    event, count = re.search(r"(\w+) had (\d+) event", heading(page).inner_text()).groups()
    times = events["timestamp"][events["event"] == event]
    assert int(count) == ((times.dt.day == 30) & times.dt.hour.between(first, last - 1)).sum()


def test_a_segment_of_several_values_and_of_none(page, events):
    page.goto(f"/analyze?{WINDOW}&segment=browser = Firefox")
    choose(page, "Segment", "browser = (missing)")
    page.keyboard.press("Escape")
    expect(page.locator("article .about")).to_contain_text("Only browser = Firefox or (missing)")
    (report,) = json.loads(saved(page, "JSON"))
    browsers = events["browser"][events["timestamp"] >= END - timedelta(hours=6)]
    assert report["window"]["events"] == (browsers.isna() | (browsers == "Firefox")).sum()
    for view in ("Journeys", "Event counts"):
        go(page, view)
        expect(heading(page)).to_contain_text("reach" if view == "Journeys" else "anomal")
        expect(page.get_by_test_id("stMultiSelect").first).to_contain_text("browser = (missing)")


def test_a_what_if_agrees_with_the_table_and_ends_with_its_client(page):
    page.goto("/journeys?start=2026-06-29&end=2026-06-30")
    choose(page, "After", re.compile("^cart$"))
    choose(page, "users go on to", "payment")  # not the very next step, yet every buyer needs it
    expect(page.get_by_text("sessions that take cart and also payment")).to_be_visible()
    settle(page)
    page.get_by_role("slider").focus()
    page.keyboard.press("Home")
    expect(alert(page)).to_contain_text("at 0%, 0.00% would reach purchase")
    expect(page.get_by_role("row", name=re.compile("^payment")).get_by_role("cell").last).to_have_text(
        "0.00%"
    )
    choose(page, "Client", "bolt")
    expect(page.get_by_test_id("stAlert")).to_have_count(0)


def test_a_step_that_every_buyer_needs_in_the_store_log_matters_in_a_what_if(browser, real_data, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(
        json.dumps({"events": {"type": "files", "path": str(real_data / "store_events.parquet")}})
    )
    with Dashboard(config) as dashboard, new_page(browser, base_url=dashboard.url) as page:
        page.goto("/journeys?start=2020-11-13&end=2020-11-14")
        choose(page, "After", "begin_checkout")
        choose(page, "users go on to", "add_shipping_info")
        expect(page.get_by_text("take begin_checkout and also add_shipping_info")).to_be_visible()
        settle(page)
        page.get_by_role("slider").focus()
        page.keyboard.press("Home")
        without = page.get_by_role("row", name=re.compile("^add_shipping_info")).get_by_role("cell").last
        expect(alert(page)).to_contain_text(f"at 0%, {without.inner_text()} would reach purchase")


def test_an_upload_serves_every_view_and_is_then_deleted(page, dashboard, events, tmp_path):
    page.goto("/analyze")
    page.get_by_text("Upload a file").click()
    expect(alert(page)).to_contain_text("Upload a log")
    upload(page, tmp_path / "notes.csv", b"a,b\n1,2\n")
    expect(alert(page)).to_contain_text(
        re.compile("notes.csv.*“user column”.*“event column”.*“time column”.*Open “Columns and dates”")
    )
    expect(alert(page)).not_to_contain_text(re.compile("--|events.fields"))
    renamed = events.replace({"checkout": "Kasse", "purchase": "Order Completed"})
    upload(page, tmp_path / "März [1].csv", renamed.to_csv(sep=";", index=False).encode("utf-8-sig"))
    page.get_by_role("link", name="Tue 30 Jun").last.click()
    expect(page.locator(".node.cause")).to_contain_text("Kasse")
    expect(page.locator("article .facts")).to_contain_text("Order Completed")
    go(page, "Journeys")
    expect(heading(page)).to_contain_text("reach Order Completed")
    page.reload()
    expect(heading(page)).to_contain_text("reach Order Completed")
    go(page, "Event counts")
    page.get_by_role("link", name="Analyze Kasse").or_(
        page.get_by_role("link", name=" from 2026")
    ).last.click()
    expect(page.locator(".node.cause")).to_contain_text("Kasse")

    page.get_by_role("group", name="From (UTC)").get_by_role("spinbutton").nth(3).click()
    page.keyboard.type("15\n")  # the middle of the fault
    page.locator("nav").first.click(position={"x": 900, "y": 5})
    expect(page.locator("article .about")).to_contain_text(re.compile("Cause found.*2026, 15:", re.DOTALL))

    address = page.url
    assert len(list(dashboard.folder.glob("markov-rca-*/0/*.csv"))) == 1
    page.get_by_role("button", name="Delete the upload").click()
    expect(alert(page)).to_contain_text("Upload a log")
    assert not list(dashboard.folder.glob("markov-rca-*"))
    page.goto(address)
    expect(alert(page)).to_contain_text("has been deleted")


def test_an_upload_that_is_not_used_is_deleted(monkeypatch):
    monkeypatch.setattr(uploads, "KEPT", timedelta())
    file = io.BytesIO(b"user,event,timestamp")
    file.name = "../log.csv"
    forgotten = uploads.Upload([file])
    wait_until(lambda: not forgotten.paths[0].exists(), what="the upload to be deleted")
    assert not uploads.uploads
