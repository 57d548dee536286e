"""The default priors of a lake or a run."""

import math
from typing import Any

import pandas as pd

from bayesmdp.core.errors import InputError
from bayesmdp.modelling.priors import Prior

# Those that only a model with a hidden state has.
OF_A_HIDDEN_STATE = ("p_stay", "p_high", "p_low", "persistence", "level_sd")

_DEFAULTS = {
    "p_stay": Prior("Beta", 2, 1),
    "persistence": Prior("Beta", 2, 1),
    "level_sd": Prior("HalfNormal", 1),
    "p_high": Prior("Beta", 1, 1),
    "p_low": Prior("Beta", 1, 1),
    "p_catch": Prior("Beta", 1, 1),
    "shape": Prior("LogNormal", 1, 1.5),
    "day_sd": Prior("HalfNormal", 0.7),
    "trip_effect_sd": Prior("HalfNormal", 0.7),
    "site_effect": Prior("Normal", 0, 0.7),
    "standard_effect": Prior("Normal", 0, 1),
    "group_sd": Prior("HalfNormal", 0.5),
}


def names_for(family: Any) -> list[str]:
    """The parameters of a settled family that have a prior, each after those that it depends on."""
    moving, has_two = family.moving_part, len(family.level_names) > 1
    levels = ["p_high", "p_low"] if has_two else ["p_catch"]
    effects = {
        "shape": family.catches == "negative-binomial",
        "day_sd": family.day_effects,
        "trip_effect_sd": family.trip_effects,
        "site_effect": family.site_effects,
        "standard_effect": family.covariates.terms,
        "group_sd": family.pool,
    }
    return [
        *{"none": [], "drift": ["persistence", "level_sd"]}.get(moving, ["p_stay"]),
        *(levels if family.has_chances else ["rate"]),
        *(name for name, is_on in effects.items() if is_on),
    ]


def default_prior(name: str, rows: pd.DataFrame) -> Prior:
    """A weak prior. Only that of the rates looks at the records, to be the same in any unit of effort."""
    if name != "rate":
        return _DEFAULTS[name]
    effort = rows["effort"].sum() if "effort" in rows else len(rows)
    return Prior("LogNormal", math.log((rows["catch"].sum() + 0.5) / effort), 1.5)


def support(name: str) -> tuple[float, float]:
    if name.endswith("_effect"):
        return -math.inf, math.inf
    return 0.0, 1.0 if name.startswith("p_") or name == "persistence" else math.inf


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
