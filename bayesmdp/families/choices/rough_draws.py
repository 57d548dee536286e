"""Quick stand-ins for a posterior, for the many fits that a ranking needs. No estimate is reported from them."""

from functools import partial

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.inference.search import axes_at, point_near
from bayesmdp.native.density import Density
from bayesmdp.native.lbfgs import climb
from bayesmdp.native.nuts import Settings, run_chains
from bayesmdp.native.recipe import Recipe

_CLIMBS = 3


def laplace_draws(recipe: Recipe, count: int, seed: int) -> dict[str, Floats]:
    """From the normal curve that fits the highest peak. They come in mirrored pairs, which cancels most noise."""
    density, rng = Density(recipe), np.random.default_rng(seed)
    points = [point_near(density, None, rng) for _ in range(_CLIMBS)]
    peak = max(points, key=partial(climb, density.addresses["density"], density.table.ctypes.data))
    steps = rng.normal(size=(count // 2, density.size)) @ axes_at(density, peak).T
    return density.variables(density.report(peak + np.vstack([steps, -steps])))


def short_chain_draws(recipe: Recipe, count: int, seed: int) -> dict[str, Floats]:
    """From two short chains, for a posterior of any shape."""
    density, settings = Density(recipe), Settings(2, count // 2, tune=150, target_accept=0.8, low_rank=False)
    chains = run_chains(density, partial(point_near, density, None), settings, seed)
    return density.variables(chains.draws.reshape(-1, density.draw_size))
