"""The manual's examples and links."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from markov_rca.settings.loading import load_settings
from tests.support.cli import markov_rca

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["journeys.md", "usage.md"])
def test_the_python_examples(page):
    results = doctest.testfile(str(ROOT / "docs" / page), module_relative=False, encoding="utf-8")
    assert results.attempted
    assert not results.failed


def test_the_chain_command_example(tmp_path):
    text = (ROOT / "docs/journeys.md").read_text(encoding="utf-8")
    (tmp_path / "steps.csv").write_text(re.search(r"```csv\n(.*?)```", text, re.S)[1])
    words, output = re.search(r"```console\n\$ markov-rca (.*?)\n(.*?)```", text, re.S).groups()
    assert markov_rca(*shlex.split(words), cwd=tmp_path, env={"COLUMNS": "100"}).stdout == output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_files_that_the_developers_page_names_define_what_it_says():
    text = " ".join((ROOT / "docs/development.md").read_text(encoding="utf-8").split())
    named = re.findall(r"(?:`(\w+)` (?:\(|in ))?`([\w/]+\.py)`", text)
    assert len(named) > 10
    for name, path in named:
        source = (ROOT / "markov_rca" / path).read_text(encoding="utf-8")
        assert not name or re.search(rf"^(def |class )?{name}\b", source, re.M), (name, path)


def test_the_first_days_config_is_valid(tmp_path, monkeypatch):
    text = (ROOT / "docs/getting-started.md").read_text(encoding="utf-8")
    (tmp_path / "config.yaml").write_text("".join(re.findall(r"```yaml\n(.*?)```", text, re.S)))
    monkeypatch.setenv("SLACK_URL", "http://127.0.0.1/never-called")
    monkeypatch.setenv("PAGERDUTY_KEY", "0" * 32)
    assert [route.key for route in load_settings(tmp_path / "config.yaml").notify] == ["on-call", "pager"]
