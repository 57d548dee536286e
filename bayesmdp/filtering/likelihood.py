"""The log-likelihood of a hidden Markov model and its gradient, by running a program forwards and back.

The usual run is in plain probabilities, and notices when one could have been lost to underflow. Then the
program runs again in logarithms, which is slower and always exact. Both give expected counts: how often
each entry of the opening matrices, and of the emissions, is used by a path drawn from the posterior.
"""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats
from bayesmdp.filtering.program import EXACT, MISMATCH, TINY, Program, offsets
from bayesmdp.filtering.two_states import run_two_states
from bayesmdp.native.elementary import exp_and_expm1
from bayesmdp.native.kernels import inner_kernel, kernel
from bayesmdp.native.vectors import load_like, loader, store, summed, width_of, zero_like

_RESCALE = 2.0**128
# Up to this many states, loops are unrolled. With more, they take a register of `_WIDTH` states at a time.
_MOST_UNROLLED, _WIDTH = 4, 8
_load_register = loader(_WIDTH)


def unrolled(n_states: int) -> tuple[int, ...]:
    """A tuple's length is part of its type, so this tells the compiler a small number of states."""
    return (0,) * n_states if n_states <= _MOST_UNROLLED else ()


@kernel
def likelihood_and_gradient(
    initial: Floats, transition: Floats, log_emission: Floats, program: Program, states: tuple[int, ...]
) -> tuple[float, Floats, Floats, Floats]:
    """The log-likelihood, and its gradients by `initial[j, s]`, `transition[k, s, s']` and `log_emission[row, s]`.

    `program` comes from `compress`, and `states` from `unrolled`. The gradient by a probability of exactly
    zero is zero.
    """
    n, rows = len(states) if len(states) > 0 else initial.shape[1], len(log_emission)
    if transition.shape[1:] != (n, n) or log_emission.shape[1] != n or initial.shape[1] != n:
        raise ValueError("initial, transition and the emission differ in their number of states.")
    starts, moves, lines = program[0, 1], program[0, 2], program[1:]
    if program[0, 0] != n or not 0 < starts <= len(initial) or not 0 < moves <= len(transition):
        raise ValueError(MISMATCH)
    span, size = 2 if len(states) == 2 else 1, n if len(states) > 0 else n + -n % _WIDTH
    opening = (starts + moves + 2) * n * size
    vectors = np.empty(opening + len(lines) * span * size)
    counts, peaks = np.empty(len(vectors)), np.empty(rows)
    emissions, emitted = np.empty((rows + 1) * n), np.empty((rows + 1) * n)
    for in_logs in range(2):
        _fill_opening(vectors, initial, transition, starts, moves, n, size)
        lossy = _fill_emissions(emissions, peaks, log_emission, states, in_logs)
        for at in range(opening):
            lossy |= (vectors[at] > 0) & (vectors[at] < TINY)
        for at in range(len(counts)):
            counts[at] = 0.0
        for at in range(len(emitted)):
            emitted[at] = 0.0
        if in_logs:
            total = _run_in_logs(lines, vectors, emissions, counts, emitted, n, size, span)
        else:
            if len(states) == 2:
                total = run_two_states(lines, vectors, emissions, counts, emitted, lossy)
            else:
                total = _run_scaled(lines, vectors, emissions, counts, emitted, n, size, states, lossy)
            overflowed = False  # As the derivative by a state that cannot be reached may have.
            for at in range(opening):
                counts[at] *= vectors[at]
                overflowed |= not counts[at] < math.inf
            if not (overflowed or math.isnan(total)):
                break

    by_initial, by_transition = np.empty(initial.shape), np.empty(transition.shape)
    for k in range(len(initial)):
        for j in range(n):
            uses = 0.0
            for i in range(n if k < starts else 0):
                uses += counts[(k * n + i) * size + j]
            by_initial[k, j] = uses / initial[k, j] if initial[k, j] > 0 else 0.0
    for k in range(len(transition)):
        for i in range(n):
            for j in range(n):
                uses = counts[((starts + k) * n + i) * size + j] if k < moves else 0.0
                by_transition[k, i, j] = uses / transition[k, i, j] if transition[k, i, j] > 0 else 0.0
    by_emission = np.empty((rows, n))
    for row in range(rows):
        uses = 0.0
        for j in range(n):
            by_emission[row, j] = emitted[(row + 1) * n + j]
            uses += by_emission[row, j]
        total += np.rint(uses) * peaks[row] if uses > 0.5 else 0.0
    return total, by_initial, by_transition, by_emission


