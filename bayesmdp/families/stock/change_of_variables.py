"""The change of variables that makes a stock's posterior easy to sample, and its gradient.

Given the parameters, `unfold` maps standard normal noise to nearly a posterior draw of the log depletion: an
extended Kalman filter runs forwards, and each year is then drawn backwards from the year after it. The
sampler so meets noise that hardly depends on the parameters. The map is one-to-one and its Jacobian exact,
so its approximations cost only speed, never accuracy. docs/formulas/stock.md derives it.
"""

import math

from bayesmdp.core.arrays import Floats
from bayesmdp.native.kernels import bare_kernel, inner_kernel

# r, the shape less one, the log of the initial depletion, and the process variance.
type Rates = tuple[float, float, float, float]

# The rows of the tape `[row, year]`. A row whose name starts with BY holds a gradient.
TAKE, LEVEL, WEIGHT, PATH, DEPLETION, BY_TAKE, BY_LEVEL, BY_WEIGHT, BY_PATH = range(9)
_MEAN, _VARIANCE, _FORECAST, _DOUBT, _SIZE, _FACTOR, _GUESS, _BY_MEAN, _BY_VARIANCE, _BY_FACTOR = range(9, 19)
ROWS = 19
# Far above K the growth factor plunges through zero, and a map that followed it would make the sampler diverge.
# So below this value the map's own factor eases off along a hyperbola.
_EASED_FACTOR = 0.75


@inner_kernel
def surplus_rate(x: float, depletion: float, power: float) -> tuple[float, float, float]:
    """At log depletion `x`: the growth per unit of `r` and biomass, and its slopes by `x` and by `power`."""
    crowding = depletion if power == 1 else 1.0 if power == 0 else math.exp(power * x)
    surplus = (1 - crowding) / power if abs(power) > 1e-6 else -x
    return surplus, -crowding, -(x * crowding + surplus) / power if abs(power) > 1e-4 else -x * x / 2


@inner_kernel
def _growth(x: float, depletion: float, rates: Rates) -> tuple:
    """The growth factor and the slope of its log, and what their gradient needs."""
    surplus, by_x, by_power = surplus_rate(x, depletion, rates[1])
    exact = 1 + rates[0] * surplus
    by_exact = 1 / (_EASED_FACTOR + abs(exact - _EASED_FACTOR))
    factor = exact if exact > _EASED_FACTOR else _EASED_FACTOR**2 * by_exact
    return factor, rates[0] * by_x * by_exact, surplus, by_x, by_power, by_exact


@inner_kernel
def _growth_pullback(
    x: float, growth: tuple, by_log: float, by_slope: float, rates: Rates, by: Floats
) -> float:
    """The gradient by `x`, from those by the log factor and its slope. Adds those by `r` and `power` to `by`."""
    factor, slope, surplus, by_x, by_power, by_exact = growth
    by_log_slope = by_slope * slope
    by_factor = (by_log - by_log_slope if factor > _EASED_FACTOR else by_log + by_log_slope) * by_exact
    by[0] += by_factor * surplus + by_log_slope / rates[0]
    by[1] += by_factor * rates[0] * by_power + by_log_slope * x
    return by_log_slope * rates[1] + by_factor * rates[0] * by_x


@inner_kernel
def _ahead(tape: Floats, t: int, rates: Rates) -> tuple:
    """A year's growth and catch. What is left is `(left + root) / 2`, which is above zero for any catch."""
    growth = _growth(tape[_MEAN, t], tape[_SIZE, t], rates)
    grown = tape[_SIZE, t] * growth[0]
    spread = (grown * (1 + growth[1])) ** 2 * tape[_VARIANCE, t]
    left = grown - tape[TAKE, t]
    return growth, grown, spread, left, math.sqrt(left * left + spread)


@inner_kernel
def _behind(tape: Floats, t: int, rates: Rates) -> tuple:
    """A year's log depletion given the next one's is its guess plus `pull * spread`, with variance `spread`."""
    left, factor, known = tape[DEPLETION, t + 1], tape[_FACTOR, t], 1 / tape[_VARIANCE, t]
    grown = left + tape[TAKE, t]
    growth = _growth(tape[_GUESS, t], grown / factor, rates)
    slope, miss = 1 + growth[1], 2 * (factor - growth[0]) / (factor + growth[0])
    precision = (grown / left) ** 2 / rates[3]
    pull = (tape[_MEAN, t] - tape[_GUESS, t]) * known + slope * miss * precision
    return pull, 1 / (known + slope * slope * precision), growth, miss, precision


