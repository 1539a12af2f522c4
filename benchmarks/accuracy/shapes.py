"""Shapes of change beyond the plain faults. Each edits a real log, and says what a right report holds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.accuracy.editing import Editor, later
from benchmarks.accuracy.logs import Unfit
from benchmarks.accuracy.sessions import HOUR, MINUTE, MISSING, in_segment
from benchmarks.accuracy.truth import HARMLESS, STOPPING, Case

Shape = Callable[[Editor], Case]
_LOSS = STOPPING | {"other"}
_NO_LOSS = HARMLESS | {"other"}


def _blocked(log: Editor, event: str, hit: pd.Series, **expected: object) -> Case:
    return log.case([log.cut(hit)], hit, log.like(event), _LOSS, is_loss=True, **expected)


# Nothing is lost.


def inserted(log: Editor) -> Case:
    """A new step comes a second before an old one."""
    event = log.step(share=1)
    hit = log.hits(event, 1)
    parts = [log.rows, later(log.rows[hit], -1).assign(event=log.new_name)]
    return log.case(parts, hit, {event}, {"inserted"}, is_harmless=True, newcomer=log.new_name)


def reordered(log: Editor) -> Case:
    """Two steps swap places."""
    first, second, hit = log.link()
    names = log.rows["event"].mask(hit, first).mask(hit.shift(-1, fill_value=False), second)
    return log.case([log.rows.assign(event=names)], hit, {first, second}, {"reordered"}, is_harmless=True)


def looping(log: Editor) -> Case:
    """Users take two steps twice more, and go on."""
    first, second, hit = log.link()
    parts = [log.delayed(hit.shift(fill_value=False).mask(log.rows["opens"], False) * 20.0)]
    tries = parts[0][hit]
    parts += [later(tries, 4 * (n + 1)).assign(event=name) for n, name in enumerate([first, second] * 2)]
    return log.case(parts, hit, {first, second}, {"looping"}, is_harmless=True)


def all_renamed(log: Editor) -> Case:
    """Events are paths, and every path gains a slash or a prefix."""
    log.rewrite(lambda events: events.assign(event="/" + events["event"].str.replace(r"\W", "-", regex=True)))
    log.healthy = replace(log.healthy, goals=tuple(f"/{goal}" for goal in log.healthy.goals))
    before, after = log.pick(("", "/"), ("/en", ""), ("", ".html"))
    names = log.rows["event"].mask(log.is_on, before + log.rows["event"] + after)
    return log.case([log.rows.assign(event=names)], log.is_on, {None}, {"renamed"}, is_harmless=True)


def alarming_name(log: Editor) -> Case:
    """A step is renamed, and its new name reads like an error's."""
    event = log.step(share=1)
    hit, name = log.hits(event, 1), event + log.pick("_multimedia", "_failsafe", "_error_free", "_500")
    rows = log.rows.assign(event=log.rows["event"].mask(hit, name))
    return log.case([rows], hit, {event}, {"renamed"}, is_harmless=True)


def split_name(log: Editor) -> Case:
    """A step is logged under any of three new names."""
    event = log.step(share=1)
    hit = log.hits(event, 1)
    names = log.rows["event"].mask(hit, log.random.choice([f"{event}_{end}" for end in "abc"], len(hit)))
    return log.case([log.rows.assign(event=names)], hit, {event}, _NO_LOSS, is_harmless=True)


def merged_names(log: Editor) -> Case:
    """A step is logged under the name of another."""
    event = log.step(share=1, is_goal=False)
    other = log.step(log.rows["event"] != event, share=1, is_goal=False)
    hit = log.hits(event, 1)
    rows = log.rows.assign(event=log.rows["event"].mask(hit, other))
    return log.case([rows], hit, {event, other}, _NO_LOSS, is_harmless=True)


