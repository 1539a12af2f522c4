import sys
from datetime import UTC, datetime

import pandas as pd
import pytest
import yaml

from markov_rca.errors import InputError
from markov_rca.pipeline.retrain import retrain
from markov_rca.pipeline.run import run_pass
from markov_rca.settings.loading import load_settings
from markov_rca.simulation.shop import shop_events
from markov_rca.store.database import open_store
from markov_rca.store.visit_models import load_visit_model, visit_models
from markov_rca.values import DEFAULT_SCOPE
from tests.support.cli import markov_rca

OUTAGE = ("2026-06-16T08:00Z", "2026-06-16T22:00Z")


@pytest.fixture(scope="module")
def events():
    """Everyone who gets to the checkout during the outage meets an error and leaves."""
    events = shop_events("2026-06-08", "2026-06-28", sessions_per_day=400)[["user", "event", "timestamp"]]
    in_outage = events["timestamp"].between(*OUTAGE, inclusive="left")
    events.loc[in_outage & (events["event"] == "checkout"), "event"] = "error"
    has_failed = (events["event"] == "error").groupby(events["user"]).cumsum() > 0
    return events[~(in_outage & has_failed & (events["event"] != "error"))]


class Site:
    def __init__(self, folder, events, **options):
        events.to_parquet(folder / "events.parquet")
        (folder / "anomalies.csv").write_text(f"event,start,end\ncheckout,{OUTAGE[0]},{OUTAGE[1]}\n")
        self.config = folder / "config.yaml"
        sections = {
            "events": {"type": "files", "path": "events.parquet"},
            "anomalies": {"type": "files", "path": "anomalies.csv"},
            "hidden_states": {"most_kinds": 3, "history": "10d", **options},
        }
        self.config.write_text(yaml.safe_dump(sections))
        self.settings = load_settings(self.config)

    def retrain(self, day, **options):
        news = []
        retrain(self.settings, lambda _, text: news.append(text), now=june(day), **options)
        return news[0]

    @property
    def model(self):
        with open_store(self.settings.store) as store, store.reading() as connection:
            return load_visit_model(connection, DEFAULT_SCOPE)


def june(day):
    return datetime(2026, 6, day, tzinfo=UTC)


def renamed_from(day, events):
    is_renamed = (events["timestamp"] >= pd.Timestamp(june(day))) & (events["event"] == "product")
    return events.assign(event=events["event"].mask(is_renamed, "item"))


def test_a_model_learns_from_clean_history_and_is_kept_until_it_is_old(tmp_path, events):
    site = Site(tmp_path, events)
    assert site.retrain(18).startswith("learnt")
    assert "checkout" in site.model.events
    assert "error" not in site.model.events
    assert "no new events" in site.retrain(18)
    assert "still fits" in site.retrain(24)
    assert site.retrain(26).startswith("learnt")


def test_a_stale_model_is_replaced_by_one_of_the_site_as_it_is_now(tmp_path, events):
    site = Site(tmp_path, renamed_from(13, events))
    site.retrain(12)
    assert "stale: " in site.retrain(15)
    assert "item" in site.model.events
    assert "still fits" in site.retrain(16)


def test_a_report_shows_how_the_kinds_of_visit_shifted(tmp_path, events):
    site = Site(tmp_path, events)
    site.retrain(16)
    (report,) = run_pass(site.settings, now=june(18)).reports
    buying = next(kind for kind in report.journeys.visit_kinds if "payment" in kind.typical_events)
    assert buying.window_share < buying.baseline_share
    assert "Kinds of visit" in report.to_markdown()


def test_a_report_does_without_a_stale_model_and_says_so(tmp_path, events):
    site = Site(tmp_path, renamed_from(13, events))
    site.retrain(12)
    (report,) = run_pass(site.settings, now=june(18)).reports
    assert report.journeys.visit_kinds == []
    assert "new names, such as item" in report.journeys.notes[0]


def test_a_model_of_another_version_is_ignored_and_replaced(tmp_path, events):
    site = Site(tmp_path, events)
    site.retrain(10)
    with open_store(site.settings.store) as store, store.transaction() as connection:
        connection.execute(visit_models.update().values(body='{"version": 2}'))
    assert site.model is None
    assert site.retrain(10).startswith("learnt")


def test_a_quiet_scope_gets_no_model(tmp_path, events):
    site = Site(tmp_path, events.head(300))
    assert "too little" in site.retrain(12)
    assert site.model is None


def test_without_the_extra_it_says_what_to_install(tmp_path, events, monkeypatch):
    monkeypatch.setitem(sys.modules, "hmmlearn", None)
    with pytest.raises(InputError, match="`hmm` extra"):
        Site(tmp_path, events.head(10)).retrain(12)


def test_the_command(tmp_path, events):
    result = markov_rca("retrain", "--config", Site(tmp_path, events.head(3000)).config)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("default/default: learnt ")
