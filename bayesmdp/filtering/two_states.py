"""A program's run in plain probabilities for two states, where a whole matrix fits in one register."""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats
from bayesmdp.filtering.program import EXACT, MISMATCH, TINY, Program, offsets
from bayesmdp.native.kernels import inner_kernel
from bayesmdp.native.vectors import any_below, loader, picker, store

_load_two, _load_four = loader(2), loader(4)


# A matrix [[a, b], [c, d]] is the vector (a, b, c, d). Each of these is named for the entries that it gives.
_ABAB, _ADAD, _BCBC, _CBCB = picker(0, 1, 0, 1), picker(0, 3, 0, 3), picker(1, 2, 1, 2), picker(2, 1, 2, 1)
_BADC, _CDAB, _AADD, _CCBB = picker(1, 0, 3, 2), picker(2, 3, 0, 1), picker(0, 0, 3, 3), picker(2, 2, 1, 1)
_AB, _CD, _A, _B, _C, _D = picker(0, 1), picker(2, 3), *map(picker, range(4))


@inner_kernel
def run_two_states(
    program: Program, vectors: Floats, emissions: Floats, counts: Floats, emitted: Floats, lossy: bool
) -> float:
    """The log-likelihood, or NaN where it cannot be trusted. `counts` gets the derivative by each vector."""
    two, opening = uint64(2), uint64(len(vectors) - 4 * len(program))
    rescaled, factors, rescalings = np.empty(len(program) + 1, np.int64), np.empty(len(program) + 1), 0
    rescaled[0] = -1
    for line in range(len(program)):
        left, row, right = offsets(program, line, two, two)
        target = opening + uint64(4 * line)
        if left >= target or right >= target or row >= uint64(len(emissions)):
            raise ValueError(MISMATCH)
        first = _load_four(vectors, left) * _ABAB(_load_two(emissions, row))
        second = _load_four(vectors, right)
        matrix = first * _ADAD(second) + _BADC(first) * _CBCB(second)
        if any_below(matrix, TINY):
            factor = 1 / max(_A(matrix) + _B(matrix), _C(matrix) + _D(matrix))
            for entry in _A(matrix), _B(matrix), _C(matrix), _D(matrix):
                if (lossy and entry < EXACT) or not (entry * factor == 0 or TINY <= entry * factor <= 2):
                    return math.nan
            matrix = matrix * factor
            rescalings += 1
            rescaled[rescalings], factors[rescalings] = line, factor
        store(vectors, target, matrix)

    mass = vectors[-2] + vectors[-1]
    counts[-2] = counts[-1] = 1 / mass
    total = math.log(mass)
    for line in range(len(program) - 1, -1, -1):
        left, row, right = offsets(program, line, two, two)
        target = opening + uint64(4 * line)
        slope, emission = _load_four(counts, target), _ABAB(_load_two(emissions, row))
        if line == rescaled[rescalings]:
            factor, shares = factors[rescalings], slope * _load_four(vectors, target)
            # A matrix's expected counts sum to the number of times that it is used.
            total -= np.rint(_A(shares) + _B(shares) + _C(shares) + _D(shares)) * math.log(factor)
            slope = slope * factor
            rescalings -= 1
        first, second = _load_four(vectors, left) * emission, _load_four(vectors, right)
        # These are slope @ second.T and first.T @ slope.
        by_first = slope * _ADAD(second) + _BADC(slope) * _BCBC(second)
        store(counts, right, _load_four(counts, right) + _AADD(first) * slope + _CCBB(first) * _CDAB(slope))
        store(counts, left, _load_four(counts, left) + by_first * emission)
        shares = first * by_first
        store(emitted, row, _load_two(emitted, row) + (_AB(shares) + _CD(shares)))
    return total
