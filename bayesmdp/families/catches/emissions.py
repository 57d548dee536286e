"""The log-probability of each distinct step in each hidden state, and its gradient.

A step's day effect is a gamma factor on all its rates, summed out by adaptive quadrature. The sampler and the
forecasts run these same kernels. See docs/formulas/catches.md.
"""

import math

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.kernels import inner_kernel, kernel
from bayesmdp.families.catches.special import gamma_remainder, log_and_inverse

CAUGHT_OR_NOT, POISSON, NEGATIVE_BINOMIAL = range(3)

MOST_NODES = 16


def _hermite_rules() -> tuple[Floats, Floats]:
    """Row `n` holds the nodes, and the log weights, of the n-point rule for a function that is nearly normal."""
    nodes, log_weights = np.zeros((2, MOST_NODES + 1, MOST_NODES))
    for count in range(1, MOST_NODES + 1):
        z, weight = np.polynomial.hermite_e.hermegauss(count)
        nodes[count, :count], log_weights[count, :count] = z, np.log(weight) + z**2 / 2
    return nodes, log_weights


_NODES, _LOG_WEIGHTS = _hermite_rules()


@kernel
def log_emissions(
    log_levels: Floats,
    shifts: Floats,
    spreads: Floats,
    kind: int,
    level: Ints,
    steps: Ints,
    constant: Floats,
    pattern: Ints,
    batches: Floats,
    counts: Floats,
    count_of: Ints,
) -> tuple[Floats, Floats, Floats]:
    """The table `[k, s]`, and its derivatives by each batch's log rate `[s, batch]` and by the spreads `[k, s, 2]`.

    A pattern's log rate in a state is `log_levels[level[pattern, s]] + shifts[pattern]`. `spreads` holds the
    shapes of the negative binomial and of the day effect. The arrays from `steps` on are a `Tally`'s.
    """
    n_steps, n_states = len(constant), level.shape[1]
    table, by_spreads = np.empty((n_steps, n_states)), np.empty((n_steps, n_states, 2))
    slopes, means = np.empty((n_states, len(pattern))), np.empty(len(pattern))
    level_rates, factors = np.empty(len(log_levels)), np.empty(len(shifts))
    for at in range(len(log_levels)):
        level_rates[at] = math.exp(log_levels[at])
    for at in range(len(shifts)):
        factors[at] = math.exp(shifts[at])
    shape, day_shape = spreads[0], spreads[1]
    count_terms, day_remainder = _count_terms(counts, shape), gamma_remainder(day_shape)
    widest = 0
    for step in range(n_steps):
        widest = max(widest, steps[step + 1, 0] - steps[step, 0])
    at_nodes = np.empty((MOST_NODES, widest + 3))

    for step in range(n_steps):
        first, last = uint64(steps[step, 0]), uint64(steps[step + 1, 0])
        common, common_by_shape = constant[step], 0.0
        for row in range(uint64(steps[step, 1]), uint64(steps[step + 1, 1])):
            common += count_terms[uint64(count_of[row]), 0]
            common_by_shape += count_terms[uint64(count_of[row]), 1]
        found = (0.0, 0.0, 0.0)
        for state in range(n_states):
            linear, changed, caught, expected = 0.0, state == 0, 0.0, 0.0
            for at in range(first, last):
                which = uint64(pattern[at])
                own = uint64(level[which, state])
                mean = batches[0, at] * level_rates[own] * factors[which]
                changed |= mean != means[at]
                means[at] = mean
                caught, expected = caught + batches[2, at], expected + batches[1, at] * mean
                linear += batches[2, at] * (log_levels[own] + shifts[which]) if batches[2, at] > 0 else 0.0
            if not changed:  # As when the school is at one unfished site or another.
                for at in range(first, last):
                    slopes[state, at] = slopes[state - 1, at]
            elif steps[step, 2] == 0:
                value, by_shape = _terms(kind, means, batches, first, last, shape, 1.0, slopes, state, first)
                found = (value, by_shape, 0.0)
            else:
                start = math.log((day_shape + caught) / (day_shape + expected))
                mode, curvature = _likeliest_day(kind, means, batches, first, last, shape, day_shape, start)
                gain = 0.0 if kind == CAUGHT_OR_NOT else caught
                value, by_shape, by_day = _sum_over_days(
                    kind,
                    means,
                    batches,
                    first,
                    last,
                    spreads,
                    gain,
                    mode,
                    curvature,
                    steps[step, 2],
                    at_nodes,
                )
                for at in range(first, last):
                    slopes[state, at] = at_nodes[0, at - first]
                found = (value - day_remainder[0], by_shape, by_day - day_remainder[1])
            table[step, state] = found[0] + common + (0.0 if kind == CAUGHT_OR_NOT else linear)
            by_spreads[step, state, 0], by_spreads[step, state, 1] = found[1] + common_by_shape, found[2]
    return table, slopes, by_spreads


