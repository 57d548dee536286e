"""A stock's log posterior and its gradient, in one pass of compiled code."""

import math

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.families.stock.change_of_variables import (
    BY_CROSS,
    BY_LEVEL,
    BY_PATH,
    BY_TAKE,
    BY_WEIGHT,
    CROSS,
    DEPLETION,
    LEVEL,
    PATH,
    ROWS,
    TAKE,
    WEIGHT,
    Rates,
    draw_backwards,
    growth_at,
    growth_pullback,
    run_filter,
    undo_draws,
    undo_filter,
)
from bayesmdp.native.kernels import inner_kernel, kernel

# The columns of `placing[parameter]`, which coordinates.py fills. Mixing weights follow the prior's six.
_SLOT, _CENTRE, _LOWER, _UPPER, _BY_SIZE, _PRIOR, _MIXING = 0, 1, 2, 3, 4, 5, 11
# Its last row is for the present depletion, and holds a normal likeness of its prior in these two columns.
_END_LEVEL, _END_WEIGHT = _CENTRE, _BY_SIZE
# The slots of the parameters' logs. Each index's q and observation variance follow.
_R, _K, _PROCESS, _START, _SHAPE, _INDICES = range(6)
# The columns of `surveys[value]`.
_YEAR, _INDEX, _TIME, _VARIANCE, _VALUE = range(5)
# How sharply a parameter's log bends as it nears an end of its prior.
_BEND = 5.0
# The supply moves slowly where it barely covers the catches, and faster above.
_LOW_SLOPE, _MORE_SLOPE = 0.1, 0.9
# Luck blurs that bound: more with a high process variance, and less in a stock that grows fast.
_WIDTH_BY_PROCESS, _WIDTH_BY_R = 0.4, -0.5
# The map, but not the density, takes each year's log depletion to be near zero with this precision. Otherwise, in
# years with no index, its filter follows a stock that the catches empty, and the sampler diverges.
_LEAST_WEIGHT = 0.7


