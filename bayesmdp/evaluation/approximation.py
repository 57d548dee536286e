"""Scoring a policy on beliefs, through the controller that stands in for it.

Cells of beliefs are refined until the return settles. Where they would be too many, the nodes are clusters, and
the policy and its stand-in are simulated with the same luck to measure what lies between them. Either way the
draws differ as exact scores do, and not by luck.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from itertools import islice

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import ConvergenceWarning, InputError
from bayesmdp.core.seeds import child_seeds
from bayesmdp.evaluation.outcomes import Outcomes, simulated_steps, trip_outcomes
from bayesmdp.evaluation.trips import Trips, evenly_spread
from bayesmdp.policies.actors import BeliefActor
from bayesmdp.policies.clustering import Chosen, clustered_controller
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.dynamics import Dynamics
from bayesmdp.policies.lanes import LANES
from bayesmdp.policies.merging import merged_controller
from bayesmdp.policies.policy import BeliefPolicy
from bayesmdp.policies.scoring import Question, Scores, reach_of, score_reaches

# The default tolerance, and the one that is aimed for while it comes cheaply, as shares of the return.
_TOLERANCE, _AIM = 1e-3, 1e-5
_CELLS = 0.2 / 3.0 ** np.arange(9)
# Budgets, in the vector products of `Reach.work`. They count work and not time, so that results repeat.
_CHEAP_WORK, _MOST_WORK = 3e7, 5e8
_MOST_NODES, _MOST_NUMBERS = 300_000, 2e7
_BATCH = 2048
# Errors from simulation are the half-widths of 99% intervals.
_STANDARD_ERRORS = 2.58


def score_on_beliefs(
    policy: BeliefPolicy, dynamics: Dynamics, question: Question, tol: float | None, seed: int
) -> Scores:
    """The scores of `policy`, with the error of their mean within `tol`, or by default 0.1% of the return."""
    scores = _by_cells(policy, dynamics, question, tol) or _by_clusters(policy, dynamics, question, tol, seed)
    if tol is not None and scores.error > tol:
        message = f"A policy's return is known to within {scores.error:.2g}, short of tol={tol:g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    return scores


def _size(returns: Floats, dynamics: Dynamics) -> float:
    """The size of the return. One that cancels to nothing is measured against a step's reward."""
    return float(max(np.abs(returns).mean(), np.abs(dynamics.expected_reward).mean()))


