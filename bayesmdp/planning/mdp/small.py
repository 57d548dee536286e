"""Small discounted MDPs, each solved to rounding inside one kernel, so that thousands take one call."""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel, kernel
from bayesmdp.planning.mdp.bellman import certify, first_best, move, sweep
from bayesmdp.planning.mdp.packing import take
from bayesmdp.problems.rows import FlatMDP
from bayesmdp.scoring.table.kernels import Taken, eliminate, follow

# Elimination costs less than a few sweeps below this many states.
_FEWEST_TO_SWEEP = 12


@kernel
def solve_small(
    rows: FlatMDP,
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
    q, value = np.empty((n_states, n_actions)), np.empty(n_states)
    scratch, ends = np.empty(n_states * n_states), np.empty(n_states + 1, np.intp)
    starts, stops = np.empty(n_states, np.uint32), np.empty(n_states, np.uint32)
    taken = Taken(rows.chances, rows.columns, starts, stops, np.empty(n_states))
    # Numba would compile each callee a second time for a literal number or flag.
    worst, longest, zero, never = 0.0, 0, first - first, first < 0
    for draw in range(first, last):
        policy, backed_up = policies[draw], values[draw]
        _, size = move(value, backed_up)
        exact, rise, iteration = n_states < _FEWEST_TO_SWEEP, np.inf, 0
        while True:
            noise, ahead = rounding * size, discount if iteration else 0.0
            low, high, changes = sweep(
                rows,
                draw,
                ahead,
                rise,
                tol + 8 * noise,
                2 * noise,
                never,
                value,
                q,
                policy,
                backed_up,
                zero,
                n_states,
            )
            iteration += 1
            if (
                not high - low > 4 * noise
                or (exact and iteration > 1 and not changes)
                or iteration > 100 + 4 * n_states
            ):
                break
            take(rows, draw, policy, taken)
            if not exact:
                goal = max(noise, (high - low) * 0.01 * min(changes, 1))
                exact = not _settle(taken, discount, backed_up, scratch, high - low, goal, zero)
            if exact:
                eliminate(taken, discount, backed_up, scratch, ends, np.inf)
            rise, size = move(value, backed_up)
            rise = discount * rise + rounding * size
        shift, error, slack = certify(low, high, size + max(high, -low), rounding, discount, tol)
        first_best(q, backed_up, slack, policy)
        for state in range(n_states):
            backed_up[state] += shift
        worst, longest = max(worst, error if error >= 0 else np.inf), max(longest, iteration)
    return worst, longest


@bare_kernel
def _settle(
    taken: Taken, discount: float, value: Floats, spare: Floats, span: float, goal: float, zero: int
) -> bool:
    """Follow a policy until the span of the changes falls to `goal`. False if it falls too slowly."""
    while span > goal:
        follow(taken, discount, value, spare, zero, len(value))
        low, high = follow(taken, discount, spare, value, zero, len(value))
        if high - low > max(span / 2, 4 * goal):
            return False
        span = min(high - low, span / 2)
    return True
