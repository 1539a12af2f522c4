"""Find which step of a site or app broke, for whom, since when and at what cost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markov_rca.analysis.comparison import Comparison as Comparison
    from markov_rca.api import analyze as analyze
    from markov_rca.api import analyze_incidents as analyze_incidents
    from markov_rca.api import compare as compare
    from markov_rca.api import detect as detect
    from markov_rca.api import replay as replay
    from markov_rca.errors import InputError as InputError
    from markov_rca.errors import MarkovRcaError as MarkovRcaError
    from markov_rca.markov.chain import Chain as Chain
    from markov_rca.markov.chain import LagMixture as LagMixture
    from markov_rca.markov.chain import select_order as select_order
    from markov_rca.reporting.report import Report as Report

# Loaded on first use, so that the command's --help does not wait for the numeric libraries.
_NAMES_IN = {
    "analysis.comparison": ["Comparison"],
    "api": ["analyze", "analyze_incidents", "compare", "detect", "replay"],
    "errors": ["InputError", "MarkovRcaError"],
    "markov.chain": ["Chain", "LagMixture", "select_order"],
    "reporting.report": ["Report"],
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