@kernel
def pull_back(
    weights: Floats,
    slopes: Floats,
    by_spreads: Floats,
    log_levels: Floats,
    level: Ints,
    steps: Ints,
    pattern: Ints,
) -> tuple[Floats, Floats, Floats]:
    """The gradient of `sum(weights * table)` by the log levels, the shifts and the spreads."""
    by_level, by_shift, by_spread = np.zeros(len(log_levels)), np.zeros(len(level)), np.zeros(2)
    for step in range(len(weights)):
        first, last = uint64(steps[step, 0]), uint64(steps[step + 1, 0])
        for state in range(level.shape[1]):
            weight, total = weights[step, state], 0.0
            if weight == 0:  # An impossible state has no finite slopes.
                continue
            by_spread[0] += weight * by_spreads[step, state, 0]
            by_spread[1] += weight * by_spreads[step, state, 1]
            for at in range(first, last):
                total += slopes[state, at]
                which = uint64(pattern[at])
                if at + uint64(1) == last or pattern[at + uint64(1)] != pattern[at]:
                    by_level[uint64(level[which, state])] += weight * total
                    by_shift[which] += weight * total
                    total = 0.0
    return by_level, by_shift, by_spread


@inner_kernel
def _count_terms(counts: Floats, shape: float) -> Floats:
    """For each count y, `lgamma(y + shape) - lgamma(shape) - y log(shape)` and its derivative by the shape."""
    terms, base = np.empty((len(counts), 2)), gamma_remainder(shape)
    for at in range(len(counts)):
        count = counts[at]
        raised, growth = gamma_remainder(count + shape), math.log1p(count / shape)
        terms[at, 0] = raised[0] - base[0] + (count + shape) * growth - count
        terms[at, 1] = raised[1] - base[1] + growth - count / shape
    return terms


@inner_kernel
def _terms(
    kind: int,
    means: Floats,
    batches: Floats,
    first: int,
    last: int,
    shape: float,
    day: float,
    slopes: Floats,
    row: int,
    column: int,
) -> tuple[float, float]:
    """The log-probability on a given day, less a count's `catch * log(mean)`, and its derivative by the shape.

    The derivatives by each log mean go to `slopes[row, column:]`.
    """
    value, by_shape = 0.0, 0.0
    if kind == NEGATIVE_BINOMIAL:
        scale = day / shape
        for at in range(first, last):
            odds, weight = means[at] * scale, batches[2, at] + batches[1, at] * shape
            log, inverse = log_and_inverse(1 + odds)
            value -= weight * log
            by_shape += weight * odds * inverse / shape - batches[1, at] * log
            slopes[row, column + at - first] = batches[2, at] - weight * odds * inverse
        return value, by_shape
    for at in range(first, last):
        mean, rows, catch = means[at] * day, batches[1, at], batches[2, at]
        if kind == POISSON:
            value, slope = value - rows * mean, catch - rows * mean
        else:
            slope = (catch - rows) * mean if catch < rows else 0.0
            value += slope
            if catch > 0:
                chance = -math.expm1(-mean)
                value, slope = value + catch * math.log(chance), slope + catch * mean * (1 - chance) / chance
        slopes[row, column + at - first] = slope
    return value, by_shape


