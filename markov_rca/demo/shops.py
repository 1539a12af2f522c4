"""A few simulated shops, each with its own bad afternoon and the alerts that monitoring would raise."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from markov_rca.reporting.context import ChangeEvent
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.values import Scope

_HISTORY = timedelta(days=8)
_ALERT_STAGGER = timedelta(minutes=15)


@dataclass(frozen=True)
class Story:
    scope: Scope
    sessions_per_day: int
    alerts: tuple[str, ...]
    hours: tuple[int, int]  # of the alerts
    fault: dict[str, Any] | None  # None: a false alarm
    minutes_in: int = 0  # from the first alert's hour to the fault


_BROKEN_BUTTON = {"kind": "blocked", "event": "add_to_cart", "segment": {"browser": "Safari"}, "share": 0.9}
STORIES = (
    Story(
        Scope("shoe-shop", "web"),
        9000,
        ("add_to_cart", "cart", "checkout", "payment", "purchase"),
        (14, 20),
        _BROKEN_BUTTON,
        minutes_in=40,
    ),
    Story(
        Scope("shoe-shop", "ios"),
        3000,
        ("cart",),
        (9, 15),
        {"kind": "tracking_lost", "event": "cart"},
        minutes_in=10,
    ),
    Story(
        Scope("book-shop", "android"),
        3000,
        ("payment", "purchase"),
        (12, 18),
        {"kind": "error", "event": "payment", "other_event": "payment_error", "share": 0.6},
        minutes_in=25,
    ),
    Story(Scope("book-shop", "web"), 2000, ("search",), (16, 19), None),
    Story(
        Scope("toy-shop", "web"),
        2000,
        ("checkout",),
        (10, 16),
        {"kind": "duplicate", "event": "checkout"},
        minutes_in=30,
    ),
    Story(Scope("hat-shop", "web"), 4000, ("cart",), (14, 20), _BROKEN_BUTTON, minutes_in=40),
    Story(Scope("sock-shop", "web"), 1200, (), (14, 20), _BROKEN_BUTTON, minutes_in=40),
)


def a_past_tuesday() -> datetime:
    """Always the same weekday, and too long ago to be followed, so that the demo's figures never change."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return today - timedelta(days=(today.weekday() - 6) % 7 + 5)


def events_of(story: Story, day: datetime) -> pd.DataFrame:
    seed = STORIES.index(story)
    events = shop_events(day - _HISTORY, day + timedelta(days=1), story.sessions_per_day, seed)
    if story.fault:
        start, end = (day + timedelta(hours=hour) for hour in story.hours)
        fault = Fault(start=start + timedelta(minutes=story.minutes_in), end=end, **story.fault)
        events = inject(events, fault, seed)
    is_purchase = events["event"] == "purchase"
    revenue = np.random.default_rng(seed).lognormal(4, 0.5, len(events)).round(2)
    money = {
        "revenue": np.where(is_purchase, revenue, np.nan),
        "currency": is_purchase.map({True: "EUR"}),
    }
    return events.assign(**story.scope._asdict(), **money)


def deploy_of(day: datetime) -> ChangeEvent:
    return ChangeEvent(time=day + timedelta(hours=14, minutes=34), title="Storefront 5.3", platform="web")


def alerts_of(story: Story, day: datetime) -> list[dict[str, str]]:
    start, end = (day + timedelta(hours=hour) for hour in story.hours)
    return [
        {
            **story.scope._asdict(),
            "event": event,
            "start": (start + number * _ALERT_STAGGER).isoformat(),
            "end": end.isoformat(),
        }
        for number, event in enumerate(story.alerts)
    ]
