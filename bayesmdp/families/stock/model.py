"""The state-space surplus-production model, as plain PyMC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesmdp.families.stock.dynamics import growth_factor, summaries
from bayesmdp.families.stock.parameters import BY_INDEX, SCALARS, index_priors
from bayesmdp.families.stock.series import Series
from bayesmdp.modelling.priors import Prior


class _LogOfPath(pm.distributions.transforms.LogTransform):
    """PyMC's own serves one number at a time."""

    ndim_supp = 1

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.sum(axis=-1)


def plain_model(priors: Mapping[str, Prior], fixed: Mapping[str, float], series: Series) -> pm.Model:
    """The observed variable is `log_index`, with one value for each that was recorded."""
    (year, index), uncertain = np.nonzero(series.seen), series.uncertain
    coords: dict[str, Any] = {
        "year": series.all_years,
        "index": series.names,
        "uncertain_year": series.years[uncertain],
        "value": range(len(year)),
    }
    with pm.Model(coords={name: labels for name, labels in coords.items() if len(labels)}) as model:
        r, capacity, variance, start, shape = (
            model.register_rv(priors[name].dist(), name)
            if name in priors
            else pt.constant(fixed[name], dtype=float)
            for name in SCALARS
        )
        catch = pt.as_tensor(series.catch)
        if len(uncertain):
            spread = np.sqrt(series.catch_variance[uncertain])
            true_catch = pm.LogNormal(
                "true_catch", np.log(series.catch[uncertain]), spread, dims="uncertain_year"
            )
            catch = catch[uncertain].set(true_catch)
        # A stock this large can supply its catches from wherever a sampler starts.
        ample = np.full(len(series.all_years), 20 * series.catch.max())
        biomass = pm.CustomDist(
            "biomass",
            *(r, capacity, variance, start, shape, pt.concatenate([catch, pt.zeros(1)])),
            logp=_log_path,
            random=_drawn_path,
            support_point=lambda *_: pt.as_tensor(ample),
            signature="(),(),(),(),(),(y)->(y)",  # The year to come is given a catch of 0.
            default_transform=_LogOfPath(),
            dims="year",
        )
        for name, value in summaries(r, capacity, shape, catch[-1], biomass[-2], biomass[-1]).items():
            pm.Deterministic(name, value)
        if "depletion" in priors:
            pm.Potential("depletion_prior", pm.logp(priors["depletion"].dist(), model["depletion"]))
        if series.names:
            q, noise = (_by_index(model, priors, name, series)[index] for name in BY_INDEX)
            logs, late = pt.log(biomass), series.time[series.seen]
            pm.Normal(
                "log_index",
                pt.log(q) + (1 - late) * logs[year] + late * logs[year + (late > 0)],
                pt.sqrt(noise + series.variance[series.seen]),
                observed=np.log(series.index[series.seen]),
                dims="value",
            )
    return model


def _by_index(model: pm.Model, priors: Mapping[str, Prior], name: str, series: Series) -> Any:
    own = index_priors(priors, name, series.names)
    if len(own) == 1:
        return model.register_rv(priors[name].dist(), name)[None]
    if own.keys().isdisjoint(priors):
        return model.register_rv(priors[name].dist(shape=len(own)), name, dims=("index",))
    each = [model.register_rv(prior.dist(), label) for label, prior in own.items()]
    return pm.Deterministic(name, pt.stack(each), dims="index")


def _log_path(biomass: Any, r: Any, capacity: Any, variance: Any, start: Any, shape: Any, catch: Any) -> Any:
    left = biomass[:-1] * growth_factor(pt.log(biomass[:-1] / capacity), r, shape) - catch[:-1]
    expected = pt.log(pt.concatenate([(start * capacity)[None], pt.abs(left)]))
    density = pm.logp(pm.LogNormal.dist(expected, pt.sqrt(variance)), biomass).sum()
    return pt.switch((left > 0).all(), density, -np.inf)


def _drawn_path(
    r: Any,
    capacity: Any,
    variance: Any,
    start: Any,
    shape: Any,
    catch: Any,
    rng: Any = None,
    size: Any = None,
) -> Any:
    """A stock that its catches empty is left with next to nothing."""
    path, left = [], start * capacity
    for taken in np.moveaxis(catch, -1, 0):
        path.append(left * np.exp(rng.normal(0, np.sqrt(variance), size or None)))
        grown = path[-1] * growth_factor(np.log(path[-1] / capacity), r, shape)
        left = np.maximum(grown - taken, 1e-9 * capacity)
    return np.stack(path, axis=-1)
