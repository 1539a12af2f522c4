import pytest
import yaml
from playwright.sync_api import expect

from markov_rca.pipeline.retrain import retrain
from markov_rca.settings.loading import load_settings
from markov_rca.simulation.shop import shop_events
from tests.support.dashboard import Dashboard, choose, chromium, new_page

HOSTILE = "![x](http://127.0.0.1:9/x) <b>:red[home]</b>"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journeys")
    events = shop_events("2026-06-01", "2026-06-03", sessions_per_day=600)
    events.replace({"event": {"home": HOSTILE}}).to_parquet(folder / "events.parquet")
    sections = {"events": {"type": "files", "path": "events.parquet"}, "hidden_states": {"most_kinds": 2}}
    (folder / "config.yaml").write_text(yaml.safe_dump(sections))
    return folder / "config.yaml"


def test_the_view_answers_and_follows_its_controls(config):
    with Dashboard(config) as dashboard, chromium() as browser, new_page(browser) as page:
        page.goto(dashboard.url + "/journeys")
        expect(page.get_by_role("heading", name="sessions reach purchase")).to_be_visible()
        expect(page.get_by_text("None have been learnt")).to_be_visible()
        expect(page.get_by_role("table")).to_contain_text(HOSTILE)
        expect(page.get_by_test_id("stMain").locator("img")).to_have_count(0)

        retrain(load_settings(config), print)
        page.get_by_role("slider").press("ArrowRight")
        expect(page.get_by_text("would reach purchase instead of")).to_be_visible()
        expect(page.get_by_role("columnheader", name="Typical events")).to_be_visible()

        choose(page, "Goal", "checkout")
        expect(page.get_by_role("heading", name="sessions reach checkout")).to_be_visible()
