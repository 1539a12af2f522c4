"""The sections about whole visits."""

from markov_rca.reporting.blocks import Block, Bullets, Section, Table, paired_bars
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.figures import percent
from markov_rca.reporting.text import path_text


def journeys(report: ReportData) -> Section | None:
    if not (found := report.journeys):
        return None
    rows = [
        [f"Reach {each.goal}", percent(each.baseline), percent(each.window)] for each in found.conversions
    ]
    rows.append(["Events per session", f"{found.baseline_length:.1f}", f"{found.window_length:.1f}"])
    blocks: list[Block] = [Table(["All sessions", "Baseline", "Now"], rows)]
    return Section("Whole journeys", [*blocks, *([Bullets(found.notes)] if found.notes else [])])


def visit_kinds(report: ReportData) -> Section | None:
    if not report.journeys or not (kinds := report.journeys.visit_kinds):
        return None
    rows = [
        [each.name, ", ".join(each.typical_events), percent(each.baseline_share), percent(each.window_share)]
        for each in kinds
    ]
    bars = paired_bars(2, [(each.baseline_share, each.window_share) for each in kinds])
    blocks: list[Block] = [Table(["Kind", "Typical events", "Baseline", "Now"], rows, 2, bars=bars)]
    if moves := report.journeys.visit_kind_moves:
        rows = [
            [path_text(each.source, each.target), percent(each.baseline), percent(each.window)]
            for each in moves
        ]
        blocks.append(Table(["Move between kinds", "Baseline", "Now"], rows))
    return Section("Kinds of visit", blocks, "Patterns learnt from history, and the share of events in each.")
