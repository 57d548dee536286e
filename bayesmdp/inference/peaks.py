"""Chains that stay at different peaks: each peak's draws, its share of the posterior, and their mixture.

The space is divided into a region for each peak. A chain, watched only while it is in a region, follows the
posterior there, however rarely it crosses over. So each region is diagnosed apart, and weighed by bridge
sampling, which does not rely on how long the chains stayed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.inference.search import Summit
from bayesmdp.native.density import Density
from bayesmdp.native.nuts import Chains

LEAST_WEIGHT = 0.01
"""A lighter peak is left out of the posterior."""

_LEAST_DRAWS_PER_CHAIN = 20


@dataclass(frozen=True)
class Peak:
    weight: float
    chains: Chains


@dataclass(frozen=True)
class _Normal:
    """The distribution of `mean + axes @ z`."""

    mean: Floats
    axes: Floats

    @classmethod
    def fitted(cls, points: Floats) -> _Normal:
        covariance = np.atleast_2d(np.cov(points.T))
        covariance += np.diag(covariance.diagonal() * len(covariance) / len(points) + 1e-30)
        return cls(points.mean(axis=0), np.linalg.cholesky(covariance))

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant that all normals of this size share."""
        scores = np.linalg.solve(self.axes, (points - self.mean).T)
        return -0.5 * (scores**2).sum(axis=0) - np.linalg.slogdet(self.axes)[1]


def split_into_peaks(
    density: Density, chains: Chains, summits: list[Summit], count: int, rng: np.random.Generator
) -> list[Peak]:
    """The peaks that matter, heaviest first, with each one's draws cut into `count` chains."""
    points = chains.draws[..., : density.size].reshape(-1, density.size)
    log_density = chains.statistics["lp"].ravel()
    shapes = [_Normal(summit.point, summit.axes) for summit in summits]
    for _ in range(3):
        region = _region(shapes, points)
        members = [np.flatnonzero(region == number) for number in range(len(shapes))]
        visited = [own for own in members if len(own) >= _LEAST_DRAWS_PER_CHAIN * count]
        shapes = [_Normal.fitted(points[own]) for own in visited or [np.arange(len(points))]]

    region, found = _region(shapes, points), []
    for number in range(len(shapes)):
        own = np.flatnonzero(region == number)
        if len(own) >= _LEAST_DRAWS_PER_CHAIN * count / 2:
            proposal = _Normal.fitted(points[own[: len(own) // 2]])
            proposed = proposal.mean + rng.normal(size=(len(own), density.size)) @ proposal.axes.T
            inside = np.where(_region(shapes, proposed) == number, density(proposed)[0], -np.inf)
            unused = own[len(own) // 2 :]
            log_mass = _bridge(
                log_density[unused] - proposal.log_density(points[unused]),
                inside - proposal.log_density(proposed),
            )
            found.append((log_mass, own[: len(own) // count * count].reshape(count, -1)))
    found.sort(key=lambda peak: -peak[0])
    weights = softmax([log_mass for log_mass, _ in found])
    weights = weights[weights >= LEAST_WEIGHT]
    return [
        Peak(float(weight), chains.take(places))
        for weight, (_, places) in zip(weights / weights.sum(), found, strict=False)
    ]


def mixture(peaks: list[Peak], draws: int, rng: np.random.Generator) -> Chains:
    """Chains of `draws` draws, in which the peaks take turns at random in proportion to their weights."""
    if len(peaks) == 1 and peaks[0].chains.draws.shape[1] == draws:
        return peaks[0].chains
    count = len(peaks[0].chains.draws)
    ends = np.cumsum([peak.weight for peak in peaks])
    turns = np.searchsorted(ends[:-1], (np.arange(count * draws) + 0.5) / (count * draws))
    turns = rng.permuted(turns.reshape(draws, count).T, axis=1).ravel()
    places, pool, offset = np.empty(count * draws, np.int64), [], 0
    for number, peak in enumerate(peaks):
        own, size = np.flatnonzero(turns == number), peak.chains.statistics["lp"].size
        places[own] = offset + np.arange(len(own)) * size // max(len(own), 1)
        pool.append(peak.chains.take(np.arange(size)[:, None]))
        offset += size
    return Chains.joined(pool).take(places.reshape(count, draws))


def _region(shapes: list[_Normal], points: Floats) -> Ints:
    return np.argmax([shape.log_density(points) for shape in shapes], axis=0)


def _bridge(at_draws: Floats, at_proposals: Floats) -> float:
    """The log mass, from the log ratio of density to proposal at draws from each of them."""
    log_mass, odds = float(np.median(at_draws)), np.log(len(at_draws) / len(at_proposals))
    for _ in range(50):
        above = expit(at_proposals - log_mass + odds).sum()
        below = expit(log_mass - at_draws - odds).sum()
        log_mass += np.log(max(above, 1e-300) / below)
    return log_mass
