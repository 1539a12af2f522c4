"""The figures that are exact: the periods' counts, the transitions and the alerts."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.accuracy.audit.log import EXIT, START, Log, Span


def refuted(report: dict, log: Log) -> Iterator[str]:
    for period, span in (("window", log.window), ("baseline", log.baseline)):
        if span is None:
            continue
        rows = log.during(span)
        for unit, count in (("events", len(rows)), ("sessions", rows["opens"].sum())):
            if report[period][unit] != count:
                yield f"count: the {period} has {count:,} {unit}, not {report[period][unit]:,}"
        if log.baseline:
            yield from _transitions(report, period, _count_transitions(log, span, report["provisional"]))
    for cell in report["transitions"]:
        if abs(cell["window"] - cell["baseline"] - cell["delta"]) > 1e-6:
            yield f"transition: the delta of {cell['from']} → {cell['to']} is not that of its shares"
    for alert in report["incident"]["anomalies"]:
        yield from _alert(alert, log)


def _count_transitions(log: Log, span: Span, is_live: bool) -> pd.Series:
    rows = log.during(span)
    if is_live:  # both periods are cut off alike
        is_cut = rows["timestamp"] + pd.to_timedelta(rows["next_wait"], unit="s").dt.round("us") >= span[1]
        rows = rows.assign(next=rows["next"].mask(is_cut, EXIT))
    pairs = [rows[["event", "next"]], rows.loc[rows["previous"] == START, ["previous", "event"]]]
    return pd.concat([each.set_axis(["from", "to"], axis=1) for each in pairs]).groupby(["from", "to"]).size()


def _transitions(report: dict, period: str, counts: pd.Series) -> Iterator[str]:
    shares = (counts / counts.groupby(level=0).transform("sum")).to_dict()
    stated = {(cell["from"], cell["to"]): cell for cell in report["transitions"]}
    counts = counts.to_dict()
    for pair in sorted({*counts, *stated}):
        cell, count, share = stated.get(pair, {}), counts.get(pair, 0), shares.get(pair, 0)
        if cell.get(f"{period}_count", 0) != count or abs(cell.get(period, 0) - share) > 1e-6:
            yield f"transition: {' → '.join(pair)} has {count:,} in the {period}, a share of {share:.4f}"
            return


def _alert(alert: dict, log: Log) -> Iterator[str]:
    observed, expected = alert.get("observed"), alert.get("expected")
    if observed is None or not log.named(alert["event"]).any():
        return
    own = pd.Timestamp(alert["start"]), pd.Timestamp(alert["end"] or log.window[1])
    counts = [log.count(log.named(alert["event"]), span) for span in (own, log.window)]
    if observed not in counts:
        yield f"alert: {alert['event']} was logged {counts[0]:,} times, not {observed:,.0f}"
    sign = {"up": 1, "down": -1}.get(alert.get("direction"), 0)
    if expected is not None and sign * (observed - expected) < 0:
        yield f"alert: {observed:,.0f} {alert['event']} against {expected:,.0f} is not {alert['direction']}"
