"""Moves that nothing observes: the matrix for a gap of many steps, and a fresh path."""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.filtering.chances import condition, dot
from bayesmdp.native.kernels import inner_kernel, kernel


@kernel
def powers(transition: Floats, gaps: Ints) -> Floats:
    """`[draw, gap, s, s']`, from `transition[draw, k, s, s']` and the length and `k` of each gap."""
    draws, _, n, _ = transition.shape
    out = np.empty((draws, len(gaps), n, n))
    for draw in range(draws):
        for at in range(len(gaps)):
            power = _power(transition[draw, gaps[at, 1]], gaps[at, 0])
            for entry in range(n * n):
                out[draw, at, entry // n, entry % n] = power[entry // n, entry % n]
    return out


@kernel
def walk(initial: Floats, transition: Floats, gap: Ints, choice: Ints, uniform: Floats) -> tuple[Floats]:
    """The state at each step, picked by its `uniform`. `gap` and `choice` are as `checked_steps` gives them."""
    path, state = np.empty(len(gap)), 0
    for step in range(len(gap)):
        if not 0 <= choice[step] < (len(initial) if gap[step] < 0 else len(transition)):
            raise ValueError("transition_index or the trip is out of range.")
        if gap[step] != 0:
            chances = (
                initial[choice[step]] if gap[step] < 0 else _power(transition[choice[step]], gap[step])[state]
            )
            below = 0.0
            for option in range(len(chances)):
                state = option if chances[option] > 0 and below <= uniform[step] else state
                below += max(chances[option], 0.0)
            if not abs(below - 1) < 1e-3:
                raise ValueError("initial and each row of transition must be probabilities that sum to 1.")
        path[step] = state
    return (path,)


@inner_kernel
def _power(matrix: Floats, exponent: int) -> Floats:
    result, bit = matrix, 1
    while bit <= exponent // 2:
        bit *= 2
    while bit := bit // 2:
        result = _product(result, result)
        result = _product(result, matrix) if exponent & bit else result
    return result


@inner_kernel
def _product(first: Floats, second: Floats) -> Floats:
    """Each row is scaled to sum to one, since squaring would double its rounding error."""
    n = len(first)
    out, columns, column, row, ones = (
        np.empty((n, n)),
        np.empty(n, np.int64),
        np.empty(n),
        np.empty(n),
        np.empty(n),
    )
    for state in range(n):
        columns[state], ones[state] = state, 1.0
    for source in range(n):
        for target in range(n):
            for between in range(n):
                column[between] = second[between, target]
            row[target] = dot(first[source], columns, column, 0, n)
        condition(row, ones, out[source])
    return out
