"""Holding a report against the events that it was made from, with none of the product's code.

An exact figure must be exact. An estimate is refuted only if every fair comparison contradicts it by more
than sampling noise: see `Log.comparisons`.
"""

from collections.abc import Sequence

import pandas as pd

from benchmarks.accuracy.audit import causes, costs, figures, onsets, sentences
from benchmarks.accuracy.audit.log import Log


def audit(report: dict, events: pd.DataFrame, goals: Sequence[str] = ()) -> list[str]:
    """The refuted claims of `report.to_dict()`, each as "sort: what the events show".

    `events` is a clean log in UTC, with the default session gap. That of a live window ends with it.
    """
    log = Log(events, report, goals)
    checks = (figures, causes, costs, onsets, sentences) if report["baseline"] else (figures,)
    return list(dict.fromkeys(claim for each in checks for claim in each.refuted(report, log)))
