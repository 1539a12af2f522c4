"""Whole journeys: who converts, which steps it hangs on, what a change would do, and the kinds of visit."""

from datetime import timedelta

import altair as alt
import pandas as pd
import streamlit as st

from markov_rca.analysis.journeys import paths_of_sessions, read_sessions
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.markup import show_sections
from markov_rca.dashboard.widgets import pick_scope, pick_span, show_chart
from markov_rca.journeys.overview import Explorer, Overview, likeliest
from markov_rca.journeys.staleness import why_stale
from markov_rca.journeys.visit_model import kind_shares
from markov_rca.journeys.visits import EVENTS_READ, visits_in
from markov_rca.markov.states import EXIT_NAME
from markov_rca.markov.window import Window
from markov_rca.reporting import figures, palette
from markov_rca.reporting.blocks import Paragraph, Section, Table, paired_bars
from markov_rca.reporting.chain import (
    STEPS_HINT,
    in_a_sentence,
    misfit_sentence,
    scenario_sentence,
    steps_table,
)
from markov_rca.reporting.text import markdown_text, visible
from markov_rca.store.visit_models import load_stored_model
from markov_rca.values import Scope, Span

_MOST_EVENTS = 500_000
_MOST_STEPS = 15
_MOST_CHOICES = 500
_WIDTH = 200


def show(context: Context) -> None:
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        scope = pick_scope(context.events.scopes())
        extent = context.events.extent(scope)
    if extent is None:
        st.info("There are no events here yet.")
        return
    # On the hour, so that a live log does not move the suggestion under the reader's hand.
    end = extent.end.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    with controls:
        span = pick_span(st.session_state.get("span") or Span(end - timedelta(days=1), end), context.zone)
    window = _sessions(context, scope, span)
    paths = paths_of_sessions(window)
    guess = Explorer(paths.sequences)
    with controls:
        goal = _pick_goal(guess, context.settings.analysis.goals)
    explorer = guess if goal == guess.goal else Explorer(paths.sequences, goal)
    overview = explorer.overview(_MOST_STEPS)

    st.subheader(markdown_text(in_a_sentence(overview)), anchor=False)
    for note in paths.notes:
        st.caption(markdown_text(note))
    if goal is None:
        st.info("Choose a goal to see which steps lead to it.")
    elif overview.conversion:
        chances, trial = st.columns(2, gap="large")
        with chances:
            _chances(overview)
        with trial:
            _what_if(explorer, overview)
    hint = STEPS_HINT if overview.conversion else ""
    steps = Section("The commonest steps", [steps_table(overview.counted)], hint)
    show_sections([steps, _kinds(context, scope, window)], "journeys")


@st.cache_resource(ttl=timedelta(minutes=5), max_entries=4, show_spinner="Reading the events")
def _sessions(_context: Context, scope: Scope, span: Span) -> Window:
    return read_sessions(_context.events, scope, span, _context.settings.analysis.session_gap, _MOST_EVENTS)


def _pick_goal(guess: Explorer, configured: tuple[str, ...]) -> str | None:
    events = guess.commonest
    goal = next((each for each in configured if each in events), guess.goal)
    choices = sorted({*events[:_MOST_CHOICES], *filter(None, [goal])})
    return st.selectbox("Goal", choices, choices.index(goal) if goal else None, visible, width=_WIDTH)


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


def _what_if(explorer: Explorer, overview: Overview) -> None:
    st.markdown("##### What if")
    on_the_way = [step for step in overview.counted if step.visited_given_goal]
    sources = [step.state for step in sorted(on_the_way, key=lambda step: -(step.visited_given_goal or 0))]
    if not sources:
        st.info("No common step comes before the goal.")
        return
    with st.container(horizontal=True):
        source = st.selectbox("After", sources, format_func=visible, width=_WIDTH)
        targets = likeliest(explorer.to_goal.predict(source))
        # Only a step that leads two ways has anything to shift.
        choices = sorted(targets, key=lambda target: target == EXIT_NAME)[:_MOST_CHOICES] * (len(targets) > 1)
        target = st.selectbox("users go on to", choices, format_func=visible, width=_WIDTH)
    if target is not None:
        now = round(100 * targets[target])
        share = st.slider(
            f"this often (now {now}%)", 0, 100, now, format="%d%%", key=f"move {source} {target}"
        )
        if share == now:
            st.caption("Move the slider to see what it would do to conversion.")
        else:
            scenario = explorer.what_if({(source, target): share / 100}, ())
            st.info(markdown_text(scenario_sentence(scenario, overview)))
    if overview.misfit:
        st.warning(markdown_text(misfit_sentence(overview)))


def _kinds(context: Context, scope: Scope, window: Window) -> Section:
    title = "Kinds of visit"
    with context.store.reading() as connection:
        stored = load_stored_model(connection, scope)
    if stored is None:
        how = "With the hmm extra, markov-rca retrain learns them, and markov-rca serve does so daily."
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
