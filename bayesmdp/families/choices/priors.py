"""The default priors of the rules of choice."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesmdp.families.choices.casts import Casts
from bayesmdp.families.choices.links import support
from bayesmdp.families.choices.pooling import Levels
from bayesmdp.modelling.priors import Prior

# In the order of `Levels`, and on the scales of `Links`. A gamma says that subjects are never quite alike.
POOLING = {
    "condition_effect": Prior("Normal", 0, 1),
    "subject_sd": Prior("Gamma", 2, 3),
    "response_sd": Prior("Gamma", 2, 8),
}


def default_priors(names: Sequence[str], casts: Casts, options: Mapping[str, Any]) -> dict[str, Prior]:
    """For the parameters `names`, and for the ways in which they differ."""
    # A free p_high lies above a free p_low, by construction.
    divide = float(casts.table["catch"].sum() + 1) / (len(casts.table) + 2)
    high, low = (
        options[name].values() if isinstance(options[name], Mapping) else [divide]
        for name in ("p_high", "p_low")
    )
    # Below even, a blunt rule and a short memory look alike, so that is allowed only where the lake is like that.
    even = 0 if options["learnt"].get("restless") else 1 / len(casts.sites)
    bounds = {"p_stay": (even, 1), "p_high": (max(low), 1), "p_low": (0, min(high))}

    def default(name: str) -> Prior:
        if name == "sharpness":
            return Prior("LogNormal", 1, 1.25)
        if support(name)[0] < 0:
            return Prior("Normal", 0, 2 if name.startswith("bias") else 5)
        return Prior("Uniform", *bounds.get(name, support(name)))

    pooling = zip(POOLING.items(), Levels.of(casts), strict=True)
    return {name: default(name) for name in names} | dict(prior for prior, is_used in pooling if is_used)
