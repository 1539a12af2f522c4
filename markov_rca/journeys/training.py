"""Learning the kinds of visit. Importing this needs the `hmm` extra."""

import re
from functools import partial
from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from markov_rca.journeys.visit_model import HiddenState, VisitModel
from markov_rca.journeys.visits import Visits, joined
from markov_rca.markov.goals import words_of

_STARTS = 4
_TRIAL_ROUNDS, _MOST_ROUNDS = 12, 150
_SETTLED = 2e-5  # the gain in log-likelihood an event, in one round
_DIGITS = 6
# Of the moves that stay on the site. Left free, the states come to mean single steps, such as "has just
# scrolled", which predict better and say nothing of what a visit is for.
LEAST_STAYING = 0.9
_MOST_TYPICAL = 4
_PURPOSES = {
    "buying": r"cart|basket|bag|check ?out|pay|payment|purchase|order|shipping|billing",
    "seeking help": r"help|support|faq|contact|chat|ticket|returns?",
    "searching": r"search|filter",
    "using an account": r"log ?in|sign ?(in|up)|register|account|profile|settings|password",
    "browsing": r"home|category|products?|items?|list|store|reviews?|browse|catalog(ue)?|shop",
}


class StickyHMM(CategoricalHMM):
    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        for kind, moves in enumerate(self.transmat_[:-1, :-1]):
            on_site, staying = moves.sum(), moves[kind]
            if staying < LEAST_STAYING * on_site:
                moves *= (1 - LEAST_STAYING) * on_site / (on_site - staying)
                moves[kind] = LEAST_STAYING * on_site


def train(visits: Visits, most_kinds: int) -> VisitModel:
    """Adds kinds for as long as they lower the BIC. The same visits always give the same model."""
    visits = joined([visits])  # drops the names that no event has
    symbols, random = _as_one_sequence(visits), np.random.default_rng(0)
    guess = partial(
        _first_guess, visits=visits, random=random, n_iter=_TRIAL_ROUNDS, tol=_SETTLED * len(visits)
    )

    best, best_bic = None, np.inf
    for kinds in range(1, min(most_kinds, len(visits.names)) + 1):
        trials = [guess(kinds).fit(symbols) for _ in range(_STARTS if kinds > 1 else 1)]
        model = max(trials, key=lambda trial: trial.monitor_.history[-1])
        model.monitor_.n_iter = model.n_iter = _MOST_ROUNDS
        parameters = kinds * (kinds + len(visits.names)) - 1
        bic = parameters * np.log(len(visits)) - 2 * model.fit(symbols).score(symbols)
        if bic >= best_bic:
            break
        best, best_bic = model, bic
    assert best is not None
    return _as_data(best, visits)


def _as_data(model: StickyHMM, visits: Visits) -> VisitModel:
    entry, moves, emissions = model.transmat_[-1, :-1], model.transmat_[:-1], model.emissionprob_[:-1, :-1]
    symbols = _as_one_sequence(visits)
    posterior = model.predict_proba(symbols)[symbols[:, 0] < len(visits.names), :-1]
    shares = posterior.sum(axis=0) / len(visits)
    order = np.argsort(-shares, kind="stable")
    described = _describe(list(visits.names), emissions[order], shares[order])
    kinds = [
        HiddenState(
            name=name,
            typical_events=typical,
            share=round(shares[kind], _DIGITS),
            entry=round(entry[kind], _DIGITS),
            moves=moves[kind, [*order, -1]].round(_DIGITS).tolist(),
            emissions=emissions[kind].round(_DIGITS).tolist(),
        )
        for kind, (name, typical) in zip(order, described, strict=True)
    ]
    return VisitModel(
        events=list(visits.names),
        event_counts=np.bincount(visits.event).tolist(),
        kinds=kinds,
        visits=visits.count,
    )


def _as_one_sequence(visits: Visits) -> np.ndarray:
    """hmmlearn loops over sequences in Python, so visits fit many times faster as one.

    A last state and a last symbol mark each boundary, which also gives the chances of entry and exit.
    """
    boundaries = np.append(np.flatnonzero(visits.is_first), len(visits))
    return np.insert(visits.event, boundaries, len(visits.names))[:, None]


def _first_guess(kinds: int, visits: Visits, random: np.random.Generator, **options: Any) -> StickyHMM:
    model = StickyHMM(kinds + 1, params="te", init_params="", implementation="scaling", **options)
    model.startprob_ = np.eye(kinds + 1)[-1]
    leaving = visits.is_first.mean().clip(max=0.9)
    model.transmat_ = np.zeros((kinds + 1, kinds + 1))
    model.transmat_[:-1, :-1] = (LEAST_STAYING * np.eye(kinds) + (1 - LEAST_STAYING) / kinds) * (1 - leaving)
    model.transmat_[:-1, -1], model.transmat_[-1, :-1] = leaving, 1 / kinds
    emissions = np.bincount(visits.event) * random.gamma(1, size=(kinds, len(visits.names)))
    model.emissionprob_ = np.zeros((kinds + 1, len(visits.names) + 1))
    model.emissionprob_[:-1, :-1] = emissions / emissions.sum(axis=1, keepdims=True)
    model.emissionprob_[-1, -1] = 1
    return model


def _describe(events: list[str], emissions: np.ndarray, shares: np.ndarray) -> list[tuple[str, list[str]]]:
    """Each kind's name and typical events: those that are common in it, and commoner than elsewhere."""
    overall = shares @ emissions
    weights = (emissions * np.log((emissions + 1e-12) / (overall + 1e-12))).clip(min=0) + 1e-6 * emissions
    purposes = np.array([_purpose(event) for event in events])
    found = []
    for weight in weights:
        top = np.argsort(-weight, kind="stable")[:_MOST_TYPICAL]
        typical = [events[code] for code in top if weight[code] >= weight.max() / 10]
        clear = [name for name in _PURPOSES if weight[purposes == name].sum() > weight.sum() / 2]
        found.append((clear[0] if clear else "", typical))

    named: dict[str, list[str]] = {}
    for number, (purpose, typical) in enumerate(found, start=1):
        names = [f"{purpose} ({event})" if purpose else f"around {event}" for event in typical]
        if purpose and [other for other, _ in found].count(purpose) == 1:
            names = [purpose]
        named[next((name for name in names if name not in named), f"kind {number}")] = typical
    return list(named.items())


def _purpose(event: str) -> str:
    words = words_of(event)
    return next((name for name, pattern in _PURPOSES.items() if re.search(rf"\b({pattern})\b", words)), "")
