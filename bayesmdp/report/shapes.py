"""The outline of a distribution, for the plots and the report's tables."""

import numpy as np

from bayesmdp.core.arrays import Floats

_BINS = 96


def density(draws: Floats) -> tuple[Floats, Floats]:
    """A smoothed histogram whose peak is 1. It is reflected at its ends, so it never spills past a bound."""
    span = np.quantile(draws, [0.001, 0.999])
    if np.ptp(span) <= 1e-9 * np.abs(span).max():
        return span[0] + np.array([-1e-3, 0, 1e-3]) * (abs(span[0]) or 1), np.array([0.0, 1, 0])
    counts, edges = np.histogram(draws, _BINS, tuple(span))
    spread = min(draws.std(), np.ptp(np.quantile(draws, [0.25, 0.75])) / 1.34)
    bandwidth = max(1.2 * spread * len(draws) ** -0.2 / (edges[1] - edges[0]), 0.5)
    weights = np.exp(-0.5 * (np.arange(-_BINS, _BINS + 1) / bandwidth) ** 2)
    heights = np.convolve(np.pad(counts, _BINS, "symmetric"), weights, "valid")
    return (edges[1:] + edges[:-1]) / 2, heights / heights.max()
