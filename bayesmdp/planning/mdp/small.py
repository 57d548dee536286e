"""Small discounted MDPs, each solved to rounding inside one kernel, so that thousands take one call."""

from __future__ import annotations

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.kernels import kernel
from bayesmdp.planning.mdp.bellman import certify, first_best, follow, move, sweep
from bayesmdp.policies.table.kernels import eliminate
from bayesmdp.problems.rows import Rows

# Elimination costs less than a few sweeps below this many states.
_FEWEST_TO_SWEEP = 12


@kernel
def solve_small(
    rows: Rows,
    discount: float,
    tol: float,
    rounding: float,
    values: Floats,
    policies: Ints,
    first: int,
    last: int,
) -> tuple[float, int]:
    """Fill `values[draw, s]` and `policies[draw, s]`, which start as zeros, by policy iteration.

    A policy is evaluated by sweeps while they converge fast, and by elimination from then on. Returns the
    largest error, and the most iterations that a draw took.
    """
    n_states, n_actions = rows.available.shape
    q, weights = np.empty((n_states, n_actions)), np.empty((n_states, n_actions))
    value, spare, system = np.empty(n_states), np.empty(n_states), np.empty((n_states, n_states))
    worst, longest, zero = 0.0, 0, first - first
    for draw in range(first, last):
        policy, backed_up = policies[draw], values[draw]
        _, size = move(value, backed_up)
        exact, solved, rise, iteration = n_states < _FEWEST_TO_SWEEP, False, np.inf, 0
        while True:
            noise, ahead = rounding * size, discount if iteration else 0.0
            low, high, changes = sweep(
                rows,
                draw,
                ahead,
                rise,
                tol + 8 * noise,
                2 * noise,
                value,
                q,
                policy,
                backed_up,
                zero,
                n_states,
            )
            iteration += 1
            if not high - low > 4 * noise or (solved and not changes) or iteration > 100 + 4 * n_states:
                break
            if not exact:
                goal = max(noise, (high - low) * 0.01 * min(changes, 1))
                exact = not _settle(rows, draw, discount, policy, backed_up, spare, high - low, goal)
            if exact:
                for state in range(n_states):
                    for action in range(n_actions):
                        weights[state, action] = action == policy[state]
                eliminate(rows, draw, discount, weights, system, backed_up)
                solved = True
            rise, size = move(value, backed_up)
            rise = discount * rise + rounding * size
        shift, error, slack = certify(low, high, size, rounding, discount, tol)
        first_best(q, backed_up, slack, policy)
        for state in range(n_states):
            backed_up[state] += shift
        worst, longest = max(worst, error if error >= 0 else np.inf), max(longest, iteration)
    return worst, longest


@kernel
def _settle(
    rows: Rows,
    draw: int,
    discount: float,
    policy: Ints,
    value: Floats,
    spare: Floats,
    span: float,
    goal: float,
) -> bool:
    """Follow `policy` until the span of the changes falls to `goal`. False if it falls too slowly."""
    zero = draw - draw
    while span > goal:
        follow(rows, draw, discount, policy, value, spare, zero, len(value))
        low, high = follow(rows, draw, discount, policy, spare, value, zero, len(value))
        if high - low > max(span / 2, 4 * goal):
            return False
        span = min(high - low, span / 2)
    return True