@inner_kernel
def _fill_opening(
    vectors: Floats, initial: Floats, transition: Floats, starts: int, moves: int, n: int, size: int
) -> None:
    """The matrices that a program opens with. Zeros pad each row to `size`."""
    for k in range(starts + moves + 2):
        for i in range(n):
            for j in range(size):
                if j >= n:
                    entry = 0.0
                elif k < starts + moves:
                    entry = initial[k, j] if k < starts else transition[k - starts, i, j]
                else:
                    entry = 1 / n if k > starts + moves else 1.0 * (i == j)
                vectors[(k * n + i) * size + j] = entry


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
    padded: int,
    states: tuple[int, ...],
    lossy: bool,
) -> float:
    """As `run_two_states`, for any other number."""
    if len(states) > 0:
        n, size, like = uint64(len(states)), uint64(len(states)), 0.0
    else:
        n, size, like = uint64(n_states), uint64(padded), _load_register(vectors, 0)
    opening, rescaled, rescalings = (
        uint64(len(vectors) - len(program) * padded),
        np.empty(len(program), np.bool_),
        0,
    )
    # Only links of the chain may be rescaled: a matrix's vectors must share one scale.
    first_link = len(program) - 1
    while (
        first_link > 0
        and program[first_link, 0] * padded == len(vectors) - (len(program) + 1 - first_link) * padded
    ):
        first_link -= 1
    for line in range(len(program)):
        source, row, matrix = offsets(program, line, size, n)
        target, mass = opening + uint64(line) * size, 0.0
        if source >= target or matrix + n * size > target or row >= uint64(len(emissions)):
            raise ValueError(MISMATCH)
        for j in range(uint64(0), size, width_of(like)):
            value = zero_like(like)
            for i in range(n):
                value = value + vectors[source + i] * emissions[row + i] * load_like(
                    vectors, matrix + i * size + j, like
                )
            store(vectors, target + j, value)
            mass += summed(value)
        for j in range(n):
            if vectors[target + j] < TINY:
                if lossy and vectors[target + j] < EXACT:
                    return math.nan
                lossy |= vectors[target + j] > 0
        rescaled[line] = mass < 1 / _RESCALE and line >= first_link
        if rescaled[line]:
            rescalings += 1
            for j in range(n):
                vectors[target + j] *= _RESCALE

    last, mass = uint64(len(vectors)) - size, 0.0
    for j in range(n):
        mass += vectors[last + j]
    for j in range(n):
        counts[last + j] = 1 / mass
    for line in range(len(program) - 1, -1, -1):
        source, row, matrix = offsets(program, line, size, n)
        target = opening + uint64(line) * size
        if rescaled[line]:
            for j in range(n):
                counts[target + j] *= _RESCALE
        for i in range(n):
            emission = emissions[row + i]
            weight, terms = vectors[source + i] * emission, zero_like(like)
            for j in range(uint64(0), size, width_of(like)):
                at, slope = matrix + i * size + j, load_like(counts, target + j, like)
                terms = terms + load_like(vectors, at, like) * slope
                store(counts, at, load_like(counts, at, like) + weight * slope)
            ahead = summed(terms)
            counts[source + i] += emission * ahead
            emitted[row + i] += weight * ahead
    return math.log(mass) - rescalings * math.log(_RESCALE)


@inner_kernel
def _run_in_logs(
    program: Program,
    vectors: Floats,
    emissions: Floats,
    counts: Floats,
    emitted: Floats,
    n: int,
    size: int,
    span: int,
) -> float:
    opening = len(vectors) - len(program) * span * size
    for at in range(opening):
        vectors[at] = math.log(vectors[at])
    for vector in range(len(program) * span):
        source, row, matrix = offsets(program, vector // span, size, n)
        source, target = source + vector % span * size, opening + vector * size
        if (
            min(source, row, matrix) < 0
            or source >= target
            or matrix + n * size > target
            or row >= len(emissions)
        ):
            raise ValueError(MISMATCH)
        for j in range(n):
            peak, mass = -math.inf, 0.0
            for i in range(n):
                term = vectors[source + i] + emissions[row + i] + vectors[matrix + i * size + j]
                if term > peak:
                    peak, mass = term, mass * math.exp(peak - term) + 1
                elif term != -math.inf:
                    mass += math.exp(term - peak)
            vectors[target + j] = peak + math.log(mass)

    last = len(vectors) - size
    total = vectors[last] + math.log(n)
    if not total > -math.inf:
        return total
    for j in range(n):
        counts[last + j] = 1 / n
    for vector in range(len(program) * span - 1, -1, -1):
        source, row, matrix = offsets(program, vector // span, size, n)
        source, target = source + vector % span * size, opening + vector * size
        for j in range(n):
            if counts[target + j] > 0:
                for i in range(n):
                    term = vectors[source + i] + emissions[row + i] + vectors[matrix + i * size + j]
                    share = counts[target + j] * math.exp(term - vectors[target + j])
                    counts[source + i] += share
                    counts[matrix + i * size + j] += share
                    emitted[row + i] += share
    return total
