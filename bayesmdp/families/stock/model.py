"""The state-space surplus-production model, in PyMC."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesmdp.families.priors import Prior
from bayesmdp.families.stock.dynamics import growth_factor, summaries
from bayesmdp.families.stock.ops import Unfold

if TYPE_CHECKING:
    from bayesmdp.families.stock.family import Stock

# How sharply a parameter's log bends as it nears a bound of its prior.
_BEND = 5.0


def build_stock(family: Stock, data: Mapping[str, Any]) -> None:
    """Add the stock's variables to the current model."""
    dims = "index" if family.has_several_indices else None

    def parameter(name: str, free: Any = None, dims: str | None = None) -> Any:
        if name not in family.priors:
            return data[name]
        free = pm.Flat(f"{name}_free", dims=dims) if free is None else free
        return _bounded(name, family.priors[name], data[f"{name}_centre"] + free, data, dims)

    # The records pin down r K and q K far better than r, K or q, so those are what the sampler moves.
    r = parameter("r")
    capacity = parameter("K", pm.Flat("K_free") - data["shear"] * (pt.log(r) - data["r_centre"]))
    level = pm.Flat("q_free", dims=dims)
    if dims:  # The differences between indices are tighter still.
        level = level + level[data["longest_index"]] * pt.neq(
            pt.arange(level.shape[0]), data["longest_index"]
        )
    log_scale = pt.log(parameter("q", level - pt.log(capacity), dims)) + pt.log(capacity)
    shape, start, process_variance = map(parameter, ("shape", "initial_depletion", "process_variance"))
    variance = parameter("observation_variance", dims=dims)
    if dims:
        log_scale, variance = log_scale[data["value_index"]], variance[data["value_index"]]

    take, log_index, year = data["catch"] / capacity, data["log_index_value"], data["value_year"]
    log_depletion, log_jacobian, _ = Unfold()(
        pm.Flat("noise", dims="year"),
        pt.stack([r, shape - 1, pt.log(start), process_variance]),
        take,
        log_index - log_scale,
        pt.ones_like(log_index) / variance,
        year,
    )
    # A catch that the grown stock cannot supply leaves nothing, so no later biomass is possible.
    before = log_depletion[:-1]
    left = pt.exp(before) * growth_factor(before, r, shape) - take
    expected = pt.concatenate([[pt.log(start)], pt.switch(left > 0, pt.log(left), -np.inf)])
    process = pm.logp(pm.Normal.dist(expected, pt.sqrt(process_variance)), log_depletion)
    pm.Potential("process", process.sum() + log_jacobian)
    pm.Normal("log_index", log_scale + log_depletion[year], pt.sqrt(variance), observed=log_index)

    biomass = pm.Deterministic("biomass", capacity * pt.exp(log_depletion), dims="year")
    for name, value in summaries(r, capacity, shape, data["catch"][-1], biomass[-2], biomass[-1]).items():
        pm.Deterministic(name, value)


def _bounded(name: str, prior: Prior, free: Any, data: Mapping[str, Any], dims: str | None) -> Any:
    """A positive parameter with its prior. Its log is `free`, bent smoothly to stay within the prior's bounds."""
    below = pt.softplus(_BEND * (data[f"{name}_ends"][0] - free))
    above = pt.softplus(_BEND * (free - data[f"{name}_ends"][1]))
    log_value = free + (below - above) / _BEND
    value = pm.Deterministic(name, pt.exp(log_value), dims=dims)
    # Truncation changes the density only by a constant.
    whole = Prior(prior.distribution, *prior.values).dist(data[f"{name}_prior"])
    pm.Potential(f"{name}_density", pt.sum(pm.logp(whole, value) + log_value - below - above))
    return value
