"""The log-probability of each distinct step in each hidden state, and its gradient.

The sampler and the forecasts run these same kernels. See docs/formulas/catches.md.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.families.catches.batches import (
    CATCH,
    CAUGHT_OR_NOT,
    EXPOSURE,
    MOST_NODES,
    ROWS,
    each_batch,
    likeliest_day,
    over_days,
)
from bayesmdp.families.catches.special import gamma_remainder
from bayesmdp.native.kernels import bare_kernel, inner_kernel, kernel

# The columns of `DistinctSteps.steps`.
_FIRST_BATCH, _NODES = range(2)


@kernel
def log_emissions(
    log_levels: Floats,
    shifts: Floats,
    spreads: Floats,
    kind: int,
    level_of: Ints,
    steps: Ints,
    constant: Floats,
    step_of: Ints,
    case: Ints,
    batches: Floats,
    counts: Floats,
    count_of: Ints,
) -> tuple[Floats, Floats, Floats]:
    """The table `[k, s]`, and its derivatives by each batch's log rate `[s, batch]` and by the spreads `[2, k, s]`.

    A case's log rate in a state is `log_levels[level_of[case, s]] + shifts[case]`. `spreads` holds the
    shapes of the negative binomial and of the day effect. The arrays from `steps` on are a `DistinctSteps`'s.
    """
    n_steps, n_states = len(constant), level_of.shape[1]
    levels, rates = np.empty(len(log_levels)), np.empty((n_states, len(shifts), 2))
    for level in range(len(levels)):
        levels[level] = math.exp(log_levels[level])
    for which in range(len(shifts)):
        factor = math.exp(shifts[which])
        for state in range(n_states):
            level = level_of[which, state]
            rates[state, which, 0], rates[state, which, 1] = (
                levels[level] * factor,
                log_levels[level] + shifts[which],
            )

    table, by_spreads = np.zeros((n_steps, n_states)), np.zeros((2, n_steps, n_states))
    results, scratch = (
        (table, np.empty((n_states, len(case))), by_spreads),
        np.empty((1 + MOST_NODES, len(case))),
    )
    if steps[0, _NODES]:
        _fill_over_days(kind, spreads, rates, steps, case, batches, scratch, results)
    else:
        _fill(kind, spreads[0], rates, step_of, case, batches, scratch, results)
    count_terms, common = _count_terms(counts, spreads[0]), np.zeros((n_steps, 2))
    for row in range(len(count_of)):
        at, count = uint64(count_of[row, 0]), uint64(count_of[row, 1])
        common[at, 0] += count_terms[count, 0]
        common[at, 1] += count_terms[count, 1]
    for state in range(n_states):
        for step in range(n_steps):
            table[step, state] += constant[step] + common[step, 0]
            by_spreads[0, step, state] += common[step, 1]
    return results


@bare_kernel
def _fill(
    kind: int,
    shape: float,
    rates: Floats,
    step_of: Ints,
    case: Ints,
    batches: Floats,
    scratch: Floats,
    results: Any,
) -> None:
    """All of the results that depends on the state. `rates[s, case]` holds a rate and its logarithm."""
    (table, slopes, by_spreads), means, values, by_shape = results, scratch[0], scratch[1], scratch[2]
    for state in range(table.shape[1]):
        for at in range(len(case)):
            means[at] = batches[EXPOSURE, at] * rates[state, uint64(case[at]), 0]
        each_batch(kind, shape, batches, means, values, by_shape, slopes[state])
        for at in range(len(case)):
            step, catch = uint64(step_of[at]), batches[CATCH, at]
            linear = catch * rates[state, uint64(case[at]), 1]
            table[step, state] += values[at] + (linear if (catch > 0) & (kind != CAUGHT_OR_NOT) else 0.0)
            by_spreads[0, step, state] += by_shape[at]


@bare_kernel
def _fill_over_days(
    kind: int,
    spreads: Floats,
    rates: Floats,
    steps: Ints,
    case: Ints,
    batches: Floats,
    scratch: Floats,
    results: Any,
) -> None:
    """As `_fill`, with each step's day effect summed out."""
    (table, slopes, by_spreads), means, day_shape = results, scratch[0], spreads[1]
    remainder = gamma_remainder(day_shape)
    for at_step in range(len(table)):
        first, last = uint64(steps[at_step, _FIRST_BATCH]), uint64(steps[at_step + 1, _FIRST_BATCH])
        step, n_nodes = (kind, spreads[0], first, last), np.int64(steps[at_step, _NODES])
        value, by_shape, by_day, correction = 0.0, 0.0, 0.0, 0.0
        for state in range(table.shape[1]):
            linear, caught, expected, changes = 0.0, 0.0, 0.0, 0
            for at in range(first, last):
                which, catch = uint64(case[at]), batches[CATCH, at]
                mean = batches[EXPOSURE, at] * rates[state, which, 0]
                changes += mean != means[at]
                means[at] = mean
                caught, expected = caught + catch, expected + batches[ROWS, at] * mean
                linear += catch * rates[state, which, 1] if catch > 0 else 0.0
            if state > 0 and not changes:  # As when the school is at one unfished site or another.
                for at in range(first, last):
                    slopes[state, at] = slopes[state - 1, at]
            else:
                # This guess is right for Poisson counts, and otherwise about as wrong as in the last state.
                guess = math.log((day_shape + caught) / (day_shape + expected))
                mode, curvature = likeliest_day(step, batches, means, day_shape, guess + correction)
                correction, gain = mode - guess, 0.0 if kind == CAUGHT_OR_NOT else caught
                day = day_shape, gain, mode, curvature
                value, by_shape, by_day = over_days(
                    step, batches, means, day, n_nodes, slopes[state], scratch[1:]
                )
                value, by_day = value - remainder[0], by_day - remainder[1]
            table[at_step, state] = value if kind == CAUGHT_OR_NOT else value + linear
            by_spreads[0, at_step, state], by_spreads[1, at_step, state] = by_shape, by_day


@kernel
def pull_back(
    weights: Floats,
    slopes: Floats,
    by_spreads: Floats,
    log_levels: Floats,
    level_of: Ints,
    step_of: Ints,
    case: Ints,
) -> tuple[Floats, Floats, Floats]:
    """The gradient of `sum(weights * table)` by the log levels, the shifts and the spreads."""
    by_level, by_shift, by_spread = np.zeros(len(log_levels)), np.zeros(len(level_of)), np.zeros(2)
    flat_weights, flat_slopes = weights.reshape(-1), by_spreads.reshape(2, -1)
    for spread in range(2):
        total = 0.0
        for at in range(len(flat_weights)):
            # An impossible state has no finite slopes.
            total += flat_weights[at] * flat_slopes[spread, at] if flat_weights[at] != 0 else 0.0
        by_spread[spread] = total
    for state in range(level_of.shape[1]):
        total = 0.0
        for at in range(len(case)):
            weight, which = weights[uint64(step_of[at]), state], uint64(case[at])
            total += weight * slopes[state, at] if weight != 0 else 0.0
            if at + 1 == len(case) or case[at + 1] != case[at]:
                by_level[uint64(level_of[which, state])] += total
                by_shift[which] += total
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
