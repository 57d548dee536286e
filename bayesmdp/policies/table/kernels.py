"""The compiled pieces that evaluating and solving MDPs share. They read a problem as `Rows`."""

from __future__ import annotations

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.kernels import inline_kernel, kernel
from bayesmdp.problems.rows import Rows

EPSILON = float(np.finfo(np.float64).eps)
# Up to this many states, a kernel takes a whole problem at once, and eliminates without BLAS.
SMALL = 256


@inline_kernel
def row_mean(chances: Floats, columns: Ints, starts: Ints, row: int, value: Floats) -> float:
    """The mean of `value` over the next state."""
    start, stop = np.uint64(starts[np.uint64(row)]), np.uint64(starts[np.uint64(row + 1)])
    total = 0.0
    if len(columns):
        for entry in range(start, stop):
            total += chances[entry] * value[columns[entry]]
    else:
        for state in range(stop - start):
            total += chances[start + state] * value[state]
    return total


@kernel
def eliminate(rows: Rows, draw: int, discount: float, weights: Floats, system: Floats, value: Floats) -> None:
    """Solve `(I - discount * P) value = reward` for the policy `weights[s, a]`, with `system[s, s]` as scratch.

    The matrix is diagonally dominant, so Gaussian elimination is stable without pivoting.
    """
    chances, columns, starts, reward, _ = rows
    n_states, n_actions = weights.shape
    size = np.uint64(n_states)
    for state in range(size):
        for column in range(size):
            system[state, column] = 0.0
        system[state, state], value[state] = 1.0, 0.0
        for action in range(n_actions):
            if weights[state, action] > 0:
                row = (draw * n_states + np.int64(state)) * n_actions + action
                value[state] += weights[state, action] * reward[row]
                start, scale = np.uint64(starts[row]), discount * weights[state, action]
                for entry in range(np.uint64(starts[row + 1]) - start):
                    column = np.uint64(columns[start + entry]) if len(columns) else entry
                    system[state, column] -= scale * chances[start + entry]
    for pivot in range(size):
        after, inverse = pivot + np.uint64(1), 1 / system[pivot, pivot]
        for state in range(after, size):
            factor = system[state, pivot] * inverse
            if factor != 0:
                value[state] -= factor * value[pivot]
                for column in range(after, size):
                    system[state, column] -= factor * system[pivot, column]
    for last in range(n_states - 1, -1, -1):
        total = value[last]
        for column in range(np.uint64(last + 1), size):
            total -= system[last, column] * value[column]
        value[last] = total / system[last, last]


@kernel
def evaluate_small(
    rows: Rows, discount: float, weights: Floats, values: Floats, first: int, last: int
) -> float:
    """Fill `values[draw, s]` with the policy's discounted values, and return the largest residual."""
    chances, columns, starts, reward, _ = rows
    n_states, n_actions = weights.shape
    system, worst = np.empty((n_states, n_states)), 0.0
    for draw in range(first, last):
        value = values[draw]
        eliminate(rows, draw, discount, weights, system, value)
        for state in range(n_states):
            residual = -value[state]
            for action in range(n_actions):
                if weights[state, action] > 0:
                    row = (draw * n_states + state) * n_actions + action
                    ahead = row_mean(chances, columns, starts, row, value)
                    residual += weights[state, action] * (reward[row] + discount * ahead)
            worst = max(worst, abs(residual))
    return worst


@kernel
def evaluate_steps(
    rows: Rows,
    discount: float,
    weights: Floats,
    by_step: Ints,
    steps: int,
    values: Floats,
    first: int,
    last: int,
) -> float:
    """Put `steps` steps before `values[draw, s]`, and return the largest size that a value reaches.

    The policy is `by_step[t, s]`, or `weights[s, a]` where that is empty.
    """
    chances, columns, starts, reward, available = rows
    n_states, n_actions = available.shape
    earlier, largest = np.empty(n_states), 0.0
    for draw in range(first, last):
        value = values[draw]
        for step in range(steps - 1, -1, -1):
            for state in range(n_states):
                total = 0.0
                for action in range(n_actions):
                    weight = (
                        1.0 * (by_step[step, state] == action) if len(by_step) else weights[state, action]
                    )
                    if weight > 0:
                        row = (draw * n_states + state) * n_actions + action
                        total += weight * (
                            reward[row] + discount * row_mean(chances, columns, starts, row, value)
                        )
                earlier[state] = total
            for state in range(n_states):
                value[state] = earlier[state]
                largest = max(largest, abs(earlier[state]))
    return largest


@kernel
def look_ahead(rows: Rows, discount: float, values: Floats, q: Floats, first: int, last: int) -> None:
    """Fill `q[draw, s, a]` with the worth of one action followed by `values[draw, s]`."""
    chances, columns, starts, reward, available = rows
    n_states, n_actions = available.shape
    for draw in range(first, last):
        value = values[draw]
        for state in range(n_states):
            for action in range(n_actions):
                row = (draw * n_states + state) * n_actions + action
                worth = reward[row] + discount * row_mean(chances, columns, starts, row, value)
                q[draw, state, action] = worth if available[state, action] else -np.inf
