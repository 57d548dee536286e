"""A sequence of observations, compressed once into the few products that give its likelihood.

A program fills a list of vectors over the states. An instruction `(source, emission, matrix)` appends

    (vectors[source] * emissions[emission]) @ vectors[matrix : matrix + S]

so a matrix is S vectors in a row. Stretches that recur, and the powers for long gaps, become matrices
that are built once. The last vector sums to the likelihood. See docs/formulas/filter.md.

With two states a matrix costs no more than a vector, so each instruction does both vectors from `source` on.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesmdp.core.arrays import Bools, Ints
from bayesmdp.filtering.steps import NEW_TRIP, checked_steps, halves

# The matrices that every program starts with. A restart's rows are all `initial`, and the end sums a vector.
TRANSITION, RESTART, IDENTITY, END = range(4)
GIVEN_MATRICES = 4

# Emission 0 is all ones, and emission k + 1 is row k of the table.
_NO_EMISSION = 0

TINY = 1e-100
"""A product of three numbers above this cannot underflow."""

MISMATCH = "The program was made for another table or number of states."

type Program = NDArray[np.int32]
type Rule = tuple[int, int, int]


def compress(index: ArrayLike, gap: ArrayLike | None, n_states: int) -> Program:
    """The program `[instruction, 3]` for a sequence.

    Args:
        index: `[t]`, each step's row in the table of log emissions, or `UNSEEN`.
        gap: `[t]`, the steps since the one before, or `NEW_TRIP`.
        n_states: The number of hidden states. The program serves no other number.
    """
    index, gap = checked_steps(index, gap)
    rules: list[Rule] = []
    gaps, which = np.unique(gap[1:], return_inverse=True)
    moves = np.array([*map(_matrix_for_gap(rules), gaps.tolist()), END])
    emission, matrix = index + 1, moves[np.append(which, -1)[: len(index)]]
    # A rule saves one instruction each time that it is used.
    rule_cost = n_states // vectors_per_instruction(n_states)
    emission, matrix = _merge_recurring_pairs(emission, matrix, rules, least_uses=rule_cost + 1)
    # Where rules cost what links do, a balanced tree lets the processor overlap its instructions.
    while rule_cost == 1 and len(emission) > 1:
        at = np.arange(0, len(emission) - 1, 2)
        emission, matrix = _merge(emission, matrix, rules, at, np.arange(len(at)), at)

    left, between, right = np.repeat(np.array(rules, np.int64).reshape(-1, 3), rule_cost, axis=0).T
    products = np.stack([left * n_states + np.arange(len(left)) % rule_cost, between, right * n_states], 1)
    return np.concatenate([products, _links(emission, matrix, len(rules), n_states, np)]).astype(np.int32)


def plain_program(index: Any, gap: Any, n_states: int, arrays: Any) -> Any:
    """The uncompressed program for gaps of 1 and `NEW_TRIP`, in the array library `arrays`."""
    matrix = arrays.concatenate([arrays.where(gap[1:] < 0, RESTART, TRANSITION), [END]])
    return _links(index + 1, matrix, 0, n_states, arrays)


def vectors_per_instruction(n_states: int) -> int:
    return 2 if n_states == 2 else 1


def _links(emission: Any, matrix: Any, n_rules: int, n_states: int, arrays: Any) -> Any:
    """Instructions that start a trip, and each go on from the one before."""
    link = arrays.arange(emission.shape[0])
    before = (GIVEN_MATRICES + n_rules) * n_states + (link - 1) * vectors_per_instruction(n_states)
    return arrays.stack(
        [arrays.where(link > 0, before, RESTART * n_states), emission, matrix * n_states], axis=1
    )


def _matrix_for_gap(rules: list[Rule]) -> Callable[[int], int]:
    """A function that gives the matrix for a gap, and adds the squarings that it needs to `rules`."""

    @cache
    def matrix(gap: int) -> int:
        if gap <= 1:
            return {NEW_TRIP: RESTART, 0: IDENTITY, 1: TRANSITION}[gap]
        first, second = map(matrix, halves(gap))
        rules.append((first, _NO_EMISSION, second))
        return GIVEN_MATRICES + len(rules) - 1

    return matrix


def _merge_recurring_pairs(
    emission: Ints, matrix: Ints, rules: list[Rule], least_uses: int
) -> tuple[Ints, Ints]:
    """Shorten the chain: links (e, A), (f, B) become (e, A diag(f) B), the commonest products first."""
    wanted = len(emission)
    while len(emission) > least_uses:
        links = _codes(emission[1:], matrix[1:])
        pairs = _codes(matrix[:-1], links)
        counts = np.bincount(pairs)
        wanted = max(min(wanted * 2, int(counts.max())) // 3, least_uses)
        at = np.flatnonzero(_every_other(counts[pairs] >= wanted))
        at = at[np.bincount(pairs[at])[pairs[at]] >= least_uses]
        if wanted == least_uses and len(at) <= len(emission) // 200:
            break
        _, first, rule = np.unique(pairs[at], return_index=True, return_inverse=True)
        emission, matrix = _merge(emission, matrix, rules, at, rule, at[first])
    return emission, matrix


def _merge(
    emission: Ints, matrix: Ints, rules: list[Rule], at: Ints, rule: Ints, first: Ints
) -> tuple[Ints, Ints]:
    """Join each link `at` to the next by its new `rule`. Each new rule occurs at its place in `first`."""
    parts = matrix[first].tolist(), emission[first + 1].tolist(), matrix[first + 1].tolist()
    matrix[at] = GIVEN_MATRICES + len(rules) + rule
    rules.extend(zip(*parts, strict=True))
    return np.delete(emission, at + 1), np.delete(matrix, at + 1)


def _codes(first: Ints, second: Ints) -> Ints:
    """A small number for each distinct pair."""
    joined = first * (second.max() + 1) + second
    return joined if joined.max() < 4 * len(joined) else np.unique(joined, return_inverse=True)[1]


def _every_other(candidate: Bools) -> Bools:
    """The first, third, ... of each run of candidates, so that no two overlap."""
    position = np.arange(len(candidate))
    last_break = np.maximum.accumulate(np.where(candidate, -1, position))
    return (position - last_break) & 1 == 1