def shortcut(log: Editor) -> Case:
    """Users skip a step, but only when they come from one other."""
    first, second, hit = log.link()
    hit &= ~log.rows["opens"].shift(-1, fill_value=True)
    if second in log.healthy.goals:
        raise Unfit
    return log.case([log.rows[~hit]], hit, {first, second}, _NO_LOSS, is_harmless=True)


def second_try(log: Editor) -> Case:
    """A step fails once, with a new event. Users go back, and it works."""
    event = log.step(log.wait > 0)
    hit = log.first(log.hits(event) & (log.wait > 0))
    tries = log.rows[hit]
    parts = [
        log.delayed(hit * 10.0),
        tries.assign(event=log.new_name),
        later(tries, 5).assign(event=tries["back1"]),
    ]
    return log.case(parts, hit, {event}, is_harmless=True, newcomer=log.new_name)


def new_ids(log: Editor) -> Case:
    """Users get a new id at one step, as when a cookie is lost between domains."""
    event = log.step(~log.rows["opens"])
    hit = log.hits(event) & ~log.rows["opens"]
    rows = log.rows.assign(user=log.rows["user"].mask(log.running(hit) > 0, log.rows["user"] + "b"))
    return log.case([rows], hit, {event, *log.neighbours(event, "before")}, is_harmless=True)


def late_stamps(log: Editor) -> Case:
    """One event is stamped when its batch is sent, five to ten minutes late."""
    event = log.step(share=1)
    hit = log.hits(event, 1)
    return log.case(
        [later(log.rows, hit * log.random.uniform(300, 600, len(hit)))], hit, {event}, is_harmless=True
    )


# Users are stopped at one step.


def stopped(log: Editor) -> Case:
    """Nobody reaches a goal, since the window began or up to a day before, and it is alerted."""
    log.onset = log.healthy.start - HOUR * log.pick(0, 0, 6, 24)
    goal = log.step(share=1, is_goal=True)
    return _blocked(log, goal, log.hits(goal, 1), alert=goal)


def outcome(log: Editor) -> Case:
    """A step has always ended in another outcome 4% of the time. Now it does in 30% to 60%."""
    share = log.random.uniform(0.3, 0.6)
    event = log.step(share=share)

    def edit(events: pd.DataFrame) -> pd.DataFrame:
        is_hit = (events["event"] == event) & (log.random.random(len(events)) < 0.04)
        since = events["timestamp"] - events["timestamp"].where(is_hit).groupby(events["user"]).ffill()
        return events.assign(event=events["event"].mask(is_hit, log.new_name))[is_hit | ~(since < HOUR)]

    log.rewrite(edit)
    hit = log.hits(event, share)
    parts = [log.cut(hit), log.rows[log.first(hit)].assign(event=log.new_name)]
    return log.case(parts, hit, log.like(event), _LOSS, is_loss=True, newcomer=log.new_name)


def ramp(log: Editor) -> Case:
    """The share that fails climbs from nothing to all through the window."""
    log.onset, length = log.healthy.start, log.healthy.end - log.healthy.start
    event = log.step(share=0.5)
    hit = log.hits(event, (log.rows["timestamp"] - log.onset) / length)
    return _blocked(log, event, hit, latest_onset=log.onset + length / 3)


def fading(log: Editor) -> Case:
    """All fail at first, and ever fewer until the window ends."""
    event = log.step(share=0.5)
    left = (log.healthy.end - log.rows["timestamp"]) / (log.healthy.end - log.onset)
    return _blocked(log, event, log.hits(event, left))


def intermittent(log: Editor) -> Case:
    """On for 20 to 45 minutes, and off for as long."""
    is_on = (log.rows["timestamp"] - log.onset) // (MINUTE * log.pick(20, 20, 30, 45)) % 2 == 0
    event = log.step(is_on, share=1)
    return _blocked(log, event, log.hits(event, 1) & is_on, course="intermittent")


