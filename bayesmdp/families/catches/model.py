"""The PyMC model of a lake or a run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.ops import Emissions, Rising
from bayesmdp.families.catches.probabilities import Patterns
from bayesmdp.families.catches.tally import Tally
from bayesmdp.inference.distribution import log_likelihood

if TYPE_CHECKING:
    from bayesmdp.families.catches.options import CatchOptions


def build(family: CatchOptions, data: Mapping[str, Any]) -> None:
    n_states = len(family.states)
    parameters = _chain(family, data) | _levels(family, data) | _effects(family, data)
    patterns = Patterns(*(data[f"pattern_{name}"] for name in Patterns._fields))
    table = Emissions()(
        probabilities.log_levels(parameters, pt),
        probabilities.shifts(parameters, patterns, pt),
        probabilities.spreads(parameters, pt),
        data["kind"],
        patterns.level_of,
        *(data[f"tally_{name}"] for name in Tally._fields),
    )[0]
    transition = probabilities.transition(parameters, n_states, pt)
    even = np.full(n_states, 1 / n_states)
    pm.Potential("catch", log_likelihood(even, transition, table, data["program"], n_states))


def _chain(family: CatchOptions, data: Mapping[str, Any]) -> dict[str, Any]:
    n_states, dim = len(family.states), family.state_dim
    stay = family.prior_variable("p_stay", data, dim if family.moves_freely else None)
    if not family.moves_freely or n_states == 2:
        return {"p_stay": stay}
    destination = pm.Dirichlet("destination", np.ones((n_states, n_states - 1)))
    movement = probabilities.movement(stay, destination, n_states, pt)
    return {"movement": pm.Deterministic("movement", movement, dims=(dim, f"next_{dim}"))}


def _levels(family: CatchOptions, data: Mapping[str, Any]) -> dict[str, Any]:
    if not family.has_chances:
        rising = Rising(len(family.level_names))
        return {"rate": family.prior_variable("rate", data, "level", transform=rising)}
    # The joint prior is the product of the two, where p_low < p_high. The uniform only keeps that order.
    p_high = family.prior_variable("p_high", data)
    lower, upper = data["p_low_bounds"][0], pt.minimum(data["p_low_bounds"][1], p_high)
    p_low = pm.Uniform("p_low", lower, upper)
    own_prior = pm.logp(family.priors["p_low"].dist(data["p_low_prior"]), p_low)
    pm.Potential("p_low_density", own_prior + pt.log(upper - lower))
    return {"p_high": p_high, "p_low": p_low}


def _effects(family: CatchOptions, data: Mapping[str, Any]) -> dict[str, Any]:
    effects = {
        name: family.prior_variable(name, data) for name in ("shape", "day_sd") if name in family.priors
    }
    if family.site_effects:
        contrasts = pm.Normal("site_contrast", 0, data["site_effect_prior"][1], dims="site_freedom")
        effects["site_effect"] = pm.Deterministic(
            "site_effect", probabilities.zero_sum(contrasts, pt), dims="site"
        )
    if family.covariates.terms:
        standard = family.prior_variable("standard_effect", data, "term")
        effects["effect"] = pm.Deterministic("effect", standard / data["term_scale"], dims="term")
    if family.pool:
        spread, offsets = family.prior_variable("group_sd", data, "pool"), []
        for at in range(len(family.pool)):
            # Centred where the groups' own records decide their effects, and non-centred where the prior does.
            stretch = pt.sqrt(1 + data["group_information"][at] * spread[at] ** 2)
            contrasts = pm.Normal(f"group_contrast_{at}", 0, stretch, dims=f"group_freedom_{at}")
            offsets.append(probabilities.zero_sum(contrasts, pt) * (spread[at] / stretch))
        effects["group_effect"] = pm.Deterministic("group_effect", pt.concatenate(offsets), dims="group")
    return effects
