"""The posterior of model.py, in the coordinates that the sampler moves.

It is a second path for speed: as written, the model gives far fewer effective draws, and diverges on real series.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr

from bayesmdp.families.stock.dynamics import summaries
from bayesmdp.families.stock.parameters import BY_INDEX, SCALARS
from bayesmdp.inference.posterior import Posterior

_KERNEL_DATA = ("placing", "drawdown", "fixed", "catches", "surveys")


def add_sampled_variables(data: Mapping[str, Any]) -> None:
    """Priors, options and records are all data here, so one compiled model serves every stock."""
    import pymc as pm
    import pytensor.tensor as pt

    from bayesmdp.families.stock.density import log_posterior
    from bayesmdp.native.kernel_op import KernelOp

    point, kernel = pm.Flat("point", dims="coordinate"), KernelOp(log_posterior, (0, 1, 1, 1, 1), wrt=1)
    density, _, logs, depletion, take = kernel(point, *(data[name] for name in _KERNEL_DATA))
    pm.Potential("density", density)
    values, split = pt.exp(logs), (logs.shape[0] + len(SCALARS)) // 2
    r, capacity, _, _, shape = (pm.Deterministic(name, values[at]) for at, name in enumerate(SCALARS))
    for name, part in zip(BY_INDEX, (values[len(SCALARS) : split], values[split:]), strict=True):
        pm.Deterministic(name, part, dims="index")
    biomass = pm.Deterministic("biomass", capacity * depletion, dims="year")
    pm.Deterministic("true_catch", capacity * take[data["uncertain"]], dims="uncertain_year")
    for name, value in summaries(r, capacity, shape, capacity * take[-2], biomass[-2], biomass[-1]).items():
        pm.Deterministic(name, value)


def as_modelled(posterior: Posterior, fixed: Mapping[str, float]) -> Posterior:
    """`posterior` with just the variables that the plain model has, in their shapes."""
    draws, variables = posterior.idata["posterior"].to_dataset(), posterior.diagnosis["variables"]
    empty = [name for name, values in draws.variables.items() if not values.size]
    draws = draws.drop_vars(["point", "coordinate", *fixed, *empty], errors="ignore")
    variables = {name: own for name, own in variables.items() if name.partition("[")[0] in draws}
    if draws.sizes.get("index") == 1:
        draws = draws.squeeze("index", drop=True)
        variables = {
            n.partition("[")[0] if n.startswith(BY_INDEX) else n: own for n, own in variables.items()
        }
    groups = {"posterior": draws, "sample_stats": posterior.idata["sample_stats"].to_dataset()}
    peaks = [
        peak | {"means": {k: v for k, v in peak["means"].items() if k in variables}}
        for peak in posterior.peaks
    ]
    diagnosis = posterior.diagnosis | {"variables": variables}
    return replace(posterior, idata=xr.DataTree.from_dict(groups), diagnosis=diagnosis, peaks=peaks)
