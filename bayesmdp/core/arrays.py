"""Names for the array types, and the intervals that results report."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesmdp.core.errors import InputError, number

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer]
type Bools = NDArray[np.bool_]

DEFAULT_PROB = 0.9


def interval(
    draws: ArrayLike, prob: float = DEFAULT_PROB, axis: int = 0, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """The lower and upper ends of the equal-tailed interval that holds `prob` of the draws."""
    if not 0 < number("prob", prob) < 1:
        raise InputError(f"prob must lie between 0 and 1, such as 0.9, not {prob!r}.")
    lower, upper = quantiles(draws, [(1 - prob) / 2, (1 + prob) / 2], axis, weights)
    return lower, upper


def quantiles(draws: ArrayLike, levels: ArrayLike, axis: int = 0, weights: Floats | None = None) -> Floats:
    """Uneven `weights` belong to a few rival models, between which nothing is interpolated."""
    if weights is None or not np.ptp(weights):
        return np.quantile(np.asarray(draws), np.asarray(levels), axis=axis)
    return np.quantile(
        np.asarray(draws), np.asarray(levels), axis=axis, weights=weights, method="inverted_cdf"
    )
