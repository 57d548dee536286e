"""A sequence of observations, compressed once into the few products that give its likelihood.

A program fills a list of vectors over the states. An instruction `(source, emission, matrix)` appends

    (vectors[source] * emissions[emission]) @ vectors[matrix : matrix + S]

so a matrix is S vectors in a row. Stretches that recur, and the powers for long gaps, become matrices
that are built once. The last vector sums to the likelihood. See docs/formulas/filter.md.

The first row is no instruction. It holds S, and the numbers of starts and transitions that the program reads.
The list opens with a matrix for each start, whose rows are all its `initial`; the transitions; the identity;
and a matrix that sums a vector.

With two states a matrix costs no more than a vector, so each instruction does both vectors from `source` on.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import ArrayLike, NDArray

from bayesmdp.core.arrays import Bools, Ints
from bayesmdp.filtering.steps import checked_steps, long_gaps
from bayesmdp.native.kernels import inner_kernel

# Emission 0 is all ones, and emission k + 1 is row k of the table.
_NO_EMISSION = 0

TINY = 1e-100
"""A product of three numbers above this cannot underflow."""

EXACT = 1e-250
"""Beside a number of this size, terms that underflowed do not matter."""

MISMATCH = "An index is out of range: the program was made for another table, transition, initial or number of states."

type Program = NDArray[np.int32]
type Rule = tuple[int, int, int]


def compress(
    index: ArrayLike,
    gap: ArrayLike | None,
    n_states: int,
    transition_index: ArrayLike | None = None,
    initial_index: ArrayLike | None = None,
) -> Program:
    """The program `[instruction, 3]` that `log_likelihood` runs for a sequence.

    `n_states` is the number of hidden states. The other arguments are those of `hidden.track`.
    """
    index, gap, choice = checked_steps(index, gap, transition_index, initial_index)
    starts, transitions = (int(choice[which].max(initial=0)) + 1 for which in (gap < 0, gap >= 0))
    # An opening matrix keeps its place in `rules`, so that a matrix's number is its place there.
    opening = starts + transitions + 2
    rules: list[Rule] = [(0, 0, 0)] * opening

    @cache
    def power(length: int, transition: int) -> int:
        if length == 1:
            return starts + transition
        part = length - 1 if length % 2 else length // 2
        rules.append((power(part, transition), _NO_EMISSION, power(length - part, transition)))
        return len(rules) - 1

    into = np.select([gap < 0, gap == 0], [choice, opening - 2], starts + choice)
    pairs, which = long_gaps(gap, choice)
    into[gap > 1] = np.array([power(*pair) for pair in pairs.tolist()], np.int64)[which]
    emission, matrix = index + 1, np.append(into, opening - 1)[1:]
    # A rule saves one instruction each time that it is used.
    rule_cost = n_states // vectors_per_instruction(n_states)
    emission, matrix = _merge_recurring_pairs(emission, matrix, rules, least_uses=rule_cost + 1)
    # Where rules cost what links do, a balanced tree lets the processor overlap its instructions.
    while rule_cost == 1 and len(emission) > 1:
        at = np.arange(0, len(emission) - 1, 2)
        emission, matrix = _merge(emission, matrix, rules, at, np.arange(len(at)), at)

    left, between, right = np.repeat(np.array(rules)[opening:], rule_cost, axis=0).T
    products = np.stack([left * n_states + np.arange(len(left)) % rule_cost, between, right * n_states], 1)
    links = _links(into[:1], emission, matrix, len(rules), n_states, np)
    return np.concatenate([[[n_states, starts, transitions]], products, links]).astype(np.int32)


def plain_program(
    index: Any, gap: Any, choice: Any, starts: Any, transitions: Any, n_states: int, arrays: Any
) -> Any:
    """The uncompressed program for gaps of 1 and `NEW_TRIP`, in the array library `arrays`."""
    opening = starts + transitions + 2
    matrix = arrays.concatenate([choice[1:] + starts * (gap[1:] > 0), [opening - 1]])
    links = _links(choice[:1], index + 1, matrix, opening, n_states, arrays)
    return arrays.concatenate([arrays.stack([n_states, starts, transitions])[None], links])


def vectors_per_instruction(n_states: int) -> int:
    return 2 if n_states == 2 else 1


@inner_kernel
def offsets(program: Program, line: int, size: int, n_states: int) -> tuple[Any, Any, Any]:
    """Where an instruction's operands lie, with vectors `size` apart. Unsigned, to spare Numba's wraparound."""
    source, emission, matrix = uint64(program[line, 0]), uint64(program[line, 1]), uint64(program[line, 2])
    return source * size, emission * n_states, matrix * size


def _links(start: Any, emission: Any, matrix: Any, n_matrices: Any, n_states: int, arrays: Any) -> Any:
    """Instructions that begin with the first trip's `start`, and each go on from the one before."""
    earlier = arrays.arange(emission.shape[0] - 1) * vectors_per_instruction(n_states)
    source = arrays.concatenate([start * n_states, n_matrices * n_states + earlier])
    return arrays.stack([source, emission, matrix * n_states], axis=1)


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
    matrix[at] = len(rules) + rule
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
