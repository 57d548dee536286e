"""Backward induction over a finite horizon."""

import math

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.native.kernels import kernel
from bayesmdp.planning.mdp.attempt import Answer, Attempt
from bayesmdp.planning.mdp.bellman import first_best, move, sweep
from bayesmdp.problems.rows import FlatMDP
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.criteria import OVERFLOW, step_rounding, thread_grain

MOST_DECISIONS = 5 * 10**8
_ENTRIES_BETWEEN_CLOCK_CHECKS = 2 * 10**8


def solve_horizon(problem: Tables, horizon: int, final: Floats, attempt: Attempt) -> Answer:
    """From `final[draw, s]`, the values `[draw, s]` at the first step and the actions `[draw, t, s]`.

    If time runs out, the earliest step that was solved stands in for those before it, unless they have stages.
    """
    (n_draws, n_states), rows, discount = final.shape, problem.at(0).rows, problem.discount
    if (decisions := final.size * horizon) > MOST_DECISIONS:
        raise InputError(
            f"This plan has {decisions:,} decisions, one for each step and state, and the most is "
            f"{MOST_DECISIONS:,}. Shorten the horizon, or leave it out and give a discount."
        )
    value, later = final, np.zeros_like(final)
    actions = np.zeros((n_draws, horizon, n_states), np.intp)
    rounding, size, left = step_rounding(rows), 0.0, horizon
    while left and not (left < horizon and attempt.is_late and not problem.has_stages):
        rows = problem.at(left - 1).rows
        steps = 1 if problem.has_stages else min(left, 8 + _ENTRIES_BETWEEN_CLOCK_CHECKS // len(rows.chances))
        arguments = rows, discount, rounding, left, steps, value, later, actions
        grain = thread_grain(rows, n_draws, steps)
        size = max(size, *in_threads(lambda *draws: _induct(*arguments, *draws), n_draws, grain=grain))  # noqa: B023
        left -= steps
    attempt.iterations = horizon - left
    error = rounding * size * _discounted_steps(discount, horizon)
    if left:
        actions[:, :left] = actions[:, left, None]
        change, reach = value - later, discount * _discounted_steps(discount, left)
        error += reach * np.ptp(change, axis=1).max()
        middle = (change.min(axis=1) + change.max(axis=1))[:, None] / 2
        value, later = value + reach * middle, value + (reach - discount**left) * middle
    if not math.isfinite(error):
        raise InputError(OVERFLOW)
    return Answer(value, later, actions, error)


def _discounted_steps(discount: float, steps: int) -> float:
    return steps if discount == 1 else (1 - discount**steps) / (1 - discount)


@kernel
def _induct(
    rows: FlatMDP,
    discount: float,
    rounding: float,
    left: int,
    steps: int,
    values: Floats,
    later: Floats,
    actions: Ints,
    first: int,
    last: int,
) -> float:
    """Solve the `steps` steps before step `left`, and return the largest size that a value reaches."""
    n_states = len(rows.available)
    q, policy = np.zeros(rows.available.shape), np.zeros(n_states, np.intp)
    largest, zero, never = 0.0, first - first, first < 0
    for draw in range(first, last):
        value, ahead = values[draw], later[draw]
        for step in range(left - 1, left - 1 - steps, -1):
            rise, size = move(ahead, value)
            slack = 8 * rounding * size
            rise = discount * rise + slack if step < left - 1 else np.inf
            low, high, _ = sweep(
                rows, draw, discount, rise, slack, 0.0, never, ahead, q, policy, value, zero, n_states
            )
            first_best(q, value, slack, actions[draw, step])
            largest = max(largest, size + max(high, -low))
    return largest
