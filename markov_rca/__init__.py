"""Find which step of a site or app broke, for whom, since when and at what cost."""

# Lazy, so that the command's --help does not wait for the numeric libraries.
lazy from markov_rca.analysis.comparison import Comparison
lazy from markov_rca.api import analyze, analyze_incidents, compare, detect, replay
lazy from markov_rca.errors import InputError, MarkovRcaError
lazy from markov_rca.markov.chain import Chain, LagMixture, select_order
lazy from markov_rca.reporting.report import Report

__all__ = [
    "Chain",
    "Comparison",
    "InputError",
    "LagMixture",
    "MarkovRcaError",
    "Report",
    "analyze",
    "analyze_incidents",
    "compare",
    "detect",
    "replay",
    "select_order",
]
