import json

import pandas as pd
import pytest

import markov_rca
from tests.support.cli import markov_rca as run
from tests.support.counts import at

HOSTILE = '=cmd|"x"[red]\x1b[2J'


@pytest.fixture
def log(broken_shop, tmp_path):
    broken_shop.replace({"event": {"cart": HOSTILE}}).to_parquet(tmp_path / "events.parquet")
    return tmp_path / "events.parquet"


def test_the_function_gives_a_frame_also_when_there_is_nothing(broken_shop):
    found = markov_rca.detect(broken_shop, "2026-06-09", "2026-06-10")
    assert "product" in found["previous"][found["event"] == "add_to_cart"].tolist()
    found = found[found["previous"].isna()].set_index("event")
    assert found.loc["add_to_cart", ["start", "end", "observed"]].tolist() == [
        at("2026-06-09 13:00"),
        at("2026-06-09 16:00"),
        0,
    ]
    nothing = markov_rca.detect(broken_shop, "2030-01-01", "2030-01-02")
    assert " ".join(nothing) == "event start end expected observed direction client platform previous segment"
    assert nothing.empty and isinstance(nothing["end"].dtype, pd.DatetimeTZDtype)


def test_the_table_is_in_local_time_and_names_stay_text(log):
    printed = run("detect", log, "--timezone", "Europe/Berlin").stdout
    assert "2026-06-09 15:00" in printed and "-100%" in printed
    assert "[red]\\x1b[2J" in printed


def test_the_csv_can_be_analysed_and_so_can_the_bare_log(log, tmp_path):
    assert run("detect", log, "--since", "2026-06-09", "-o", tmp_path / "found.csv").returncode == 0
    assert "\"'=cmd" in (tmp_path / "found.csv").read_text()
    for anomalies in (["--anomalies", tmp_path / "found.csv"], []):
        reports = json.loads(run("analyze", log, *anomalies, "--format", "json").stdout)
        assert reports[-1]["causes"][0]["event"] == "add_to_cart"


def test_with_a_config_nothing_is_stored_unless_asked(log, configure, tmp_path):
    configure()
    command = ["detect", "--config", tmp_path / "config.yaml", "--format", "json"]
    looked = json.loads(run(*command).stdout)
    assert looked and not (tmp_path / "markov-rca.db").exists()
    assert json.loads(run(*command, "--write").stdout) == looked
    reports = json.loads(run("run", *command[1:]).stdout)
    assert sum(len(report["incident"]["anomalies"]) for report in reports) == len(looked)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Give event files, or --config"),
        (["x.csv", "--write"], "not both"),
        (["--config", "x.yaml", "--timezone", "UTC"], "A config has its own"),
        (["x.csv", "-o", "x.txt"], "JSON or CSV"),
        (["x.csv", "--step", "7m"], "choose 5m"),
        (["x.csv", "--detector", "magic"], "'seasonal' or 'prophet'"),
    ],
)
def test_wrong_usage_is_explained(words, message):
    result = run("detect", *words)
    assert result.returncode == 2 and message in result.stderr
