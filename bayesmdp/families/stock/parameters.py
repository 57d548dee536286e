"""A stock's parameters: their names, meanings and default priors."""

from collections.abc import Mapping, Sequence

import numpy as np

from bayesmdp.families.stock.series import Series
from bayesmdp.modelling.priors import Prior

SCALARS = ("r", "K", "process_variance", "initial_depletion", "shape")
BY_INDEX = ("q", "observation_variance")
# Past r = 2 an unfished stock would not settle at K.
MOST = {"r": 2.0, "initial_depletion": 2.0, "shape": 10.0, "depletion": 2.0}
MEANINGS = {
    "r": "yearly growth rate of a small stock",
    "K": "biomass of the unfished stock",
    "q": "index per unit of biomass",
    "process_variance": "variance of the yearly luck in log biomass",
    "observation_variance": "variance of the error in the log index, beyond any CV given",
    "initial_depletion": "first year's biomass as a share of K",
    "shape": "shape of the growth curve (Schaefer 2, Fox 1)",
    "msy": "greatest lasting yearly catch",
    "b_msy": "biomass that gives MSY",
    "f_msy": "harvest rate that gives MSY",
    "depletion": "present biomass as a share of K",
    "b_bmsy": "present biomass over b_msy",
    "f_fmsy": "last year's harvest rate over f_msy",
}


def usual_priors(series: Series) -> dict[str, Prior]:
    """They scale with the records, so units change nothing."""
    log_capacity = np.log(8 * series.catch.max())
    priors = {
        "r": Prior("LogNormal", np.log(0.3), 0.7, upper=1.2),
        "K": Prior("LogNormal", log_capacity, 1),
        "process_variance": Prior("InverseGamma", 2, 0.01, upper=1),
        "initial_depletion": Prior("Beta", 3, 1),
        "shape": Prior("LogNormal", np.log(1.5), 0.5, upper=5),
    }
    if series.names:
        # All but flat in the log, so that no index's units matter.
        priors["q"] = Prior("LogNormal", series.typical_log_index.mean() - log_capacity, 10)
        priors["observation_variance"] = Prior("LogNormal", np.log(0.15**2), 1.4)
    return priors


def index_priors(priors: Mapping[str, Prior], name: str, indices: Sequence[str]) -> dict[str, Prior]:
    """The prior of `q` or `observation_variance` for each index, by its printed name, such as `q[index_2]`."""
    return {(label := f"{name}[{index}]"): priors.get(label, priors[name]) for index in indices}


def each_prior(priors: Mapping[str, Prior], indices: Sequence[str]) -> dict[str, Prior]:
    """The prior of each number that is estimated, in the order of `SCALARS` and `BY_INDEX`."""
    each = {name: priors[name] for name in SCALARS if name in priors}
    for name in BY_INDEX:
        each |= index_priors(priors, name, indices)
    return each
