"""The coordinates in which the sampler moves a stock's parameters, and their priors, as arrays.

All of it reaches the model as data, so one compiled model serves any priors, units and number of years.
"""

from collections.abc import Callable, Mapping

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.seeds import generator
from bayesmdp.families.stock.dynamics import growth_factor
from bayesmdp.families.stock.parameters import BY_INDEX, SCALARS, each_prior
from bayesmdp.families.stock.series import Series
from bayesmdp.modelling.priors import Prior

# Each prior's log-density is a sum of these, with weights: log x, (log x)^2, x, x^2, 1 / x and log(1 - x).
_WEIGHTS: dict[str, Callable[..., tuple[float, ...]]] = {
    "Beta": lambda alpha, beta: (alpha - 1, 0, 0, 0, 0, beta - 1),
    "Exponential": lambda lam: (0, 0, -lam, 0, 0, 0),
    "Gamma": lambda alpha, beta: (alpha - 1, 0, -beta, 0, 0, 0),
    "HalfNormal": lambda sigma: (0, 0, 0, -0.5 / sigma**2, 0, 0),
    "InverseGamma": lambda alpha, beta: (-alpha - 1, 0, 0, 0, -beta, 0),
    "LogNormal": lambda mu, sigma: (mu / sigma**2 - 1, -0.5 / sigma**2, 0, 0, 0, 0),
    "Normal": lambda mu, sigma: (0, 0, mu / sigma**2, -0.5 / sigma**2, 0, 0),
    "Uniform": lambda lower, upper: (0, 0, 0, 0, 0, 0),
}
_GUESSES = {
    "r": 0.3,
    "process_variance": 0.01,
    "observation_variance": 0.04,
    "initial_depletion": 0.8,
    "shape": 1.5,
}
_SLOW_AND_FAST = np.array([0.2, 0.7])


def coordinates(priors: Mapping[str, Prior], fixed: Mapping[str, float], series: Series) -> dict[str, Floats]:
    """All that `log_posterior` takes but the point. docs/formulas/stock.md explains the coordinates.

    Before they are bent to stay within their priors' ends, the parameters' logs are
    `centre + mixing @ point + by_size * log_size`, where `log_size` depends on the point's first three entries.
    """
    count, own = len(series.names), each_prior(priors, series.names)
    slots = [*SCALARS, *(name for name in BY_INDEX for _ in range(count))]
    estimated = [slot for slot, name in enumerate(slots) if name in priors]
    names = [slots[slot] for slot in estimated]
    capacity, q = 1, slice(len(names) - 2 * count, len(names) - count)

    drawdown, least_supply = _supply_bound(series.catch, _GUESSES | dict(fixed))
    centre = np.log([_GUESSES.get(name, 1) for name in names])
    centre[capacity] = np.log(least_supply)
    centre[q] = series.typical_log_index - centre[capacity] + np.log(1.5)

    # The indices pin down q K far better than q, and their own ratios better still.
    mixing, by_size = np.eye(len(names)), np.zeros(len(names))
    mixing[capacity, capacity], by_size[capacity], by_size[q] = 0, 1, -1
    if count:
        mixing[q, q][:, series.seen.sum(axis=0).argmax()] = 1
    if "shape" in priors:
        mixing[:, names.index("shape")] += 0.5 * by_size

    ends, weights = [_ends(prior) for prior in own.values()], [_weights(prior) for prior in own.values()]
    placing = np.column_stack([estimated, centre, ends, by_size, weights, mixing])
    year, index = np.nonzero(series.seen)
    surveys = [year, index, *(values[series.seen] for values in (series.time, series.variance))]
    return {
        "placing": np.vstack([placing, np.append(_last_row(priors.get("depletion")), np.zeros(len(names)))]),
        "drawdown": np.array(drawdown),
        "fixed": np.log([fixed.get(name, 1) for name in slots]),
        "catches": np.column_stack([series.catch, np.sqrt(series.catch_variance)]),
        "surveys": np.column_stack([*surveys, np.log(series.index[series.seen])]),
    }


def _ends(prior: Prior) -> Floats:
    return np.log(np.clip([prior.lower, prior.upper], 1e-300, 1e300))


def _weights(prior: Prior) -> tuple[float, ...]:
    return _WEIGHTS[prior.distribution](*prior.values)


def _last_row(depletion: Prior | None) -> list[float]:
    """The present depletion's row of `placing`. With no prior, it is flat in the log."""
    if depletion is None:
        return [0, 0, -700, 700, 0, -1, 0, 0, 0, 0, 0]
    logs = np.log(depletion.draw(generator(0), 2000))
    # It weighs a path that has a density already, and so takes no Jacobian.
    by_log, *others = _weights(depletion)
    return [0, logs.mean() / logs.var(), *_ends(depletion), 1 / logs.var(), by_log - 1, *others]


def _supply_bound(catch: Floats, guesses: Mapping[str, float]) -> tuple[float, float]:
    """`drawdown` and `least`: the catches empty a stock unless `K * (r / guessed r + drawdown)` exceeds `least`.

    That is exact for a slow and a fast stock without process error, and close between them.
    """
    start = min(guesses["initial_depletion"], 1)
    capacities = np.geomspace(catch.max() / 2, 2 * catch.sum() / start, 1000)
    depletion = np.full((2, len(capacities)), float(start))
    with np.errstate(invalid="ignore", divide="ignore"):  # An emptied stock turns to NaN, and stays so.
        for taken in catch:
            depletion *= growth_factor(np.log(depletion), _SLOW_AND_FAST[:, None], guesses["shape"])
            depletion -= taken / capacities
        least = capacities[(depletion > 0).argmax(axis=1)]
        growth = _SLOW_AND_FAST / guesses["r"]
        drawdown = float(np.clip(np.diff(least * growth) / (least[0] - least[1]), 0.01, 100)[0])
    return drawdown, least[1] * (growth[1] + drawdown)
