"""Whole journeys: who converts, which steps it hangs on, what a change would do, and the kinds of visit."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import altair as alt
import pandas as pd
import streamlit as st

from markov_rca.analysis.journeys import paths_of_sessions
from markov_rca.analysis.periods import PeriodReader, choose_baseline
from markov_rca.analysis.reading import read_window
from markov_rca.analysis.request import LONGEST_WINDOW
from markov_rca.dashboard import link
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.flow import STEPS, Routes, draw_flows
from markov_rca.dashboard.markup import show_sections, show_template
from markov_rca.dashboard.selection import Selection, select
from markov_rca.dashboard.widgets import show_chart
from markov_rca.errors import InputError
from markov_rca.journeys.overview import Explorer, Overview, Scenario
from markov_rca.journeys.routes import count_routes, onward
from markov_rca.journeys.staleness import why_stale
from markov_rca.journeys.visit_model import kind_shares
from markov_rca.journeys.visits import EVENTS_READ, visits_in
from markov_rca.markov.chain.sequences import Sequences
from markov_rca.markov.window import Window
from markov_rca.reporting import figures, palette
from markov_rca.reporting.blocks import Paragraph, Section, Table, paired_bars
from markov_rca.reporting.chain import (
    STEPS_HINT,
    in_a_sentence,
    scenario_sentence,
    steps_table,
)
from markov_rca.reporting.text import markdown_text, visible
from markov_rca.store.visit_models import load_stored_model
from markov_rca.values import Scope

_MOST_EVENTS = 500_000
_MOST_STEPS = 15
_MOST_CHOICES = 500
_WIDTH = 200


def show(context: Context) -> None:
    if (selection := select(context, timedelta(days=1))) is None:
        return
    selection.check_window()
    window, baseline, why = _periods(context, selection, repr([selection, link.get("baseline")]))
    paths = paths_of_sessions(window)
    explorer = Explorer(paths.sequences)
    wanted = selection.settings(context).goals
    goal = next((each for each in wanted if each in explorer.commonest), None if wanted else explorer.goal)
    if goal and goal != explorer.goal:
        explorer = Explorer(paths.sequences, goal)
    explorer.goal = goal
    overview = explorer.overview(_MOST_STEPS)

    st.subheader(markdown_text(in_a_sentence(overview)), anchor=False)
    st.caption(markdown_text(" ".join([*paths.notes, why])))
    if goal is None:
        lack = f"No session here reaches {figures.either(wanted)}. " if wanted else ""
        st.info(markdown_text(f"{lack}Choose a Goal to see which steps lead to it."))
    periods = [("Now", window), *([("Baseline", baseline)] if baseline else [])]
    _show_routes(periods, goal or next(iter(wanted), None), context.zone)
    if overview.conversion:
        chances, trial = st.columns(2, gap="large")
        with chances:
            _chances(overview)
        with trial:
            _what_if(paths.sequences, overview, repr(selection))
    hint = STEPS_HINT if overview.conversion else ""
    sections = [Section("The commonest steps", [steps_table(overview.counted)], hint)]
    if not selection.is_upload:
        sections.append(_kinds(context, selection.scope, window))
    show_sections(sections, "journeys")


@st.cache_resource(ttl=timedelta(minutes=5), max_entries=4, show_spinner="Reading the events")
def _periods(_context: Context, _selection: Selection, question: str) -> tuple[Window, Window | None, str]:
    """The window, the baseline that an analysis would choose, and the reason for it."""
    source, span = _selection.source, _selection.span
    if span.length > LONGEST_WINDOW:
        gap = _selection.settings(_context).session_gap
        window = read_window(source, _selection.scope, span, gap, None, _MOST_EVENTS, _selection.segment)
        baseline, reason = None, "the window is longer than a week"
    else:
        reader = PeriodReader(source, _selection.request(_context), _MOST_EVENTS)
        choice = choose_baseline(reader, window := reader.window())
        baseline, reason = choice.baseline, choice.reason
    if not window.events:
        raise InputError(_selection.why_empty())
    if not _has_sessions(window):
        raise InputError("No session begins in this window. Widen it with From and Until.")
    if baseline and _has_sessions(baseline):
        return window, baseline, f"Baseline: {figures.sentence(reason)}"
    return window, None, f"There is no baseline: {'no session begins in it' if baseline else reason}."


def _has_sessions(window: Window) -> bool:
    return bool((window.sample.inside & window.sample.is_first).any())


def _show_routes(periods: list[tuple[str, Window]], goal: str | None, zone: ZoneInfo) -> None:
    for end in dict.fromkeys([None, goal]):
        routes = []
        for name, window in periods:
            sequences = paths_of_sessions(window).sequences
            counts, sessions = count_routes(sequences, STEPS, end), int(sequences.is_first.sum())
            whom = f"{counts.total():,} of " * bool(end) + figures.counted(sessions, "session")
            when = figures.stretch(window.span.start, window.span.end, zone)
            routes.append(Routes(f"{name}: {when}, {whom}", counts, sessions))
        if any(each.counts for each in routes):
            st.markdown(f"##### {f'Routes to {markdown_text(end)}' if end else 'The commonest routes'}")
            hint = (
                f"Each session's {'last' if end else 'first'} {STEPS} steps, leaving out returns to a step."
            )
            show_template("flows", f"routes {bool(end)}", flows=draw_flows(routes, bool(end)), hint=hint)


def _chances(overview: Overview) -> None:
    st.markdown(
        f"##### The share of sessions that go on to {markdown_text(overview.goal or '')}, after each step"
    )
    steps = pd.DataFrame(
        [(visible(step.state), step.goal_from_here) for step in overview.counted], columns=["step", "chance"]
    ).dropna()
    bars = alt.Chart(steps, height=alt.Step(24)).encode(
        x=alt.X("chance:Q", title=None, axis=alt.Axis(format="%", tickCount=5)),
        y=alt.Y("step:N", title=None, sort="-x"),
        tooltip=["step:N", alt.Tooltip("chance:Q", format=".1%")],
    )
    show_chart(bars.mark_bar(color=palette.CALM))


def _what_if(sequences: Sequences, overview: Overview, question: str) -> None:
    """From the counted sessions, like the table below it. `question` keeps it from outliving its window."""
    st.markdown("##### What if")
    on_the_way = [step for step in overview.counted if step.visited_given_goal]
    on_the_way.sort(key=lambda step: -(step.visited_given_goal or 0) * (step.goal_from_here or 0))
    sources = [step.state for step in on_the_way]
    if not sources or not overview.goal:
        st.info("No common step comes before the goal.")
        return
    with st.container(horizontal=True):
        source = st.selectbox("After", sources, format_func=visible, width=_WIDTH)
        targets = onward(sequences, source, overview.goal)
        choices = list(targets)[:_MOST_CHOICES]
        first = next((at for at, each in enumerate(choices) if targets[each].stayed), 0)  # one that can rise
        target = st.selectbox("users go on to", choices, first, format_func=visible, width=_WIDTH)
    split = targets[target]
    now = round(100 * split.share)
    key = f"move {source} {target} {overview.goal} {now} {question}"
    share = st.slider(f"this often (now {now}%)", 0, 100, now, format="%d%%", key=key)
    if share != now:
        before, after = split.conversion_at(split.share), split.conversion_at(share / 100)
        moves = [(source, target, share / 100)]
        scenario = Scenario(moves=moves, removed=[], before=before, after=after, counted=None)
        st.info(markdown_text(scenario_sentence(scenario, overview)))
    st.caption(
        markdown_text(
            f"Of the {split.went_on:,} sessions that take {source} and also {target}, "
            f"{split.went_on_converted:,} reach {overview.goal}. Of the {split.stayed:,} that do not, "
            f"{split.stayed_converted:,} do. The slider moves sessions from one group to the other."
        )
    )


def _kinds(context: Context, scope: Scope, window: Window) -> Section:
    title = "Kinds of visit"
    with context.store.reading() as connection:
        stored = load_stored_model(connection, scope)
    if stored is None:
        how = f"With the hmm extra, this learns them: {context.command('retrain')}"
        return Section(title, [Paragraph(f"None have been learnt here yet. {how}")])
    model, visits = stored.model, visits_in(window, EVENTS_READ)
    if reason := why_stale(model, visits):
        return Section(title, [Paragraph(f"Their model does not fit this period: {reason}.")])
    now = kind_shares(model.expected_moves(visits))
    shares = [(kind.share, share) for kind, share in zip(model.kinds, now, strict=True)]
    rows = [
        [kind.name, ", ".join(kind.typical_events), *map(figures.percent, pair)]
        for kind, pair in zip(model.kinds, shares, strict=True)
    ]
    table = Table(["Kind", "Typical events", "Usually", "Now"], rows, 2, bars=paired_bars(2, shares))
    until = figures.day(stored.learnt_until, context.zone)
    return Section(
        title, [table], f"Shares of all events. Learnt from {model.visits:,} visits up to {until}."
    )
