"""The log-probability of one step's batches of catches: on a known day, or summed over good and bad ones.

A day effect is a gamma factor on all the step's rates. Adaptive quadrature sums it out. `step` is a tuple of
the kind of catch, the negative binomial's shape, and the step's first batch and the one past its last.
"""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats
from bayesmdp.native.elementary import exp_and_expm1, log_and_inverse
from bayesmdp.native.kernels import bare_kernel, inline_kernel, inner_kernel
from bayesmdp.native.vectors import (
    Vector,
    if_below,
    load_like,
    loader,
    picker,
    sqrt,
    store,
    summed,
    width_of,
    zero_like,
)

type Step = tuple[int, float, int, int]
# The day effect's shape, the power of it that `Terms` leave out, and the mode and curvature of its logarithm.
type Day = tuple[float, float, float, float]
# A batch's log-probability less a count's `catch * log(mean)`, its derivative by the shape, and the whole
# derivative by the log mean.
type Terms = tuple[Vector, Vector, Vector]

CAUGHT_OR_NOT, POISSON, NEGATIVE_BINOMIAL = range(3)
# The rows of `batches`.
EXPOSURE, ROWS, CATCH = range(3)

NODE_COUNTS = 3, 8, 12
MOST_NODES = max(NODE_COUNTS)
_FIRST, _load_eight, _load_twelve = picker(0), loader(8), loader(12)
_MOST_NEWTON_STEPS = 60


def _hermite_rules() -> Floats:
    """`[n, 2, node]`: the nodes, from the middle outwards, and log weights of the n-point rule."""
    rules = np.zeros((MOST_NODES + 1, 2, MOST_NODES))
    for count in NODE_COUNTS:
        z, weight = np.polynomial.hermite_e.hermegauss(count)
        rules[count, :, :count] = np.array([z, np.log(weight) + z**2 / 2])[:, np.argsort(np.abs(z))]
    return rules


_RULES = _hermite_rules()


@inline_kernel
def _overdispersed(mean: Vector, rows: float, catch: float, shape: float, inverse_shape: float) -> Terms:
    odds, weight = mean * inverse_shape, catch + rows * shape
    log, inverse = log_and_inverse(1 + odds)
    # The sum loses the digits of small odds, which a huge shape would make matter.
    log = if_below(odds, 1e-5, odds * (1 - odds * (0.5 - odds * (1 / 3))), log)
    pull = weight * odds * inverse
    return -weight * log, pull * inverse_shape - rows * log, catch - pull


@inline_kernel
def _plain(kind: int, mean: Vector, rows: float, catch: float) -> Terms:
    nothing = zero_like(mean)
    if kind == POISSON:
        return -rows * mean, nothing, catch - rows * mean
    missed = (catch - rows) * mean if catch < rows else nothing
    if catch == 0:
        return missed, nothing, missed
    chance_of_none, less_one = exp_and_expm1(0 - mean)
    log, inverse = log_and_inverse(0 - less_one)
    value = if_below(mean, 1e-300, -math.inf, missed + catch * log)
    return value, nothing, missed + catch * mean * chance_of_none * inverse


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


@inline_kernel
def over_days(
    step: Step, batches: Floats, means: Floats, day: Day, n_nodes: int, slopes: Floats, scratch: Floats
) -> tuple[float, float, float]:
    """The first two `Terms`, summed over the day effect without its normalising constant, and derived by its shape.

    `slopes[batch]` gets the third. `scratch` needs `MOST_NODES` numbers for each batch.
    """
    rule = _RULES[n_nodes]
    # A step with few nodes has many batches, which fill the vector lanes. Otherwise its nodes do.
    if n_nodes == 3:
        return _over_nodes(step, batches, means, day, rule, n_nodes, 0.0, slopes, scratch)
    if n_nodes == 8:
        return _over_nodes(step, batches, means, day, rule, n_nodes, _load_eight(rule, 0), slopes, scratch)
    return _over_nodes(step, batches, means, day, rule, n_nodes, _load_twelve(rule, 0), slopes, scratch)


@inner_kernel
def _over_nodes(
    step: Step,
    batches: Floats,
    means: Floats,
    day: Day,
    rule: Floats,
    n_nodes: int,
    like: Vector,
    slopes: Floats,
    scratch: Floats,
) -> tuple[float, float, float]:
    """`over_days`, taking as many nodes at once as `like` has lanes."""
    (_, _, first, last), (day_shape, gain, mode, curvature), width = step, day, width_of(like)
    scale, reference, total, by_shape, by_day = 1 / math.sqrt(curvature), 0.0, 0.0, 0.0, 0.0
    for node in range(uint64(0), uint64(n_nodes), width):
        # This bend of the nodes makes the logarithm of a gamma variable nearly normal.
        third = load_like(rule, node, like) * (scale / 3)
        root = sqrt(1 + third * third)
        shrink = (root - third) * (root - third)
        log_day = mode + 0.75 * (1 - shrink - log_and_inverse(shrink)[0])
        factor, excess = exp_and_expm1(log_day)
        value, own_by_shape = _on_day(step, batches, means, factor, scratch)
        log_weight = load_like(rule, uint64(MOST_NODES) + node, like)
        value = value + (gain * log_day + day_shape * (log_day - excess) + log_weight)
        reference = reference if node else _FIRST(value)
        weight = exp_and_expm1(value - reference)[0] * ((1 + shrink) / (2 * root))
        total += _weighted(weight, 1.0)
        by_shape += _weighted(weight, own_by_shape)
        by_day += _weighted(weight, log_day - excess)
        for at in range(first, last):
            slopes[at] = _weighted(weight, load_like(scratch, width * (at - first), like)) + (
                slopes[at] if node else 0.0
            )
    share = 1 / total
    for at in range(first, last):
        slopes[at] *= share
    return reference + math.log(total * scale), by_shape * share, by_day * share


@inline_kernel
def _on_day(
    step: Step, batches: Floats, means: Floats, factor: Vector, slopes: Floats
) -> tuple[Vector, Vector]:
    """The first two `Terms`, summed over the step. `slopes` gets the third for one batch after another."""
    kind, shape, first, last = step
    value, by_shape, inverse_shape = zero_like(factor), zero_like(factor), 1 / shape
    width = width_of(factor)
    if kind == NEGATIVE_BINOMIAL:
        for at in range(first, last):
            terms = _overdispersed(
                means[at] * factor, batches[ROWS, at], batches[CATCH, at], shape, inverse_shape
            )
            value, by_shape = value + terms[0], by_shape + terms[1]
            store(slopes, width * (at - first), terms[2])
    else:
        for at in range(first, last):
            terms = _plain(kind, means[at] * factor, batches[ROWS, at], batches[CATCH, at])
            value = value + terms[0]
            store(slopes, width * (at - first), terms[2])
    return value, by_shape


@inner_kernel
def _weighted(weight: Vector, values: Vector) -> float:
    """A day that cannot happen has no finite terms, and must not count."""
    return summed(if_below(0, weight, weight * values, 0))
