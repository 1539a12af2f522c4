"""What a cause cost: the events observed among the sessions that it could hit, against those expected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.controls import own_drift
from markov_rca.diagnosis.effects import rescaled
from markov_rca.diagnosis.evidence import BASELINE, LEAD_UP, WINDOW, Evidence
from markov_rca.diagnosis.features import SESSION, Family
from markov_rca.diagnosis.findings import Change, Impact
from markov_rca.diagnosis.fit import Fit
from markov_rca.diagnosis.null_model import NullModel
from markov_rca.diagnosis.sessions import Rows
from markov_rca.diagnosis.subgroups import labels_of, profiles_in
from markov_rca.markov.states import FIRST_EVENT
from markov_rca.markov.window import Window
from markov_rca.values import to_ns

_MOVED_MOST = 3
_Z = 1.96


@dataclass(frozen=True)
class Cost:
    """What a cause did to each event's count. Arrays are (states,)."""

    change: np.ndarray
    variance: np.ndarray
    observed: np.ndarray
    in_window: float = 1.0  # the share of it that lies in the window
    since: int | None = None  # the minute from which it counts
    sessions: float = 0.0  # of the window, that were hit

    def is_clear_loss(self, states: list[int]) -> bool:
        return bool((self.change + 1.5 * _Z * np.sqrt(self.variance) < 0)[states].any())


def cost_of(fit: Fit, since: int, final: NullModel, evidence: Evidence, is_edited: bool) -> Cost:
    """The edit's prediction is the prior, and the counts correct it. `final` holds every fault found.

    The prior has a wide part too, so where the counts clearly differ from the edit, they decide.
    """
    sessions, effect, subgroup = fit.null.sessions, fit.effect, fit.subgroup
    until = sessions.minutes if subgroup.until is None else subgroup.until
    is_recent = profiles_in(subgroup.segment, sessions)[sessions.profile] & (sessions.period <= LEAD_UP)
    is_exposed = is_recent & (sessions.last_minute >= since) & (sessions.first_minute < until)
    scale = is_exposed / sessions.sampled_share[sessions.period]
    rows, size = sessions.rows, scale.sum()
    in_window = scale[sessions.in_window].sum() / max(size, 1e-9)
    is_before = subgroup.members(sessions) & (sessions.period == BASELINE)
    before = is_before / sessions.sampled_share[BASELINE] / max(in_window, 1e-9)
    counts = sparse.csr_array(
        (rows.copies.astype(float), (rows.session, rows.state)), shape=(len(sessions), len(sessions.states))
    )

    # The latest controls say best how often an event comes in a session that has it.
    weight = fit.null.weight / np.maximum(sessions.period, 1) ** 2
    usual, reached, squares = (
        weight @ each / weight.sum() for each in (counts, counts.sign(), counts.power(2))
    )
    design_effect = np.maximum(squares / np.maximum(usual, 1e-12), 1)

    def per_session(mean: np.ndarray) -> np.ndarray:
        features, reach = fit.null.features, reached.copy()
        reach[features.target[features.family == Family.REACH]] = mean[features.family == Family.REACH]
        return reach * np.where(reached > 0, usual / np.maximum(reached, 1e-12), 1)

    mean, strength = fit.totals.mean[0], fit.likelihood.strength
    lost, gained, examples = _edit_in_counts(fit, weight, usual)
    exposure = mean[effect.anchor] / max(
        (weight @ fit.null.features.matrix)[effect.anchor] / weight.sum(), 1e-9
    )
    # Sessions that it kept out of the log are counted back in, as far as the baseline had them.
    begun = size / max(1 + strength * effect.change(mean)[SESSION], 0.05)
    begun = min(begun, max(size, (1 + 3 * constants.TRAFFIC_DRIFT) * before.sum()))
    expected = begun * per_session(mean)
    predicted = is_edited * strength * (begun * gained * exposure - expected * rescaled(lost, exposure))

    others = _without(final, fit).totals(subgroup).mean[0]
    left = np.maximum(begun * per_session(others) + predicted, 0)
    misfit = scale @ counts - left
    by_period = fit.null.weight * (sessions.period == np.arange(len(sessions.is_covered))[:, None])
    drift = own_drift(
        by_period @ counts / design_effect, by_period.sum(axis=1), constants.COUNT_DRIFT, constants.MOST_DRIFT
    )
    # A good day has more of an event both among those who were spared and among those who were hit.
    sampling = design_effect / sessions.sampled_share[WINDOW]
    day = drift**2 + sampling * (fit.totals.inflation[0] - 1) / (expected + 1)
    noise = sampling * (left + 1) + day * left**2
    relative = (
        constants.COST_ERROR**2
        + (fit.likelihood.strength_error / strength) ** 2 / 2
        + design_effect / (examples + 1)
    )
    # Whatever the edit says, it may have stopped all that follows its event, or moved the event's own count.
    is_own = np.isin(np.arange(len(usual)), [fit.fault.event or 0, fit.fault.related or 0])
    follows = (
        rows.running(rows.state == fit.fault.event) > 0 if fit.fault.event else np.ones(len(rows), dtype=bool)
    )
    after = (
        np.bincount(rows.state, rows.copies * follows * weight[rows.session], len(usual))
        / weight.sum()
        / np.maximum(usual, 1e-12)
    )
    reach = np.where(is_own, np.maximum(expected, misfit), expected * after * (misfit < 0))
    errors = np.stack([relative * predicted**2, (1 + relative) * predicted**2 + (0.5 * reach) ** 2])
    is_free = not predicted.any()
    odds = (
        np.log([1e-9, 1] if is_free else [1, constants.MISFIT_ODDS])[:, None]
        - (misfit**2 / (noise + errors) + np.log(noise + errors)) / 2
    )
    belief = np.exp(odds - np.logaddexp(*odds))
    shared = errors + day * left * predicted
    estimates = predicted + shared / (noise + errors) * misfit
    change = (belief * estimates).sum(axis=0)
    spread = errors + day * predicted**2 - shared**2 / (noise + errors)
    variance = (belief * (spread + (estimates - change) ** 2)).sum(axis=0)
    change = np.where(is_own | (predicted > 0), change, change.clip(max=0))
    # A gain must show in the plain counts, and so must a loss beyond the edit's own.
    plain = np.stack(
        [size * per_session(replace(fit.null, known=()).totals(subgroup).mean[0]), before @ counts]
    )
    moved = scale @ counts - plain
    most = np.where(predicted > 0, moved.max(axis=0), moved.min(axis=0)).clip(0)
    change = change.clip(moved.min(axis=0).clip(max=0) + predicted.clip(max=0), most)
    variance += sampling * np.abs(change)

    observed = _observed(evidence, labels_of(subgroup.segment, sessions), since)
    hit = strength * begun * in_window * mean[effect.anchor] * effect.hit_share * (fit.fault.growth or 1)
    # A step's own property is on no other event, so the segment has no count of those.
    return Cost(
        np.minimum(change, observed),
        variance,
        observed * (np.nan if fit.fault.step.property else 1),
        in_window,
        since,
        hit,
    )


