"""The log-likelihood of a hidden Markov model and its gradient, by running a program forwards and back.

The usual run is in plain probabilities, and notices when one could have been lost to underflow. Then the
program runs again in logarithms, which is slower and always exact. Both give expected counts: how often
each entry of the given matrices, and of the emissions, is used by a path drawn from the posterior.
"""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats
from bayesmdp.filtering.program import (
    END,
    GIVEN_MATRICES,
    IDENTITY,
    MISMATCH,
    RESTART,
    TINY,
    TRANSITION,
    Program,
)
from bayesmdp.filtering.two_states import run_two_states
from bayesmdp.native.elementary import exp_and_expm1
from bayesmdp.native.kernels import inner_kernel, kernel

_RESCALE = 2.0**128
_MOST_UNROLLED = 8


def unrolled(n_states: int) -> tuple[int, ...]:
    """A tuple's length is part of its type, so this tells the compiler a small number of states."""
    return (0,) * n_states if n_states <= _MOST_UNROLLED else ()


@kernel
def likelihood_and_gradient(
    initial: Floats, transition: Floats, log_emission: Floats, program: Program, states: tuple[int, ...]
) -> tuple[float, Floats, Floats, Floats]:
    """The log-likelihood, and its gradients by `initial[s]`, `transition[s, s']` and `log_emission[k, s]`.

    `program` comes from `compress`, and `states` from `unrolled`. The gradient by a probability of exactly
    zero is given as zero.
    """
    n, rows = len(states) if len(states) > 0 else len(initial), len(log_emission)
    if transition.shape != (n, n) or log_emission.shape[1] != n or len(initial) != n:
        raise ValueError("initial, transition and the emission differ in their number of states.")
    span = 2 if len(states) == 2 else 1
    vectors = np.empty((GIVEN_MATRICES * n + len(program) * span) * n)
    counts = np.empty(len(vectors))
    emissions, emitted = np.empty((rows + 1) * n), np.empty((rows + 1) * n)
    peaks = np.empty(rows)
    for in_logs in range(2):
        lossy = _fill_given(vectors, initial, transition, in_logs)
        lossy |= _fill_emissions(emissions, peaks, log_emission, states, in_logs)
        for at in range(len(counts)):
            counts[at] = 0.0
        for at in range(len(emitted)):
            emitted[at] = 0.0
        if in_logs:
            total = _run_in_logs(program, vectors, emissions, counts, emitted, n, span)
        else:
            if len(states) == 2:
                total = run_two_states(program, vectors, emissions, counts, emitted, lossy)
            else:
                total = _run_scaled(program, vectors, emissions, counts, emitted, n, states, lossy)
            for at in range(GIVEN_MATRICES * n * n):
                counts[at] *= vectors[at]
                # The derivative by a state that cannot be reached may have overflowed.
                total = total if counts[at] < math.inf else math.nan
        if not math.isnan(total):
            break

    by_initial, by_transition, by_emission = np.empty(n), np.empty((n, n)), np.empty((rows, n))
    for j in range(n):
        starts = 0.0
        for i in range(n):
            starts += counts[(RESTART * n + i) * n + j]
            moves = counts[(TRANSITION * n + i) * n + j]
            by_transition[i, j] = moves / transition[i, j] if transition[i, j] > 0 else 0.0
        by_initial[j] = starts / initial[j] if initial[j] > 0 else 0.0
    for row in range(rows):
        uses = 0.0
        for j in range(n):
            by_emission[row, j] = emitted[(row + 1) * n + j]
            uses += by_emission[row, j]
        total += np.rint(uses) * peaks[row] if uses > 0.5 else 0.0
    return total, by_initial, by_transition, by_emission


@inner_kernel
def _fill_given(vectors: Floats, initial: Floats, transition: Floats, in_logs: int) -> bool:
    """Returns whether a possible move is below `TINY`."""
    n, lossy = len(initial), False
    for i in range(n):
        for j in range(n):
            vectors[(TRANSITION * n + i) * n + j] = transition[i, j]
            vectors[(RESTART * n + i) * n + j] = initial[j]
            vectors[(IDENTITY * n + i) * n + j] = 1.0 if i == j else 0.0
            vectors[(END * n + i) * n + j] = 1 / n
    for at in range(GIVEN_MATRICES * n * n):
        lossy |= 0 < vectors[at] < TINY
        if in_logs:
            vectors[at] = math.log(vectors[at])
    return lossy


