"""Does a scope's model of visits, used as a steadier baseline, name more causes where traffic is thin?

Each case is diagnosed twice, with and without it. The model learns from the weeks before the case's own.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import count
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from benchmarks.accuracy.faults import fault_case
from benchmarks.accuracy.logs import REAL_LOGS, SIMULATED, Healthy, Unfit, real_log
from benchmarks.accuracy.truth import Case
from benchmarks.harness import print_table
from markov_rca.analysis.journeys import FEWEST_VISITS, like_the_latest, stretches
from markov_rca.analysis.periods import gather
from markov_rca.analysis.request import Request
from markov_rca.diagnosis.diagnose import diagnose
from markov_rca.journeys.steady import steadied
from markov_rca.journeys.training import train
from markov_rca.journeys.visit_model import VisitModel
from markov_rca.settings.hidden_states import HiddenStateSettings
from markov_rca.simulation.random_site import random_site
from markov_rca.simulation.site import site_events
from markov_rca.sources.frames import frame_source
from markov_rca.values import DEFAULT_SCOPE, Span

SCOPES = 24
WINDOWS_A_SCOPE = 6
_WEEK, _DAY, _HOUR = timedelta(weeks=1), timedelta(days=1), timedelta(hours=1)


def thin_cases(scopes: int, seed: int) -> Iterator[tuple[str, Case, VisitModel]]:
    random = np.random.default_rng(seed)
    for _, (log, events, learnt_until) in zip(range(scopes), _thin_scopes(random), strict=False):
        model = _learnt(events, learnt_until)
        for healthy in _windows(log, events, learnt_until, random) if model else ():
            for family in ["single"] * 4 + ["untouched"]:
                with suppress(Unfit):
                    yield log, fault_case(healthy, family, random), model


def _thin_scopes(random: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame, pd.Timestamp]]:
    """150 to 1,200 sessions a day and one to four weeks of history: invented sites, and thinned logs."""
    for number in count():
        per_day, weeks = np.exp(random.uniform(np.log(150), np.log(1200))), int(random.choice([1, 2, 4]))
        if number % 2:
            site = random_site(
                int(np.exp(random.uniform(np.log(10), np.log(101)))), int(random.integers(2**31))
            )
            until = pd.Timestamp("2026-06-29", tz="UTC")
            events = site_events(
                site, until - weeks * _WEEK, until + _WEEK, per_day, int(random.integers(2**31))
            )
            yield SIMULATED, events, until
            continue
        log = REAL_LOGS[number // 2 % len(REAL_LOGS)]
        events = real_log(log)
        days = events["timestamp"].dt.floor("D")
        until = days.iloc[0] + _DAY * int(random.integers(7, (days.iloc[-1] - days.iloc[0]).days - 6))
        user = pd.factorize(events["user"])[0]
        visits_a_day = pd.Series(user).groupby(days.to_numpy()).nunique().median()
        is_kept = (random.random(user.max() + 1) < per_day / visits_a_day)[user]
        yield log, events[is_kept & days.between(until - weeks * _WEEK, until + _WEEK)], until


def _learnt(events: pd.DataFrame, until: pd.Timestamp) -> VisitModel | None:
    settings, end = HiddenStateSettings(), until.to_pydatetime()
    source = frame_source(events[events["timestamp"] < until], ZoneInfo("UTC"))
    history = list(stretches(source, DEFAULT_SCOPE, Span(end - settings.history, end), _HOUR / 2, ()))
    if history[0].count < FEWEST_VISITS:
        return None
    return train(like_the_latest(history), settings.most_kinds, keep_examples=True)


def _windows(
    log: str, events: pd.DataFrame, first: pd.Timestamp, random: np.random.Generator
) -> Iterator[Healthy]:
    times = events["timestamp"]
    for _ in range(WINDOWS_A_SCOPE):
        hours = int(random.integers(4, 13))
        start = first + _DAY * int(random.integers(7)) + _HOUR * int(random.integers(6, 25 - hours))
        end = start + _HOUR * hours
        is_recent = times.between(start - _DAY - _HOUR, end + _HOUR)
        is_earlier = np.any(
            [times.between(start - _WEEK * n - _HOUR, end - _WEEK * n + _HOUR) for n in (1, 2, 3, 4)], 0
        )
        if min(times.between(start, end).sum(), is_earlier.sum()) >= 100:  # the store logs lack some days
            yield Healthy(log, start, end, events[is_recent], events[is_earlier])


def main() -> None:
    results = []
    for log, case, model in thin_cases(SCOPES, seed=2):
        span = Span(*(case.options[edge].to_pydatetime() for edge in ("start", "end")))
        evidence = gather(frame_source(case.events, ZoneInfo("UTC")), Request(span)).evidence
        diagnoses = diagnose(evidence), diagnose(steadied(evidence, model))
        causes = [each.findings[0].cause if each.verdict == "cause_found" else None for each in diagnoses]
        if changes := case.truth.changes:
            family, scores = "single", [bool(each and each.event in changes[0].events) for each in causes]
        else:
            family, scores = "untouched", [bool(each and each.kind != "traffic") for each in causes]
        weeks = "one earlier week" if not evidence.earlier_weeks else "two to four"
        results.append((("simulated" if log == SIMULATED else "real", weeks, "all"), family, *scores))

    rows = []
    for group in ("real", "simulated", "one earlier week", "two to four", "all"):
        named, blamed = (
            np.array([pair for groups, own, *pair in results if group in groups and own == family])
            for family in ("single", "untouched")
        )
        changes = f"+{(named[:, 1] > named[:, 0]).sum()} −{(named[:, 1] < named[:, 0]).sum()}"
        shares = [f"{share:.1%}" for share in named.mean(axis=0)]
        rows.append([group, len(named), *shares, changes, len(blamed), *blamed.sum(axis=0)])
    header = ["Cases", "Faults", "Named without", "Named with", "Won, lost", "Healthy windows"]
    print_table([*header, "False causes without", "False causes with"], rows)


if __name__ == "__main__":
    main()
