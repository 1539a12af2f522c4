"""Healthy logs with something odd about them, in which no step is to blame."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.accuracy.editing import Editor, later
from benchmarks.accuracy.logs import Healthy
from benchmarks.accuracy.sessions import DAY, WEEK
from benchmarks.accuracy.truth import Case, case_of


def late_start(healthy: Healthy, random: np.random.Generator) -> Case:
    """The log begins inside the baseline."""
    first = healthy.start - WEEK + (healthy.end - healthy.start) * random.uniform(0.4, 0.8)
    earlier = healthy.earlier[healthy.earlier["timestamp"] >= first]
    return case_of(replace(healthy, earlier=earlier), healthy.recent, [])


def clock_change(healthy: Healthy, random: np.random.Generator) -> Case:
    """The window begins on the midnight before Berlin's clocks go back, or forward."""
    case = case_of(healthy, healthy.recent, [])
    start = pd.Timestamp(str(random.choice(["2026-10-25", "2026-03-29"])), tz="Europe/Berlin").tz_convert(
        "UTC"
    )
    shift = start - healthy.start
    options = case.options | {"start": start, "end": healthy.end + shift, "timezone": "Europe/Berlin"}
    return Case(case.events.assign(timestamp=case.events["timestamp"] + shift), options, case.truth)


def similar_name(healthy: Healthy, random: np.random.Generator) -> Case:
    """A new page gets visitors of its own, and the page with a name like it keeps its count."""
    log = Editor(healthy, random)
    event = log.step(share=1)
    visitors = later(log.rows[log.first(log.hits(event, 0.5))], 7)
    visitors = visitors.assign(event=f"{event}_new", user=visitors["user"] + "b")
    case = case_of(healthy, pd.concat([log.rows, visitors]), [])
    return replace(case, truth=replace(case.truth, real_changes=case.truth.real_changes | {f"{event}_new"}))


def before_launch(healthy: Healthy, random: np.random.Generator) -> Case:
    """Only testers were there until a week and a half ago."""
    earlier = healthy.earlier
    is_tester = pd.factorize(earlier["user"])[0] % 30 == 0
    earlier = earlier[is_tester | (earlier["timestamp"] > healthy.start - WEEK - 3 * DAY)]
    return case_of(replace(healthy, earlier=earlier), healthy.recent, [])


ODDITIES = {each.__name__: each for each in (late_start, clock_change, similar_name, before_launch)}