def sent_back(log: Editor) -> Case:
    """Users are thrown back to where they came in, repeat their first steps, and leave."""
    event = log.step(log.age > 0)
    hit = log.hits(event) & (log.age > 0)
    thrown = log.age.where(log.first(hit)).groupby(log.rows["session"]).transform("max")
    again = thrown.notna() & (log.running(hit) == 0) & (log.rows.groupby("session").cumcount() < 3)
    again &= (log.rows["event"] != event) & ~log.rows["event"].isin(log.healthy.goals)
    parts = [log.cut(hit), later(log.rows[again], thrown[again])]
    return log.case(parts, hit, log.like(event), _LOSS, is_loss=True)


def works_once(log: Editor) -> Case:
    """A step works the first time in a session, and never again."""
    is_repeat = log.rows.duplicated(["session", "event"])
    event = log.step(is_repeat, share=1)
    return _blocked(log, event, log.hits(event, 1) & is_repeat)


def delayed_crash(log: Editor) -> Case:
    """A step works, and so does the next. Then the app crashes."""
    is_followed = log.rows.groupby("session").cumcount(ascending=False) >= 2
    event = log.step(is_followed)
    hit = log.hits(event) & is_followed
    events = {*log.like(event), *log.neighbours(event, "after")}
    return log.case([log.cut(hit.shift(2, fill_value=False))], hit, events, _LOSS, is_loss=True)


def slow_and_left(log: Editor) -> Case:
    """A step takes a minute longer, and four in ten do not wait."""
    event = log.step(~log.rows["opens"], share=0.6)
    hit = log.hits(event, 1) & ~log.rows["opens"]
    rows = log.delayed(hit * 60.0)[log.running(hit & log.hits(event, 0.4)) == 0]
    return log.case([rows], hit, log.like(event), _LOSS | {"slow"}, is_loss=True)


# Only some users are stopped.


def _blocked_for(log: Editor, segment: dict) -> Case:
    log.share = log.random.uniform(0.8, 1)
    is_member = in_segment(log.rows, segment)
    event = log.step(is_member)
    return _blocked(log, event, log.hits(event) & is_member, segment=segment, exposed=log.exposed(event))


def several_values(log: Editor) -> Case:
    """Three of the six commonest countries, or two of the four commonest media."""
    name, some, of = log.pick(("country", 3, 6), ("country", 3, 6), ("medium", 2, 4))
    values = log.random.choice(log.rows[name].value_counts().index[:of], some, replace=False)
    return _blocked_for(log, {name: sorted(values)})


def later_versions(log: Editor) -> Case:
    """Every version from 5.2 on."""
    shares = {"4.9": 0.08, "5.0": 0.17, "5.1": 0.25, "5.2": 0.2, "5.2.1": 0.14, "5.3": 0.1, "5.10": 0.06}
    log.add_attribute("app_version", shares)
    return _blocked_for(log, {"app_version": list(shares)[3:]})


def three_deep(log: Editor) -> Case:
    """One value of each of three attributes."""
    log.add_attribute("plan", {"free": 0.6, "plus": 0.3, "team": 0.1})
    common = {"device": "desktop", "browser": "Chrome", "country": "United States", "plan": "free"}
    common["device"] = log.pick("desktop", "mobile")
    return _blocked_for(
        log, {name: common[name] for name in log.random.choice(list(common), 3, False).tolist()}
    )


def missing_value(log: Editor) -> Case:
    """The users who have no value for an attribute."""
    log.add_attribute("plan", {"free": 0.4, "plus": 0.2, None: 0.4})
    return _blocked_for(log, {"plan": MISSING})


def step_property(log: Editor) -> Case:
    """One step carries a `method`, and those with `wallet` never happen."""
    event = log.step(share=0.4)
    log.add_attribute("method", {"card": 0.45, "wallet": 0.4, "invoice": 0.15})
    log.rewrite(lambda events: events.assign(method=events["method"].where(events["event"] == event)))
    hit = log.hits(event, 1) & (log.rows["method"] == "wallet")
    return _blocked(log, event, hit, segment={"method": "wallet"}, exposed=log.exposed(event))


