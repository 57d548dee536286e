"""The groups that ArviZ needs beside the posterior, from one-step-ahead forecasts."""

from typing import Any

import numpy as np
import xarray as xr

from bayesmdp.checks.steps import affordable_draws, forecaster_of
from bayesmdp.core.draws import posterior_draws
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.modelling.fit import Fit


def with_log_likelihood(fit: Fit, *, seed: Seed = None) -> xr.DataTree:
    """The posterior, with all that `az.loo`, `az.compare` and `az.plot_ppc_*` need.

    Where the model has a hidden chain, the log-likelihood is one number for each trip, and each predicted value is
    drawn given the real earlier ones. Other models get PyMC's own pointwise groups.

    Args:
        fit: Any fit whose model is at hand.
        seed: For the predicted values. By default the fit's.

    Returns:
        `fit.idata` with `log_likelihood`, `observed_data`, and a `posterior_predictive` of up to 400 draws.
    """
    rng, posterior = generator(fit.seed if seed is None else seed), fit.idata["posterior"].to_dataset()
    some = posterior.isel(draw=slice(None, None, -(-fit.n_draws // affordable_draws(fit.records))))
    if (forecaster := fit.family.forecaster) is None:
        return _from_pymc(fit, some, rng)
    idata, name = log_likelihood_by_trip(fit), forecaster.observed_name
    drawn = forecaster.draw_forecast(posterior_draws(some), fit.records, rng)
    observed = forecaster.observed(fit.records)[name].to_numpy()
    if not (drawn % 1).any() and not (observed % 1).any():  # ArviZ tells counts by their type.
        drawn, observed = drawn.astype(int), observed.astype(int)
    rows = {"row": np.arange(len(observed))}
    idata["observed_data"] = xr.Dataset({name: ("row", observed)}, rows)
    idata["posterior_predictive"] = _by_draw(name, drawn, some, rows)
    return idata


def log_likelihood_by_trip(fit: Fit) -> xr.DataTree:
    forecaster, parameters, batch = forecaster_of(fit), fit.parameters(), affordable_draws(fit.records)
    trips = forecaster.observed(fit.records)[["trip", "step"]].drop_duplicates()["trip"]
    firsts = np.flatnonzero(~trips.duplicated())
    batches = ({k: v[at : at + batch] for k, v in parameters.items()} for at in range(0, fit.n_draws, batch))
    totals = np.concatenate(
        [np.add.reduceat(forecaster.log_forecast(p, fit.records), firsts, axis=1) for p in batches]
    )
    idata, labels = fit.idata.copy(), {"trip": trips.iloc[firsts].to_numpy(str)}
    idata["log_likelihood"] = _by_draw(
        forecaster.observed_name, totals, idata["posterior"].to_dataset(), labels
    )
    return idata


def _by_draw(
    name: str, values: np.ndarray, posterior: xr.Dataset, labels: dict[str, np.ndarray]
) -> xr.Dataset:
    coords: dict[str, Any] = {"chain": posterior["chain"], "draw": posterior["draw"], **labels}
    return xr.Dataset(
        {name: (tuple(coords), values.reshape([len(axis) for axis in coords.values()]))}, coords
    )


def _from_pymc(fit: Fit, some: xr.Dataset, rng: np.random.Generator) -> xr.DataTree:
    import pymc as pm

    if (model := fit.family.model(fit.records)) is None:
        raise InputError("This fit does not hold its model. Call this on what bm.fit(model) returns.")
    idata = fit.idata.copy()
    pm.compute_log_likelihood(idata, model=model, progressbar=False)
    predicted = pm.sample_posterior_predictive(some, model, random_seed=rng, progressbar=False)
    for group in ("posterior_predictive", "observed_data"):
        idata[group] = predicted[group]
    return idata
