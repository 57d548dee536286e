"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), for many variables at once.

They equal those of `az.summary`. Importing arviz-stats would take longer than most fits do.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayesmdp.core.arrays import Floats
from bayesmdp.core.parallel import in_threads

# ArviZ's tails are the ends of its default interval, of 89%.
_TAILS = (0.055, 0.945)
_VARIABLES_AT_ONCE = 8


class Mixing(NamedTuple):
    """A value for each variable: NaN for one that is constant, or is NaN in some draw."""

    r_hat: Floats
    ess: Floats
    ess_tail: Floats


def mixing_of(draws: Floats) -> Mixing:
    """The diagnostics of `draws[chain, draw, variable]`."""
    batches = np.split(draws, range(_VARIABLES_AT_ONCE, draws.shape[2], _VARIABLES_AT_ONCE), axis=2)
    parts = in_threads(lambda first, last: np.hstack(list(map(_mixing, batches[first:last]))), len(batches))
    return Mixing(*np.hstack(parts))


def _mixing(draws: Floats) -> Mixing:
    draws = np.moveaxis(np.where(np.isnan(draws).any(axis=(0, 1)), 0, draws), 2, 0)
    half = draws.shape[2] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        low, high = np.quantile(draws, _TAILS, axis=(1, 2), keepdims=True)
        bulk = _normal_scores(split)
        spread = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
        r_hat = np.fmax(_r_hat(bulk), _r_hat(spread))
        tails = np.fmin(_ess(1.0 * (split <= low)), _ess(1.0 * (split <= high)))
        return Mixing(r_hat, _ess(bulk), tails)


def _normal_scores(draws: Floats) -> Floats:
    """Each draw's rank as a normal quantile. Ties share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    count, order = flat.shape[1], flat.argsort(axis=1)
    ordered, place = np.take_along_axis(flat, order, axis=1), np.arange(count)
    differs = np.ones((len(flat), count + 1), bool)
    differs[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    first = np.maximum.accumulate(np.where(differs[:, :-1], place, 0), axis=1)
    last = np.minimum.accumulate(np.where(differs[:, 1:], place, count)[:, ::-1], axis=1)[:, ::-1]
    quantiles = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, quantiles[first + last], axis=1)
    return scores.reshape(draws.shape)


def _variances(draws: Floats) -> tuple[Floats, Floats]:
    """The variance within chains, and the estimate of the posterior's that allows for their differences."""
    length = draws.shape[2]
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (length - 1) / length + draws.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(draws: Floats) -> Floats:
    within, overall = _variances(draws)
    return np.sqrt(overall / within)


def _ess(draws: Floats) -> Floats:
    """Geyer's estimate: pairs of autocorrelations are summed while they are positive, and may not rise."""
    _, chains, length = draws.shape
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws - draws.mean(axis=2, keepdims=True), padded)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :length] / length
    within, overall = _variances(draws)
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1

    lags = 2 * ((length - 1) // 2)
    pairs = correlation[:, 0:lags:2] + correlation[:, 1:lags:2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, -1] = False
    next_even = correlation[np.arange(len(draws)), 2 * kept.sum(axis=1)]
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) - 1 + np.maximum(next_even, 0)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))