@inner_kernel
def _likeliest_day(
    kind: int,
    means: Floats,
    batches: Floats,
    first: int,
    last: int,
    shape: float,
    day_shape: float,
    mode: float,
) -> tuple[float, float]:
    """Newton's method for the likeliest log day effect, from `mode`, and the curvature there."""
    longest, step = 2.0, 0.0
    for _ in range(60):
        day = math.exp(mode)
        slope, curvature = day_shape * (1 - day), day_shape * day
        if kind == NEGATIVE_BINOMIAL:
            for at in range(first, last):
                rest = shape / (shape + means[at] * day)
                pull = (batches[2, at] / shape + batches[1, at]) * means[at] * day * rest
                slope, curvature = slope + batches[2, at] - pull, curvature + pull * rest
        else:
            for at in range(first, last):
                mean, rows, catch = means[at] * day, batches[1, at], batches[2, at]
                if kind == POISSON or catch == 0:
                    slope, curvature = slope + catch - rows * mean, curvature + rows * mean
                else:
                    share = mean / math.expm1(mean)
                    slope += catch * share - (rows - catch) * mean
                    curvature += catch * share * (share + mean - 1) + (rows - catch) * mean
        if slope * step < 0:
            longest /= 2
        step = min(max(slope / curvature, -longest), longest)
        mode += step
        if not slope * slope > 0.01 * curvature:
            break
    return mode, curvature


@inner_kernel
def _sum_over_days(
    kind: int,
    means: Floats,
    batches: Floats,
    first: int,
    last: int,
    spreads: Floats,
    gain: float,
    mode: float,
    curvature: float,
    n_nodes: int,
    at_nodes: Floats,
) -> tuple[float, float, float]:
    """The log of the integral over the day effect, and the means of its derivatives by both shapes.

    `gain` is the power of the day effect that `_terms` leaves out. The mean slopes go to `at_nodes[0]`.
    """
    width, peak, scale = last - first, -math.inf, 1 / math.sqrt(curvature)
    for node in range(n_nodes):
        # This bend of the nodes makes the logarithm of a gamma variable nearly normal.
        third = _NODES[n_nodes, node] * scale / 3
        root = math.sqrt(1 + third * third)
        shrink = (root - third) ** 2
        log_day = mode + 0.75 * (1 - shrink - math.log(shrink))
        day = math.exp(log_day)
        value, by_shape = _terms(
            kind, means, batches, first, last, spreads[0], day, at_nodes, node, uint64(0)
        )
        by_day = log_day - (math.expm1(log_day) if abs(log_day) < 0.01 else day - 1)
        value += gain * log_day + spreads[1] * by_day + _LOG_WEIGHTS[n_nodes, node]
        at_nodes[node, -3], at_nodes[node, -2], at_nodes[node, -1] = value, by_shape, by_day
        peak = max(peak, value)

    total, by_shape, by_day = 0.0, 0.0, 0.0
    for node in range(n_nodes):
        third = _NODES[n_nodes, node] * scale / 3
        root = math.sqrt(1 + third * third)
        weight = math.exp(at_nodes[node, -3] - peak) * (1 + (root - third) ** 2) / (2 * root)
        total += weight
        by_shape, by_day = by_shape + weight * at_nodes[node, -2], by_day + weight * at_nodes[node, -1]
        for at in range(width):
            at_nodes[0, at] = weight * at_nodes[node, at] + (at_nodes[0, at] if node else 0.0)
    for at in range(width):
        at_nodes[0, at] /= total
    return peak + math.log(total * scale), by_shape / total, by_day / total
