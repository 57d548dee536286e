"""Scenarios: several plausible models of one stock, and the weighted mixture of their posteriors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError, positive
from bayesmdp.core.seeds import generator
from bayesmdp.inference.posterior import Posterior
from bayesmdp.modelling.priors import as_priors

type Scenarios = Mapping[str, Mapping[str, Any]]

_KEYS = ("weight", "production", "shape", "initial_depletion", "priors")
_MOST_SCENARIOS = 24
_CURVES = {"Schaefer": {"production": "schaefer"}, "Fox": {"production": "fox"}}
# Their even mixture is close to the single model's Beta(3, 1).
_STARTS = {
    "high start": {"priors": {"initial_depletion": "Beta(9, 1)"}},
    "low start": {"priors": {"initial_depletion": "Beta(6, 4)"}},
}


def usual_scenarios(*, curves: bool, starts: bool) -> Scenarios:
    """Each growth curve with each first biomass, as far as the user left those open."""
    return {
        ", ".join(filter(None, (curve, start))): {**by_curve, **by_start}
        for curve, by_curve in (_CURVES if curves else {"": {}}).items()
        for start, by_start in (_STARTS if starts else {"": {}}).items()
        if curve or start
    }


def checked_scenarios(scenarios: object) -> Scenarios:
    """As plain JSON values, each with its weight and priors."""
    if not isinstance(scenarios, Mapping) or not all(isinstance(one, Mapping) for one in scenarios.values()):
        raise InputError(
            'scenarios must map names to options, as in {"fox": {"production": "fox", "weight": 2}}, '
            f"or be {{}} for one model, not {scenarios!r}."
        )
    if len(scenarios) > _MOST_SCENARIOS:
        raise InputError(f"There are {len(scenarios)} scenarios, and the limit is {_MOST_SCENARIOS}.")
    for name, one in scenarios.items():
        if unknown := sorted(one.keys() - _KEYS):
            raise InputError(
                f"The scenario {name!r} cannot set {unknown[0]!r}. It can set {', '.join(_KEYS)}."
            )
    return {
        str(name): {
            **one,
            "weight": positive(f"The weight of {name!r}", one.get("weight", 1)),
            "priors": {key: repr(prior) for key, prior in as_priors(one.get("priors", {})).items()},
        }
        for name, one in scenarios.items()
    }


def mixture(parts: Sequence[Posterior], weights: Floats, fixed: Sequence[Mapping[str, float]]) -> Posterior:
    """Draws of each part in proportion to its weight, shuffled, with the part's number in `scenario`.

    Mixing is judged within each part. `fixed` fills in a parameter that only other parts estimate.
    """
    sizes = np.array([part.idata["posterior"].sizes["draw"] for part in parts])
    total = int((sizes / weights).min().round(6))
    counts = np.clip(np.diff(np.round(total * weights.cumsum()), prepend=0), 1, sizes).astype(int)
    order, names = generator(0).permutation(counts.sum()), {n for p in parts for n in p.idata["posterior"]}
    groups: dict[str, list[xr.Dataset]] = {"posterior": [], "sample_stats": []}
    for at, part in enumerate(parts):
        kept = np.arange(counts[at]) * sizes[at] // counts[at]
        draws, statistics = (part.idata[group].to_dataset().isel(draw=kept) for group in groups)
        ones = xr.ones_like(draws["r"])
        constants = {name: value * ones for name, value in fixed[at].items() if name in names}
        groups["posterior"].append(draws.assign(constants | {"scenario": at * ones.astype(int)}))
        groups["sample_stats"].append(statistics)
    tree = {
        group: xr.concat(pieces, "draw").isel(draw=order).assign_coords(draw=np.arange(len(order)))
        for group, pieces in groups.items()
    }
    found = [part.diagnosis for part in parts]

    def combined(each: Sequence[Mapping[str, Any] | None]) -> dict[str, float]:
        """The worst R-hat, and the effective sizes of a weighted mean."""
        known = [(one, w, kept) for one, w, kept in zip(each, weights, counts / sizes, strict=True) if one]
        return {"r_hat": max(one["r_hat"] for one, _, _ in known)} | {
            size: float(1 / sum(w * w / (one[size] * kept) for one, w, kept in known))
            for size in ("ess", "ess_tail")
        }

    labels = dict.fromkeys(name for one in found for name in one["variables"])
    diagnosis = (
        found[0]
        | combined(found)
        | {
            "divergences": sum(one["divergences"] for one in found),
            "attempts": max(one["attempts"] for one in found),
            "draws": len(order),
            "variables": {name: combined([one["variables"].get(name) for one in found]) for name in labels},
        }
    )
    return Posterior(xr.DataTree.from_dict(tree), diagnosis, parts[int(weights.argmax())].peaks)
