from playwright.sync_api import expect

from tests.support.dashboard import Dashboard, chromium, new_page

HOSTILE = "![x](http://127.0.0.1:9/x) <b>:red[cart]</b>"


def test_the_view_leads_with_the_worst_anomaly_and_charts_its_event(broken_shop, configure, tmp_path):
    broken_shop.replace({"event": {"add_to_cart": HOSTILE}}).to_parquet(tmp_path / "events.parquet")
    configure()
    with Dashboard(tmp_path / "config.yaml") as dashboard, chromium() as browser, new_page(browser) as page:
        page.goto(dashboard.url + "/event_counts")
        expect(page.get_by_role("heading", name="At worst")).to_contain_text(
            "</b> had 0 events in 3 h, where"
        )
        charts = page.get_by_test_id("stVegaLiteChart")
        expect(charts).to_have_count(4)
        expect(charts.first.locator(".mark-area path")).to_have_count(1)
        expect(charts.first.locator(".mark-symbol path")).to_have_count(3)
        expect(page.get_by_role("table")).to_contain_text(HOSTILE)
        expect(page.get_by_test_id("stMain").locator("img")).to_have_count(0)