def rollout(log: Editor) -> Case:
    """A version that crashes at one step spreads, from some hours before the alert."""
    log.onset = log.healthy.start - HOUR * log.pick(1, 2, 4)
    log.add_attribute("app_version", {"5.0": 0.3, "5.1": 0.7})
    began = log.rows.groupby("session")["timestamp"].transform("first")
    has_it = log.hits(None, 0.7 * ((began - log.onset) / (6 * HOUR)).clip(upper=1))
    log.rows["app_version"] = log.rows["app_version"].mask(has_it, "5.2")
    event = log.step(has_it, share=1)
    hit = has_it & (log.rows["event"] == event)
    return _blocked(log, event, hit, alert=event, segment={"app_version": "5.2"}, exposed=log.exposed(event))


# No one step.


def all_failing(log: Editor) -> Case:
    """Any step may fail."""
    hit = log.is_on & (log.wait > 0) & log.chance(log.random.uniform(0.15, 0.3))
    return log.case([log.cut(hit)], hit, {None}, _LOSS, is_loss=True)


def all_slow(log: Editor) -> Case:
    """Every step is 30 seconds slower."""
    hit = log.is_on & (log.wait > 0)
    return log.case([log.delayed(hit * 30.0)], hit, {None}, {"slow"}, latest_onset=log.onset + HOUR)


def expiring(log: Editor) -> Case:
    """Sessions die when they are one to three minutes old."""
    hit = log.is_on & (log.age > log.random.uniform(60, 180))
    return log.case([log.cut(hit)], hit, {None}, _LOSS, is_loss=True)


def dropped_rows(log: Editor) -> Case:
    """The collector loses a third to a half of all rows, at random."""
    hit = log.is_on & log.chance(log.random.uniform(0.33, 0.5))
    return log.case([log.rows[~hit]], hit, {None})


def silent_segment(log: Editor) -> Case:
    """Some users stop coming, or stop reporting."""
    segment = log.pick({"browser": "Safari"}, {"device": "mobile"}, {"medium": "organic"})
    hit = log.is_on & in_segment(log.rows, segment)
    kinds = {"traffic", "data_gap"}
    return log.case(
        [log.rows[~hit]], hit, {None}, kinds, is_loss=True, segment=segment, exposed=log.exposed(None)
    )


def old_surge(log: Editor) -> Case:
    """Traffic has doubled since long before the window, and the commonest event is alerted."""
    log.onset = log.healthy.start - 20 * HOUR
    hit = log.rows.groupby("session")["timestamp"].transform("first") >= log.onset
    crowd = later(log.rows[hit], log.random.uniform(0, 600, len(hit))[log.rows["session"][hit] - 1])
    parts = [log.rows, crowd.assign(user=crowd["user"] + "b")]
    alert = log.rows["event"].mode()[0]
    return log.case(parts, hit, {None}, {"traffic"}, alert=alert, latest_onset=log.healthy.start - HOUR)


def flood(log: Editor) -> Case:
    """One id makes three events in four."""
    event, seen = log.step(share=1), log.rows[log.is_seen]
    rows = later(seen.iloc[np.tile(np.arange(len(seen)), 3)], log.random.uniform(0, 60, 3 * len(seen)))
    rows = rows.assign(**{**seen.iloc[0].drop("timestamp"), "user": "u0b", "event": event})
    return log.case([log.rows, rows], log.is_on, {event, None}, {"bots"}, is_harmless=True)


OF_SEVERAL_VALUES = (several_values, later_versions, three_deep)
SHAPES: dict[str, Shape] = {
    shape.__name__: shape
    for shape in (
        *(inserted, reordered, looping, all_renamed, alarming_name, split_name, merged_names, shortcut),
        *(second_try, new_ids, late_stamps, stopped, outcome, ramp, fading, intermittent, sent_back),
        *(works_once, delayed_crash, slow_and_left, *OF_SEVERAL_VALUES),
        *(missing_value, step_property, rollout, silent_segment),
        *(all_failing, all_slow, expiring, dropped_rows, old_surge, flood),
    )
}
