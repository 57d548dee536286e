"""The change of variables that makes a stock's posterior easy to sample, and its gradient.

Given the parameters, standard normal noise is mapped to nearly a posterior draw of the log depletion: an
extended Kalman filter runs forwards, and each year is then drawn backwards from the year after it. The
sampler so meets noise that hardly depends on the parameters. The map is one-to-one and its Jacobian exact,
so its approximations cost only speed, never accuracy. docs/formulas/stock.md derives it.
"""

import math

from bayesmdp.core.arrays import Floats
from bayesmdp.native.kernels import inner_kernel

# r, the shape less one, the log of the initial depletion, and the process variance.
type Rates = tuple[float, float, float, float]

# The rows of the tape `[row, year]`. A row whose name starts with BY holds a gradient.
# TAKE is the catch as a share of K, and PATH the log depletion x. What is known of x, from a year's indices and
# then from all earlier years too, has the log-density LEVEL x - WEIGHT x^2 / 2 - CROSS x x', with next year's x'.
TAKE, LEVEL, WEIGHT, CROSS, PATH, DEPLETION, BY_TAKE, BY_LEVEL, BY_WEIGHT, BY_CROSS, BY_PATH = range(11)
_SIZE, _FACTOR, _FORECAST, _GUESS, _BY_FACTOR = range(11, 16)
ROWS = 16
# The filter expects a stock of doubtful size to be large enough for its catch: the more so, the higher this is.
_SURVIVAL = 16.0


@inner_kernel
def growth_at(x: float, depletion: float, rates: Rates) -> tuple:
    """At log depletion `x`: the growth factor, the slope of its log, and what their gradient needs."""
    r, power = rates[0], rates[1]
    crowding = depletion if power == 1 else 1.0 if power == 0 else math.exp(power * x)
    surplus = (1 - crowding) / power if abs(power) > 1e-6 else -x
    by_power = (x * crowding + surplus) / -power if abs(power) > 1e-4 else -x * x / 2
    per_change = 1 / (1 + r * abs(surplus))
    factor = 1 + r * surplus if surplus > 0 else per_change
    return factor, -r * crowding * per_change, surplus, by_power, per_change


@inner_kernel
def growth_pullback(
    x: float, growth: tuple, by_log: float, by_slope: float, rates: Rates, by: Floats
) -> float:
    """The gradient by `x`, from those by the log factor and its slope. Adds those by `r` and `power` to `by`."""
    _, slope, surplus, by_power, per_change = growth
    by_log_slope = by_slope * slope
    by_change = by_log - by_log_slope if surplus > 0 else by_log + by_log_slope
    by[0] += by_change * per_change * surplus + by_log_slope / rates[0]
    by[1] += by_change * per_change * rates[0] * by_power + by_log_slope * x
    return by_log_slope * rates[1] + by_change * slope


@inner_kernel
def _ahead(tape: Floats, t: int, mean: float, rates: Rates) -> tuple:
    """A year's growth and catch. What is `left` is above zero for any catch, and `miss` is what that took."""
    growth, take = growth_at(mean, tape[_SIZE, t], rates), tape[TAKE, t]
    grown, doubt = tape[_SIZE, t] * growth[0], 1 / (1 + tape[WEIGHT, t] + tape[CROSS, t])
    root = math.sqrt((grown - take) ** 2 + _SURVIVAL * doubt * take * take)
    left = (grown - take + root) / 2
    return (
        growth,
        grown,
        doubt,
        root,
        left,
        1 + take / left,
        2 * (grown - left - take) / (grown + left + take),
    )


@inner_kernel
def _behind(tape: Floats, t: int, rates: Rates) -> tuple:
    """A year's log depletion given the next one's is its guess plus `pull * spread`, with variance `spread`."""
    left, factor, guess = tape[DEPLETION, t + 1], tape[_FACTOR, t], tape[_GUESS, t]
    grown = left + tape[TAKE, t]
    growth = growth_at(guess, grown / factor, rates)
    slope, miss = 1 + growth[1], 2 * (factor - growth[0]) / (factor + growth[0])
    precision = (grown / left) ** 2 / rates[3]
    known = tape[LEVEL, t] - tape[CROSS, t] * tape[PATH, t + 1] - tape[WEIGHT, t] * guess
    return (
        known + slope * miss * precision,
        1 / (tape[WEIGHT, t] + slope * slope * precision),
        growth,
        miss,
        precision,
    )


@inner_kernel
def run_filter(rates: Rates, tape: Floats) -> None:
    """Add to each year's LEVEL and WEIGHT what the years before it say."""
    process = rates[3]
    tape[LEVEL, 0] += rates[2] / process
    tape[WEIGHT, 0] += 1 / process
    for t in range(tape.shape[1] - 1):
        level, weight, cross = tape[LEVEL, t], tape[WEIGHT, t], tape[CROSS, t]
        mean = level / (weight + cross)
        tape[_SIZE, t] = math.exp(mean)
        growth, _, _, _, left, lever, miss = _ahead(tape, t, mean, rates)
        slope = lever * (1 + growth[1])
        # Next year's x is nearly `forecast + slope * x`, plus the process error.
        forecast = math.log(left) + lever * miss - slope * mean
        tape[_FACTOR, t], tape[_FORECAST, t] = growth[0], forecast
        share, carried = 1 / (weight * process + slope * slope), slope - cross * process
        tape[WEIGHT, t + 1] += share * (weight + cross * (slope + carried))
        tape[LEVEL, t + 1] += share * (forecast * (weight + cross * slope) + level * carried)


