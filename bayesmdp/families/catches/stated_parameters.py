"""Parameters that a user states, for a problem or for simulated records."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.families.catches.options import sites_in
from bayesmdp.families.catches.priors import names_for
from bayesmdp.problems import checks
from bayesmdp.records.records import Records

_USUAL_SHAPE = 2.0
# Each parameter's least and greatest value.
RANGES = {
    "p_stay": (0, 1),
    "movement": (0, 1),
    "p_high": (0, 1),
    "p_low": (0, 1),
    "p_catch": (0, 1),
    "persistence": (0, 1 - 1e-12),
    "level_sd": (0, 10),
    "trip_effect_sd": (0, 10),
    "rate": (0, 1e12),
    "shape": (1e-3, 1e9),
    "day_sd": (0, 10),
    "site_effect": (-20, 20),
    "effect": (-np.inf, np.inf),
    "group_effect": (-20, 20),
}


def stated(
    family: Any, named: dict[str, Any], records: Records | None = None
) -> tuple[Any, dict[str, Floats], Any]:
    """The family that `named` parameters and settings imply, one draw of it, and the decision."""
    options: dict[str, Any] = {name: named.pop(name) for name in ("sites", "catches") if name in named}
    settings = {field.name for field in dataclasses.fields(family.decision_type)}
    decision = family.decision_type.from_settings({k: v for k, v in named.items() if k in settings})
    given = {name: value for name, value in named.items() if name not in settings}
    if unknown := sorted(given.keys() - RANGES.keys()):
        raise InputError(
            f"A {family.name} has no parameter or setting {unknown[0]!r}. "
            f"They are {', '.join([*RANGES, *sorted(settings)])}."
        )
    options |= {"trip_effects": True} if "trip_effect_sd" in given else {}
    options |= {"dynamics": "drift"} if given.keys() & {"persistence", "level_sd"} else {}
    family = dataclasses.replace(family, **options)
    if records is not None:
        family = dataclasses.replace(family, sites=sites_in(records, family.sites, family.least_sites))
    family, given = family.completed(given, decision)
    usual: dict[str, Any] = {"shape": _USUAL_SHAPE} if family.catches == "negative-binomial" else {}
    usual |= {"persistence": 0.9, "level_sd": 1} if family.moving_part == "drift" else {}
    usual |= {"trip_effect_sd": 0.5} if family.trip_effects else {}
    family = family if records is None else family.choose_options(records)
    return family, checked_parameters(family, usual | given), family.settled_decision(decision, records)


def checked_parameters(family: Any, given: Mapping[str, Any]) -> dict[str, Floats]:
    """`given` as one draw of the settled `family`."""
    states, covariates = tuple(family.hidden_states.moving), family.covariates
    dim = "site" if family.moving_part == "school" else "level"
    chain = [(dim, states), (f"next {dim}", states)]
    axes: dict[str, Any] = {name: [] for name in [*names_for(family), "day_sd"] if name in RANGES}
    if "p_stay" in axes:
        axes |= {"p_stay": chain[: np.ndim(given.get("p_stay", 0))][:1], "movement": chain}
    if "rate" in axes:
        axes["rate"], given = [("level", family.level_names)], {**given, "rate": np.atleast_1d(given["rate"])}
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
