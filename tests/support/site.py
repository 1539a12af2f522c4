"""An installation in a folder: simulated shops' events, a file of alerts, a config and a store."""

import csv
from datetime import UTC, datetime, timedelta
from functools import cache

import pandas as pd
import yaml

from markov_rca.pipeline.run import run_pass
from markov_rca.settings.loading import load_settings
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.store.database import open_store
from markov_rca.store.reports import list_reports

DAY = datetime(2026, 6, 30, tzinfo=UTC)


def at(hours):
    return DAY + timedelta(hours=hours)


@cache
def shop_log():
    """Three weeks up to the day after DAY. On DAY, checkout is blocked from 14:00 to 17:00."""
    events = shop_events(at(-15 * 24), at(48), sessions_per_day=1500, seed=1)
    events = inject(events, Fault("blocked", "checkout", at(14), at(17)))
    return events[["user", "event", "timestamp", "browser"]]


@cache
def _healthy(sessions_per_day, seed, until):
    events = shop_events(at(-8 * 24), at(until), sessions_per_day, seed)
    return events[["user", "event", "timestamp", "browser"]]


def log_with(*faults, sessions_per_day=1500, seed=1, until=48):
    """Each fault is a kind, an event and two hours, and then any of Fault's options."""
    events = _healthy(sessions_per_day, seed, until)
    for kind, event, start, end, *more in faults:
        events = inject(events, Fault(kind, event, at(start), end and at(end), **dict(*more)))
    return events


class Site:
    def __init__(self, folder, clients=("acme",), **config):
        self.folder, self.clients = folder, clients
        self.config = folder / "config.yaml"
        self.alerts = {}
        self.write_events(shop_log())
        self._write_alerts()
        self._settings = {
            "events": {"type": "files", "path": "events.parquet"},
            "anomalies": {"type": "files", "path": "alerts.csv"},
        }
        self.configure(**config)

    def configure(self, **config):
        self._settings |= config
        self.config.write_text(yaml.safe_dump(self._settings))

    @property
    def settings(self):
        return load_settings(self.config)

    def write_events(self, events):
        self.write_logs(dict.fromkeys(self.clients, events))

    def write_logs(self, by_client):
        scoped = pd.concat(
            [events.assign(client=client, platform="web") for client, events in by_client.items()]
        )
        scoped.to_parquet(self.folder / "events.parquet")

    def alert(self, event, start, end=None, client="acme"):
        """Adds an alert, or rewrites the one with that start. Times are hours from DAY's midnight."""
        self.alerts[client, event, start] = end
        self._write_alerts()

    def run(self, hours=None, **options):
        """A pass that must not fail, with the clock at that hour. Returns the reports that it stored."""
        outcome = run_pass(self.settings, now=None if hours is None else at(hours), **options)
        outcome.raise_for_failures()
        return outcome.reports

    def stored(self):
        with open_store(self.settings.store) as store, store.reading() as connection:
            return list_reports(connection)

    def _write_alerts(self):
        with (self.folder / "alerts.csv").open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["client", "platform", "event", "start", "end"])
            for (client, event, start), end in self.alerts.items():
                rows.writerow([client, "web", event, at(start), None if end is None else at(end)])