@inner_kernel
def draw_backwards(noise: Floats, rates: Rates, tape: Floats) -> float:
    """Fill PATH and DEPLETION back from the last year's PATH. Returns the log of the map's Jacobian."""
    last, log_jacobian, jacobian = tape.shape[1] - 1, 0.0, 1.0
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


@inner_kernel
def undo_draws(noise: Floats, rates: Rates, tape: Floats, by_rates: Floats, by_noise: Floats) -> float:
    """Carry back BY_PATH and the log Jacobian's gradient. Returns the gradient by the last year's PATH."""
    by_x = tape[BY_PATH, 0]
    for t in range(tape.shape[1] - 1):
        pull, spread, growth, miss, precision = _behind(tape, t, rates)
        guess, left = tape[_GUESS, t], tape[DEPLETION, t + 1]
        slope, by_noise[t], by_pull = 1 + growth[1], by_x * math.sqrt(spread), by_x * spread
        by_inverse = -spread * (by_pull * pull + (by_noise[t] * noise[t] + 1) / 2)
        by_ratio = by_pull * slope * precision * (1 - miss * miss / 4)
        by_slope = (2 * by_inverse * slope + by_pull * miss) * precision
        by_log_precision = (by_inverse * slope + by_pull * miss) * slope * precision
        by_guess = by_x - by_pull * tape[WEIGHT, t]
        by_guess += growth_pullback(guess, growth, -by_ratio, by_slope, rates, by_rates)
        tape[BY_LEVEL, t], tape[BY_WEIGHT, t] = by_pull, by_inverse - by_pull * guess
        tape[BY_CROSS, t], tape[_BY_FACTOR, t] = -by_pull * tape[PATH, t + 1], by_ratio - by_guess
        by_rates[3] -= by_log_precision / rates[3]
        by_grown = (by_guess + 2 * by_log_precision) / (left + tape[TAKE, t])
        tape[BY_TAKE, t] += by_grown
        by_x = tape[BY_PATH, t + 1] + by_grown * left - 2 * by_log_precision - by_pull * tape[CROSS, t]
    return by_x


@inner_kernel
def undo_filter(rates: Rates, tape: Floats, by_rates: Floats) -> None:
    """After `undo_draws`, carry the gradient on to the rates, and to each year's TAKE, LEVEL, WEIGHT and CROSS."""
    process = rates[3]
    for t in range(tape.shape[1] - 2, -1, -1):
        level, weight, cross, take = tape[LEVEL, t], tape[WEIGHT, t], tape[CROSS, t], tape[TAKE, t]
        variance, forecast = 1 / (weight + cross), tape[_FORECAST, t]
        mean = level * variance
        growth, grown, doubt, root, left, lever, miss = _ahead(tape, t, mean, rates)
        slope = lever * (1 + growth[1])
        share, carried = 1 / (weight * process + slope * slope), slope - cross * process

        by_weight, by_level = share * tape[BY_WEIGHT, t + 1], share * tape[BY_LEVEL, t + 1]
        by_forecast, by_carried = by_level * (weight + cross * slope), by_weight * cross + by_level * level
        by_inverse = by_weight * (weight + cross * slope)
        by_inverse = -share * (by_inverse + by_carried * carried + by_forecast * forecast)
        by_slope = (by_weight + by_level * forecast) * cross + by_carried + 2 * by_inverse * slope
        by_slope -= by_forecast * mean
        by_rates[3] += by_inverse * weight - by_carried * cross

        by_lever, by_ratio = (
            by_slope * (1 + growth[1]) + by_forecast * miss,
            by_forecast * lever * (1 - miss**2 / 4),
        )
        by_left = (by_forecast - by_lever * take / left - by_ratio / lever) / left
        by_surplus, by_log_doubt = by_left * left / root, by_left * _SURVIVAL * doubt * take / (4 * root)
        tape[BY_TAKE, t] += (by_lever - by_ratio / lever) / left - by_surplus + 2 * by_log_doubt
        by_log_grown = by_surplus * grown + by_ratio
        by_log_factor = tape[_BY_FACTOR, t] + by_log_grown
        by_mean = by_log_grown - by_forecast * slope
        by_mean += growth_pullback(mean, growth, by_log_factor, by_slope * lever, rates, by_rates)

        by_both = -by_log_doubt * take * doubt - by_mean * mean * variance
        tape[BY_LEVEL, t] += by_level * carried + by_mean * variance
        tape[BY_WEIGHT, t] += by_weight + by_level * forecast + by_inverse * process + by_both
        tape[BY_CROSS, t] += (
            by_weight * (slope + carried) + by_level * forecast * slope - by_carried * process + by_both
        )
    by_rates[2] += tape[BY_LEVEL, 0] / process
    by_rates[3] -= (tape[BY_LEVEL, 0] * rates[2] + tape[BY_WEIGHT, 0]) / process**2
