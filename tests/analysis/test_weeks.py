from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from markov_rca.analysis.periods import weeks_earlier
from markov_rca.values import Span


def span(start, end):
    return Span(datetime.fromisoformat(start), datetime.fromisoformat(end))


@pytest.mark.parametrize(
    ("window", "baseline"),
    [
        pytest.param(
            ("2026-03-10T14:00-04:00", "2026-03-10T16:00-04:00"),
            ("2026-03-03T14:00-05:00", "2026-03-03T16:00-05:00"),
            id="the clocks changed in between",
        ),
        pytest.param(
            ("2026-03-15T02:30-04:00", "2026-03-15T05:00-04:00"),
            ("2026-03-08T03:00-04:00", "2026-03-08T05:00-04:00"),
            id="it starts in the missing hour",
        ),
        pytest.param(
            ("2026-03-15T02:10-04:00", "2026-03-15T02:50-04:00"),
            ("2026-03-08T03:00-04:00", "2026-03-08T03:00-04:00"),
            id="all of it is missing",
        ),
        pytest.param(
            ("2026-11-08T01:00-05:00", "2026-11-08T02:00-05:00"),
            ("2026-11-01T01:00-04:00", "2026-11-01T02:00-05:00"),
            id="the baseline has the hour twice",
        ),
        pytest.param(
            ("2026-11-01T01:40-04:00", "2026-11-01T01:10-05:00"),
            ("2026-10-25T01:40-04:00", "2026-10-25T02:10-04:00"),
            id="the window crosses the change",
        ),
    ],
)
def test_the_baseline_has_the_same_local_hours(window, baseline):
    assert weeks_earlier(span(*window), 1, ZoneInfo("America/New_York")) == span(*baseline)
