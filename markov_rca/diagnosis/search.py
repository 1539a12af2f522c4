"""Finding the one fault that explains a window best: screen them all, fit the best, then locate those."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from markov_rca.diagnosis import constants, faults, hypotheses
from markov_rca.diagnosis.conditions import conditional_steps
from markov_rca.diagnosis.effects import Effect
from markov_rca.diagnosis.evidence import Evidence
from markov_rca.diagnosis.faults import FaultModel
from markov_rca.diagnosis.features import SESSION, Features
from markov_rca.diagnosis.fit import Fit
from markov_rca.diagnosis.hints import Hints
from markov_rca.diagnosis.likelihood import likelihoods, screen
from markov_rca.diagnosis.localisation import locate
from markov_rca.diagnosis.null_model import NullModel, Totals, fit_null_model
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Grid, Subgroup

_VARIED, _SHORTLIST, _LOCATED = 6, 16, 3
# Sessions hit. Some corner of any window holds a few odd ones.
_FEWEST_IN_PART, _FEWEST_ENDED = 4, 10
_OF_THE_LOG = ("tracking_lost", "duplicate", "renamed")
_TELLING_FEATURES = 24


class Search:
    def __init__(self, sessions: Sessions, evidence: Evidence) -> None:
        self._hints = Hints.of(evidence, sessions)
        self._conditional = {
            step: 0.0 for step in self._hints.steps if step.route or step.property
        } | conditional_steps(sessions)
        features = Features(sessions, [*self._conditional, *self._hints.steps])
        self.null = fit_null_model(sessions, features)
        self._grid = Grid(sessions, features.matrix)
        self._events = max(1, len(hypotheses.reached_events(self.null)))

    def ranked(self, null: NullModel, least: float | None) -> list[Fit]:
        """The best fit for each of a few events, best first. Empty if all are plainly under `least`."""
        fits = self._fits(null, self._shortlist(null, least))
        if not fits or (least is not None and max(fit.score for fit in fits) <= least):
            return []
        rivals = [fit.effect for fit in _best_of_each(fits, lambda fit: fit.effect)[:_SHORTLIST]]
        located: list[Fit] = []
        for fit in _best_of_each(fits, _place)[:_LOCATED]:
            has_single = any(each.fault.event and each.score > 0.5 * fit.score for each in located)
            if has_single and fit.score < 0.7 * max(_bounded(each, each.score) for each in located) - 2:
                break
            # A fault beside the true one is found in much the same place, so the leader's may suit a rival.
            own = [
                each
                for each in dict.fromkeys([fit.effect, *rivals])
                if each.fault.event == fit.fault.event or not located
            ]
            located = [each for each in located if _place(each) != _place(fit)] + self._located(fit, own)

        def pooled(fit: Fit) -> Fit:
            """The odds for an event are those of all its faults, in the subgroup where they are highest."""
            scores: dict[Subgroup, dict[FaultModel, float]] = defaultdict(dict)
            for each in sorted((*fits, *located), key=lambda each: each.score):  # the cheapest way stays
                if _place(each) == _place(fit):
                    scores[each.subgroup][each.fault] = each.score
            return replace(
                fit,
                score=_bounded(fit, max(np.logaddexp.reduce([*each.values()]) for each in scores.values())),
            )

        # Of an event's faults, one that describes the change goes before one that only leaves room for it.
        located.sort(
            key=lambda fit: (
                -_bounded(fit, fit.score)
                * (1 if fit.likelihood.explained >= constants.LEAST_EXPLAINED or fit.score < 0 else 0.6)
            )
        )
        return sorted(map(pooled, _first_of_each(located, _place, 1)), key=lambda fit: -fit.score)

    def relocated(self, fit: Fit, null: NullModel, least: float) -> Fit:
        """The same fault against other controls, if it has that score there."""
        effects = _effects(null, [fit.fault])
        fits = self._fits(null, [(each, fit.subgroup) for each in effects])
        return next((each for own in fits if own.score > least for each in self._located(own, effects)), fit)

    def _shortlist(self, null: NullModel, least: float | None) -> list[tuple[Effect, Subgroup]]:
        grid, totals = self._grid, null.grid_totals(self._grid)
        taken = {each for known in null.known for each in _claims(known.effect.fault)}

        def untaken(effects: list[Effect]) -> list[Effect]:
            return [each for each in effects if taken.isdisjoint(_claims(each.fault))]

        def screened(effects: list[Effect]) -> np.ndarray:
            priors = np.stack([self._log_prior(null, each, totals) for each in effects], axis=1)
            return screen(null, totals, grid.is_segment, effects) + priors - grid.costs[:, None]

        hinted = {each.event or 0 for each in self._hints.steps}
        singles = hypotheses.single_faults(null, totals, grid.costs, self._conditional, hinted)
        effects = untaken(_effects(null, [*singles, *hypotheses.paired_faults(null, totals, grid.costs)]))
        if not effects:
            return []
        scores = screened(effects)
        fallen = set(hypotheses.fallen_events(null, totals, grid.costs + (least or 0))) - taken
        free = untaken(_effects(null, hypotheses.free_changes(null, totals, taken)))
        if least is not None and scores[0].max() < least and not (fallen or free or self._hints.suspected):
            return []

        leading = [effects[at] for at in _in_order(scores)[:_VARIED]]
        near = fallen | hypotheses.events_before(null, [each.fault for each in leading[:2]])
        leading += [
            each
            for each in effects
            if each.fault.event in near
            and each.fault.kind in ("blocked", "dead_end", "error", "tracking_lost")
            and not each.fault.step.route
        ]
        if more := _effects(
            null,
            [
                each
                for effect in dict.fromkeys(leading)
                for each in faults.variants(effect.fault, null.sessions.is_batched[effect.fault.event or 0])
            ],
        ):
            effects, scores = effects + more, np.concatenate([scores, screened(more)], axis=-1)
        order = _in_order(scores)
        chosen = _first_of_each(order, lambda at: (effects[at].fault.kind, effects[at].fault.step), 3)[
            :_SHORTLIST
        ]
        chosen += _first_of_each(
            [at for at in order if effects[at].fault.event in fallen], lambda at: effects[at].fault.event, 2
        )
        trials = [
            (effects[at], grid.subgroups[group])
            for at in chosen
            for group in (0, scores[..., at].sum(axis=0).argmax())
        ]
        trials += [(each, Subgroup()) for each in free]
        trials += [(each, subgroup) for each in effects for subgroup in self._hints.subgroups_for(each.fault)]
        alerted = [each for each in effects if each.fault.event in self._hints.alerted]
        return trials + [(each, subgroup) for each in alerted for subgroup in self._hints.segments]

    def _located(self, fit: Fit, effects: list[Effect]) -> list[Fit]:
        null, sessions = fit.null, fit.null.sessions
        edit = fit.effect if _is_edited(fit) and not fit.fault.growth else None
        where = locate(null, edit, _weights(fit), fit.subgroup)
        if fit.fault.growth:
            where = replace(where, subgroup=replace(where.subgroup, segment=(), cost=where.timing.cost))
        fits = self._fits(null, [(each, where.subgroup) for each in effects])
        # An onset in the lead-up's first hours only says that the change is at least that old.
        is_undated = sessions.has_day_before and where.timing.onset < min(
            0.9 * sessions.first_minute.min(), -constants.LATEST_ALERT_MINUTES
        )
        return [
            replace(
                each,
                timing=where.timing,
                is_undated=bool(is_undated),
                examples=where.clearest,
                by_session=where.log_bayes_factor,
            )
            for each in fits
        ]

    def _fits(self, null: NullModel, trials: Iterable[tuple[Effect, Subgroup]]) -> list[Fit]:
        batches: dict[tuple[Subgroup, float], dict[Effect, None]] = defaultdict(dict)
        for effect, subgroup in trials:
            batches[subgroup, subgroup.cost][effect] = None
        fits = []
        for (subgroup, cost), batch in batches.items():
            totals = null.totals(subgroup)
            fewest = _FEWEST_ENDED if subgroup.until else _FEWEST_IN_PART * (subgroup != Subgroup())
            # No fault that removes an event is claimed unless its count fell.
            fell = totals.observed[0] < totals.expected[0]
            effects = [
                each
                for each in batch
                if fell[each.anchor] or each.fault.step.event is None or each.removed[each.anchor] < 0.01
            ]
            if not (effects and totals.sessions[0]):
                continue
            for effect, likelihood in zip(effects, likelihoods(null, totals, subgroup, effects), strict=True):
                score = likelihood.log_bayes_factor + float(self._log_prior(null, effect, totals)[0]) - cost
                fit = Fit(effect, subgroup, null, totals, likelihood, score)
                if fit.hits >= fewest and not (subgroup.segment and effect.fault.growth):
                    fits.append(fit)
        return fits

    def _log_prior(self, null: NullModel, effect: Effect, totals: Totals) -> np.ndarray:
        """(subgroups,)"""
        fault, reach = effect.fault, totals.expected[:, effect.anchor] + 0.1
        if self._hints.subgroups_for(fault):
            return np.full(len(reach), np.log(fault.odds * constants.SUSPECTED_ODDS))
        odds = np.log(fault.odds / self._events) - self._conditional.get(fault.step, 0)
        odds += np.log(constants.ALERT_ODDS) * (fault.event in self._hints.alerted)
        # Outages are mended, so what has lasted is more likely a change in the log.
        odds += np.log(constants.OLD_HARMLESS_ODDS) * (not null.fits_drift and fault.kind in _OF_THE_LOG)
        # There are many corners that few sessions reach, and an incident seldom begins in one.
        return odds + 3 * np.log(reach / (reach + min(constants.SMALL_REACH, totals.sessions[0] / 10)))


def _effects(null: NullModel, some: Iterable[FaultModel]) -> list[Effect]:
    return list(filter(None, map(null.editor.effect, some)))


def _is_edited(fit: Fit) -> bool:
    """Its edit describes the sessions that it hit or added."""
    return fit.likelihood.explained >= 0.25


def _weights(fit: Fit) -> np.ndarray:
    """(features,) the log of the rate with the fault over that without, for those that tell most."""
    usual, size = fit.totals.expected[0], fit.totals.sessions[0]
    if _is_edited(fit):
        faulty = usual + size * max(fit.likelihood.strength, 0.7) * fit.effect.change(fit.totals.mean[0])
    else:
        faulty = np.where(fit.likelihood.error.any(axis=0), fit.totals.observed[0], usual)
    ratio = np.log((faulty.clip(0) + 0.5) / (usual + 0.5))
    ratio[SESSION] = 0
    information = (faulty - usual) * ratio
    least = max(np.sort(information)[-_TELLING_FEATURES:][0], 0.03 * information.max())
    return ratio * (information >= least)


def _bounded(fit: Fit, score: float) -> float:
    """Totals are normal only where many sessions make them. So the sessions, taken one by one, must agree."""
    most = fit.score - fit.likelihood.log_bayes_factor + 1.2 * fit.by_session + 2
    return float(score if most >= max(constants.SOLID_SCORE, score / 5) else min(score, most))


def _place(fit: Fit) -> Hashable:
    return fit.fault.event, fit.fault.kind == "traffic"


def _claims(fault: FaultModel) -> set[Hashable]:
    """No two faults are of one event, and no two of every event are of one kind."""
    return {fault.kind} if fault.event is None else {fault.event, fault.related or fault.event}


def _in_order(scores: np.ndarray) -> list[int]:
    """The effects, by their better rank in the two screens."""
    ranks = np.argsort(np.argsort(-scores.max(axis=1), axis=1, kind="stable"), axis=1)
    return np.argsort(np.minimum(ranks[0], 1.5 * ranks[1] + 0.1), kind="stable").tolist()


def _best_of_each(fits: list[Fit], key: Callable[[Fit], Hashable]) -> list[Fit]:
    return _first_of_each(sorted(fits, key=lambda fit: -fit.score), key, 1)


def _first_of_each[Item](items: list[Item], key: Callable[[Item], Hashable], most: int) -> list[Item]:
    seen: Counter[Hashable] = Counter()
    kept = []
    for each in items:
        seen[key(each)] += 1
        kept += [each] * (seen[key(each)] <= most)
    return kept
