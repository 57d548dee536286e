"""What is hidden behind the catches: something that moves from step to step, and how good the whole trip is.

Where a function takes `xp`, that is NumPy, whose arrays start with a draw axis, or `pytensor.tensor`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import comb
from typing import Any, Literal, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.families.catches.probabilities import log_levels, transition

type Dynamics = Literal["none", "school", "jumps", "drift"]

DYNAMICS_IN_WORDS: dict[Dynamics, str] = {
    "school": "a school",
    "jumps": "a level that jumps",
    "drift": "a level that drifts",
}
DRIFT_POINTS = 15
_TRIP_REACH = 3.2


class Process(NamedTuple):
    """The log rates `[level]`, a trip's `initial[s]`, and `transition[s, s']`."""

    log_levels: Any
    initial: Any
    transition: Any


@dataclass(frozen=True)
class HiddenStates:
    """State `k * n_moving + i` is the `k`th point on the grid of trips, with the moving part in its state `i`.

    Attributes:
        dynamics: What moves.
        sites: The names of the sites.
        levels: The names of the rates that are parameters, from the lowest.
        trip_points: The size of the grid of trips, which is 1 where all trips are alike.
    """

    dynamics: Dynamics
    sites: Sequence[str]
    levels: Sequence[str]
    trip_points: int = 1

    @property
    def moving(self) -> Sequence[str]:
        if self.dynamics == "drift":
            return [f"level {point + 1}" for point in range(DRIFT_POINTS)]
        return self.sites if self.dynamics == "school" else self.levels

    @property
    def is_grid(self) -> bool:
        """Whether it has the many states that grid_filter.py is for."""
        return self.trip_points > 1 or self.dynamics in ("drift", "none")

    @property
    def names(self) -> list[str]:
        if self.trip_points == 1:
            return list(self.moving)
        trips = [f"trip grade {point + 1}" for point in range(self.trip_points)]
        return (
            trips if self.dynamics == "none" else [f"{own}, {trip}" for trip in trips for own in self.moving]
        )

    @property
    def level_of(self) -> Ints:
        """`[site, s]`: the place in `Process.log_levels` of the rate that holds there."""
        n_sites, n_moving = len(self.sites), len(self.moving)
        own = np.eye(n_sites) if self.dynamics == "school" else np.tile(np.arange(n_moving), (n_sites, 1))
        return np.hstack([own + point * (own.max() + 1) for point in range(self.trip_points)]).astype(
            np.int32
        )

    @property
    def trip_grid(self) -> Floats:
        """`[2, point]`: evenly spaced values with their chances, whose mean is 0 and whose variance is 1."""
        if self.trip_points == 1:
            return np.array([[0.0], [1.0]])
        points = np.linspace(-1, 1, self.trip_points) * min(np.sqrt(self.trip_points - 1), _TRIP_REACH)
        chances = np.exp(-(points**2) / 2) / np.exp(-(points**2) / 2).sum()
        return np.stack([points / np.sqrt(chances @ points**2), chances])

    def process(self, parameters: Mapping[str, Any], xp: Any = np, trip_grid: Any = None) -> Process:
        """`trip_grid` is a symbolic stand-in for this one's, so that one graph serves grids of all sizes."""
        levels, initial, moves = self._moving_part(parameters, xp)
        if self.trip_points == 1:
            return Process(levels, initial, moves)
        grid = self.trip_grid if trip_grid is None else trip_grid
        draws, size = (len(levels),) if xp is np else (), grid.shape[1] * len(self.moving)
        levels = levels[..., None, :] + parameters["trip_effect_sd"][..., None, None] * grid[0][:, None]
        moves = xp.eye(grid.shape[1])[:, None, :, None] * moves[..., None, :, None, :]
        return Process(
            levels.reshape((*draws, -1)),
            (grid[1][:, None] * initial).ravel(),
            moves.reshape((*draws, size, size)),
        )

    def _moving_part(self, parameters: Mapping[str, Any], xp: Any) -> Process:
        levels, n = log_levels(parameters, len(self.levels), xp), len(self.moving)
        if self.dynamics == "none":
            return Process(levels, np.ones(1), xp.ones_like(levels)[..., None])
        if self.dynamics != "drift":
            return Process(levels, np.full(n, 1 / n), transition(parameters, n, xp))
        # The level counts the heads among coins that each turn over now and then (Rouwenhorst's method).
        heads, coins = np.arange(n), n - 1
        turn = (1 - parameters["persistence"][..., None]) / 2
        chances = xp.exp(heads * xp.log(turn) + (coins - heads) * xp.log1p(-turn))
        return Process(
            levels + parameters["level_sd"][..., None] * (2 * heads - coins) / np.sqrt(coins),
            np.array([comb(coins, count) for count in heads]) / 2**coins,
            (chances[..., None, None] * _ways_to_turn(coins)).sum(axis=-3),
        )


@cache
def _ways_to_turn(coins: int) -> Floats:
    """`[coins turned, heads before, heads after]`."""
    ways = np.zeros((coins + 1,) * 3)
    for heads in range(coins + 1):
        for lost, won in product(range(heads + 1), range(coins - heads + 1)):
            ways[lost + won, heads, heads - lost + won] = comb(heads, lost) * comb(coins - heads, won)
    return ways
