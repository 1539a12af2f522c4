import json
import subprocess
import sys

import pandas as pd
import pytest

from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.cli import markov_rca

WINDOW = ["--start", "2026-06-30 12:00", "--end", "2026-06-30 18:00"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyze")
    healthy = shop_events("2026-06-22", "2026-07-01", 2000)
    broken = inject(healthy, Fault("blocked", "checkout", "2026-06-30 12:00", "2026-06-30 18:00"))
    broken.to_csv(folder / "events.csv", index=False)
    two = [broken.assign(client="a", platform="web"), healthy.assign(client="b", platform="web")]
    pd.concat(two).to_parquet(folder / "two.parquet")
    (folder / "alerts.csv").write_text(
        "event,start,end\n"
        "checkout,2026-06-30 12:00,2026-06-30 17:00\n"
        "purchase,2026-06-30 13:00,2026-06-30 18:00\n"
        "help,2026-06-30 03:00,2026-06-30 05:00\n"
    )
    return folder


def reports_of(folder, *words):
    done = markov_rca("analyze", *words, "--format", "json", cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_window_gives_the_same_report_as_python(folder):
    from markov_rca import analyze

    (report,) = reports_of(
        folder, "events.csv", *WINDOW, "--segment", "browser=Chrome", "--segment", "browser=Edge"
    )
    assert (report["verdict"], report["causes"][0]["event"]) == ("cause_found", "checkout")
    events = pd.read_csv(folder / "events.csv").sample(frac=1, random_state=0)
    assert report == analyze(events, WINDOW[1], WINDOW[3], segment={"browser": ["Chrome", "Edge"]}).to_dict()


def test_anomalies_are_grouped_into_incidents(folder):
    quiet, outage = reports_of(folder, "events.csv", "--anomalies", "alerts.csv")
    assert quiet["verdict"] != "cause_found"
    assert (outage["incident"]["start"], outage["incident"]["end"]) == (
        "2026-06-30T12:00:00Z",
        "2026-06-30T18:00:00Z",
    )
    assert [anomaly["role"] for anomaly in outage["incident"]["anomalies"]] == ["cause", "consequence"]


def test_scopes_never_mix(folder):
    reports = reports_of(folder, "two.parquet", *WINDOW, "--rank", "delta")
    assert [(each["incident"]["client"], each["verdict"]) for each in reports] == [
        ("a", "cause_found"),
        ("b", "no_clear_cause"),
    ]
    sizes = [round(abs(each["delta"]), 12) for each in reports[0]["transitions"]]
    assert sizes == sorted(sizes, reverse=True)


def test_the_name_of_the_output_picks_the_format(folder):
    done = markov_rca("analyze", "events.csv", *WINDOW, "--output", "report.html", cwd=folder)
    assert (done.returncode, done.stdout) == (0, "")
    assert (folder / "report.html").read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.csv", *WINDOW], "missing.csv"),
        (["events.csv", "--start", "2026-06-30 18:00", "--end", "2026-06-30 12:00"], "before the start"),
        (["events.csv", "--start", "2026-06-30"], "both a start and an end"),
        (["events.csv", "--start", "2026-06-01", "--end", "2026-06-30"], "a week or less"),
        (["events.csv", *WINDOW, "--user-column", "visitor"], "visitor"),
        (["events.csv", *WINDOW, "--segment", "browsr=Safari"], "browser"),
        (["events.csv", *WINDOW, "--output", "events.csv"], "would be overwritten"),
        (["two.parquet", "--anomalies", "alerts.csv"], "--client"),
        (["two.parquet", *WINDOW, "--client", "c"], "a/web"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(folder, words, cause):
    done = markov_rca("analyze", *words, cwd=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


def imported_by(*words, cwd=None):
    command = [sys.executable, "-X", "importtime", "-m", "markov_rca", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=cwd)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_no_heavy_library():
    imported = imported_by("--help")
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "pandas", "pydantic", "sqlalchemy", "prefect", "streamlit"}


def test_analysing_a_file_imports_only_what_it_needs(folder):
    imported = imported_by("analyze", "events.csv", *WINDOW, cwd=folder)
    assert "polars" in imported
    assert not imported & {"pandas", "altair", "sqlalchemy", "pymongo", "prefect"}
