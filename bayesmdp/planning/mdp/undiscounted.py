"""Solving for the total or the average reward.

Without a discount, one backup says little about the distance from the optimum. So every solve first finds
an optimum with a proved error, and a named method then measures its iterates against that.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.planning.mdp.attempt import Answer, Attempt
from bayesmdp.planning.mdp.average import Average
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.planning.mdp.choices import Choices
from bayesmdp.planning.mdp.discounted import solve_discounted
from bayesmdp.planning.mdp.methods import POLICY_SWEEPS
from bayesmdp.planning.mdp.total import Total, Valued, dead_ends
from bayesmdp.problems import MDP
from bayesmdp.problems.restating import side_by_side
from bayesmdp.problems.rows import FlatMDP
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.chain import can_avoid, state_in_words, within_precision
from bayesmdp.scoring.table.criteria import Criterion, step_rounding
from bayesmdp.scoring.table.linear import SingularError

# A solve at this discount gives policy iteration a start from which a step or two is usually enough.
_NEARLY_ONE = 1 - 1e-6
# Going only part of the way to each backup removes a chain's period, and keeps its gain.
_DAMPING = 0.7
# About what an exact evaluation and its bound take. They cannot be interrupted.
_SECONDS_PER_ENTRY = 2e-6


def solve_undiscounted(problem: Tables, criterion: Criterion, method: str, attempt: Attempt) -> Answer:
    """Solve all draws as one problem, in which they lie side by side."""
    n_draws, rounding = problem.initial.size // problem.n_states, step_rounding(problem.rows)
    moves, available = (
        side_by_side(problem.sparse_transition, n_draws),
        np.tile(problem.available, (n_draws, 1)),
    )
    owner, action = np.divmod(np.flatnonzero(available), problem.n_actions)
    choices = Choices(moves[available.ravel()], problem.rows.reward[available.ravel()], owner)
    if criterion == "total" and (doomed := dead_ends(choices)).any() and can_avoid(doomed, problem):
        return _avoiding(doomed, problem, choices, action, method, attempt)
    solver = (
        Total(choices, rounding, attempt.tol, partial(state_in_words, problem))
        if criterion == "total"
        else Average(choices, rounding, attempt.tol)
    )
    rough = attempt.aside(0.1 * np.abs(choices.reward).max() + attempt.tol, 1000)
    guess = solve_discounted(problem.rows, _NEARLY_ONE, "auto", rough).value.ravel()
    if criterion == "average" and attempt.seconds_left < _SECONDS_PER_ENTRY * moves.nnz:
        attempt.gave_way, attempt.iterations = True, rough.iterations
        return _by_one_backup(choices, guess.reshape(n_draws, -1), action, rounding)
    with within_precision():
        for attempt.iterations, best in enumerate(_evaluations(solver, guess, None), 1):  # noqa: B007
            if attempt.is_late or (method == "auto" and attempt.is_over):
                break
        error = max(best.error, solver.shortfall(best, attempt.aside()))
        answer = Answer(best.value, best.continuation, action[solver.first_best(best)], error)
        if method == "auto":
            return answer
        attempt.iterations = 0
        if method == "policy_iteration":
            iterates = _policy_iterates(solver, guess, action)
        else:
            start = solver.start_of_sweeps(best, method == "modified_policy_iteration")
            iterates = _sweeps(FlatMDP.of(moves, problem.rows.reward, available), start, method, criterion)
        return _follow(iterates, answer, attempt)


def _by_one_backup(choices: Choices, guess: Floats, action: Ints, rounding: float) -> Answer:
    """Any values `guess[draw, s]` bound the best gain, by the least and the most that one backup adds to them."""
    bias = (guess - guess.mean(axis=1, keepdims=True)).ravel()
    worth = choices.reward + choices.moves @ bias
    added, noise = (choices.best(worth) - bias).reshape(guess.shape), rounding * np.abs(worth).max()
    added = added.clip(choices.reward.min(), choices.reward.max())
    gain = ((added.min(axis=1) + added.max(axis=1)) / 2).repeat(guess.shape[1])
    policy = choices.first(choices.near_best(worth))
    return Answer(gain, bias, action[policy], np.ptp(added, axis=1).max() / 2 + 2 * noise)


def _avoiding(
    doomed: Bools, problem: Tables, choices: Choices, action: Ints, method: str, attempt: Attempt
) -> Answer:
    """Solve the problem in which the `doomed` states end the trip, and nothing that may lead to them is available."""
    count, n_actions = choices.n_states, problem.n_actions
    safe = (choices.moves @ doomed == 0) & ~doomed[choices.owner]
    available, reward = np.zeros((count, n_actions), bool), problem.rows.reward.reshape(count, n_actions)
    available[choices.owner[safe], action[safe]] = True
    moves = side_by_side(problem.sparse_transition, count // problem.n_states)
    answer = solve_undiscounted(
        MDP(moves, reward, terminal=doomed, available=available), "total", method, attempt
    )
    value = np.where(doomed, -np.inf, answer.value)
    return Answer(
        value,
        value,
        np.where(doomed, action[choices.first(np.ones_like(safe))], answer.actions),
        answer.error,
    )


def _evaluations(solver: Total | Average, guess: Floats | None, other: Floats | None) -> Iterator[Valued]:
    """Policy iteration, begun again from `other` if it meets a policy that is too slow to evaluate."""
    try:
        yield from solver.policy_iteration(guess)
    except SingularError:
        yield from solver.policy_iteration(other)


type _Iterates = Iterator[tuple[Answer, int, Floats]]


def _follow(iterates: _Iterates, best: Answer, attempt: Attempt) -> Answer:
    """Record each iterate, until one is within `tol`. Its ties are then broken as those of `best` were."""
    last = np.zeros_like(best.value)
    for answer, changes, kept in iterates:
        distance = np.abs(answer.value - best.value).max()
        attempt.record(np.abs(answer.value - last).max(), distance + best.error, changes, kept)
        last = answer.value
        if distance <= (attempt.tol - best.error if best.error < attempt.tol else attempt.tol):
            return best._replace(value=answer.value, error=distance + best.error)
        if attempt.is_over:
            break
    return answer._replace(error=distance + best.error)


def _policy_iterates(solver: Total | Average, guess: Floats, action: np.ndarray) -> _Iterates:
    last = None
    for found in _evaluations(solver, None, guess):
        answer = Answer(found.value, found.continuation, action[solver.first_best(found)], math.inf)
        yield answer, 0 if last is None else int((found.policy != last).sum()), found.value
        last = found.policy


def _sweeps(rows: FlatMDP, value: Floats, method: str, criterion: Criterion) -> _Iterates:
    bellman, spare = Bellman(rows, 1.0, math.inf), np.empty_like(value)
    damping = _DAMPING if criterion == "average" else 1.0
    while True:
        bellman.back_up(value)
        estimate = bellman.backed_up - (value if criterion == "average" else 0)
        answer = Answer(estimate, bellman.backed_up, bellman.first_best(4 * bellman.noise), math.inf)
        yield answer, bellman.changes, bellman.q if method == "q_value_iteration" else estimate
        value = value + damping * (bellman.backed_up - value)
        if method == "modified_policy_iteration":
            bellman.packing.hold(bellman.policy)
            for _ in range(POLICY_SWEEPS):
                bellman.packing.follow(value, spare)
                value += damping * (spare - value)
        if criterion == "average":
            value -= value[0]
