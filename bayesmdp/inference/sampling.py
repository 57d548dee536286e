"""Draws from a model's posterior that meet stated limits, or else an error with the diagnosis."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayesmdp.core.errors import InputError, SamplingError, number, whole_number
from bayesmdp.core.seeds import Seed, child_seeds, generator
from bayesmdp.inference.peaks import Peak, mixture, split_into_peaks
from bayesmdp.inference.posterior import (
    LEAST_ESS,
    Posterior,
    chains_agree,
    diagnosed,
    missed_limits,
    poor_mixing,
)
from bayesmdp.inference.search import Summit, find_summits, point_near, suggested_points
from bayesmdp.native.density import Density
from bayesmdp.native.nuts import Chains, Settings, run_chains
from bayesmdp.native.recipe import Recipe

if TYPE_CHECKING:
    import pymc as pm

_ATTEMPTS = 3
# Chains at different peaks have a larger R-hat than this. Below it, they are only short.
_NEAR_MISS = 1.03
_MOST_NUMBERS = 500_000_000


def sample_posterior(
    model: pm.Model | Recipe,
    *,
    draws: int = 1000,
    tune: int = 400,
    chains: int = 4,
    seed: Seed = None,
    search: bool = False,
    target_accept: float = 0.8,
    low_rank: bool = False,
) -> Posterior:
    """Sample with NUTS. After a divergence or poor mixing, sample again with more care, up to three times in all.

    Args:
        model: Any PyMC model whose parameters are continuous, or a recipe for one.
        draws: The draws to keep from each chain. Chains that mix poorly are run for longer, and keep more.
        tune: The draws that each chain first spends on adapting.
        chains: The number of chains, at each peak.
        seed: The same seed gives the same draws, whatever the number of threads.
        search: Start from the peaks that many climbs find. Chains that mix poorly turn this on.
        target_accept: A higher value takes smaller steps.
        low_rank: Adapt to correlations between the parameters as well as to their scales.

    Raises:
        InputError: If the model has no parameters, a discrete one, or no gradient.
        SamplingError: If no attempt meets the limits. Its `posterior` holds the last one's draws.
    """
    if not 0 < number("target_accept", target_accept) < 1:
        raise InputError(f"target_accept must lie between 0 and 1, such as 0.9, not {target_accept!r}.")
    settings = Settings(
        chains=whole_number("chains", chains, most=1000),
        draws=whole_number("draws", draws, least=20),
        tune=whole_number("tune", tune, least=20),
        target_accept=float(target_accept),
        low_rank=bool(low_rank),
    )
    rng, recipe = generator(seed), _as_recipe(model)
    density = Density(recipe)
    if settings.chains * (settings.draws + settings.tune) * (density.draw_size + 20) > _MOST_NUMBERS:
        raise InputError(f"These draws would hold more than {_MOST_NUMBERS:,} numbers. Ask for fewer.")
    point_near(density, None, rng)
    starts = suggested_points(density, recipe.starts)
    summits = find_summits(density, starts, rng) if search else []

    acceptable = None
    for attempt in range(1, _ATTEMPTS + 1):
        posterior, run = _attempt(density, summits, settings, attempt, rng)
        if not (faults := missed_limits(posterior.diagnosis)):
            acceptable = posterior
        if attempt == _ATTEMPTS or not (faults or posterior.diagnosis["divergences"]):
            break
        mixes = not poor_mixing(posterior.diagnosis)
        accept = 1 - (1 - settings.target_accept) / 4
        settings = replace(settings, tune=max(2 * settings.tune, 400), target_accept=accept)
        if not mixes or (attempt == _ATTEMPTS - 1 and acceptable is None):
            settings = replace(settings, draws=max(3 * settings.draws, 5 * LEAST_ESS // settings.chains))
        if not mixes and not (attempt == 1 and posterior.diagnosis["r_hat"] < _NEAR_MISS):
            # A chain may have found a peak that the climbs missed.
            starts = np.vstack([starts, run.draws[:, -1, : density.size]])
            summits = find_summits(density, starts, rng)
    if acceptable is not None:
        return acceptable
    error = SamplingError(
        f"The fit cannot be trusted, even after {_ATTEMPTS} attempts with growing care: {'; '.join(faults)}. "
        "The records may say too little for this model. Try a simpler one, narrower priors or more draws."
    )
    error.posterior = posterior
    raise error


def _as_recipe(model: pm.Model | Recipe) -> Recipe:
    if isinstance(model, Recipe):
        return model
    import pymc as pm

    if not isinstance(model, pm.Model):
        raise InputError(f"Expected a PyMC model, not {type(model).__name__}.")
    return Recipe(lambda: model)


def _attempt(
    density: Density,
    summits: list[Summit],
    settings: Settings,
    attempt: int,
    rng: np.random.Generator,
) -> tuple[Posterior, Chains]:
    """The posterior from one run of chains at each summit, and all those chains."""
    places: list[Summit | None] = [*summits] or [None]
    run = Chains.joined(
        [
            run_chains(density, partial(point_near, density, summit), settings, seed)
            for summit, seed in zip(places, child_seeds(rng, len(places)), strict=True)
        ]
    )
    if len(places) == 1:
        peaks = [Peak(1.0, run)]
    elif chains_agree(density, run):
        peaks = [Peak(1.0, run.take(np.arange(run.statistics["lp"].size).reshape(settings.chains, -1)))]
    else:
        peaks = split_into_peaks(density, run, summits, settings.chains, rng)
    return diagnosed(density, peaks, mixture(peaks, settings.draws, rng), settings, attempt), run
