"""A store and destinations to which tests announce reports that no analysis made."""

from datetime import UTC, datetime, timedelta

import pytest

from markov_rca.notify.announce import announce
from markov_rca.notify.delivery import deliver_due
from markov_rca.pipeline.publishing import news_mode
from markov_rca.pipeline.shared_incidents import regroup
from markov_rca.settings.root import Settings
from markov_rca.store.outbox import list_messages
from markov_rca.store.reports import load_report, save_report
from tests.support.reports import FUNNEL, make_report

NOW = datetime.now(UTC).replace(microsecond=0)
DASHBOARD = "http://127.0.0.1:8501"
on_both_stores = pytest.mark.parametrize("desk", ["sqlite", "postgresql"], indirect=True)


def report(status="open", *, ended=timedelta(0), cause=(), names=FUNNEL, changes=(), **incident):
    """A three-hour incident. `cause` edits its cause, and `changes` the report."""
    start = NOW - ended - timedelta(hours=3)
    made = make_report(names, start=start, incident={"status": status, **incident}, **dict(changes))
    return made.model_copy(update={"causes": [each.model_copy(update=dict(cause)) for each in made.causes]})


def hook(receiver, **more):
    return {"type": "webhook", "url": receiver.url, **more}


class Desk:
    def __init__(self, store, url):
        self.store, self.url = store, url
        self.configure()

    def configure(self, *destinations, **more):
        self.config = {
            "events": {"type": "files", "path": "events.csv"},
            "store": self.url,
            "dashboard": {"url": DASHBOARD},
            "notify": list(destinations),
            **more,
        }
        self.settings = Settings(**self.config)

    def store_reports(self, *reports, now=NOW, mode="live"):
        with self.store.transaction() as connection:
            for each in reports:
                stored = load_report(connection, each.incident.id)
                save_report(
                    connection, each, now, news_mode(connection, self.settings, stored, each, now, mode)
                )

    def announce(self, *reports, now=NOW, mode="live"):
        self.store_reports(*reports, now=now, mode=mode)
        with self.store.transaction() as connection:
            regroup(connection)
            announce(connection, self.settings, now)

    def deliver(self, patience=0):
        return deliver_due(self.store, self.settings, timedelta(seconds=patience))

    def tell(self, *reports, **options):
        """One pass for each report."""
        for each in reports:
            self.announce(each, **options)
            self.deliver()

    def messages(self):
        with self.store.reading() as connection:
            return list_messages(connection)[::-1]

    def states(self):
        return [row.state for row in self.messages()]
