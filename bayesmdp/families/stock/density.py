"""A stock's log posterior and its gradient, in one pass of compiled code."""

import math

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.families.stock.change_of_variables import (
    BY_LEVEL,
    BY_PATH,
    BY_TAKE,
    BY_WEIGHT,
    DEPLETION,
    LEVEL,
    PATH,
    ROWS,
    TAKE,
    WEIGHT,
    Rates,
    surplus_rate,
    undo_draws,
    undo_filter,
    unfold,
)
from bayesmdp.native.kernels import bare_kernel, inner_kernel, kernel

# The columns of `placing[parameter]`, which coordinates.py fills. Mixing weights follow the prior's six.
_SLOT, _CENTRE, _LOWER, _UPPER, _BY_SIZE, _PRIOR, _MIXING = 0, 1, 2, 3, 4, 5, 11
# The slots of the parameters' logs. Each index's q and observation variance follow.
_R, _K, _PROCESS, _START, _SHAPE, _INDICES = range(6)
# How sharply a parameter's log bends as it nears an end of its prior.
_BEND = 5.0
# The supply moves slowly where it barely covers the catches, and faster above.
_LOW_SLOPE, _MORE_SLOPE = 0.1, 0.9
# Luck blurs that bound: more with a high process variance, and less in a stock that grows fast.
_WIDTH_BY_PROCESS, _WIDTH_BY_R = 0.4, -0.5


