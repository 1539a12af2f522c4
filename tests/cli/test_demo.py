import json

from markov_rca.demo.shops import STORIES
from tests.support.cli import markov_rca


def test_the_demo_finds_each_fault_and_can_be_run_again(tmp_path):
    first = markov_rca("demo", "--format", "json", cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    reports = {
        (report["incident"]["client"], report["incident"]["platform"]): report
        for report in json.loads(first.stdout)
    }
    for story in STORIES:
        report = reports[story.scope]
        assert (report["verdict"] == "cause_found") == bool(story.fault)
        for key in ("event", "kind", "segment") if story.fault else ():
            assert report["causes"][0][key] == story.fault.get(key)

    config = tmp_path / "markov-rca-demo/config.yaml"
    edited = config.read_text() + "holidays: [2020-01-01]\n"
    config.write_text(edited)
    second = markov_rca("demo", cwd=tmp_path)
    said = " ".join(second.stdout.split())
    assert all(
        words in said for words in ("Safari", "3 scopes hit", "sock-shop/web", "EUR", "Storefront 5.3")
    )
    assert "dashboard --config markov-rca-demo/config.yaml" in second.stdout
    assert config.read_text() == edited


def test_the_demo_leaves_other_files_alone(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    done = markov_rca("demo", "--folder", tmp_path)
    assert done.returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
