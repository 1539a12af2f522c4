"""The sections about the comparison: which periods, what was wrong with their data, and every figure."""

from markov_rca.reporting.blocks import Bullets, Paragraph, Section, Table
from markov_rca.reporting.charts.changes import CHANGE_COLUMNS, change_cells
from markov_rca.reporting.data import Period, ReportData
from markov_rca.reporting.figures import counted, percent, stretch

RANKINGS = {"evidence": "the largest change that the data supports", "delta": "the raw size of the change"}


def baseline(report: ReportData) -> Section:
    periods = {"Now": report.window, "Baseline": report.baseline}
    lines = [f"{name}: {_period(report, period)}" for name, period in periods.items() if period]
    if report.baseline is None:
        return Section(
            "Baseline", [Paragraph("There is no baseline with events to compare with."), Bullets(lines)]
        )
    lines += [
        f"Passed over {counted(week.weeks_back, 'week')} back: {week.reason}"
        for week in report.baseline.passed_over
        if week.reason.rstrip(".") not in report.baseline.reason
    ]
    return Section("Baseline", [Paragraph(report.baseline.reason), Bullets(lines)])


def quality(report: ReportData) -> Section | None:
    items = [
        f"In the {note.period}, {note.count:,} {note.text}"
        + (f" (such as {note.example})." if note.example else ".")
        for note in report.quality
    ]
    if report.provisional:
        items.insert(0, "The window is live, so more events may change this report.")
    return Section("Notes on the data", [Bullets(items)]) if items else None


def ranked(report: ReportData, most: int | None) -> Section | None:
    if not (shown := report.transitions[:most]):
        return None
    rows = [
        [
            each.source,
            each.target,
            *change_cells(each),
            f"{each.baseline_count:,}",
            f"{each.window_count:,}",
            "<0.001" if each.q_value < 0.001 else f"{each.q_value:.3f}",
        ]
        for each in shown
    ]
    columns = ["From", "To", *CHANGE_COLUMNS, "Baseline count", "Count now", "q-value"]
    table = Table(columns, rows, text_columns=2, folded_after=15)
    hint = f"All users, over the whole window. Ranked by {RANKINGS[report.rank]}."
    hint += " A q-value under 0.05 is unlikely to be chance."
    if len(shown) < len(report.transitions):
        hint += f" These are the first {len(shown):,} of {len(report.transitions):,}; the CSV has all."
    return Section("Every step", [table], hint)


def _period(report: ReportData, period: Period) -> str:
    text = f"{stretch(period.start, period.end, report.zone)}; "
    text += f"{counted(period.events, 'event')} in {counted(period.sessions, 'session')}"
    if period.sampled_share < 1:
        text += f", diagnosed from {percent(period.sampled_share)} of the users"
    return f"{text}."
