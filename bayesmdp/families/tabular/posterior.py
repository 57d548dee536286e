"""A log's sufficient statistics, and independent draws from the posterior that they give."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.modelling.priors import Prior

# Evenly spaced in log-odds, these reach far into both tails.
_LEVELS = 1 / (1 + np.exp(np.linspace(14, -14, 400)))


class LoggedTotals(NamedTuple):
    """What a log says about each state and action.

    Attributes:
        moves: `[s, a, s']`, the number of rows.
        mean: `[s, a]`, their mean reward, or zero.
        squares: `[s, a]`, the sum of their squared distances from it.
    """

    moves: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(
        cls, shape: tuple[int, int], state: Ints, action: Ints, next_state: Ints, reward: Floats
    ) -> LoggedTotals:
        pair, size = state * shape[1] + action, shape[0] * shape[1]
        moves = np.bincount(pair * shape[0] + next_state, minlength=size * shape[0]).reshape(*shape, -1)
        mean = np.bincount(pair, reward, size) / np.maximum(moves.sum(axis=2).ravel(), 1)
        squares = np.bincount(pair, (reward - mean[pair]) ** 2, size)
        return cls(moves.astype(float), mean.reshape(shape), squares.reshape(shape))

    @property
    def tries(self) -> Floats:
        return self.moves.sum(axis=2)


def draw_parameters(
    tally: LoggedTotals,
    concentration: float,
    reward: Prior,
    variance: Prior,
    draws: int,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """`transition[draw, s, a, s']`, `reward[draw, s, a]` and `reward_sd[draw, s, a]`."""
    tries, (alpha, beta) = tally.tries, variance.values
    transition, mean = np.empty((draws, *tally.moves.shape)), np.empty((draws, *tries.shape))
    shape, scale = alpha + tries / 2, beta + tally.squares / 2
    prior_grid = np.sort(reward.draw(rng, 20_000))[np.linspace(0, 19_999, 400).astype(int)]
    for pair in np.ndindex(tries.shape):
        transition[:, *pair] = rng.dirichlet(tally.moves[pair] + concentration / len(tries), draws)
        if tries[pair]:
            likelihood = np.array([tally.mean[pair], 2 * scale[pair] / tries[pair], shape[pair]])
            mean[:, *pair] = _mean_rewards(reward, prior_grid, rng.random(draws), *likelihood)
    mean[:, tries == 0] = reward.draw(rng, (draws, int((tries == 0).sum())))
    noise = (scale + tries * (mean - tally.mean) ** 2 / 2) / rng.gamma(shape, size=mean.shape)
    return {"transition": transition, "reward": mean, "reward_sd": np.sqrt(noise)}


def _mean_rewards(
    prior: Prior, prior_grid: Floats, luck: Floats, centre: float, spread: float, power: float
) -> Floats:
    """Invert the distribution whose density is the prior's times `(spread + (x - centre)**2) ** -power`.

    The second factor is the likelihood with the variance integrated out, a Student's t. The grid is dense where
    either factor has its mass, and covers the ground between them in case they disagree.
    """
    freedom = 2 * power - 1
    likely = centre + np.sqrt(spread / freedom) * stdtrit(freedom, _LEVELS)
    points = np.concatenate([likely, prior_grid, np.linspace(centre, np.median(prior_grid), 400)])
    edges = np.unique(np.clip(points, prior.lower, prior.upper))
    middles = (edges[1:] + edges[:-1]) / 2
    log_density = prior.log_density(middles) - power * np.log1p((middles - centre) ** 2 / spread)
    mass = np.append(0, np.cumsum(np.diff(edges) * np.exp(log_density - log_density.max())))
    return np.interp(luck * mass[-1], mass, edges)
