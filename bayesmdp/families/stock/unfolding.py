"""The change of variables that makes a stock's posterior easy to sample, and its gradient.

Given the parameters, `unfold` maps standard normal noise to nearly a posterior draw of the log depletion: an
extended Kalman filter runs forwards, and each year is then drawn backwards from the year after it. The
sampler so meets noise that hardly depends on the parameters. The map is one-to-one and its Jacobian exact,
so its approximations cost only speed, never accuracy. docs/formulas/stock.md derives it.
"""

import math

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.kernels import inner_kernel, kernel

# Far above K the growth factor turns negative. The model rules that out; the map only has to stay finite.
_LEAST_FACTOR = 0.2


@inner_kernel
def _growth(x: float, r: float, power: float) -> tuple[float, float, float, float]:
    """At log depletion `x`: the growth factor, the slope of its log, the surplus rate per `r`, exp(power x)."""
    crowding = math.exp(power * x)
    surplus = (1 - crowding) / power if abs(power) > 1e-6 else -x
    factor = max(1 + r * surplus, _LEAST_FACTOR)
    return factor, -r * crowding / factor, surplus, crowding


@inner_kernel
def _growth_pullback(
    x: float, growth: tuple, by_log: float, by_slope: float, rates: Floats, by: Floats
) -> float:
    """The gradient by `x`, from those by the log factor and its slope. Adds those by `r` and `power` to `by`."""
    factor, slope, surplus, crowding = growth
    r, power = rates[0], rates[1]
    by_log_slope = by_slope * slope
    by_factor = (by_log - by_log_slope) / factor if factor > _LEAST_FACTOR else 0.0
    bend = -(x * crowding + surplus) / power if abs(power) > 1e-4 else -x * x / 2
    by[0] += by_factor * surplus + by_log_slope / r
    by[1] += by_factor * r * bend + by_log_slope * x
    return by_log_slope * power - by_factor * r * crowding


@inner_kernel
def _ahead(mean: float, variance: float, take: float, rates: Floats) -> tuple:
    """A year's growth and catch. What is left is `(left + root) / 2`, which is above zero for any catch."""
    growth = _growth(mean, rates[0], rates[1])
    grown = math.exp(mean) * growth[0]
    spread = (grown * (1 + growth[1])) ** 2 * variance
    left = grown - take
    return growth, grown, spread, left, math.sqrt(left * left + spread)


@inner_kernel
def _behind(after: float, mean: float, variance: float, factor: float, take: float, rates: Floats) -> tuple:
    """A year's log depletion given the next one's is `guess + pull * spread`, with variance `spread`."""
    left = math.exp(after)
    grown = left + take
    guess = math.log(grown / factor)
    growth = _growth(guess, rates[0], rates[1])
    slope, miss = 1 + growth[1], math.log(factor / growth[0])
    precision = (grown / left) ** 2 / rates[3]
    spread = 1 / (1 / variance + slope * slope * precision)
    pull = (mean - guess) / variance + slope * miss * precision
    return guess, pull, spread, growth, miss, precision, left, grown


@kernel
def unfold(
    noise: Floats, rates: Floats, take: Floats, level: Floats, weight: Floats, year: Ints
) -> tuple[Floats, float, Floats]:
    """The log depletion `[year + 1]`, the log of the map's Jacobian, and the filter for `unfold_pullback`.

    Args:
        noise: `[year + 1]`, what the sampler moves.
        rates: `r`, the shape less one, the log of the initial depletion, and the process variance.
        take: `[year]`, the catch as a share of K.
        level: `[value]`, the log depletion that each index value points to.
        weight: `[value]`, its precision.
        year: `[value]`, the position of its year.
    """
    last = len(take)
    filtered, path = np.zeros((5, last + 1)), np.empty(last + 1)
    mean, variance, forecast, doubt, factor = filtered[0], filtered[1], filtered[2], filtered[3], filtered[4]
    for value in range(len(year)):
        mean[year[value]] += weight[value] * level[value]
        variance[year[value]] += weight[value]
    forecast[0], doubt[0] = rates[2], rates[3]
    for t in range(last + 1):
        variance[t] = 1 / (1 / doubt[t] + variance[t])
        mean[t] = variance[t] * (forecast[t] / doubt[t] + mean[t])
        if t < last:
            growth, _, spread, left, root = _ahead(mean[t], variance[t], take[t], rates)
            factor[t] = growth[0]
            forecast[t + 1], doubt[t + 1] = math.log((left + root) / 2), spread / root**2 + rates[3]

    path[last] = mean[last] + math.sqrt(variance[last]) * noise[last]
    log_jacobian = math.log(variance[last]) / 2
    for t in range(last - 1, -1, -1):
        guess, pull, spread = _behind(path[t + 1], mean[t], variance[t], factor[t], take[t], rates)[:3]
        path[t] = guess + pull * spread + math.sqrt(spread) * noise[t]
        log_jacobian += math.log(spread) / 2
    return path, log_jacobian, filtered


