"""What the sampler drew, as a variable for each parameter, with the threshold and the contrasts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import xarray as xr

from bayesmdp.core.draws import labelled_scalars, posterior_draws
from bayesmdp.families.choices.rules import threshold
from bayesmdp.families.choices.settled_rule import SettledRule
from bayesmdp.inference.mixing import Mixing, mixing_of
from bayesmdp.inference.posterior import Posterior

# The vectors in the model of any rule, and how their elements' names end.
_ENDINGS = {"group": "", "by_condition": "_by_condition", "by_subject": "_by_subject"}


def by_name[Array: (np.ndarray, xr.DataArray)](
    draws: dict[str, Array], names: Sequence[str]
) -> dict[str, Array]:
    """`draws` with each of those vectors taken apart."""
    parts = {
        name + ending: draws[vector][..., at]
        for vector, ending in _ENDINGS.items()
        if vector in draws
        for at, name in enumerate(names)
    }
    vectors = {*_ENDINGS, "centre"} if parts else ()
    return parts | {name: values for name, values in draws.items() if name not in vectors}


def reported(posterior: Posterior, rule: SettledRule, latent: Sequence[str]) -> Posterior:
    sampled, names = posterior.idata["posterior"].to_dataset(), list(rule.priors)
    drawn = by_name({str(name): values for name, values in sampled.items()}, names)
    drawn = {
        k: v if "parameter" in v.dims else v.drop_vars("parameter", errors="ignore") for k, v in drawn.items()
    }
    endings = [ending for ending in _ENDINGS.values() if names[0] + ending in drawn]
    if rule.name == "belief":
        for ending in endings:
            drawn[f"threshold{ending}"] = threshold({n: drawn[n + ending] for n in names}, len(rule.sites))
        names.append("threshold")
    if pairs := list(combinations(rule.conditions, 2)):
        earlier, later = (xr.DataArray(list(side), dims="contrast") for side in zip(*pairs, strict=True))
        for name in names:
            own = drawn[f"{name}_by_condition"]
            gap = (
                own.sel(condition=later, drop=True).variable - own.sel(condition=earlier, drop=True).variable
            )
            labels = [f"{second} minus {first}" for first, second in pairs]
            drawn[f"{name}_contrast"] = xr.DataArray(gap, {"contrast": labels})
    order = [name + ending for ending in (*_ENDINGS.values(), "_contrast") for name in names]
    idata = posterior.idata.copy()
    idata["posterior"] = xr.Dataset({name: drawn[name] for name in order if name in drawn} | drawn)

    shown = labelled_scalars(idata, {k: v for k, v in posterior_draws(idata).items() if k not in latent})
    mixing = mixing_of(np.stack(list(shown.values()), axis=1).reshape(sampled.sizes["chain"], -1, len(shown)))
    rows = (dict(zip(Mixing._fields, row, strict=True)) for row in np.transpose(mixing).tolist())
    diagnosis = posterior.diagnosis | {"variables": dict(zip(shown, rows, strict=True))}
    return replace(posterior, idata=idata, diagnosis=diagnosis)
