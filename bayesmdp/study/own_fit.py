"""`fit`: any PyMC model, or any posterior, becomes a checked `Fit`."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayesmdp.checks.suite import check
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.inference.posterior import missed_limits
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.own_model import HIDDEN_PATH, ObservedValues, OwnModel

# A variable with more values than this is taken for a latent field, and left out of the table of estimates.
_MOST_REPORTED = 30


def fit(
    model: Any,
    *,
    seed: Seed = None,
    draws: int = 1000,
    tune: int = 400,
    chains: int = 4,
    search: bool = False,
    target_accept: float = 0.8,
    low_rank: bool = False,
) -> Fit:
    """Sample your own model, under the same limits as a built-in one.

    Args:
        model: A `pm.Model`. Or a posterior from PyMC, Bambi or Stan as ArviZ's tree, which is diagnosed as it is.
        seed: The same seed gives the same draws. By default a fresh one.
        draws: The draws to keep from each chain.
        tune: The draws that each chain first spends on adapting.
        chains: The number of chains.
        search: Look for several peaks first.
        target_accept: A higher value takes smaller steps.
        low_rank: Adapt to correlations between the parameters as well as to their scales.

    Returns:
        The fit, with its checks. A model with a `HiddenMarkov` also gets its hidden path and forecast checks.

    Raises:
        SamplingError: If the draws miss the limits on divergences, R-hat or effective size.

    Examples:
        >>> with pm.Model() as model:
        ...     _ = pm.Binomial("caught", 100, pm.Beta("p", 1, 1), observed=30)
        >>> print(f"{bm.fit(model, seed=1).summary()['mean']['p']:.1f}")
        0.3
    """
    seed = stated_seed(seed)
    if is_pymc_model(model):
        from pymc.backends.arviz import find_observations

        from bayesmdp.inference.sampling import sample_posterior

        settings: dict[str, Any] = {"draws": draws, "tune": tune, "chains": chains, "search": search}
        posterior = sample_posterior(
            model, seed=seed, target_accept=target_accept, low_rank=low_rank, **settings
        )
        observed = find_observations(model)
    elif is_posterior(model):
        from bayesmdp.inference.external import diagnose_posterior

        posterior, model = diagnose_posterior(model), None
        if faults := missed_limits(posterior.diagnosis):
            raise SamplingError(f"This posterior cannot be trusted: {'; '.join(faults)}. Sample for longer.")
        observed = posterior.idata["observed_data"].data_vars if "observed_data" in posterior.idata else {}
    else:
        raise InputError(
            f"fit needs a pm.Model or ArviZ's tree, not a {type(model).__name__}. For records, use bm.Lake().fit."
        )
    result = Fit.from_posterior(posterior, OwnModel(), ObservedValues.of(observed), seed)
    draw = result.parameters(1)
    latent = [name for name, values in draw.items() if values.size > _MOST_REPORTED]
    family = OwnModel(latent=latent if len(latent) < len(draw) else [], source=model, some_draw=draw)
    result = _with_hidden_path(replace(result, family=family))
    # A saved fit has no model to check, so it takes its checks along.
    return replace(result, checks=check(result, seed=seed))


def is_pymc_model(source: Any) -> bool:
    return "pymc" in sys.modules and isinstance(source, sys.modules["pymc"].Model)


def is_posterior(source: Any) -> bool:
    return isinstance(source, xr.DataTree) or (isinstance(source, xr.Dataset) and "draw" in source.sizes)


def _with_hidden_path(fit: Fit) -> Fit:
    if fit.family.forecaster is None:
        return fit
    path, idata = fit.family.forecaster.hidden_path(fit).reset_index(), fit.idata.copy()
    chances = path.drop(columns=["trip", "step"])
    idata[HIDDEN_PATH] = xr.Dataset(
        {
            "chance": (("time", "state"), chances.to_numpy()),
            "trip": ("time", path["trip"].to_numpy(str)),
            "step": ("time", path["step"].to_numpy()),
        },
        {"state": np.array(chances.columns, str)},
    )
    return replace(fit, idata=idata, family=replace(fit.family, has_path=True))