@kernel
def unfold_pullback(
    noise: Floats,
    rates: Floats,
    take: Floats,
    level: Floats,
    weight: Floats,
    year: Ints,
    path: Floats,
    filtered: Floats,
    by_path: Floats,
    by_jacobian: float,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The gradients by the first five arguments of `unfold`, from those by its path and log Jacobian."""
    by_rates, by_take, by_filtered = np.zeros(4), np.zeros(len(take)), np.zeros((3, len(noise)))
    by_noise = _undo_draws(
        noise, rates, take, path, filtered, by_path, by_jacobian, by_rates, by_take, by_filtered
    )
    _undo_filter(rates, take, filtered, by_rates, by_take, by_filtered)
    by_level, by_weight = np.empty(len(year)), np.empty(len(year))
    for value in range(len(year)):
        by_sum, by_total_weight = by_filtered[0, year[value]], by_filtered[1, year[value]]
        by_level[value], by_weight[value] = by_sum * weight[value], by_sum * level[value] + by_total_weight
    return by_noise, by_rates, by_take, by_level, by_weight


@inner_kernel
def _undo_draws(
    noise: Floats,
    rates: Floats,
    take: Floats,
    path: Floats,
    filtered: Floats,
    by_path: Floats,
    by_jacobian: float,
    by_rates: Floats,
    by_take: Floats,
    by_filtered: Floats,
) -> Floats:
    """The gradient by the noise. `by_filtered` gets those by the filter's mean, variance and log factor."""
    last, by_noise, by_x = len(take), np.empty(len(noise)), by_path[0]
    for t in range(last):
        mean, variance = filtered[0, t], filtered[1, t]
        guess, pull, spread, growth, miss, precision, left, grown = _behind(
            path[t + 1], mean, variance, filtered[4, t], take[t], rates
        )
        slope, by_noise[t], by_pull = 1 + growth[1], by_x * math.sqrt(spread), by_x * spread
        by_inverse = -spread * (by_pull * pull + (by_noise[t] * noise[t] + by_jacobian) / 2)
        by_miss = by_pull * slope * precision
        by_slope = (2 * by_inverse * slope + by_pull * miss) * precision
        by_log_precision = (by_inverse * slope + by_pull * miss) * slope * precision
        by_guess = (
            by_x - by_pull / variance + _growth_pullback(guess, growth, -by_miss, by_slope, rates, by_rates)
        )
        by_filtered[0, t] = by_pull / variance
        by_filtered[1, t] = -(by_inverse + by_pull * (mean - guess)) / variance**2
        by_filtered[2, t] = by_miss - by_guess
        by_rates[3] -= by_log_precision / rates[3]
        by_take[t] = (by_guess + 2 * by_log_precision) / grown
        by_x = by_path[t + 1] + by_take[t] * left - 2 * by_log_precision
    by_noise[last] = by_x * math.sqrt(filtered[1, last])
    by_filtered[0, last] = by_x
    by_filtered[1, last] = (by_noise[last] * noise[last] + by_jacobian) / (2 * filtered[1, last])
    return by_noise


@inner_kernel
def _undo_filter(
    rates: Floats, take: Floats, filtered: Floats, by_rates: Floats, by_take: Floats, by_filtered: Floats
) -> None:
    """Turn `by_filtered` into the gradients by each year's weighted sum of levels and total weight."""
    by_forecast, by_doubt = 0.0, 0.0
    for t in range(len(take), -1, -1):
        mean, variance, forecast, doubt = filtered[0, t], filtered[1, t], filtered[2, t], filtered[3, t]
        by_mean, by_variance = by_filtered[0, t], by_filtered[1, t]
        if t < len(take):
            growth, grown, spread, left, root = _ahead(mean, variance, take[t], rates)
            by_root = by_forecast / (left + root) - 2 * by_doubt * spread / root**3
            by_spread = by_doubt / root**2 + by_root / (2 * root)
            by_left = by_forecast / (left + root) + by_root * left / root
            by_log_grown = by_left * grown + 2 * by_spread * spread
            by_slope = 2 * by_spread * grown**2 * (1 + growth[1]) * variance
            by_log_factor = by_filtered[2, t] + by_log_grown
            by_mean += by_log_grown + _growth_pullback(mean, growth, by_log_factor, by_slope, rates, by_rates)
            by_variance += by_spread * spread / variance
            by_take[t] -= by_left
        by_rates[3] += by_doubt
        by_filtered[0, t] = by_mean * variance
        by_filtered[1, t] = -variance * (by_variance * variance + by_mean * mean)
        by_forecast = by_filtered[0, t] / doubt
        by_doubt = -(by_filtered[1, t] + by_filtered[0, t] * forecast) / doubt**2
    by_rates[2] += by_forecast
    by_rates[3] += by_doubt
