"""Parameters that a user states, for a problem or for simulated records."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.problems import checks

if TYPE_CHECKING:
    from bayesmdp.families.catches.options import CatchOptions

# Each parameter's least and greatest value.
RANGES = {
    "p_stay": (0, 1),
    "movement": (0, 1),
    "p_high": (0, 1),
    "p_low": (0, 1),
    "rate": (0, 1e12),
    "shape": (1e-3, 1e9),
    "day_sd": (0, 10),
    "site_effect": (-20, 20),
    "effect": (-np.inf, np.inf),
    "group_effect": (-20, 20),
}


def checked_parameters(family: CatchOptions, given: Mapping[str, Any]) -> dict[str, Floats]:
    """`given` as one draw of the settled `family`."""
    states, covariates = family.states, family.covariates
    chain = [(family.state_dim, tuple(states)), (f"next {family.state_dim}", tuple(states))]
    axes: dict[str, Any] = {
        "p_stay": chain[: np.ndim(given.get("p_stay", 0))][:1],
        "movement": chain,
        "day_sd": [],
    }
    axes |= {"p_high": [], "p_low": []} if family.has_chances else {"rate": [("level", family.level_names)]}
    axes |= {"shape": []} if family.catches == "negative-binomial" else {}
    axes["site_effect"] = [("site", family.site_names)]
    axes |= {"effect": [("term", list(covariates.terms))]} if covariates.terms else {}
    axes |= {"group_effect": [("group", covariates.group_names)]} if covariates.groups else {}

    parameters = {}
    for name, value in given.items():
        if name not in axes:
            model = f"{family.catches} {family.name}"
            raise InputError(f"This {model} has no parameter {name!r}. It has {', '.join(axes)}.")
        table, (least, most) = np.asarray(checks.as_table(name, value)), RANGES[name]
        checks.check_finite(name, table, axes[name])
        if not ((least <= table) & (table <= most)).all():
            raise InputError(f"{name} must lie from {least:g} to {most:g}, not {value!r}.")
        if name == "movement":
            checks.check_distributions(name, table, chain)
        if name != "day_sd" or table > 0:
            parameters[name] = table[None]
    return parameters