def _by_cells(
    policy: BeliefPolicy, dynamics: Dynamics, question: Question, tol: float | None
) -> Scores | None:
    """Refine the cells on a few of the draws, and score all with the last. None if that misses the tolerance."""
    model, summed = policy.model, question.is_summed(dynamics.problem.discount)
    probe = dynamics.take(evenly_spread(len(dynamics), min(len(dynamics), LANES if summed else 2)))
    steps = int(min(question.steps(dynamics.problem.discount), 3000))
    blocks = -(-len(dynamics) // LANES) if summed else len(dynamics)
    limit = int(min(_MOST_NODES, _MOST_NUMBERS / (model.n_states * model.n_observations)))
    most_nodes = min(limit, 10_000 // model.n_observations * (10 if policy.timed else 1))
    found: list[Floats] = []
    error = wanted = np.inf
    for cell in _CELLS:
        controller = merged_controller(
            policy, question.horizon, cell, most_nodes, states_seen=dynamics.states_seen
        )
        if controller is None:
            break
        reach = reach_of(controller if policy.timed else controller.minimized(), dynamics, question)
        found.append(score_reaches([reach], probe, Question(question.horizon, question.criterion))[0].returns)
        changes = np.abs(np.diff(found[-3:], axis=0)).mean(axis=1)
        size, work = (
            _size(found[-1], dynamics),
            reach.work(dynamics, steps) * blocks + 300 * controller.successor.size,
        )
        # Two levels can agree by accident, so the change before theirs counts too.
        error = max(2 * changes[1], changes[0]) if len(changes) == 2 else np.inf
        wanted = tol or _TOLERANCE * size
        if 3 * work > _MOST_WORK or error <= (wanted if tol or 3 * work > _CHEAP_WORK else _AIM * size):
            break
        most_nodes = min(
            limit, max(10 * len(controller.action), 2000) if len(found) < 3 else 10 * len(controller.action)
        )
    if not np.isfinite(error) or (error > max(wanted, _TOLERANCE * size) and question.criterion != "average"):
        return None
    scores = score_reaches([reach], dynamics, question)[0]
    return replace(scores, error=scores.error + float(error), method="merged beliefs")


def _by_clusters(
    policy: BeliefPolicy, dynamics: Dynamics, question: Question, tol: float | None, seed: int
) -> Scores:
    if question.criterion == "average":
        raise InputError(
            "This policy has too many beliefs for an exact long-run average. Give a long horizon instead."
        )
    first, group = dynamics.distinct()
    distinct, share = dynamics.take(first), np.bincount(group) / len(group)
    steps = simulated_steps(question, dynamics.problem.discount)
    step_cost = 100 + policy.model.n_states + policy.model.sparse_transition.nnz // policy.model.n_actions
    most_batches = int(np.clip(_MOST_WORK * (16 if tol else 4) / (_BATCH * steps * step_cost), 1, 1000))
    seeds = child_seeds(seed, 1 + most_batches)
    controller = _stand_in(policy, distinct, question, seeds[0], tol)
    # A sum with no end may be finite for the policy, and not for its stand-in.
    summed = question.is_summed(dynamics.problem.discount)
    exact = Scores(np.zeros(len(distinct)))
    if summed:
        exact = score_reaches(
            [reach_of(controller, distinct, question)], distinct, replace(question, spread=False)
        )[0]

    runs: list[tuple[Ints, Outcomes, Outcomes]] = []
    for batch_seed in seeds[1:]:
        # Every draw gets the same share of the trips, whichever batch is the last.
        draws = group[(evenly_spread(len(group), _BATCH) + len(runs)) % len(group)]
        own = trip_outcomes(policy, distinct, draws, batch_seed, question)
        other = trip_outcomes(controller, distinct, draws, batch_seed, question) if summed else None
        runs.append((draws, own, other or own._replace(returns=0 * own.returns)))
        draws = np.concatenate([run[0] for run in runs])
        gaps = np.concatenate([own.returns - other.returns for _, own, other in runs])
        # A difference too rare to have been met yet could still cost about this much.
        unmet = float(own.returns.std()) / len(gaps)
        error = _STANDARD_ERRORS * (float(gaps.std()) / np.sqrt(len(gaps)) + unmet)
        if error <= (tol or _TOLERANCE * _size(exact.returns + gaps.mean(), distinct)):
            break

    def corrected(field: str, name: str) -> Floats:
        gaps = [getattr(own, field)[name] - getattr(other, field)[name] for _, own, other in runs]
        values = _corrected(getattr(exact, field)[name], draws, np.concatenate(gaps), share)[group]
        return values.clip(0, 1) if dynamics.problem.measures[name].kind == "ever" else values

    returns = _corrected(exact.returns, draws, gaps, share)
    variance = np.mean((np.concatenate([own.paid for _, own, _ in runs]) - returns[draws]) ** 2)
    return Scores(
        returns[group],
        np.full(len(group), variance),
        {name: corrected("measures", name) for name in exact.measures},
        {name: corrected("discounted", name) for name in exact.discounted},
        error,
        "simulation",
    )


def _stand_in(
    policy: BeliefPolicy, dynamics: Dynamics, question: Question, seed: int, tol: float | None
) -> Controller:
    """The largest controller of clusters that is quick to score on all the draws."""
    model, steps = policy.model, simulated_steps(question, dynamics.problem.discount)
    seen = np.count_nonzero(
        dynamics.observation[0, 0][np.unique(dynamics.next_state[dynamics.pair % model.n_actions == 0])]
    )
    node_work = (seen + len(dynamics.pair) / model.n_actions) * steps * -(-len(dynamics) // LANES)
    most = min(100, 30_000 / steps) if policy.timed else 300 if tol else 1000
    size = int(np.clip(_MOST_WORK / 2 / node_work, 16, max(most, 16)))
    kept = steps if policy.timed else min(steps, 200)
    count = int(
        np.clip(
            12 * size // (1 if policy.timed else kept), 32, max(32, _MOST_NUMBERS / (kept * model.n_states))
        )
    )
    trips = Trips(policy, dynamics, evenly_spread(len(dynamics), count), seed, question.horizon)
    assert isinstance(trips.actor, BeliefActor)
    met = [Chosen(trips.actor.beliefs, step.actions) for step in islice(trips, kept)]
    return clustered_controller(policy, question.horizon, met, size, states_seen=dynamics.states_seen)


def _corrected(exact: Floats, draws: Ints, gaps: Floats, share: Floats) -> Floats:
    """`exact[draw]` plus the simulated `gaps[trip]`: their mean, and of the rest only what stands out from luck."""
    level, counts = gaps.mean(), np.bincount(draws, minlength=len(exact))
    shift = np.zeros(len(exact))
    if (spread := exact[draws].var()) > 1e-20 * np.mean(exact**2):
        centred = exact - exact[draws].mean()
        slope, noise = np.mean(centred[draws] * gaps) / spread, gaps.var() / (spread * len(gaps))
        shift += centred * slope * _signal_share(slope**2, noise, 1)
    left = gaps - level - shift[draws]
    means = np.bincount(draws, left, len(exact)) / np.maximum(counts, 1)
    if (met := np.count_nonzero(counts)) > 1 and len(gaps) > met:
        within = np.sum((left - means[draws]) ** 2) / (len(gaps) - met)
        shift += means * _signal_share(counts @ means**2 / (met - 1), within, met - 1)
    return exact + level + shift - share @ shift


def _signal_share(square: float, noise: float, freedom: int) -> float:
    """How much of a mean square is signal, beyond what luck could have given it."""
    return max(0.0, 1 - noise * (1 + 2 * np.sqrt(2 / freedom)) / square) if square > 0 else 0.0
