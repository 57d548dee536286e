"""The coordinates in which the sampler moves a stock's parameters, and their priors, as arrays.

All of it reaches the model as data, so one compiled model serves any priors, units and number of years.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.families.priors import Prior
from bayesmdp.families.stock.series import Series

SCALARS = ("r", "K", "process_variance", "initial_depletion", "shape")
BY_INDEX = ("q", "observation_variance")
# Each prior's log-density is a sum of these, with weights: log x, (log x)^2, x, x^2, 1 / x and log(1 - x).
_WEIGHTS = {
    "Beta": lambda alpha, beta: (alpha - 1, 0, 0, 0, 0, beta - 1),
    "Exponential": lambda lam: (0, 0, -lam, 0, 0, 0),
    "Gamma": lambda alpha, beta: (alpha - 1, 0, -beta, 0, 0, 0),
    "HalfNormal": lambda sigma: (0, 0, 0, -0.5 / sigma**2, 0, 0),
    "InverseGamma": lambda alpha, beta: (-alpha - 1, 0, 0, 0, -beta, 0),
    "LogNormal": lambda mu, sigma: (mu / sigma**2 - 1, -0.5 / sigma**2, 0, 0, 0, 0),
    "Normal": lambda mu, sigma: (0, 0, mu / sigma**2, -0.5 / sigma**2, 0, 0),
    "Uniform": lambda lower, upper: (0, 0, 0, 0, 0, 0),
}
_SHEAR = 0.7


def coordinates(priors: Mapping[str, Prior], series: Series) -> tuple[list[str], dict[str, Floats]]:
    """A label for each estimated parameter, and the data that place it.

    Before they are bent to stay within `ends[2, parameter]`, the parameters' logs are `centre + mixing @ free`.
    `weights[6, parameter]` give their priors.
    """
    count = len(series.names)
    names = [name for name in SCALARS if name in priors] + [name for name in BY_INDEX for _ in range(count)]
    labels = names[: -2 * count] + [f"{name}[{index}]" for name in BY_INDEX for index in series.names]
    guesses = {"r": 0.3, "K": 10 * series.catch.max(), "process_variance": 0.01, "observation_variance": 0.04}
    centre = np.log([guesses.get(name, 0.8) for name in names])
    r, capacity, q = 0, 1, slice(-2 * count, -count)
    centre[q] = series.typical_log_index - np.log(guesses["K"] / 2)

    # The records pin down r K and q K far better than r, K or q, and the ratios of the indices better still.
    mixing = np.eye(len(names))
    mixing[capacity, r] = -_SHEAR
    mixing[q, q][:, series.seen.sum(axis=0).argmax()] = 1
    mixing[q] -= mixing[capacity]
    own = [priors[name] for name in names]
    return labels, {
        "centre": centre,
        "mixing": mixing,
        "ends": np.log(np.clip([[p.lower for p in own], [p.upper for p in own]], 1e-300, 1e300)),
        "weights": np.array([_WEIGHTS[p.distribution](*p.values) for p in own], float).T,
    }
