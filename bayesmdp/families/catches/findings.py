"""The posterior of the rates, in words."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesmdp.core.display import show
from bayesmdp.families.catches.probabilities import expected_catch, log_levels
from bayesmdp.modelling.family import Parameters

if TYPE_CHECKING:
    from bayesmdp.families.catches.options import CatchOptions

_SURE = 0.95


class LevelFindings(NamedTuple):
    """The lowest and highest level, what they measure, and sentences on the sites."""

    low: str
    high: str
    unit: str
    sites: list[str]


def rough(value: float) -> str:
    """Two significant digits."""
    return show(float(f"{value:.2g}"))


def level_findings(family: CatchOptions, parameters: Parameters) -> LevelFindings:
    effort = family.typical_effort
    arrivals = np.exp(log_levels(parameters)) * family.exposure(np.array(effort or 1.0))
    low, *_, high = np.median(expected_catch(arrivals, parameters, family.counts), axis=0)
    at_effort = f" for an effort of {show(effort)}" if effort else ""
    if family.counts:
        return LevelFindings(
            rough(low), rough(high), f"the mean catch{at_effort}", _sites(family, parameters)
        )
    low, high = (f"{rough(100 * chance)}%" for chance in (low, high))
    return LevelFindings(low, high, f"the chance of a catch{at_effort}", _sites(family, parameters))


def _sites(family: CatchOptions, parameters: Parameters) -> list[str]:
    if "site_effect" not in parameters:
        return []
    effects = parameters["site_effect"]
    worst, *_, best = np.argsort(effects.mean(axis=0))
    gap = effects[:, best] - effects[:, worst]
    # The best and worst of many sites differ by chance, so the bar rises with their number.
    if np.mean(gap > 0) < 1 - (1 - _SURE) / effects.shape[1]:
        return []
    names, ratio = family.site_names, rough(np.exp(np.median(gap)))
    return [f"Other things being equal, {names[best]} gives {ratio} times the catch of {names[worst]}."]
