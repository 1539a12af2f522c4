import json
import re

import pytest
from playwright.sync_api import expect

from markov_rca.demo.shops import STORIES
from tests.support.cli import markov_rca
from tests.support.dashboard import Dashboard, chromium, new_page


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Its config, and each scope's report."""
    folder = tmp_path_factory.mktemp("demo")
    first = markov_rca("demo", "--format", "json", cwd=folder)
    assert first.returncode == 0, first.stderr
    reports = {(x["incident"]["client"], x["incident"]["platform"]): x for x in json.loads(first.stdout)}
    return folder / "markov-rca-demo/config.yaml", reports


def test_the_demo_finds_each_fault_and_can_be_run_again(demo):
    config, reports = demo
    for story in STORIES:
        report = reports[story.scope]
        assert (report["verdict"] == "cause_found") == bool(story.fault)
        for key in ("event", "kind", "segment") if story.fault else ():
            assert report["causes"][0][key] == story.fault.get(key)

    edited = config.read_text() + "holidays: [2020-01-01]\n"
    config.write_text(edited)
    second = markov_rca("demo", cwd=config.parents[1])
    said = " ".join(second.stdout.split())
    assert all(
        words in said for words in ("Safari", "3 scopes hit", "sock-shop/web", "EUR", "Storefront 5.3")
    )
    assert "dashboard --config markov-rca-demo/config.yaml" in second.stdout
    assert config.read_text() == edited


def test_the_demos_pages_agree_with_themselves(demo):
    config, reports = demo
    with Dashboard(config) as dashboard, chromium() as browser, new_page(browser) as page:

        def visit(*scope):
            page.goto(f"{dashboard.url}/?incident={reports[scope]['incident']['id']}")
            expect(page.locator("article .about")).to_contain_text("Resolved")
            expect(page.locator("article h1")).not_to_contain_text("has been")
            return page.locator("article")

        visit("toy-shop", "web")
        onset = float(page.locator(".timeline line.onset").get_attribute("x1").rstrip("%"))
        points = re.findall(r"([\d.]+),([\d.]+)", page.locator(".timeline path.now").get_attribute("d"))
        heights = [(float(x), 100 - float(y)) for x, y in points]
        before, after = [y for x, y in heights if x < onset - 0.1], [y for x, y in heights if x > onset + 0.1]
        assert max(before) < 10 and min(after) > 50

        sections = visit("shoe-shop", "web").locator("section")
        expect(sections.filter(has_text="What users did instead")).to_contain_text("Only browser = Safari")
        expect(sections.filter(has_text="Biggest rises")).to_contain_text("Of all users")
        lost_tracking = visit("shoe-shop", "ios")
        expect(lost_tracking).to_contain_text("users go on")
        expect(lost_tracking).not_to_contain_text("users leave")
        expect(lost_tracking.get_by_role("cell", name="0 to 0")).to_have_count(0)


def test_the_demo_leaves_other_files_alone(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    done = markov_rca("demo", "--folder", tmp_path)
    assert done.returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