def _observed(evidence: Evidence, segment: Mapping[str, str | Sequence[str]], since: int) -> np.ndarray:
    """(states,) the segment's events, in the lead-up and the window."""
    counts = np.zeros(len(evidence.window.states))
    for sample in (each.sample for each in (evidence.window, evidence.lead_up) if each):
        is_counted = sample.inside & (sample.time >= to_ns(evidence.moment(since))) & sample.within(segment)
        counts += np.bincount(sample.state[is_counted], minlength=len(counts)) / sample.fraction
    return counts


def _without(null: NullModel, fit: Fit) -> NullModel:
    return replace(fit.null, known=tuple(each for each in null.known if each.effect.fault != fit.fault))


def _edit_in_counts(
    fit: Fit, weight: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(states,) the share of each event that the edit removes, its gain per session, and their examples."""
    sessions = fit.null.sessions
    holders = np.flatnonzero(fit.null.features.holders(fit.effect.anchor) * weight)
    if not len(holders):
        return 0 * usual, 0 * usual, 0 * usual
    chosen = holders[:: 1 + len(holders) // 5000]
    rows = sessions.rows_of(chosen)
    own = weight[chosen] * weight[holders].sum() / weight[chosen].sum() / weight.sum()

    def counted(rows: Rows) -> np.ndarray:
        return np.bincount(rows.state, rows.copies * own[rows.session % len(own)], len(usual))

    before, after = counted(rows), counted(fit.null.editor.edit(fit.fault, rows))
    if fit.fault.growth:
        after = before + fit.fault.growth * after
    lost = ((before - after) / np.maximum(usual, 1e-12)).clip(0, 1)
    return lost, (after - before).clip(0), np.abs(after - before) / own.mean()


def impacts_of(cost: Cost, evidence: Evidence, own: list[int], is_real: bool) -> list[Impact]:
    """On the goals, the alerted events and the cause's own; without goals or alerts, on those moved most."""
    states, whole = evidence.window.states, evidence.window.visits - evidence.baseline.visits
    asked = [*evidence.goal_states, *evidence.alerted_states]
    is_clear = cost.change**2 > _Z**2 * cost.variance
    moved = (
        np.argsort(-np.abs(cost.change * is_clear)[FIRST_EVENT:], kind="stable")[:_MOVED_MOST] + FIRST_EVENT
    )
    offered = [*own, *([] if evidence.goals or evidence.anomalies else moved[is_clear[moved]].tolist())]
    impacts = []
    for code in dict.fromkeys([*asked, *(each for each in offered if abs(cost.change[each]) >= 1)]):
        change, margin = float(cost.change[code]), _Z * float(np.sqrt(cost.variance[code]))
        impacts.append(
            Impact(
                event=states[code],
                change=round(change),
                low=np.floor(change - margin + 1e-6) + 0.0,
                high=np.ceil(change + margin - 1e-6) + 0.0,
                share=round(float(np.clip(change * cost.in_window / whole[code], 0, 1)), 3)
                if whole[code]
                else None,
                is_real=is_real,
                since=evidence.moment(cost.since or 0),
                observed=None if np.isnan(cost.observed[code]) else round(cost.observed[code]),
                expected=None
                if np.isnan(cost.observed[code])
                else round(cost.observed[code]) - round(change),
            )
        )
    return impacts


def impacts_of_volume(
    change: np.ndarray, variance: np.ndarray, evidence: Evidence, is_real: bool, since: int | None = None
) -> list[Impact]:
    """Of a cause that adds or removes whole sessions."""
    return impacts_of(
        Cost(change, variance, np.full(len(change), np.nan), since=since), evidence, [], is_real
    )


def changes_of(evidence: Evidence, is_covered: np.ndarray) -> list[Change]:
    """Each goal and alerted event against the baseline. Other weeks that differ more widen the range."""
    weeks = [(each, is_covered[period]) for period, each in evidence.periods.items() if period >= BASELINE]
    now = evidence.window.events_per_minute

    def scaled(week: Window, is_own: np.ndarray) -> np.ndarray:
        logged = evidence.as_long(week.events_per_minute)[is_own & is_covered[WINDOW]].sum() / max(
            week.events, 1
        )
        return week.visits * logged * (now.sum() + 1) / (now[is_own].sum() + 1)

    usual = np.stack([scaled(*each) for each in weeks])
    drift = np.maximum(
        constants.TRAFFIC_DRIFT**2 + constants.COUNT_DRIFT**2,
        np.log(usual + 3).var(axis=0, ddof=len(weeks) > 1),
    )
    sample = evidence.baseline.sample
    changes = []
    for code in dict.fromkeys([*evidence.goal_states, *evidence.alerted_states]):
        by_session = np.bincount(sample.session[(sample.state == code) & sample.inside])
        design_effect = (by_session**2).sum() / max(by_session.sum(), 1) or 1
        # The root of a Poisson count has a variance of 1/4. The baseline's grows as far as it was scaled up.
        scale = max(1, usual[0, code] / max(evidence.baseline.visits[code], 1))
        root = np.sqrt(usual[0, code] + 3 / 8)
        noise, spread = 3 * np.sqrt(design_effect * (1 + scale) / 4), 1.5 * np.sqrt(drift[code])
        low, high = (
            root - np.hypot(noise, root * -np.expm1(-spread)),
            root + np.hypot(noise, root * np.expm1(spread)),
        )
        changes.append(
            Change(
                event=evidence.window.states[code],
                is_goal=code in evidence.goal_states,
                observed=int(evidence.window.visits[code]),
                expected=round(usual[0, code], 1),
                low=np.floor(max(low, 0) ** 2),
                high=np.ceil(high**2),
            )
        )
    return changes
