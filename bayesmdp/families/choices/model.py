"""The PyMC model of choices under a built-in rule."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesmdp.families.choices.batches import Packed
from bayesmdp.families.choices.likelihood import log_likelihood
from bayesmdp.families.choices.links import Links, linked
from bayesmdp.native.kernel_op import KernelOp

type Data = Mapping[str, Any]
type PriorVariable = Callable[..., Any]


def build(names: Sequence[str], variable: PriorVariable, data: Data) -> None:
    """With a variable for each parameter. If `data` has a `centre_prior`, they are one vector, whatever the rule."""
    links = _links(data)
    if "centre_prior" in data:
        centre = pm.Normal("centre", data["centre_prior"][0], data["centre_prior"][1], dims="parameter")
        pm.Deterministic("group", links.natural(centre, pt), dims="parameter")
        for ending, (values, dim) in _choices(centre, variable, data).items():
            pm.Deterministic(ending, values, dims=(dim, "parameter"))
        return
    own = [
        linked(name, variable(name, data), links.lower[at], links.span[at], pt)
        for at, name in enumerate(names)
    ]
    for ending, (values, dim) in _choices(pt.stack(own), variable, data).items():
        for at, name in enumerate(names):
            pm.Deterministic(f"{name}_{ending}", values[:, at], dims=dim)


def _links(data: Data) -> Links:
    return Links(*(data["links"][row] for row in range(len(Links._fields))))


def _choices(centre: Any, variable: PriorVariable, data: Data) -> dict[str, tuple[Any, str]]:
    """Add the differences from the group's `centre`, and the observed choices. Return the values to report."""
    links, reported, own = _links(data), {}, centre[None]
    if "condition_effect_prior" in data:
        effects = variable("condition_effect", data, "condition_freedom").reshape((-1, centre.shape[0]))
        own = own + (data["condition_basis"][:, :, None] * effects).sum(axis=1)
        reported["by_condition"] = links.natural(own, pt), "condition"
        own = own[data["cell_condition"]]
    if is_pooled := "subject_sd_prior" in data:
        own = _pooled(own, variable, data)
    values = links.natural(own, pt)
    if is_pooled:
        reported["by_subject"] = values, "cell"
    pm.CustomDist(
        "choice",
        data["mechanism_base"] + (values[:, :, None] * data["mechanism_slopes"]).sum(axis=1),
        *(data[name] for name in Packed._fields),
        logp=_log_likelihood,
        random=_forecast,
        signature="(cell,number),(choice),(choice),(step,kind,width),(end),(batch,width)->(choice)",
        dtype="int32",
        observed=data["recorded"],
    )
    return reported


def _pooled(expected: Any, variable: PriorVariable, data: Data) -> Any:
    """`[cell, parameter]`: what is `expected` in each cell, plus its subject's offset and response."""
    information = data["information"]
    pull, spread = (
        data["weighted_estimate"] - information * expected,
        variable("subject_sd", data, "parameter"),
    )
    if "response_sd_prior" not in data:
        return expected + _offsets("subject_offset", "cell", spread, information, pull)
    response, subject = variable("response_sd", data, "parameter"), data["cell_subject"]
    passed_on = 1 / (1 + information * response**2)
    blank = pt.zeros((pm.modelcontext(None).dim_lengths["subject"], information.shape[1]))
    totals = (blank[subject].inc(part * passed_on) for part in (information, pull))
    offset = _offsets("subject_offset", "subject", spread, *totals)[subject]
    return (
        expected
        + offset
        + _offsets("response_offset", "cell", response, information, pull - information * offset)
    )


def _offsets(name: str, dim: str, spread: Any, information: Any, pull: Any) -> Any:
    """Normal(0, `spread`) offsets, in coordinates whose posterior is near a standard normal whatever the spread.

    So a subject with five choices and one with thousands are sampled alike, with no funnel.
    """
    stretch = pt.sqrt(1 + information * spread**2)
    shift = pull * spread / stretch
    return (pm.Normal(name, -shift, stretch, dims=(dim, "parameter")) + shift) * (spread / stretch)


def _log_likelihood(chosen: Any, mechanisms: Any, *packed: Any) -> Any:
    return KernelOp(log_likelihood, (0, 2, 1, 2), wrt=1, constants=(0,))(mechanisms, chosen, *packed)[0]


def _forecast(mechanisms: Any, *packed: Any, rng: np.random.Generator, size: Any = None) -> Any:
    """Each choice is drawn after the recorded casts, since the model does not say what another site gave."""
    chances = log_likelihood(np.ascontiguousarray(mechanisms), packed[0], *packed, 1)[3]
    return (chances.cumsum(axis=1)[:, :-1] <= rng.random((len(chances), 1))).sum(axis=1)
