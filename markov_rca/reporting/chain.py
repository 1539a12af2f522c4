"""The overview of a set of journeys, in words and tables."""

from collections.abc import Callable, Sequence
from typing import Any

from markov_rca.journeys.overview import ChainStep, CountedStep, Overview, Scenario
from markov_rca.markov.states import EXIT_NAME
from markov_rca.reporting.blocks import Block, Bullets, Paragraph, Section, Table
from markov_rca.reporting.figures import NOTHING, counted, percent, signed
from markov_rca.reporting.text import path_text

STEPS_HINT = (
    "On the way: the share of journeys to the goal that pass through the step. "
    "Goal without: the conversion if all who came to it were lost."
)
_MOST_TARGETS = 4
_MOST_PREDICTED = 10


def fine_percent(share: float | None) -> str:
    """Conversion turns on tenths of a point."""
    return NOTHING if share is None else f"{share:.2%}"


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "count": ("Count", "{:,}".format),
    "visited": ("Sessions", percent),
    "steps_left": ("Steps left", "{:.2f}".format),
    "long_run_share": ("Long run", fine_percent),
    "goal_from_here": ("Goal from here", fine_percent),
    "visited_given_goal": ("On the way", percent),
    "conversion_without": ("Goal without", fine_percent),
}


def in_a_sentence(overview: Overview) -> str:
    who = f"journeys from {overview.start}" if overview.start else counted(overview.sessions, "session")
    if overview.length is None:
        states = counted(len(overview.states), "state")
        return f"{counted(overview.events, 'step')} among {states}, none of which ends a journey."
    length = f"{overview.length:.2f} steps on average"
    if overview.goal is None:
        return f"The {who} take {length}."
    return f"{fine_percent(overview.conversion)} of {who} reach {overview.goal}. A journey takes {length}."


def scenario_sentence(scenario: Scenario, overview: Overview) -> str:
    changes = [f"{path_text(source, target)} at {percent(share)}" for source, target, share in scenario.moves]
    changes += [f"no {state}" for state in scenario.removed]
    after = scenario.after if scenario.counted is None or not overview.misfit else scenario.counted
    return (
        f"With {' and '.join(changes)}, {fine_percent(after)} would reach {overview.goal} instead of "
        f"{fine_percent(scenario.before)}: {signed((after - scenario.before) * 1000, 1)} in 1,000 sessions."
    )


def misfit_sentence(overview: Overview) -> str:
    seen, modelled = (
        next(percent(step.visited_given_goal) for step in steps if step.state == overview.misfit)
        for steps in (overview.counted, overview.steps)
    )
    steps = counted(overview.order, "step").removeprefix("1 ")
    return (
        f"What users do here depends on more than their last {steps}, so the "
        f"chain's figures are rough: it has {modelled} of journeys to the goal pass {overview.misfit}, "
        f"and {seen} did."
    )


def steps_table(steps: Sequence[CountedStep | ChainStep]) -> Table:
    figures = [step.model_dump() for step in steps]
    keys = [key for key in _COLUMNS if any(each.get(key) is not None for each in figures)]
    rows = [
        [each["state"], *(NOTHING if each[key] is None else _COLUMNS[key][1](each[key]) for key in keys)]
        for each in figures
    ]
    return Table(["Step", *(_COLUMNS[key][0] for key in keys)], rows)


def sections(overview: Overview) -> list[Section]:
    found = [Section("Journeys", [Paragraph(in_a_sentence(overview))])]
    if set(overview.outcomes) - {EXIT_NAME}:
        found.append(Section("How they end", [_shares("End", overview.outcomes)]))
    if overview.length is not None:
        hint = STEPS_HINT if overview.conversion else ""
        found.append(Section("Steps, as counted in all sessions", [steps_table(overview.counted)], hint))
    hint = misfit_sentence(overview) if overview.misfit else ""
    found.append(Section("Steps, by the chain", [steps_table(overview.steps)], hint))
    found.append(Section("What comes next", [_next_steps(overview)]))
    if overview.order_scores:
        hint = f"Order {overview.order} is used. Held out: the log-likelihood a step; higher is better."
        found.append(Section("How far back it matters", [_orders(overview.order_scores)], hint))
    if overview.prediction:
        found.append(Section("Prediction", [_shares("Next", overview.prediction)]))
    if overview.what_if:
        found.append(Section("What if", [Paragraph(scenario_sentence(overview.what_if, overview))]))
    return found + ([Section("Notes", [Bullets(overview.notes)])] if overview.notes else [])


def _shares(title: str, shares: dict[str, float]) -> Block:
    rows = [[state, fine_percent(share)] for state, share in shares.items()]
    return Table([title, "Probability"], rows[:_MOST_PREDICTED])


def _next_steps(overview: Overview) -> Block:
    targets: dict[str, dict[str, float]] = {step.state: {} for step in overview.steps}
    for move in sorted(overview.transitions, key=lambda move: -move["probability"]):
        targets.get(move["from"], {})[move["to"]] = move["probability"]

    def listed(shares: dict[str, float]) -> str:
        return ", ".join(f"{state} {percent(share)}" for state, share in list(shares.items())[:_MOST_TARGETS])

    rows = [f"{state}: {listed(shares)}" for state, shares in targets.items()]
    return Bullets([f"First step: {listed(overview.initial)}", *rows])


def _orders(scores: list[dict[str, Any]]) -> Block:
    rows = [
        [
            f"{each['kind'].replace('_', ' ')} of order {each['order']}",
            f"{each['parameters']:,}",
            f"{each['held_out']:.4f}",
            f"{each['bic']:,.0f}",
            ", ".join(f"{weight:.2f}" for weight in each["weights"] or ()) or NOTHING,
        ]
        for each in scores
    ]
    return Table(["Model", "Parameters", "Held out", "BIC", "Lag weights"], rows)
