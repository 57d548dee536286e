"""The likelihood of catches whose hidden states lie on a grid, with its gradient and each part's term.

`filtering` gives the same total. This form takes eight states at once, and skips the moves that no trip can make.
"""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.filtering.steps import NEW_TRIP, UNSEEN
from bayesmdp.native.elementary import exp_and_expm1
from bayesmdp.native.kernels import inline_kernel, inner_kernel, kernel
from bayesmdp.native.vectors import Vector, loader, store, summed, zero_like

# The columns of a schedule.
_MATRIX, _ROW, _PART = range(3)
_AT_ONCE = 8
_load = loader(_AT_ONCE)


def schedule(index: Ints, gap: Ints, part: Ints) -> Ints:
    """`[move, 3]`: each move's matrix, the row of emissions after it, and the part of the records that it is in.

    A gap is one move for each of its binary digits. Matrix `j` covers `2 ** j` steps.
    """
    digits = np.where(gap == NEW_TRIP, 1, gap)
    step, power = np.nonzero(
        np.stack([digits >> j & 1 > 0 for j in range(int(digits.max()).bit_length())], 1)
    )
    matrix = np.where(gap[step] == NEW_TRIP, NEW_TRIP, power)
    row = np.where(np.diff(step, append=-1) != 0, index[step], UNSEEN)
    return np.column_stack([matrix, row, part[step]]).astype(np.int32)


