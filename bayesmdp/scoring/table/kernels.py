"""The compiled pieces that evaluating and solving MDPs share. They read a problem as `FlatMDP`."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel, inline_kernel, kernel
from bayesmdp.problems.rows import FlatMDP

EPSILON = float(np.finfo(np.float64).eps)
# Up to this many states, a kernel takes a whole problem at once, and eliminates without BLAS.
SMALL = 256


class Taken(NamedTuple):
    """What a policy makes of `FlatMDP`: one row for each state, from `starts[s]` to `stops[s]`."""

    chances: Floats
    columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    reward: Floats


@inline_kernel
def mean_between(chances: Floats, columns: Ints, start: int, stop: int, value: Floats) -> float:
    """The mean of `value` over the next state, for the row with these entries."""
    first, last, total = np.uint64(start), np.uint64(stop), 0.0
    if len(columns):
        for entry in range(first, last):
            total += chances[entry] * value[columns[entry]]
    else:
        for state in range(last - first):
            total += chances[first + state] * value[state]
    return total


@inline_kernel
def row_worth(rows: FlatMDP, row: int, discount: float, value: Floats) -> float:
    """A row's reward, followed by `value`."""
    start, stop = rows.starts[np.uint64(row)], rows.starts[np.uint64(row + 1)]
    return rows.reward[np.uint64(row)] + discount * mean_between(
        rows.chances, rows.columns, start, stop, value
    )


@bare_kernel
def follow(
    taken: Taken, discount: float, value: Floats, result: Floats, first: int, last: int
) -> tuple[float, float]:
    """One step of a policy before `value`, which `result` may be. Returns the least and greatest change."""
    chances, columns, starts, stops, reward = taken
    low, high = np.inf, -np.inf
    for state in range(np.uint64(first), np.uint64(last)):
        worth = reward[state] + discount * mean_between(chances, columns, starts[state], stops[state], value)
        low, high = min(low, worth - value[state]), max(high, worth - value[state])
        result[state] = worth
    return low, high


@bare_kernel
def eliminate(
    taken: Taken, discount: float, value: Floats, scratch: Floats, ends: Ints, most_work: float
) -> bool:
    """Solve `value = reward + discount * P value`, or give up once `scratch` or `most_work` is used up.

    The matrix is diagonally dominant, so Gaussian elimination is stable without pivoting. The first part of
    `scratch` holds the row in hand. The reduced rows follow, each from its diagonal to its last entry only, so
    that a chain costs time in proportion to its length. Row `s` of them lies from `ends[s]` to `ends[s + 1]`.
    """
    chances, columns, starts, stops, reward = taken
    size, one, work = np.uint64(len(value)), np.uint64(1), 0.0
    for state in range(size):
        scratch[state] = 0.0
    ends[0] = size
    for state in range(size):
        left, right, total = np.uint64(state), state + one, reward[state]
        for entry in range(np.uint64(starts[state]), np.uint64(stops[state])):
            column = np.uint64(columns[entry] if len(columns) else entry - np.uint64(starts[state]))
            scratch[column] += discount * chances[entry]
            left, right = min(left, column), max(right, column + one)
        for pivot in range(left, state):
            factor, start, after = scratch[pivot], np.uint64(ends[pivot]), pivot + one
            length = np.uint64(ends[after]) - start if factor != 0 else np.uint64(0)
            for offset in range(length):
                scratch[after + offset] += factor * scratch[start + offset]
            scratch[pivot], total = 0.0, total + factor * value[pivot]
            right, work = max(right, after + length), work + length + 8
        start, after = np.uint64(ends[state]), state + one
        if work > most_work or start + right - after > len(scratch):
            return False
        scale = 1 / (1 - scratch[state])
        for offset in range(right - after):
            scratch[start + offset] = scale * scratch[after + offset]
            scratch[after + offset] = 0.0
        value[state], scratch[state], ends[after] = scale * total, 0.0, start + right - after
    for count in range(size):
        after = size - count
        start, total = np.uint64(ends[after - one]), 0.0
        for offset in range(np.uint64(ends[after]) - start):
            total += scratch[start + offset] * value[after + offset]
        value[after - one] += total
    return True


