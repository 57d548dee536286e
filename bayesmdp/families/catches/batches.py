"""The log-probability of one step's batches of catches: on a known day, or summed over good and bad ones.

A day effect is a gamma factor on all the step's rates. Adaptive quadrature sums it out. `step` is a tuple of
the kind of catch, the negative binomial's shape, and the step's first batch and the one past its last.
"""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats
from bayesmdp.core.kernels import bare_kernel, inline_kernel, inner_kernel
from bayesmdp.families.catches.special import log_and_inverse

type Step = tuple[int, float, int, int]
# A batch's log-probability less a count's `catch * log(mean)`, its derivative by the shape, and the whole
# derivative by the log mean.
type Terms = tuple[float, float, float]

CAUGHT_OR_NOT, POISSON, NEGATIVE_BINOMIAL = range(3)
# The rows of `batches`.
EXPOSURE, ROWS, CATCH = range(3)

MOST_NODES = 12
_MOST_NEWTON_STEPS = 60


def _hermite_rules() -> tuple[Floats, Floats]:
    """Row `n` holds the nodes, and the log weights, of the n-point rule for a function that is nearly normal."""
    nodes, log_weights = np.zeros((2, MOST_NODES + 1, MOST_NODES))
    for count in range(1, MOST_NODES + 1):
        z, weight = np.polynomial.hermite_e.hermegauss(count)
        nodes[count, :count], log_weights[count, :count] = z, np.log(weight) + z**2 / 2
    return nodes, log_weights


_NODES, _LOG_WEIGHTS = _hermite_rules()


@inline_kernel
def _overdispersed(mean: float, rows: float, catch: float, shape: float, inverse_shape: float) -> Terms:
    odds, weight = mean * inverse_shape, catch + rows * shape
    log, inverse = log_and_inverse(1 + odds)
    pull = weight * odds * inverse
    return -weight * log, pull * inverse_shape - rows * log, catch - pull


@inline_kernel
def _plain(kind: int, mean: float, rows: float, catch: float) -> Terms:
    if kind == POISSON:
        return -rows * mean, 0.0, catch - rows * mean
    missed = (catch - rows) * mean if catch < rows else 0.0
    if catch == 0:
        return missed, 0.0, missed
    chance = -math.expm1(-mean)
    return missed + catch * math.log(chance), 0.0, missed + catch * mean * (1 - chance) / chance


@bare_kernel
def each_batch(
    kind: int, shape: float, batches: Floats, means: Floats, values: Floats, by_shape: Floats, slopes: Floats
) -> None:
    """Fill in the `Terms` of all batches. One long loop runs in vector lanes, where a loop for each step would not."""
    rows, catch, inverse_shape = batches[ROWS], batches[CATCH], 1 / shape
    if kind == NEGATIVE_BINOMIAL:
        for at in range(len(means)):
            values[at], by_shape[at], slopes[at] = _overdispersed(
                means[at], rows[at], catch[at], shape, inverse_shape
            )
    else:
        for at in range(len(means)):
            values[at], by_shape[at], slopes[at] = _plain(kind, means[at], rows[at], catch[at])


@inner_kernel
def _on_day(step: Step, batches: Floats, means: Floats, day: float, slopes: Floats) -> tuple[float, float]:
    """The first two `Terms`, summed over the step. `slopes[batch]` gets the third."""
    kind, shape, first, last = step
    value, by_shape, inverse_shape = 0.0, 0.0, 1 / shape
    if kind == NEGATIVE_BINOMIAL:
        for at in range(first, last):
            terms = _overdispersed(
                means[at] * day, batches[ROWS, at], batches[CATCH, at], shape, inverse_shape
            )
            value, by_shape, slopes[at] = value + terms[0], by_shape + terms[1], terms[2]
    else:
        for at in range(first, last):
            terms = _plain(kind, means[at] * day, batches[ROWS, at], batches[CATCH, at])
            value, slopes[at] = value + terms[0], terms[2]
    return value, by_shape


@inner_kernel
def likeliest_day(
    step: Step, batches: Floats, means: Floats, day_shape: float, mode: float
) -> tuple[float, float]:
    """Newton's method for the likeliest log day effect, from `mode`, and the curvature there."""
    kind, shape, first, last = step
    longest, move = 2.0, 0.0
    for _ in range(_MOST_NEWTON_STEPS):
        day = math.exp(mode)
        slope, curvature = day_shape * (1 - day), day_shape * day
        if kind == NEGATIVE_BINOMIAL:
            scale = day / shape
            for at in range(first, last):
                rest = 1 / (1 + means[at] * scale)
                pull = (batches[CATCH, at] + batches[ROWS, at] * shape) * means[at] * scale * rest
                slope, curvature = slope + batches[CATCH, at] - pull, curvature + pull * rest
        else:
            for at in range(first, last):
                mean, rows, catch = means[at] * day, batches[ROWS, at], batches[CATCH, at]
                if kind == POISSON or catch == 0:
                    slope, curvature = slope + catch - rows * mean, curvature + rows * mean
                else:
                    share = mean / math.expm1(mean)
                    slope += catch * share - (rows - catch) * mean
                    curvature += catch * share * (share + mean - 1) + (rows - catch) * mean
        if slope * move < 0:
            longest /= 2
        move = min(max(slope / curvature, -longest), longest)
        mode += move
        # The error that a move leaves is of the order of its square.
        if not abs(move) * max(1, abs(move) * math.sqrt(curvature)) > 0.1:
            break
    return mode, curvature


@inner_kernel
def over_days(
    step: Step,
    batches: Floats,
    means: Floats,
    day_shape: float,
    gain: float,
    rule: tuple[int, float, float],
    slopes: Floats,
    scratch: Floats,
) -> tuple[float, float, float]:
    """As `_on_day`, but summed over the day effect without its normalising constant, and derived by its shape too.

    `gain` is the power of the day effect that `_on_day` leaves out. `rule` is the number of nodes, and the mode
    and curvature to lay them by.
    """
    (n_nodes, mode, curvature), first, last = rule, step[2], step[3]
    scale, reference, total, by_shape, by_day = 1 / math.sqrt(curvature), 0.0, 0.0, 0.0, 0.0
    for count in range(n_nodes):
        node = uint64((count + n_nodes // 2) % n_nodes)  # The middle one first, to measure the others from.
        # This bend of the nodes makes the logarithm of a gamma variable nearly normal.
        third = _NODES[n_nodes, node] * scale / 3
        root = math.sqrt(1 + third * third)
        shrink = (root - third) ** 2
        log_day = mode + 0.75 * (1 - shrink - math.log(shrink))
        day = math.exp(log_day)
        value, own_by_shape = _on_day(step, batches, means, day, scratch)
        own_by_day = log_day - (math.expm1(log_day) if abs(log_day) < 0.01 else day - 1)
        value += gain * log_day + day_shape * own_by_day + _LOG_WEIGHTS[n_nodes, node]
        reference = reference if count else value
        weight = math.exp(value - reference) * (1 + shrink) / (2 * root)
        if weight > 0:
            total, by_shape, by_day = (
                total + weight,
                by_shape + weight * own_by_shape,
                by_day + weight * own_by_day,
            )
            for at in range(first, last):
                slopes[at] = weight * scratch[at] + (slopes[at] if count else 0.0)
    share = 1 / total
    for at in range(first, last):
        slopes[at] *= share
    return reference + math.log(total * scale), by_shape * share, by_day * share
