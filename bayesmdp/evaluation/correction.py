"""Scoring a policy with too many beliefs for cells.

A small controller stands in for it, and is scored exactly on every draw. Both are then simulated with the same
luck, to measure what lies between them. So the draws differ as exact scores do, and not by luck.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice
from typing import TypeGuard

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.core.seeds import child_seeds
from bayesmdp.evaluation.accuracy import MOST_NUMBERS, MOST_WORK, STANDARD_ERRORS, TOLERANCE, return_size
from bayesmdp.evaluation.outcomes import Outcomes, simulated_steps, trip_outcomes
from bayesmdp.native.sources import is_built_in
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import BeliefActor, BeliefPolicy, Policy
from bayesmdp.policies.rules import BeliefRule
from bayesmdp.scoring.clustering import Chosen, clustered_controller
from bayesmdp.scoring.controllers import Question, Scores, reach_of, score_reaches
from bayesmdp.scoring.draw_blocks import BLOCK_DRAWS
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.trips import Trips

_BATCH, _MOST_BATCHES = 4096, 500
# Longer trips average out their own luck, so a batch has fewer of them: this many steps in all, or this many trips.
_STEPS_IN_A_BATCH, _FEWEST_IN_A_BATCH = 4096 * 1000, 64
_STAND_IN_WORK, _PYTHON_CALL = 1.5e8, 600
_NODES, _TIMED_NODES, _FEWEST_NODES = 1000, 30_000, 16
_BELIEFS_PER_NODE = 12


def score_by_simulation(
    policy: Policy, dynamics: Dynamics, question: Question, tol: float | None, seed: int
) -> Scores:
    """Trips are added until the mean is within `tol`, by default 0.1% of the return, or the work is spent."""
    if question.criterion == "average":
        raise InputError(
            "This policy has too many beliefs for a long-run average. Give a long horizon instead."
        )
    # Any other kind of policy may vary from draw to draw.
    first, group = (
        dynamics.distinct() if isinstance(policy, BeliefPolicy) else (np.arange(len(dynamics)),) * 2
    )
    turns = group[dynamics.spread(_BATCH) if np.ptp(dynamics.weights) else slice(None)]
    dynamics, share = dynamics.take(first), np.bincount(group, dynamics.weights)
    size = _batch_size(_usual_steps(question, dynamics))
    stand_in_seed, *seeds = child_seeds(seed, 1 + _most_batches(policy, dynamics, question, tol))
    # A sum with no end may be finite for the policy and not for a stand-in, so there it has none.
    stand_in, exact = None, Scores(np.zeros(len(dynamics)))
    if follows_a_graph(policy, dynamics, question) and question.is_summed(dynamics.problem.discount):
        stand_in = _stand_in(policy, dynamics, question, stand_in_seed)
        [exact] = score_reaches(
            [reach_of(stand_in, dynamics, question)], dynamics, replace(question, spread=False)
        )

    def run_batch(batch: int) -> Outcomes:
        draws = turns[(batch * size + np.arange(size)) * _stride(len(turns)) % len(turns)]
        own = trip_outcomes(policy, dynamics, draws, seeds[batch], question)
        if stand_in is None:
            return own
        return own.less(trip_outcomes(stand_in, dynamics, draws, seeds[batch], question))

    # A user's own function may not be safe to call from several threads.
    grain = len(seeds) if isinstance(policy, BeliefRule) or not is_built_in(type(policy)) else 1
    gaps, error = _until_settled(run_batch, len(seeds), grain, exact.returns, tol)
    returns = _corrected(exact.returns, gaps.draws, gaps.returns, share)
    variance = _corrected(
        returns, gaps.draws, (gaps.paid - returns[gaps.draws]) ** 2 - returns[gaps.draws], share
    )
    measures = {}
    for name, kind in question.measure_kinds(dynamics).items():
        values = _corrected(
            exact.measures.get(name, 0 * exact.returns), gaps.draws, gaps.measures[name], share
        )[group]
        measures[name] = values.clip(0, 1) if kind == "ever" else values
    spread = variance.clip(0)[group] if dynamics.expansion.keeps_spread else None
    return Scores(returns[group], spread, measures, error, "simulation")


def follows_a_graph(policy: Policy, dynamics: Dynamics, question: Question) -> TypeGuard[BeliefPolicy]:
    """Whether a controller can stand in for the policy. Its nodes count decisions, which need not tell the time."""
    return isinstance(policy, BeliefPolicy) and not (
        policy.timed and (dynamics.expansion.original.has_durations or question.horizon is None)
    )


def _until_settled(
    run_batch: Callable[[int], Outcomes], most: int, grain: int, exact: Floats, tol: float | None
) -> tuple[Outcomes, float]:
    """The first batch says about how many are needed, and those share the threads."""
    batches = [run_batch(0)]

    def run_more(first: int, last: int) -> list[Outcomes]:
        return [run_batch(len(batches) + batch) for batch in range(first, last)]

    while True:
        gaps = Outcomes.joined(batches)
        count = len(gaps.draws)
        # The second term is for a difference too rare to have been met yet.
        error = STANDARD_ERRORS * float(gaps.returns.std() / np.sqrt(count) + gaps.paid.std() / count)
        wanted = tol or TOLERANCE * return_size(exact + gaps.returns.mean(), gaps.turnover.mean())
        if error <= wanted or len(batches) == most:
            return gaps, error
        needed = int(min(len(batches) * (error / wanted) ** 2 + 1, most))
        batches += chain(*in_threads(run_more, needed - len(batches), grain=grain))


def _stride(count: int) -> int:
    """A step that visits all of `count` draws in turn, and spreads any run of them evenly."""
    return next(step for step in range(int(0.618 * count) + 1, 2 * count + 2) if np.gcd(step, count) == 1)


def _usual_steps(question: Question, dynamics: Dynamics) -> int:
    """Trips with no horizon mostly end long before they are cut."""
    return min(simulated_steps(question, dynamics.problem.discount), question.horizon or 1000)


def _batch_size(steps: int) -> int:
    return int(np.clip(_STEPS_IN_A_BATCH // steps, _FEWEST_IN_A_BATCH, _BATCH))


def _most_batches(policy: Policy, dynamics: Dynamics, question: Question, tol: float | None) -> int:
    model, steps = getattr(policy, "model", dynamics.problem).at(0), _usual_steps(question, dynamics)
    step_work = 80 + model.n_states + model.sparse_transition.nnz / model.n_actions / 4
    if isinstance(policy, BeliefRule) and not policy.vectorized:
        step_work += _PYTHON_CALL
    return int(
        np.clip(MOST_WORK * (16 if tol else 4) / (_batch_size(steps) * steps * step_work), 1, _MOST_BATCHES)
    )


def _stand_in(policy: BeliefPolicy, dynamics: Dynamics, question: Question, seed: int) -> Controller:
    """The largest controller of clusters that is quick to score on all the draws."""
    model, steps = policy.model, simulated_steps(question, dynamics.problem.discount)
    moves = np.flatnonzero(dynamics.pair % model.n_actions == 0)
    sights = np.count_nonzero(dynamics.observation[0, 0][np.unique(dynamics.next_state[moves])])
    node_work = (len(moves) + sights) * steps * -(-len(dynamics) // BLOCK_DRAWS)
    most = _TIMED_NODES / max(steps, 200) if policy.timed else _NODES
    size = int(max(min(_STAND_IN_WORK / node_work, most), _FEWEST_NODES))
    kept = steps if policy.timed else min(steps, 1000)
    count = min(
        _BELIEFS_PER_NODE * size / (1 if policy.timed else kept), MOST_NUMBERS / (kept * model.n_states)
    )
    trips = Trips(policy, dynamics, dynamics.spread(max(int(count), 32)), seed, question.horizon)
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
    if 1 < (met := int(np.count_nonzero(counts))) < len(gaps):
        within = np.sum((left - means[draws]) ** 2) / (len(gaps) - met)
        shift += means * _signal_share(np.sum(counts * means**2) / (met - 1), within, met - 1)
    return exact + level + shift - share @ shift


def _signal_share(square: float, noise: float, freedom: int) -> float:
    """How much of a mean square is signal, beyond what luck could have given it."""
    return max(0.0, 1 - noise * (1 + 2 * np.sqrt(2 / freedom)) / square) if square > 0 else 0.0