@kernel
def evaluate_small(
    rows: FlatMDP, discount: float, weights: Floats, values: Floats, first: int, last: int
) -> float:
    """Fill `values[draw, s]` with the discounted values of the policy `weights[s, a]`. Returns the largest residual."""
    n_states, n_actions = weights.shape
    moves, reward, spare = np.zeros(n_states * n_states), np.zeros(n_states), np.zeros(n_states)
    scratch, ends = np.zeros(n_states * n_states), np.zeros(n_states + 1, np.intp)
    bounds = np.zeros(n_states + 1, np.intp)
    for state in range(n_states):
        bounds[state + 1] = bounds[state] + n_states
    taken, worst = Taken(moves, rows.columns[:0], bounds, bounds[1:], reward), 0.0
    for draw in range(first, last):
        for state in range(n_states):
            reward[state], base = 0.0, np.uint64(bounds[state])
            for column in range(np.uint64(n_states)):
                moves[base + column] = 0.0
            for action in range(n_actions):
                if weights[state, action] > 0:
                    row, weight = (draw * n_states + state) * n_actions + action, weights[state, action]
                    reward[state] += weight * rows.reward[row]
                    start = np.uint64(rows.starts[row])
                    for entry in range(np.uint64(rows.starts[row + 1]) - start):
                        to = np.uint64(rows.columns[start + entry]) if len(rows.columns) else entry
                        moves[base + to] += weight * rows.chances[start + entry]
        eliminate(taken, discount, values[draw], scratch, ends, np.inf)
        low, high = follow(taken, discount, values[draw], spare, first - first, n_states)
        worst = max(worst, max(high, -low))
    return worst


@bare_kernel
def evaluate_steps(
    rows: FlatMDP,
    discount: float,
    weights: Floats,
    by_step: Ints,
    steps: int,
    values: Floats,
    earlier: Floats,
    first: int,
    last: int,
) -> float:
    """Put `steps` steps before `values[draw, s]`, and return the largest size that a value reaches.

    The policy is `by_step[t, s]`, or `weights[s, a]` where that is empty. `earlier[s]` is scratch.
    """
    n_states, n_actions = rows.available.shape
    largest = 0.0
    for draw in range(first, last):
        value = values[draw]
        for step in range(steps - 1, -1, -1):
            for state in range(n_states):
                base, total = (draw * n_states + state) * n_actions, 0.0
                if len(by_step):
                    total = row_worth(rows, base + by_step[step, state], discount, value)
                for action in range(weights.shape[1]):
                    if weights[state, action] > 0:
                        total += weights[state, action] * row_worth(rows, base + action, discount, value)
                earlier[state] = total
            for state in range(n_states):
                value[state] = earlier[state]
                largest = max(largest, abs(earlier[state]))
    return largest


@bare_kernel
def look_ahead(rows: FlatMDP, discount: float, values: Floats, q: Floats, first: int, last: int) -> None:
    """Fill `q[draw, s, a]` with the worth of one action followed by `values[draw, s]`."""
    n_states, n_actions = rows.available.shape
    for draw in range(first, last):
        for state in range(n_states):
            for action in range(n_actions):
                worth = row_worth(
                    rows, (draw * n_states + state) * n_actions + action, discount, values[draw]
                )
                q[draw, state, action] = worth if rows.available[state, action] else -np.inf


@bare_kernel
def advance(rows: FlatMDP, weights: Floats, before: Floats, after: Floats) -> None:
    """Add to `after[draw, s]` where one step of the policy `weights[s, a]` takes `before[draw, s]`."""
    n_states, n_actions = weights.shape
    for draw in range(len(before)):
        for state in range(n_states):
            for action in range(n_actions):
                mass = before[draw, state] * weights[state, action]
                if mass > 0:
                    row = (draw * n_states + state) * n_actions + action
                    start = np.uint64(rows.starts[row])
                    for entry in range(np.uint64(rows.starts[row + 1]) - start):
                        column = np.uint64(rows.columns[start + entry]) if len(rows.columns) else entry
                        after[draw, column] += mass * rows.chances[start + entry]