@kernel
def log_posterior(
    free: Floats,
    noise: Floats,
    placing: Floats,
    drawdown: float,
    fixed: Floats,
    catch: Floats,
    log_index: Floats,
    places: Ints,
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """The log density up to a constant, its gradients by `free` and `noise`, the logs by slot, and the depletion.

    `fixed` holds the logs by slot, for those that are not estimated, and `places[value]` a year and an index.
    """
    logs, by_logs, by_free, by_noise = (
        fixed.copy(),
        np.zeros(len(fixed)),
        np.zeros(len(free)),
        np.zeros(len(noise)),
    )
    log_r, r_slope, _, _ = _bent(placing[_R, _CENTRE] + free[_R], placing[_R, _LOWER], placing[_R, _UPPER])
    log_width = _WIDTH_BY_PROCESS * free[_PROCESS] + _WIDTH_BY_R * free[_R]
    low = _LOW_SLOPE * math.exp(log_width)
    r_factor, (knee, past_knee) = math.exp(log_r - placing[_R, _CENTRE]), _softplus(free[_K] + log_width)
    log_size = low * free[_K] + _MORE_SLOPE * knee - math.log(r_factor + drawdown)
    stretch, slopes = low + _MORE_SLOPE * past_knee, np.empty((2, len(free)))
    total = math.log(stretch) + _log_prior(free, placing, log_size, logs, slopes)

    tape, spare = np.zeros((ROWS, len(noise))), np.zeros(4 + len(fixed))
    total += _log_likelihood(
        logs, noise, catch, log_index, places, tape, spare[:4], spare[4:], by_logs, by_noise
    )

    by_size = 0.0
    for at in range(len(free)):
        by_unbent = by_logs[int(placing[at, _SLOT])] * slopes[0, at] + slopes[1, at]
        by_size += by_unbent * placing[at, _BY_SIZE]
        for other in range(len(free)):
            by_free[other] += by_unbent * placing[at, _MIXING + other]
    by_free[_R] -= by_size * r_slope * r_factor / (r_factor + drawdown)
    by_knee = _MORE_SLOPE * past_knee * (by_size + (1 - past_knee) / stretch)
    by_width = by_knee + low * (by_size * free[_K] + 1 / stretch)
    by_free[_R] += _WIDTH_BY_R * by_width
    by_free[_K] += by_knee + by_size * low
    by_free[_PROCESS] += _WIDTH_BY_PROCESS * by_width
    return total, by_free, by_noise, logs, tape[DEPLETION]


@inner_kernel
def _softplus(x: float) -> tuple[float, float]:
    """`log(1 + exp(x))`, and its slope."""
    if x < -37:
        return 0.0, 0.0
    small = math.exp(-abs(x))
    return max(x, 0.0) + math.log(1 + small), (1.0 if x > 0 else small) / (1 + small)


@inner_kernel
def _bent(x: float, lower: float, upper: float) -> tuple[float, float, float, float]:
    """`x` bent smoothly to stay between the ends; the slope; its log, up to a constant; and that log's slope."""
    (below, by_below), (above, by_above) = _softplus(_BEND * (lower - x)), _softplus(_BEND * (x - upper))
    return x + (below - above) / _BEND, 1 - by_below - by_above, -below - above, _BEND * (by_below - by_above)


@bare_kernel
def _log_prior(free: Floats, placing: Floats, log_size: float, logs: Floats, slopes: Floats) -> float:
    """Fill `logs`. `slopes` gets those of each log, and of the log prior, by the unbent value."""
    total = 0.0
    for at in range(len(free)):
        own = placing[at]
        unbent = own[_CENTRE] + own[_BY_SIZE] * log_size
        for other in range(len(free)):
            unbent += own[_MIXING + other] * free[other]
        log, slope, log_slope, curve = _bent(unbent, own[_LOWER], own[_UPPER])
        x, by_log, by_square = math.exp(log), 1 + own[_PRIOR], own[_PRIOR + 1] * log
        linear, square, inverse = own[_PRIOR + 2] * x, own[_PRIOR + 3] * x * x, own[_PRIOR + 4] / x
        total += (by_log + by_square) * log + linear + square + inverse + log_slope
        by_log += 2 * by_square + linear + 2 * square - inverse
        if own[_PRIOR + 5]:
            total += own[_PRIOR + 5] * math.log1p(-x)
            by_log -= own[_PRIOR + 5] * x / (1 - x)
        logs[int(own[_SLOT])], slopes[0, at], slopes[1, at] = log, slope, by_log * slope + curve
    return total


@bare_kernel
def _log_likelihood(
    logs: Floats,
    noise: Floats,
    catch: Floats,
    log_index: Floats,
    places: Ints,
    tape: Floats,
    by_rates: Floats,
    precision: Floats,
    by_logs: Floats,
    by_noise: Floats,
) -> float:
    """The log density of the noise and the indices, given the parameters. Fills the two gradients."""
    shape, per_capacity = math.exp(logs[_SHAPE]), math.exp(-logs[_K])
    rates = math.exp(logs[_R]), shape - 1, logs[_START], math.exp(logs[_PROCESS])
    count = (len(logs) - _INDICES) // 2
    for index in range(count):
        precision[index] = math.exp(-logs[_INDICES + count + index])
    for t in range(len(catch)):
        tape[TAKE, t] = catch[t] * per_capacity
    for value in range(len(log_index)):
        t, index = places[value, 0], places[value, 1]
        tape[LEVEL, t] += precision[index] * (log_index[value] - logs[_INDICES + index] - logs[_K])
        tape[WEIGHT, t] += precision[index]

    total = unfold(noise, rates, tape) + _log_process(rates, tape, by_rates) - len(noise) * logs[_PROCESS] / 2
    for t in range(len(noise)):
        tape[BY_PATH, t] += tape[LEVEL, t] - tape[WEIGHT, t] * tape[PATH, t]
    undo_draws(noise, rates, tape, by_rates, by_noise)
    undo_filter(rates, tape, by_rates)

    for value in range(len(log_index)):
        t, index = places[value, 0], places[value, 1]
        level = log_index[value] - logs[_INDICES + index] - logs[_K]
        error, weight = level - tape[PATH, t], precision[index]
        total -= (weight * error * error + logs[_INDICES + count + index]) / 2
        by_scale = weight * (error - tape[BY_LEVEL, t])
        by_logs[_INDICES + index] += by_scale
        by_logs[_K] += by_scale
        by_weight = tape[BY_LEVEL, t] * level + tape[BY_WEIGHT, t] - error * error / 2
        by_logs[_INDICES + count + index] -= weight * by_weight + 0.5
    by_takes = 0.0
    for t in range(len(catch)):
        by_takes += tape[BY_TAKE, t] * tape[TAKE, t]
    by_logs[_K] -= by_takes
    by_logs[_R], by_logs[_SHAPE], by_logs[_START] = by_rates[0] * rates[0], by_rates[1] * shape, by_rates[2]
    by_logs[_PROCESS] = by_rates[3] * rates[3] - len(noise) / 2
    return total


@bare_kernel
def _log_process(rates: Rates, tape: Floats, by_rates: Floats) -> float:
    """Minus half the squared process errors over their variance, with the gradients."""
    r, power, log_start, variance = rates
    error = tape[PATH, 0] - log_start
    squares, tape[BY_PATH, 0], by_rates[2] = error * error, -error / variance, error / variance
    for t in range(tape.shape[1] - 1):
        depletion = tape[DEPLETION, t]
        surplus, by_x, by_power = surplus_rate(tape[PATH, t], depletion, power)
        left = depletion * (1 + r * surplus) - tape[TAKE, t]
        if (
            not left > 0
        ):  # A catch that the grown stock cannot supply leaves nothing, so no later biomass is possible.
            return -np.inf
        error = tape[PATH, t + 1] - math.log(left)
        by_left = error / (variance * left)
        squares += error * error
        tape[BY_PATH, t] += by_left * depletion * (1 + r * (surplus + by_x))
        tape[BY_PATH, t + 1], tape[BY_TAKE, t] = -error / variance, -by_left
        by_rates[0] += by_left * depletion * surplus
        by_rates[1] += by_left * depletion * r * by_power
    by_rates[3] += squares / (2 * variance * variance)
    return -squares / (2 * variance)
