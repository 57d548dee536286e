"""The rules of choice, as settings of one mechanism.

Each site has a memory, at first a half. The choice is a softmax of `gain * memory + bias`, plus `stickiness` for
the last site. A cast scales every memory, and a catch adds to that of the site fished. The belief rule then
makes the memories sum to one, and lets them relax towards even as the school moves.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats

# The parameters of each rule, with values like those of people and mice, for simulating.
RULES = {
    "belief": {"sharpness": 3.0, "stickiness": 1.0, "p_stay": 0.9},
    "delta": {"sharpness": 3.5, "stickiness": 0.5, "learning_rate": 0.5},
    "trace": {"weight": 2.5, "stickiness": 0.3, "decay": 0.5},
    "win-stay": {"after_catch": 3.0, "after_miss": 0.3},
}
# What every rule must beat: it ignores the catches.
HABIT = "habit"
PARAMETERS = RULES | {HABIT: {"stickiness": 1.5}}
FIRST_MEMORY = 0.5


class Mechanism(NamedTuple):
    """A mechanism's numbers, in the order in which an array holds them. Each site's bias follows them there."""

    gain: Any
    stickiness: Any
    lapse: Any = 0
    # What a cast scales the memories by: that of the site fished, and the others.
    here_after_catch: Any = 1
    here_after_miss: Any = 1
    elsewhere_after_catch: Any = 1
    elsewhere_after_miss: Any = 1
    added_by_catch: Any = 0
    normalised: Any = 0
    persistence: Any = 1


FIRST_BIAS = len(Mechanism._fields)


def bias_names(n_sites: int) -> list[str]:
    """A parameter for each site but the first, against which they are measured."""
    return ["bias"] if n_sites == 2 else [f"bias_{site}" for site in range(2, n_sites + 1)]


def mechanism(rule: str, values: Mapping[str, Any], n_sites: int) -> Floats:
    """`[..., number]` for a rule's parameters. It is affine in them, so that a model can take a rule as data."""
    numbers = _settings(rule, values, n_sites)._replace(lapse=values.get("lapse", 0))
    biases = (values.get(name, 0) for name in bias_names(n_sites))
    return np.stack(np.broadcast_arrays(*numbers, 0, *biases), axis=-1, dtype=float)


def _settings(rule: str, values: Mapping[str, Any], n_sites: int) -> Mechanism:
    if rule == "win-stay":
        after_miss = values["after_miss"]
        return Mechanism(values["after_catch"] - after_miss, after_miss, 0, 0, 0, 0, 0, added_by_catch=1)
    stickiness = values["stickiness"]
    if rule == HABIT:
        return Mechanism(0, stickiness)
    if rule == "trace":
        decay = values["decay"]
        return Mechanism(values["weight"], stickiness, 0, decay, decay, decay, decay, added_by_catch=1)
    if rule == "delta":
        rate = values["learning_rate"]
        return Mechanism(values["sharpness"], stickiness, 0, 1 - rate, 1 - rate, added_by_catch=rate)
    evidence = values["p_high"], 1 - values["p_high"], values["p_low"], 1 - values["p_low"]
    kept = persistence(values["p_stay"], n_sites)
    return Mechanism(values["sharpness"], stickiness, 0, *evidence, normalised=1, persistence=kept)


def persistence(p_stay: Any, n_sites: int) -> Any:
    """The share of a belief's distance from even that is left after the school's move."""
    return (n_sites * p_stay - 1) / (n_sites - 1)


def threshold(values: Mapping[str, Any], n_sites: int) -> Any:
    """The belief in one's own site, as `Threshold` takes it, at which the belief rule has even odds of moving.

    The other sites are taken as equally likely, and biases are left out. Below zero, no belief makes moving
    likelier than not.
    """
    others, lapse = n_sites - 1, values.get("lapse", 0)
    odds = others * (0.5 - lapse / n_sites) / (0.5 - lapse * others / n_sites)
    slope = values["sharpness"] * persistence(values["p_stay"], n_sites)
    return (1 + others * (np.log(odds) - values["stickiness"]) / slope) / n_sites
