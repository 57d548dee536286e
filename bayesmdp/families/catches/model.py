"""The PyMC model of a lake or a run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.raise_op import CheckAndRaise

from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.batches import CAUGHT_OR_NOT, NEGATIVE_BINOMIAL
from bayesmdp.families.catches.distinct_steps import DistinctSteps
from bayesmdp.families.catches.emissions import log_emissions, pull_back
from bayesmdp.families.catches.grid_filter import grid_likelihood
from bayesmdp.families.catches.hidden_states import HiddenStates
from bayesmdp.families.catches.probabilities import Circumstances
from bayesmdp.families.catches.variables import Variables
from bayesmdp.inference.custom import Inputs, custom_variable
from bayesmdp.inference.distribution import draw_path, log_likelihood
from bayesmdp.native.kernel_op import KernelOp

# The draws from which the first that is in order is taken.
_TRIES = 2000
_OTHER_CATCHES = CheckAndRaise(ValueError, "This model scores only the catches that it was built from.")


def build(variables: Variables, hidden: HiddenStates, kind: int, days: bool, data: Mapping[str, Any]) -> None:
    values: dict[str, Any] = {}
    for name, dims, prior, scale in variables.free:
        if scale:
            values[name] = pm.Normal(name, 0, scale(values, data, pt), dims=dims)
        elif name in _IN_ORDER:
            values[name] = _IN_ORDER[name](variables, data, values)
        else:
            model = pm.modelcontext(None)
            dist = prior.dist(data.get(f"{name}_prior"), shape=tuple(model.dim_lengths[dim] for dim in dims))  # type: ignore[union-attr]
            values[name] = model.register_rv(dist, name, dims=dims or None)
    for name, value in variables.derived(values, data, pt).items():
        values[name] = pm.Deterministic(name, value, dims=variables.dims[name])
    levels, initial, transition = hidden.process(values, pt, data.get("trip_grid"))
    shifts = probabilities.shifts(
        values, Circumstances(*(data[f"case_{name}"] for name in Circumstances._fields)), pt
    )
    inputs = {"levels": levels, "shifts": shifts, "spreads": probabilities.spreads(values, pt)}
    inputs |= {"initial": initial, "transition": transition}
    inputs |= {name: table for name, table in data.items() if name.startswith(("row_", "steps_", "order_"))}

    def log_density(value: Any, given: Inputs) -> Any:
        steps = [given[f"steps_{name}"] for name in DistinctSteps._fields]
        arguments = (
            given["levels"],
            given["shifts"],
            given["spreads"],
            np.int64(kind),
            given["steps_level_of"],
        )
        table = KernelOp(log_emissions, (2, 2, 3), wrt=3, gradient=_emission_gradient)(*arguments, *steps)[0]
        if hidden.is_grid:
            op = KernelOp(grid_likelihood, (0, 1, 3, 2, 1), wrt=3, constants=[len(hidden.moving)])
            total = op(given["initial"], given["transition"][None], table, given["order_moves"])[0]
        else:
            total = log_likelihood(
                given["initial"], given["transition"], table, given["order_moves"], len(hidden.moving)
            )
        # The sampler's own model is spared a pass over the rows.
        return _OTHER_CATCHES(total, pt.eq(value, given["row_catch"]).all()) if is_fixed else total

    is_fixed = isinstance(data["row_catch"], pt.TensorConstant)
    draw = lambda given: _catches(given, kind, days)  # noqa: E731
    custom_variable(
        "catch", inputs, 1, draw=draw, log_density=log_density, observed=data["row_catch"], dtype="int64"
    )


def _emission_gradient(inputs: Any, outputs: Any, cotangent: Any) -> Any:
    levels, _, _, _, level_of, _, _, step_of, case, *_ = inputs
    return KernelOp(pull_back, (1, 1, 1))(cotangent, *outputs[1:], levels, level_of, step_of, case)


def _catches(given: Inputs, kind: int, days: bool) -> Any:
    gap, step, case, (shape, day_shape) = (
        given["order_gap"],
        given["row_step"],
        given["row_case"],
        (given["spreads"][at] for at in (0, 1)),
    )
    path = draw_path(given["initial"], given["transition"], gap, pm.Uniform.dist(size=gap.shape[0]))
    arrivals = pt.exp(given["levels"][given["steps_level_of"][case, path[step]]] + given["shifts"][case])
    arrivals = arrivals * given["row_exposure"]
    if days:
        arrivals = arrivals * pm.Gamma.dist(day_shape, day_shape, size=gap.shape[0])[step]
    if kind == NEGATIVE_BINOMIAL:
        arrivals = arrivals * pm.Gamma.dist(shape, shape, size=step.shape[0])
    counts = pm.Poisson.dist(pt.minimum(arrivals, 1e15))
    return pt.minimum(counts, 1) if kind == CAUGHT_OR_NOT else counts + 0


def _rate(variables: Variables, data: Mapping[str, Any], _: Any) -> Any:
    prior, count = variables.priors["rate"], len(variables.coords["level"])
    inputs = {"bounds": data["rate_bounds"], "prior": data["rate_prior"]}
    within = transforms.Interval(bounds_fn=lambda *given: _bounds(given, np.isfinite(prior.upper)))
    return custom_variable(
        "rate",
        inputs,
        1,
        draw=lambda given: pt.sort(prior.dist(given["prior"], shape=(count,))),
        log_density=lambda value, given: pm.logp(prior.dist(given["prior"]), value).sum(),
        start=lambda given: given["bounds"][2 : 2 + count],
        default_transform=transforms.Chain([within, _Rising(count)]),
        dims="level",
    )


def _p_high(variables: Variables, data: Mapping[str, Any], _: Any) -> Any:
    """With `p_low`, its density is the product of the two priors, where they are in order."""
    high, low = variables.priors["p_high"], variables.priors["p_low"]
    inputs = {"bounds": data["p_high_bounds"], "high": data["p_high_prior"], "low": data["p_low_prior"]}

    def draw(given: Inputs) -> Any:
        highs = high.dist(given["high"], shape=(_TRIES,))
        return highs[pt.argmax(low.dist(given["low"], shape=(_TRIES,)) < highs)]

    return custom_variable(
        "p_high",
        inputs,
        0,
        draw=draw,
        log_density=lambda value, given: pm.logp(high.dist(given["high"]), value),
        start=lambda given: given["bounds"][2],
        default_transform=transforms.Interval(bounds_fn=lambda *given: _bounds(given)),
    )


def _p_low(variables: Variables, data: Mapping[str, Any], values: Mapping[str, Any]) -> Any:
    low, bounds = variables.priors["p_low"], data["p_low_bounds"]
    inputs = {
        "bounds": pt.stack([bounds[0], pt.minimum(bounds[1], values["p_high"])]),
        "low": data["p_low_prior"],
    }

    def draw(given: Inputs) -> Any:
        lows = pt.concatenate([low.dist(given["low"], shape=(_TRIES,)), given["bounds"].mean()[None]])
        return lows[pt.argmax(lows < given["bounds"][1])]

    return custom_variable(
        "p_low",
        inputs,
        0,
        draw=draw,
        log_density=lambda value, given: pm.logp(low.dist(given["low"]), value),
        start=lambda given: given["bounds"].mean(),
        default_transform=transforms.Interval(bounds_fn=lambda *given: _bounds(given)),
    )


def _bounds(given: Any, has_upper: bool = True) -> tuple[Any, Any]:
    """A transform gets the variable's size, then its inputs, and last its generators."""
    bounds = given[1]
    return bounds[0], bounds[1] if has_upper else None


_IN_ORDER = {"rate": _rate, "p_high": _p_high, "p_low": _p_low}


class _Rising(transforms.Transform):
    """The first value and the log of each rise."""

    name = "rising"
    ndim_supp = 1

    def __init__(self, length: int) -> None:
        self.sums, self.first = np.tri(length), np.arange(length) == 0

    def backward(self, value: Any, *inputs: Any) -> Any:
        return (self.sums * pt.where(self.first, value, pt.exp(value * ~self.first))[..., None, :]).sum(
            axis=-1
        )

    def forward(self, value: Any, *inputs: Any) -> Any:
        rise = (np.linalg.inv(self.sums) * value[..., None, :]).sum(axis=-1)
        return pt.where(self.first, rise, pt.log(pt.where(rise > 0, rise, 1)))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return (value * ~self.first).sum(axis=-1)