@kernel
def log_posterior(
    point: Floats, placing: Floats, drawdown: float, fixed: Floats, catches: Floats, surveys: Floats
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """The log density up to a constant, its gradient, the parameters' logs by slot, and the depletion and take.

    `point` holds the parameters' coordinates, then noise for each year, then noise for each uncertain catch.
    `fixed` holds the logs by slot, for those that are not estimated, and `catches[year]` a catch and its log's sd.
    """
    count, years = len(placing) - 1, len(catches) + 1
    logs, by_logs, by_point = fixed.copy(), np.zeros(len(fixed)), np.zeros(len(point))
    log_r, r_slope, _, _ = _bent(placing[_R, _CENTRE] + point[_R], placing[_R])
    log_width = _WIDTH_BY_PROCESS * point[_PROCESS] + _WIDTH_BY_R * point[_R]
    low = _LOW_SLOPE * math.exp(log_width)
    r_factor, (knee, past_knee) = math.exp(log_r - placing[_R, _CENTRE]), _softplus(point[_K] + log_width)
    log_size = low * point[_K] + _MORE_SLOPE * knee - math.log(r_factor + drawdown)
    stretch, slopes = low + _MORE_SLOPE * past_knee, np.zeros((2, count))
    total = math.log(stretch)
    for at in range(count):
        unbent = placing[at, _CENTRE] + placing[at, _BY_SIZE] * log_size
        for other in range(count):
            unbent += placing[at, _MIXING + other] * point[other]
        logs[int(placing[at, _SLOT])], log_prior, slopes[0, at], slopes[1, at] = _placed(unbent, placing[at])
        total += log_prior

    tape, per_capacity, at = np.zeros((ROWS, years)), math.exp(-logs[_K]), count + years
    for t in range(years - 1):
        tape[TAKE, t] = catches[t, 0] * per_capacity
        if catches[t, 1]:
            tape[TAKE, t] *= math.exp(catches[t, 1] * point[at])
            total, at = total - point[at] ** 2 / 2, at + 1
    total += _log_likelihood(logs, point[count:], placing[count], surveys, tape, by_logs, by_point[count:])
    at = count + years
    for t in range(years - 1):
        by_logs[_K] -= tape[BY_TAKE, t] * tape[TAKE, t]
        if catches[t, 1]:
            by_point[at], at = tape[BY_TAKE, t] * tape[TAKE, t] * catches[t, 1] - point[at], at + 1

    by_size = 0.0
    for at in range(count):
        by_unbent = by_logs[int(placing[at, _SLOT])] * slopes[0, at] + slopes[1, at]
        by_size += by_unbent * placing[at, _BY_SIZE]
        for other in range(count):
            by_point[other] += by_unbent * placing[at, _MIXING + other]
    by_knee = _MORE_SLOPE * past_knee * (by_size + (1 - past_knee) / stretch)
    by_width = by_knee + low * (by_size * point[_K] + 1 / stretch)
    by_point[_R] += _WIDTH_BY_R * by_width - by_size * r_slope * r_factor / (r_factor + drawdown)
    by_point[_K] += by_knee + by_size * low
    by_point[_PROCESS] += _WIDTH_BY_PROCESS * by_width
    return total, by_point, logs, tape[DEPLETION], tape[TAKE]


@inner_kernel
def _softplus(x: float) -> tuple[float, float]:
    """`log(1 + exp(x))`, and its slope."""
    if x < -37:
        return 0.0, 0.0
    small = math.exp(-abs(x))
    return max(x, 0.0) + math.log(1 + small), (1.0 if x > 0 else small) / (1 + small)


@inner_kernel
def _bent(x: float, own: Floats) -> tuple[float, float, float, float]:
    """`x` bent smoothly to stay between its ends; the slope; its log, up to a constant; and that log's slope."""
    below, by_below = _softplus(_BEND * (own[_LOWER] - x))
    above, by_above = _softplus(_BEND * (x - own[_UPPER]))
    return x + (below - above) / _BEND, 1 - by_below - by_above, -below - above, _BEND * (by_below - by_above)


@inner_kernel
def _placed(unbent: float, own: Floats) -> tuple[float, float, float, float]:
    """A parameter's log, and the log prior of the unbent value; and the slopes of both."""
    log, slope, log_slope, curve = _bent(unbent, own)
    x, by_log, by_square = math.exp(log), 1 + own[_PRIOR], own[_PRIOR + 1] * log
    linear, square, inverse = own[_PRIOR + 2] * x, own[_PRIOR + 3] * x * x, own[_PRIOR + 4] / x
    total = (by_log + by_square) * log + linear + square + inverse + log_slope
    by_log += 2 * by_square + linear + 2 * square - inverse
    if own[_PRIOR + 5]:
        total += own[_PRIOR + 5] * math.log1p(-x)
        by_log -= own[_PRIOR + 5] * x / (1 - x)
    return log, total, slope, by_log * slope + curve


@inner_kernel
def _log_likelihood(
    logs: Floats, noise: Floats, end: Floats, surveys: Floats, tape: Floats, by_logs: Floats, by_noise: Floats
) -> float:
    """The log density of the noise and the indices, given the parameters and TAKE. Fills the gradients."""
    shape, last, count = math.exp(logs[_SHAPE]), tape.shape[1] - 1, (len(logs) - _INDICES) // 2
    rates = math.exp(logs[_R]), shape - 1, logs[_START], math.exp(logs[_PROCESS])
    by_rates, variances, total = np.zeros(4), np.zeros(count), -(last + 1) * logs[_PROCESS] / 2
    for index in range(count):
        variances[index] = math.exp(logs[_INDICES + count + index])
    for t in range(last + 1):
        tape[WEIGHT, t] = _LEAST_WEIGHT
    tape[LEVEL, last] += end[_END_LEVEL]
    tape[WEIGHT, last] += end[_END_WEIGHT]
    for value in range(len(surveys)):
        t, then, _, early, late, level, weight = _survey(surveys, value, logs, variances)
        tape[LEVEL, t] += weight * early * level
        tape[LEVEL, then] += weight * late * level
        tape[WEIGHT, t] += weight * early * early
        tape[WEIGHT, then] += weight * late * late
        tape[CROSS, t] += weight * early * late

    run_filter(rates, tape)
    mean, spread = tape[LEVEL, last] / tape[WEIGHT, last], 1 / math.sqrt(tape[WEIGHT, last])
    tape[PATH, last], log_prior, slope, by_unbent = _placed(mean + spread * noise[last], end)
    total += log_prior + math.log(spread) + draw_backwards(noise, rates, tape)
    total += _log_process(rates, tape, by_rates)
    for value in range(len(surveys)):
        t, then, _, early, late, level, weight = _survey(surveys, value, logs, variances)
        pull = weight * (level - early * tape[PATH, t] - late * tape[PATH, then])
        tape[BY_PATH, t] += pull * early
        tape[BY_PATH, then] += pull * late

    by_unbent += slope * undo_draws(noise, rates, tape, by_rates, by_noise)
    by_noise[last], tape[BY_LEVEL, last] = by_unbent * spread, by_unbent * spread**2
    tape[BY_WEIGHT, last] = -(spread**2) * (by_unbent * mean + (by_noise[last] * noise[last] + 1) / 2)
    undo_filter(rates, tape, by_rates)

    for value in range(len(surveys)):
        t, then, index, early, late, level, weight = _survey(surveys, value, logs, variances)
        error = level - early * tape[PATH, t] - late * tape[PATH, then]
        log_variance = -math.log(weight) if surveys[value, _VARIANCE] else logs[_INDICES + count + index]
        total -= (weight * error * error + log_variance) / 2
        by_level = early * tape[BY_LEVEL, t] + late * tape[BY_LEVEL, then]
        by_weight = early * (early * tape[BY_WEIGHT, t] + late * tape[BY_CROSS, t])
        by_weight += late * late * tape[BY_WEIGHT, then] + by_level * level - error * error / 2
        by_logs[_INDICES + index] += weight * (error - by_level)
        by_logs[_K] += weight * (error - by_level)
        by_logs[_INDICES + count + index] -= (weight * by_weight + 0.5) * weight * variances[index]
    by_logs[_R], by_logs[_SHAPE], by_logs[_START] = by_rates[0] * rates[0], by_rates[1] * shape, by_rates[2]
    by_logs[_PROCESS] = by_rates[3] * rates[3] - (last + 1) / 2
    return total


@inner_kernel
def _survey(surveys: Floats, value: int, logs: Floats, variances: Floats) -> tuple:
    """The two years that a value measures, its index, the years' shares, its log depletion and its precision."""
    t, index, late = int(surveys[value, _YEAR]), int(surveys[value, _INDEX]), surveys[value, _TIME]
    level = surveys[value, _VALUE] - logs[_INDICES + index] - logs[_K]
    return t, t + (late > 0), index, 1 - late, late, level, 1 / (variances[index] + surveys[value, _VARIANCE])


@inner_kernel
def _log_process(rates: Rates, tape: Floats, by_rates: Floats) -> float:
    """Minus half the squared process errors over their variance, with the gradients."""
    variance, error = rates[3], tape[PATH, 0] - rates[2]
    squares, tape[BY_PATH, 0], by_rates[2] = error * error, -error / variance, error / variance
    for t in range(tape.shape[1] - 1):
        growth = growth_at(tape[PATH, t], tape[DEPLETION, t], rates)
        grown = tape[DEPLETION, t] * growth[0]
        left = grown - tape[TAKE, t]
        # A catch that the grown stock cannot supply leaves nothing, so no later biomass is possible.
        if not left > 0:
            return -np.inf
        error = tape[PATH, t + 1] - math.log(left)
        by_left = error / (variance * left)
        squares += error * error
        by_growth = growth_pullback(tape[PATH, t], growth, by_left * grown, 0.0, rates, by_rates)
        tape[BY_PATH, t] += by_left * grown + by_growth
        tape[BY_PATH, t + 1], tape[BY_TAKE, t] = -error / variance, -by_left
    by_rates[3] += squares / (2 * variance * variance)
    return -squares / (2 * variance)