@inner_kernel
def _fill_emissions(
    emissions: Floats, peaks: Floats, log_emission: Floats, states: tuple[int, ...], in_logs: int
) -> bool:
    """Each row relative to its peak. Returns whether a possible emission is below `TINY`."""
    n, lossy = len(states) if len(states) > 0 else log_emission.shape[1], False
    for j in range(n):
        emissions[j] = 0.0
    for row in range(len(log_emission)):
        peak = -math.inf
        for j in range(n):
            peak = log_emission[row, j] if log_emission[row, j] > peak else peak
        peaks[row] = peak = peak if peak > -math.inf else 0.0
        for j in range(n):
            emissions[(row + 1) * n + j] = log_emission[row, j] - peak
    for at in range(0 if in_logs else len(emissions)):
        lossy |= (-math.inf < emissions[at]) & (emissions[at] < math.log(TINY))
        emissions[at] = exp_and_expm1(emissions[at])[0]
    return lossy


@inner_kernel
def _run_scaled(
    program: Program,
    vectors: Floats,
    emissions: Floats,
    counts: Floats,
    emitted: Floats,
    n_states: int,
    states: tuple[int, ...],
    lossy: bool,
) -> float:
    """As `run_two_states`, for any other number. Unsigned offsets spare Numba's wraparound."""
    n = uint64(len(states) if len(states) > 0 else n_states)
    given = uint64(GIVEN_MATRICES) * n
    # Only links of the chain may be rescaled: a matrix's vectors must share one scale.
    first_link = len(program) - 1
    while first_link > 0 and program[first_link, 0] == GIVEN_MATRICES * n_states + first_link - 1:
        first_link -= 1
    rescaled = np.empty(len(program), np.bool_)
    rescalings = 0
    for line in range(len(program)):
        source, row, matrix = (
            uint64(program[line, 0]) * n,
            uint64(program[line, 1]) * n,
            uint64(program[line, 2]) * n,
        )
        target = (given + uint64(line)) * n
        if source >= target or matrix + n * n > target or row >= uint64(len(emissions)):
            raise ValueError(MISMATCH)
        mass = 0.0
        for j in range(n):
            value = 0.0
            for i in range(n):
                value += vectors[source + i] * emissions[row + i] * vectors[matrix + i * n + j]
            if value < TINY and (lossy or value > 0):
                return math.nan
            vectors[target + j] = value
            mass += value
        rescaled[line] = mass < 1 / _RESCALE and line >= first_link
        if rescaled[line]:
            rescalings += 1
            for j in range(n):
                vectors[target + j] *= _RESCALE

    last, mass = uint64(len(vectors)) - n, 0.0
    for j in range(n):
        mass += vectors[last + j]
    if mass == 0:
        return -math.inf
    for j in range(n):
        counts[last + j] = 1 / mass
    for line in range(len(program) - 1, -1, -1):
        source, row, matrix = (
            uint64(program[line, 0]) * n,
            uint64(program[line, 1]) * n,
            uint64(program[line, 2]) * n,
        )
        target = (given + uint64(line)) * n
        if rescaled[line]:
            for j in range(n):
                counts[target + j] *= _RESCALE
        for i in range(n):
            emission = emissions[row + i]
            weight, ahead = vectors[source + i] * emission, 0.0
            for j in range(n):
                ahead += vectors[matrix + i * n + j] * counts[target + j]
                counts[matrix + i * n + j] += weight * counts[target + j]
            counts[source + i] += emission * ahead
            emitted[row + i] += weight * ahead
    return math.log(mass) - rescalings * math.log(_RESCALE)


@inner_kernel
def _offsets(program: Program, vector: int, n: int, span: int) -> tuple[int, int, int]:
    line = vector // span
    return (program[line, 0] + vector % span) * n, program[line, 1] * n, program[line, 2] * n


@inner_kernel
def _run_in_logs(
    program: Program, vectors: Floats, emissions: Floats, counts: Floats, emitted: Floats, n: int, span: int
) -> float:
    given = GIVEN_MATRICES * n
    for vector in range(len(program) * span):
        source, row, matrix = _offsets(program, vector, n, span)
        target = (given + vector) * n
        if source >= target or matrix + n * n > target or row >= len(emissions):
            raise ValueError(MISMATCH)
        for j in range(n):
            peak, mass = -math.inf, 0.0
            for i in range(n):
                term = vectors[source + i] + emissions[row + i] + vectors[matrix + i * n + j]
                if term > peak:
                    peak, mass = term, mass * math.exp(peak - term) + 1
                elif term != -math.inf:
                    mass += math.exp(term - peak)
            vectors[target + j] = peak + math.log(mass)

    last = len(vectors) - n
    total = vectors[last] + math.log(n)
    if not total > -math.inf:
        return total
    for j in range(n):
        counts[last + j] = 1 / n
    for vector in range(len(program) * span - 1, -1, -1):
        source, row, matrix = _offsets(program, vector, n, span)
        target = (given + vector) * n
        for j in range(n):
            if counts[target + j] > 0:
                for i in range(n):
                    term = vectors[source + i] + emissions[row + i] + vectors[matrix + i * n + j]
                    share = counts[target + j] * math.exp(term - vectors[target + j])
                    counts[source + i] += share
                    counts[matrix + i * n + j] += share
                    emitted[row + i] += share
    return total