@bare_kernel
def unfold(noise: Floats, rates: Rates, tape: Floats) -> float:
    """Fill the tape's PATH, the log depletion, and its DEPLETION. Returns the log of the map's Jacobian.

    The tape holds TAKE, each catch as a share of K. Of the log depletions that a year's index values point to,
    WEIGHT is the sum of their precisions, and LEVEL their sum weighted by those.
    """
    last = len(noise) - 1
    forecast, doubt = rates[2], rates[3]
    for t in range(last + 1):
        tape[_FORECAST, t], tape[_DOUBT, t] = forecast, doubt
        share = 1 / (1 + doubt * tape[WEIGHT, t])
        tape[_MEAN, t], tape[_VARIANCE, t] = share * (forecast + doubt * tape[LEVEL, t]), share * doubt
        if t < last:
            tape[_SIZE, t] = math.exp(tape[_MEAN, t])
            growth, _, spread, left, root = _ahead(tape, t, rates)
            tape[_FACTOR, t] = growth[0]
            forecast, doubt = math.log((left + root) / 2), spread / (left * left + spread) + rates[3]

    log_jacobian, jacobian = 0.0, math.sqrt(tape[_VARIANCE, last])
    tape[PATH, last] = tape[_MEAN, last] + jacobian * noise[last]
    tape[DEPLETION, last] = math.exp(tape[PATH, last])
    for t in range(last - 1, -1, -1):
        tape[_GUESS, t] = math.log((tape[DEPLETION, t + 1] + tape[TAKE, t]) / tape[_FACTOR, t])
        pull, spread = _behind(tape, t, rates)[:2]
        tape[PATH, t] = tape[_GUESS, t] + pull * spread + math.sqrt(spread) * noise[t]
        tape[DEPLETION, t] = math.exp(tape[PATH, t])
        jacobian *= math.sqrt(spread)
        if jacobian < 1e-100:
            log_jacobian, jacobian = log_jacobian + math.log(jacobian), 1.0
    return log_jacobian + math.log(jacobian)


@bare_kernel
def undo_draws(noise: Floats, rates: Rates, tape: Floats, by_rates: Floats, by_noise: Floats) -> None:
    """Carry the gradient of the log Jacobian, and BY_PATH, back to the noise and the filter."""
    last, by_x = len(noise) - 1, tape[BY_PATH, 0]
    for t in range(last):
        pull, spread, growth, miss, precision = _behind(tape, t, rates)
        guess, known, left = tape[_GUESS, t], 1 / tape[_VARIANCE, t], tape[DEPLETION, t + 1]
        slope, by_noise[t], by_pull = 1 + growth[1], by_x * math.sqrt(spread), by_x * spread
        by_inverse = -spread * (by_pull * pull + (by_noise[t] * noise[t] + 1) / 2)
        by_ratio = by_pull * slope * precision * (1 - miss * miss / 4)
        by_slope = (2 * by_inverse * slope + by_pull * miss) * precision
        by_log_precision = (by_inverse * slope + by_pull * miss) * slope * precision
        by_guess = (
            by_x - by_pull * known + _growth_pullback(guess, growth, -by_ratio, by_slope, rates, by_rates)
        )
        tape[_BY_MEAN, t], tape[_BY_FACTOR, t] = by_pull * known, by_ratio - by_guess
        tape[_BY_VARIANCE, t] = -(by_inverse + by_pull * (tape[_MEAN, t] - guess)) * known * known
        by_rates[3] -= by_log_precision / rates[3]
        by_grown = (by_guess + 2 * by_log_precision) / (left + tape[TAKE, t])
        tape[BY_TAKE, t] += by_grown
        by_x = tape[BY_PATH, t + 1] + by_grown * left - 2 * by_log_precision
    by_noise[last] = by_x * math.sqrt(tape[_VARIANCE, last])
    tape[_BY_MEAN, last] = by_x
    tape[_BY_VARIANCE, last] = (by_noise[last] * noise[last] + 1) / (2 * tape[_VARIANCE, last])


@bare_kernel
def undo_filter(rates: Rates, tape: Floats, by_rates: Floats) -> None:
    """After `undo_draws`, carry the gradient on to the rates, and to TAKE, LEVEL and WEIGHT."""
    last, by_forecast, by_doubt = tape.shape[1] - 1, 0.0, 0.0
    for t in range(last, -1, -1):
        mean, variance, surety = tape[_MEAN, t], tape[_VARIANCE, t], 1 / tape[_DOUBT, t]
        by_mean, by_variance = tape[_BY_MEAN, t], tape[_BY_VARIANCE, t]
        if t < last:
            growth, grown, spread, left, root = _ahead(tape, t, rates)
            per_root, by_sum = 1 / root, by_forecast / (left + root)
            by_root = by_sum - 2 * by_doubt * spread * per_root**3
            by_spread = (by_doubt * per_root + by_root / 2) * per_root
            by_left = by_sum + by_root * left * per_root
            by_log_grown = by_left * grown + 2 * by_spread * spread
            by_slope = 2 * by_spread * grown**2 * (1 + growth[1]) * variance
            by_log_factor = tape[_BY_FACTOR, t] + by_log_grown
            by_mean += by_log_grown + _growth_pullback(mean, growth, by_log_factor, by_slope, rates, by_rates)
            by_variance += by_spread * (grown * (1 + growth[1])) ** 2
            tape[BY_TAKE, t] -= by_left
        by_rates[3] += by_doubt
        by_level, by_weight = by_mean * variance, -variance * (by_variance * variance + by_mean * mean)
        tape[BY_LEVEL, t], tape[BY_WEIGHT, t] = by_level, by_weight
        by_forecast, by_doubt = by_level * surety, -(by_weight + by_level * tape[_FORECAST, t]) * surety**2
    by_rates[2] += by_forecast
    by_rates[3] += by_doubt
