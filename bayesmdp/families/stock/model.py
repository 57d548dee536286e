"""The state-space surplus-production model, in PyMC."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesmdp.families.stock.coordinates import BY_INDEX, SCALARS
from bayesmdp.families.stock.dynamics import growth_factor, summaries
from bayesmdp.families.stock.ops import Unfold

if TYPE_CHECKING:
    from bayesmdp.families.stock.family import Stock

# How sharply a parameter's log bends as it nears an end of its prior.
_BEND = 5.0
# The supply moves slowly where it barely covers the catches, and faster above.
_LOW_SLOPE, _MORE_SLOPE = 0.04, 0.46


def build_stock(family: Stock, data: Mapping[str, Any]) -> None:
    """Add the stock's variables to the current model."""
    log_values = _log_parameters(data)
    scalars = [name for name in SCALARS if name in family.priors]
    log = {name: log_values[at] for at, name in enumerate(scalars)}
    count = (log_values.shape[0] - len(scalars)) // 2
    if family.has_several_indices:
        log |= {"q": log_values[len(scalars) : -count], "observation_variance": log_values[-count:]}
    else:
        log |= dict(zip(BY_INDEX, (log_values[-2], log_values[-1]), strict=True))
    values = {
        name: pm.Deterministic(name, pt.exp(x), dims="index" if x.ndim else None) for name, x in log.items()
    }
    values |= {name: data[name] for name in family.fixed}
    r, capacity, process_variance, start, shape = (values[name] for name in SCALARS)

    year, index = data["value_year"], data["value_index"]
    log_scale, log_variance = (
        x[index] if x.ndim else x for x in (log["q"] + log["K"], log["observation_variance"])
    )
    take, level = data["catch"] / capacity, data["log_index"] - log_scale
    weight = pt.broadcast_to(pt.exp(-log_variance), year.shape)
    rates = pt.stack([r, shape - 1, pt.log(start), process_variance])
    log_depletion, log_jacobian, _ = Unfold()(pm.Flat("noise", dims="year"), rates, take, level, weight, year)

    # A catch that the grown stock cannot supply leaves nothing, so no later biomass is possible.
    before = log_depletion[:-1]
    left = pt.exp(before) * growth_factor(before, r, shape) - take
    process = _log_normal(log_depletion[1:] - pt.log(left), log["process_variance"])
    first = _log_normal(log_depletion[0] - pt.log(start), log["process_variance"])
    pm.Potential("process", first + pt.switch(left > 0, process, -np.inf).sum() + log_jacobian)
    pm.Potential("indices", _log_normal(level - log_depletion[year], log_variance).sum())

    biomass = pm.Deterministic("biomass", capacity * pt.exp(log_depletion), dims="year")
    for name, value in summaries(r, capacity, shape, data["catch"][-1], biomass[-2], biomass[-1]).items():
        pm.Deterministic(name, value)


def _log_normal(error: Any, log_variance: Any) -> Any:
    return -(error**2 * pt.exp(-log_variance) + log_variance) / 2


def _log_parameters(data: Mapping[str, Any]) -> Any:
    """The logs of the estimated parameters, with their priors. coordinates.py describes the data."""
    free, centre, ends, weights = (
        pm.Flat("free", dims="parameter"),
        data["centre"],
        data["ends"],
        data["weights"],
    )
    r_factor = pt.exp(_bent(centre[0] + free[0], ends[0, 0], ends[1, 0])[0] - centre[0])
    log_supply = _LOW_SLOPE * free[1] + _MORE_SLOPE * pt.softplus(free[1])
    log_size = log_supply - pt.log(r_factor + data["drawdown"])
    log_x, log_slope = _bent(
        centre + (data["mixing"] * free).sum(axis=1) + data["by_size"] * log_size, ends[0], ends[1]
    )
    x = pt.exp(log_x)
    terms = log_x, log_x**2, x, x**2, 1 / x, pt.log1p(-x * pt.neq(weights[5], 0))
    log_prior = sum(weights[at] * term for at, term in enumerate(terms))
    log_jacobian = (log_x + log_slope).sum() + pt.log(_LOW_SLOPE + _MORE_SLOPE * pt.sigmoid(free[1]))
    pm.Potential("priors", log_prior.sum() + log_jacobian)
    return log_x


def _bent(free: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """`free`, bent smoothly to stay between the ends, and the log of the slope up to a constant."""
    below, above = pt.softplus(_BEND * (lower - free)), pt.softplus(_BEND * (free - upper))
    return free + (below - above) / _BEND, -below - above
