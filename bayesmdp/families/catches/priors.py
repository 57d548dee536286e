"""The default priors of a lake or a run, and draws from the priors in use."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.families.catches import probabilities
from bayesmdp.modelling.priors import Prior

if TYPE_CHECKING:
    from bayesmdp.families.catches.options import CatchOptions


def default_priors(family: CatchOptions, rows: pd.DataFrame) -> dict[str, Prior]:
    """Weak priors. Only that of the rates looks at the records, to be the same in any unit of effort."""
    priors = {"p_stay": Prior("Beta", 2, 1)}
    if family.has_chances:
        priors |= {"p_high": Prior("Beta", 1, 1), "p_low": Prior("Beta", 1, 1)}
    else:
        effort = rows["effort"].sum() if "effort" in rows else len(rows)
        priors["rate"] = Prior("LogNormal", math.log((rows["catch"].sum() + 0.5) / effort), 1.5)
    optional = {
        "shape": (family.catches == "negative-binomial", Prior("LogNormal", 1, 1.5)),
        "day_sd": (family.day_effects, Prior("HalfNormal", 0.7)),
        "site_effect": (family.site_effects, Prior("Normal", 0, 0.7)),
        "standard_effect": (family.covariates.terms, Prior("Normal", 0, 1)),
        "group_sd": (family.pool, Prior("HalfNormal", 0.5)),
    }
    return priors | {name: prior for name, (used, prior) in optional.items() if used}


def consistent(priors: dict[str, Prior]) -> dict[str, Prior]:
    """The user's priors, once they are known to suit the order of the chances and the zero sum of the sites."""
    if (site := priors.get("site_effect")) and (site.form != "Normal" or site.values[0] != 0):
        raise InputError(
            f"Site effects sum to zero, so their prior must be like 'Normal(0, 0.5)', not {site}."
        )
    if "p_low" not in priors:
        return priors
    if priors["p_low"].lower >= priors["p_high"].upper:
        raise InputError("p_high is always above p_low, which these priors rule out. Swap or widen them.")
    return priors | {"p_high": priors["p_high"].within(priors["p_low"].lower, 1)}


def draw_prior(family: CatchOptions, draws: int, rng: np.random.Generator) -> dict[str, Floats]:
    priors, n_states = family.priors, len(family.states)
    drawn = {name: priors[name].draw(rng, draws) for name in ("shape", "day_sd") if name in priors}
    drawn["p_stay"] = priors["p_stay"].draw(rng, (draws, n_states) if family.moves_freely else draws)
    if family.moves_freely and n_states > 2:
        destination = rng.dirichlet(np.ones(n_states - 1), (draws, n_states))
        drawn["movement"] = probabilities.movement(drawn["p_stay"], destination, n_states)
    if family.has_chances:
        drawn |= _ordered_chances(priors["p_high"], priors["p_low"], draws, rng)
    else:
        drawn["rate"] = np.sort(priors["rate"].draw(rng, (draws, len(family.level_names))))
    if family.site_effects:
        drawn["site_effect"] = _zero_sum(rng, draws, len(family.site_names)) * priors["site_effect"].values[1]
    if terms := family.covariates.terms:
        drawn["standard_effect"] = priors["standard_effect"].draw(rng, (draws, len(terms)))
        drawn["effect"] = drawn["standard_effect"] / family.covariates.scales
    if family.pool:
        drawn["group_sd"] = priors["group_sd"].draw(rng, (draws, len(family.pool)))
        pools = zip(family.covariates.groups.values(), drawn["group_sd"].T, strict=True)
        drawn["group_effect"] = np.hstack(
            [_zero_sum(rng, draws, len(groups)) * sd[:, None] for groups, sd in pools]
        )
    return drawn


def _zero_sum(rng: np.random.Generator, draws: int, length: int) -> Floats:
    return probabilities.zero_sum(rng.normal(size=(draws, length - 1)))


def _ordered_chances(high: Prior, low: Prior, draws: int, rng: np.random.Generator) -> dict[str, Floats]:
    for tries in (4 * draws + 20, 200 * draws + 10_000):
        p_high, p_low = high.draw(rng, tries), low.draw(rng, tries)
        if len(kept := np.flatnonzero(p_low < p_high)[:draws]) == draws:
            return {"p_high": p_high[kept], "p_low": p_low[kept]}
    raise InputError("p_high is always above p_low, which these priors all but rule out. Swap or widen them.")
