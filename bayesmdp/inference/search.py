"""Where chains start: near the model's own starting point, or at the peaks that many climbs find."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.parallel import in_threads
from bayesmdp.core.progress import progress
from bayesmdp.native.density import Density, columns_of
from bayesmdp.native.lbfgs import climb

_RANDOM_STARTS = 32
_KICKS, _NUDGES = 48, 32
_MOST_ROUNDS = 3
_MOST_PEAKS = 6
# A peak whose rough mass is this many log units below the best one's is not sampled.
_NEGLIGIBLE = 7.0
# No direction is taken to be wider than this, on the unconstrained scale.
_WIDEST = 3.0
_TRIES = 100


@dataclass(frozen=True)
class Summit:
    """A local maximum. `point + axes @ z`, for standard normal `z`, roughly follows the posterior around it."""

    point: Floats
    log_density: float
    axes: Floats

    @property
    def log_mass(self) -> float:
        return self.log_density + np.linalg.slogdet(self.axes)[1]


def point_near(density: Density, summit: Summit | None, rng: np.random.Generator) -> Floats:
    """A random point of positive density, near `summit` or else near the model's own start."""
    for reach in np.geomspace(1, 0.01, _TRIES):
        step = reach * rng.uniform(-1, 1, density.size)
        point = density.start + step if summit is None else summit.point + summit.axes @ step
        if density(point[None])[0][0] > -np.inf:
            return point
    raise SamplingError(
        "The records are impossible at every starting point that was tried. At the model's own, "
        f"{density.fault_at_start()}. Check the records against the priors, or give the model an initval."
    )


def suggested_points(density: Density, starts: Mapping[str, ArrayLike]) -> Floats:
    """A recipe's starts as whole points. Variables that they leave out keep the model's own start."""
    columns, arrays = columns_of(density.free), {name: np.asarray(values) for name, values in starts.items()}
    points = np.tile(density.start, (max(map(len, arrays.values()), default=0), 1))
    for name, values in arrays.items():
        if name not in columns or values.shape != (len(points), *density.free[name]):
            raise InputError(f"The starts for {name} do not fit the model's variables, {density.free}.")
        points[:, columns[name]] = values.reshape(len(points), -1) if len(points) else 0
    return points


def find_summits(density: Density, starts: Floats, rng: np.random.Generator) -> list[Summit]:
    """The distinct peaks that may matter, heaviest first.

    Climbs begin at `starts` and at random points. More begin far from the best summit in a few directions,
    since a peak with a narrow basin, such as a rare state, often shares its other parameters with that one.
    Others begin just outside its bulk, where climbs from afar would pass a narrow neighbour by.
    """
    starts = np.vstack([starts, *(point_near(density, None, rng) for _ in range(_RANDOM_STARTS))])
    climbs, kicked_height = climb_from(density, starts), -np.inf
    for _ in range(_MOST_ROUNDS):
        height, point = max(climbs, key=lambda end: end[0])
        if height < kicked_height + 1:
            break
        moves = np.vstack([_kicks(density.size, rng), _nudges(axes_at(density, point), rng)])
        climbs += climb_from(density, point + moves)
        kicked_height = height
    return _distinct(density, climbs)


def _kicks(size: int, rng: np.random.Generator) -> Floats:
    shape = (_KICKS, size)
    moved = rng.random(shape).argsort(axis=1) < rng.integers(1, 6, (_KICKS, 1))
    return moved * rng.choice([-1, 1], shape) * rng.uniform(3, 9, shape)


def _nudges(axes: Floats, rng: np.random.Generator) -> Floats:
    directions = rng.normal(size=(_NUDGES, len(axes)))
    lengths = rng.uniform(5, 10, _NUDGES) / np.linalg.norm(directions, axis=1)
    return (directions * lengths[:, None]) @ axes.T


def climb_from(density: Density, starts: Floats) -> list[tuple[float, Floats]]:
    """The height and point at which each climb ends."""
    heights, points = np.empty(len(starts)), np.array(starts, np.float64, order="C")
    with progress("Searching", len(starts)) as bar:

        def climb_part(first: int, end: int) -> None:
            for at in range(first, end):
                heights[at] = climb(density.addresses["density"], density.table.ctypes.data, points[at])
                bar.update()

        in_threads(climb_part, len(starts))
    return list(zip(heights.tolist(), points, strict=True))


def _distinct(density: Density, climbs: list[tuple[float, Floats]]) -> list[Summit]:
    summits: list[Summit] = []
    for height, point in sorted(climbs, key=lambda end: -end[0]):
        if summits and not height > summits[0].log_density - 2 * _NEGLIGIBLE:
            break
        if all(_apart(density, point, height, summit) for summit in summits):
            summits.append(Summit(point, height, axes_at(density, point)))
    summits.sort(key=lambda summit: -summit.log_mass)
    return [summit for summit in summits if summit.log_mass > summits[0].log_mass - _NEGLIGIBLE][:_MOST_PEAKS]


def _apart(density: Density, point: Floats, height: float, higher: Summit) -> bool:
    """Whether the straight way from `point` to a higher summit leads through a valley."""
    if np.abs(np.linalg.solve(higher.axes, point - higher.point)).max() < 0.1:
        return False
    way = np.linspace(point, higher.point, 12)[1:-1]
    return bool(density(way)[0].min() < height - 0.5)


def axes_at(density: Density, point: Floats) -> Floats:
    """A square root of the inverse curvature, from differences of the gradient."""
    step = 1e-4
    ahead, behind = (density(point + sign * step * np.eye(len(point)))[1] for sign in (1, -1))
    curvature = (behind - ahead) / (2 * step)
    strengths, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    return directions / np.sqrt(np.maximum(strengths, _WIDEST**-2))
