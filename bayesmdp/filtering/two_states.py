"""A program's run in plain probabilities for two states, where a whole matrix fits in one register."""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats
from bayesmdp.core.kernels import inner_kernel
from bayesmdp.filtering.program import GIVEN_MATRICES, MISMATCH, TINY, Program
from bayesmdp.filtering.registers import any_below, load_four, load_two, picker, plus, store, times

# Beside an entry of this size, terms that underflowed do not matter.
_EXACT = 1e-250


# A matrix [[a, b], [c, d]] is the tuple (a, b, c, d). Each of these is named for the tuple that it gives.
_ABAB, _ADAD, _BCBC, _CBCB = picker(0, 1, 0, 1), picker(0, 3, 0, 3), picker(1, 2, 1, 2), picker(2, 1, 2, 1)
_BADC, _CDAB, _AADD, _CCBB = picker(1, 0, 3, 2), picker(2, 3, 0, 1), picker(0, 0, 3, 3), picker(2, 2, 1, 1)
_AB, _CD = picker(0, 1), picker(2, 3)


@inner_kernel
def run_two_states(
    program: Program, vectors: Floats, emissions: Floats, counts: Floats, emitted: Floats, lossy: bool
) -> float:
    """The log-likelihood, or NaN where it cannot be trusted. `counts` gets the derivative by each vector."""
    two, given = uint64(2), uint64(4 * GIVEN_MATRICES)
    rescaled, factors, rescalings = np.empty(len(program) + 1, np.int64), np.empty(len(program) + 1), 0
    rescaled[0] = -1
    for line in range(len(program)):
        left, row, right = (
            uint64(program[line, 0]) * two,
            uint64(program[line, 1]) * two,
            uint64(program[line, 2]) * two,
        )
        target = given + uint64(4 * line)
        if left >= target or right >= target or row >= uint64(len(emissions)):
            raise ValueError(MISMATCH)
        first, second = (
            times(load_four(vectors, left), _ABAB(load_two(emissions, row))),
            load_four(vectors, right),
        )
        matrix = plus(times(first, _ADAD(second)), times(_BADC(first), _CBCB(second)))
        if any_below(matrix, (TINY, TINY, TINY, TINY)):
            factor = 1 / max(matrix[0] + matrix[1], matrix[2] + matrix[3])
            for entry in matrix:
                if (lossy and entry < _EXACT) or not (entry * factor == 0 or TINY <= entry * factor <= 2):
                    return math.nan
            matrix = times(matrix, (factor, factor, factor, factor))
            rescalings += 1
            rescaled[rescalings], factors[rescalings] = line, factor
        store(vectors, target, matrix)

    mass = vectors[-2] + vectors[-1]
    counts[-2] = counts[-1] = 1 / mass
    total = math.log(mass)
    for line in range(len(program) - 1, -1, -1):
        left, row, right = (
            uint64(program[line, 0]) * two,
            uint64(program[line, 1]) * two,
            uint64(program[line, 2]) * two,
        )
        target = given + uint64(4 * line)
        if line == rescaled[rescalings]:
            factor, shares = factors[rescalings], times(load_four(counts, target), load_four(vectors, target))
            # A matrix's expected counts sum to the number of times that it is used.
            total -= np.rint(shares[0] + shares[1] + shares[2] + shares[3]) * math.log(factor)
            store(counts, target, times(load_four(counts, target), (factor, factor, factor, factor)))
            rescalings -= 1
        slope, emission = load_four(counts, target), _ABAB(load_two(emissions, row))
        first, second = times(load_four(vectors, left), emission), load_four(vectors, right)
        # These are slope @ second.T and first.T @ slope.
        by_first = plus(times(slope, _ADAD(second)), times(_BADC(slope), _BCBC(second)))
        by_second = plus(times(_AADD(first), slope), times(_CCBB(first), _CDAB(slope)))
        store(counts, right, plus(load_four(counts, right), by_second))
        store(counts, left, plus(load_four(counts, left), times(by_first, emission)))
        shares = times(first, by_first)
        store(emitted, row, plus(load_two(emitted, row), plus(_AB(shares), _CD(shares))))
    return total