@kernel
def grid_likelihood(
    initial: Floats, transitions: Floats, log_emission: Floats, moves: Ints, n_moving: int
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """The log-likelihood; its gradients by the first three arguments; and its term for each part.

    `transitions[chain, s, s']` move only within each run of `n_moving` states. `moves` is a `schedule`.
    """
    n_chains, n = transitions.shape[:2]
    width, n_matrices, longest, first = -(-n // _AT_ONCE) * _AT_ONCE, n_chains, 0, 0
    for move in range(len(moves)):
        first = move if moves[move, _MATRIX] == NEW_TRIP else first
        n_matrices, longest = max(n_matrices, moves[move, _MATRIX] + 1), max(longest, move - first + 1)
    # For each eight states, the range of those that lead to them.
    reach = np.empty((width // _AT_ONCE, 2), np.uint64)
    for eight in range(len(reach)):
        reach[eight, 0] = eight * _AT_ONCE // n_moving * n_moving
        reach[eight, 1] = min(n, -(-(eight + 1) * _AT_ONCE // n_moving) * n_moving)

    matrices = _powers(transitions, n_matrices, width, reach)
    emissions, peaks = _scaled(log_emission, width)
    start, by_start, emitted = np.zeros(width), np.zeros(width), np.zeros(emissions.shape)
    for state in range(n):
        start[state] = initial[state]
    terms, first = np.zeros(moves[-1, _PART] + 1), 0
    beliefs, scales, ahead = np.empty((longest, width)), np.empty(longest), np.empty((2, width))
    for end in range(1, len(moves) + 1):
        if end == len(moves) or moves[end, _MATRIX] == NEW_TRIP:
            trip, first = moves[first:end], end
            _forward(trip, start, matrices[0], reach, emissions, peaks, beliefs, scales, terms)
            _backward(trip, matrices, reach, emissions, beliefs, scales, ahead, by_start, emitted)

    _undo_powers(matrices, n_chains, reach)
    by_initial, by_transitions = np.empty(n), np.empty(transitions.shape)
    by_emission, total = np.empty(log_emission.shape), 0.0
    for state in range(n):
        by_initial[state] = by_start[state]
        for chain in range(n_chains):
            for to in range(n):
                by_transitions[chain, state, to] = matrices[2, chain, state, to]
    for row in range(len(log_emission)):
        for state in range(n):
            by_emission[row, state] = emitted[row + 1, state]
    for term in terms:
        total += term
    return total, by_initial, by_transitions, by_emission, terms


@inline_kernel
def _times(vectors: Floats, row: int, matrices: Floats, matrix: int, eight: int, reach: Ints) -> Vector:
    """Eight entries of `vectors[row] @ matrices[matrix]`."""
    width = uint64(vectors.shape[1])
    corner = uint64(matrix) * width * width + uint64(eight * _AT_ONCE)
    total = zero_like(_load(matrices, corner))
    for source in range(reach[eight, 0], reach[eight, 1]):
        total = total + vectors[uint64(row), source] * _load(matrices, corner + source * width)
    return total


@inner_kernel
def _powers(transitions: Floats, n_matrices: int, width: int, reach: Ints) -> Floats:
    """`[3, matrix, s, s']`: the matrices, their transposes, and room for their gradients."""
    (n_chains, n, _), matrices = transitions.shape, np.zeros((3, n_matrices, width, width))
    plain = matrices[0]
    for matrix in range(n_matrices):
        for state in range(n):
            if matrix < n_chains:
                for to in range(n):
                    plain[matrix, state, to] = transitions[matrix, state, to]
            else:
                half = matrix - n_chains
                for eight in range(len(reach)):
                    product = _times(plain[half], state, plain, half, eight, reach)
                    store(plain[matrix, state], eight * _AT_ONCE, product)
            for to in range(n):
                matrices[1, matrix, to, state] = plain[matrix, state, to]
    return matrices


@inner_kernel
def _undo_powers(matrices: Floats, n_chains: int, reach: Ints) -> None:
    """Hand each square's gradient on to the matrix that was squared."""
    plain, turned, slopes = matrices[0], matrices[1], matrices[2]
    for square in range(len(plain) - 1, n_chains - 1, -1):
        half = square - n_chains
        for eight in range(len(reach)):
            for state in range(reach[eight, 0], reach[eight, 1]):
                slope = _times(slopes[square], state, turned, half, eight, reach)
                slope = slope + _times(turned[half], state, slopes, square, eight, reach)
                own = slopes[half, state]
                store(own, eight * _AT_ONCE, _load(own, eight * _AT_ONCE) + slope)


@inner_kernel
def _scaled(log_emission: Floats, width: int) -> tuple[Floats, Floats]:
    """Each row relative to its peak, below a first row for steps unseen; and the peaks."""
    rows, n = log_emission.shape
    emissions, peaks = np.zeros((rows + 1, width)), np.zeros(rows + 1)
    for row in range(rows):
        peak = -math.inf
        for state in range(n):
            peak = max(peak, log_emission[row, state])
        for state in range(n):
            emissions[row + 1, state] = log_emission[row, state] - peak
        peaks[row + 1] = peak
    for at in range(0, emissions.size, _AT_ONCE):
        store(emissions, at, exp_and_expm1(_load(emissions, at))[0])
    return emissions, peaks


@inner_kernel
def _forward(
    moves: Ints,
    start: Floats,
    matrices: Floats,
    reach: Ints,
    emissions: Floats,
    peaks: Floats,
    beliefs: Floats,
    scales: Floats,
    terms: Floats,
) -> None:
    """One trip. `beliefs[move] * scales[move]` sums to one, so that the next move need not wait for a division."""
    width, scale = len(start), 1.0
    for move in range(len(moves)):
        row, masses = moves[move, _ROW] + 1, zero_like(_load(start, 0))
        for eight in range(len(reach)):
            at = eight * _AT_ONCE
            forecast = _load(start, at)
            if move:
                forecast = _times(beliefs, move - 1, matrices, moves[move, _MATRIX], eight, reach)
            belief = forecast * (_load(emissions, row * width + at) * scale)
            store(beliefs, move * width + at, belief)
            masses = masses + belief
        mass = summed(masses)
        scales[move] = scale = 1 / mass
        terms[moves[move, _PART]] += math.log(mass) + peaks[row]


@inner_kernel
def _backward(
    moves: Ints,
    matrices: Floats,
    reach: Ints,
    emissions: Floats,
    beliefs: Floats,
    scales: Floats,
    ahead: Floats,
    by_start: Floats,
    emitted: Floats,
) -> None:
    """One trip. `ahead` holds the gradient by the belief after a move, and by the forecast before its catch."""
    width, turned, slopes = len(by_start), matrices[1], matrices[2]
    for state in range(width):
        ahead[0, state] = 1.0
    for move in range(len(moves) - 1, -1, -1):
        row, matrix = (moves[move, _ROW] + 1) * width, moves[move, _MATRIX]
        for at in range(0, width, _AT_ONCE):
            slope = _load(ahead, at) * scales[move]
            store(emitted, row + at, _load(emitted, row + at) + slope * _load(beliefs, move * width + at))
            store(ahead, width + at, slope * _load(emissions, row + at))
        for eight in range(len(reach)):
            at = eight * _AT_ONCE
            if move == 0:
                store(by_start, at, _load(by_start, at) + _load(ahead, width + at))
                continue
            store(ahead, at, _times(ahead, 1, turned, matrix, eight, reach))
            slope, corner = _load(ahead, width + at) * scales[move - 1], uint64(matrix * width * width + at)
            for source in range(reach[eight, 0], reach[eight, 1]):
                place = corner + source * uint64(width)
                store(slopes, place, _load(slopes, place) + beliefs[uint64(move - 1), source] * slope)
