"""Scoring a policy on beliefs exactly but for merging: the cells of its controller shrink until the return settles."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.evaluation.accuracy import AIM, CHEAP_WORK, MOST_NUMBERS, MOST_WORK, TOLERANCE, return_size
from bayesmdp.policies.actor import Moment
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import BeliefPolicy
from bayesmdp.scoring.controllers import Question, Scores, reach_of, score_reaches
from bayesmdp.scoring.draw_blocks import BLOCK_DRAWS
from bayesmdp.scoring.dynamics import Dynamics, evenly_spread
from bayesmdp.scoring.merging import merged_controller
from bayesmdp.scoring.reach import Reach
from bayesmdp.scoring.trips import Step, Trips

_CELLS = 0.06 / 3.0 ** np.arange(10)
_FIRST_EDGES, _MOST_NODES = 20_000, 300_000
_WORK_PER_EDGE = 300
_MOST_WORK_ON_ALL = MOST_WORK / 2
_CHECKED_STEPS, _CHECKED_TRIPS = 1000, 64
# With a layer of cells for each step, more states than this never fit.
_WIDEST_TIMED = 9


class _Level(NamedTuple):
    """One size of cell.

    Attributes:
        reach: Its controller's.
        returns: On the few draws.
        work: For a block of draws.
        slips: The chance per step of another action than the policy's.
        turnover: As in `return_size`.
    """

    reach: Reach
    returns: Floats
    work: int
    slips: float
    turnover: float


def score_by_cells(
    policy: BeliefPolicy, dynamics: Dynamics, question: Question, tol: float | None
) -> Scores | None:
    """Refine on a few of the draws, and score all at a level that is fine enough. None if none can be afforded."""
    summed = question.is_summed(dynamics.problem.discount)
    probe = dynamics.take(evenly_spread(len(dynamics), min(len(dynamics), BLOCK_DRAWS if summed else 2)))
    levels: list[_Level] = []
    blocks = -(-len(dynamics) // BLOCK_DRAWS)
    # Simulation takes no longer for more draws, so past this much work it serves better.
    most_work = _MOST_WORK_ON_ALL if tol is None and summed else np.inf
    error = wanted = np.inf
    for level in _levels(policy, probe, question):
        levels.append(level)
        error, size = _error(levels), return_size(level.returns, level.turnover)
        wanted = tol or TOLERANCE * size
        if tol is None and len(dynamics) <= BLOCK_DRAWS and 3 * level.work < CHEAP_WORK:
            goal = AIM * size
        else:
            # Part of the tolerance is kept for scoring many draws at a coarser level.
            goal = wanted / (1 if len(dynamics) <= BLOCK_DRAWS else 2)
        if error <= goal or level.work * blocks > most_work:
            break
    # Simulation does no better at a tight tolerance, and has no long run.
    if error == np.inf or (error > max(wanted, TOLERANCE * size) and question.criterion != "average"):
        return None
    errors = [error + _distance(level, levels[-1]) for level in levels]
    fine = [position for position, each in enumerate(errors) if each <= max(wanted, error)]
    cheap_ones = [
        position for position in fine if blocks == 1 or levels[position].work * blocks <= CHEAP_WORK
    ]
    chosen = min(cheap_ones, key=errors.__getitem__, default=fine[0])
    if blocks > 1 and levels[chosen].work * blocks > most_work:
        return None
    [scores] = score_reaches([levels[chosen].reach], dynamics, question)
    return replace(scores, error=scores.error + errors[chosen], method="merged beliefs")


def _levels(policy: BeliefPolicy, probe: Dynamics, question: Question) -> Iterator[_Level]:
    """Ever finer controllers, for as long as they stay within the limits on size and work."""
    model, discount = policy.model, probe.problem.discount
    steps = int(question.steps(discount)) if question.is_summed(discount) else _CHECKED_STEPS
    if question.horizon and not policy.timed:
        steps = min(steps, _CHECKED_STEPS)  # Longer trips are extended, and cost little more.
    limit = min(_MOST_NODES, MOST_NUMBERS / (model.n_states * model.n_observations))
    if policy.timed and model.n_states > _WIDEST_TIMED:
        return
    least = most_nodes = _FIRST_EDGES / model.n_observations * (5 if policy.timed else 1)
    history: list[Step] = []
    for cell in _CELLS:
        controller = merged_controller(
            policy, question.horizon, cell, int(min(most_nodes, limit)), states_seen=probe.states_seen
        )
        if controller is None:
            return
        if not history:
            trips = Trips(policy, probe, evenly_spread(len(probe), _CHECKED_TRIPS), 0, question.horizon)
            history = list(islice(trips, min(steps, _CHECKED_STEPS)))
            paid = np.abs([step.rewards for step in history]).mean(axis=1)
            turnover = paid.mean() if question.criterion else paid @ discount ** np.arange(len(paid))
        reach = reach_of(controller if policy.timed else controller.minimized(), probe, question)
        [scores] = score_reaches([reach], probe, question.returns_only())
        work = reach.work(probe, steps)
        yield _Level(reach, scores.returns, work, _slips(controller, trips, history), float(turnover))
        if 3 * (work + _WORK_PER_EDGE * controller.successor.size) > MOST_WORK:
            return
        most_nodes = max(least, 10 * len(controller.action))


def _slips(controller: Controller, trips: Trips, history: list[Step]) -> float:
    """How often, on the policy's own trips, the controller first parts from it."""
    actor, agreed = controller.actor(trips.start), []
    for time, step in enumerate(history):
        agreed.append(actor.act(Moment(time, None, step.rewards)) == step.actions)
        actor.observe(*trips.told(step), step.rewards)
    so_far = np.logical_and.accumulate(agreed)
    return float((~so_far[-1]).sum() / max(so_far.sum(), 1))


def _error(levels: list[_Level]) -> float:
    """An estimate of the finest level's error, from the two before it, since one may agree by accident."""
    if len(levels) < 3:
        return np.inf
    coarse, middle, fine = levels[-3:]
    # A belief that creeps never leaves a wide cell, and several levels can agree on that same wrong answer.
    if fine.slips > coarse.slips / 2:
        return np.inf
    return max(2 * _distance(middle, fine), _distance(coarse, middle) / 2)


def _distance(one: _Level, other: _Level) -> float:
    return float(np.abs(one.returns - other.returns).mean())
