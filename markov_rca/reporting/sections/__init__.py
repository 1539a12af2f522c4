"""What a report says below its headline, in order. A writer returns None where it has nothing to say."""

from markov_rca.reporting.blocks import Section
from markov_rca.reporting.charts.changes import falls, rises
from markov_rca.reporting.charts.heatmaps import heatmaps
from markov_rca.reporting.charts.journey import journey
from markov_rca.reporting.charts.timeline import timeline
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.sections.cause import alerts, breakdown, evidence, impact, other_causes, paths
from markov_rca.reporting.sections.comparison import baseline, quality, ranked
from markov_rca.reporting.sections.context import earlier, examples, not_hit, scopes_hit, what_changed
from markov_rca.reporting.sections.journeys import journeys, visit_kinds

# In groups, whose sections stand side by side where there is room.
_IN_FULL = (
    (timeline, journey),
    (impact, alerts, what_changed, evidence, breakdown, paths, examples, other_causes, earlier),
    (falls, rises),
    (heatmaps,),
    (journeys, visit_kinds, baseline, quality),
)
_OF_SEVERAL = (scopes_hit, not_hit, what_changed)  # the evidence is in each scope's own report


def in_short(report: ReportData) -> list[Section]:
    who = [breakdown] if report.cause and report.cause.segment else []
    writers = (
        *(timeline, impact, alerts, what_changed, *who, paths, examples, other_causes),
        *(earlier, falls, rises, journeys, baseline, quality),
    )
    return [section for write in (_OF_SEVERAL if report.shared else writers) if (section := write(report))]


def in_full(report: ReportData, most_ranked: int | None) -> list[list[Section]]:
    """The groups, and then the first `most_ranked` transitions, or all of them."""
    if report.shared:
        first, *others = in_short(report)
        return [[first], others] if others else [[first]]
    groups = [*([write(report) for write in group] for group in _IN_FULL), [ranked(report, most_ranked)]]
    return [list(filter(None, group)) for group in groups if any(group)]
