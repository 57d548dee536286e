"""A settled lake or run, and its records, as the arrays that its PyMC model reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesmdp.families.catches.design import Design
from bayesmdp.families.catches.grid_filter import schedule
from bayesmdp.families.catches.variables import Variables
from bayesmdp.filtering.program import compress
from bayesmdp.records.records import Records

# Where the search starts: the log odds of staying, and the least gap between log rates.
_LASTING, _LEAST_RISE = 3.0, 0.05


def variables_of(family: Any, design: Design | None = None) -> Variables:
    """With a `design`, they have their constants too."""
    covariates, moving = family.covariates, family.hidden_states.moving
    dim = ("site" if family.moving_part == "school" else "level") if family.moves_freely else None
    coords: dict[str, Sequence[Any]] = {"site": family.site_names, "level": family.level_names}
    if dim and len(moving) > 2:
        coords |= {f"next_{dim}": moving, "other": range(len(moving) - 1)}
    constants = {f"{name}_prior": prior.numbers for name, prior in family.priors.items()}
    if family.site_effects:
        coords["site_freedom"] = range(len(family.site_names) - 1)
    if covariates.terms:
        constants["term_scale"], coords["term"] = covariates.scales, list(covariates.terms)
    if family.pool:
        coords |= {"pool": family.pool, "group": covariates.group_names}
        coords |= {
            f"group_freedom_{at}": range(len(one) - 1) for at, one in enumerate(covariates.groups.values())
        }
        constants |= {} if design is None else {"group_information": design.group_information()}
    return Variables(family.priors, coords, dim, constants)


def model_data(family: Any, design: Design) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
    variables = variables_of(family, design)
    design, part = design.joined(np.zeros(len(design.gap), int))
    (steps, index), hidden = design.distinct, design.hidden
    moves = (
        schedule(index, design.gap, part)
        if hidden.is_grid
        else compress(index, design.gap, len(hidden.moving))
    )
    data = {
        **{f"case_{name}": values for name, values in design.cases._asdict().items()},
        **{f"steps_{name}": values for name, values in steps._asdict().items()},
        "steps_level_of": design.level_of,
        "order_moves": moves,
        "order_gap": design.gap,
        "row_step": design.step,
        "row_case": design.case,
        "row_exposure": design.exposure,
        "row_catch": design.catch.astype(np.int64),
        **variables.constants,
    }
    if hidden.trip_points > 1:
        data["trip_grid"] = hidden.trip_grid
    for name in family.priors.keys() & {"rate", "p_high", "p_low"}:
        prior, count = family.priors[name], len(hidden.levels) if name == "rate" else 1
        # Typical values follow the bounds.
        data[f"{name}_bounds"] = np.append(
            [prior.lower, prior.upper], prior.quantile(np.arange(1, count + 1) / (count + 1))
        )
    return dict(sorted(data.items())), dict(variables.coords)


def search_starts(family: Any, records: Records) -> dict[str, np.ndarray]:
    """Lasting levels that split the steps in many ways. Random starts miss a peak where one level is rare."""
    rate = family.priors.get("rate")
    # A bounded prior puts its variable on another scale.
    if rate is None or "p_stay" not in family.priors or rate.lower > 0 or rate.upper < np.inf:
        return {}
    log_rates = np.log(family.design(records).split_rates(len(family.level_names)))
    rises = np.log(np.maximum(np.diff(log_rates), _LEAST_RISE))
    starts = {"rate_chain__": np.hstack([log_rates[:, :1], rises])}
    if family.priors["p_stay"].form == "Beta":
        shape = (len(rises), *[len(family.hidden_states.moving)] * family.moves_freely)
        starts["p_stay_logodds__"] = np.full(shape, _LASTING)
    return starts
