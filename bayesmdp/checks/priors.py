"""Whether the priors allow for the records, and how much they decide."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import interval
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import whole_number
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit

SENSITIVITY = "prior sensitivity"
# With no records at all, the posterior's 90% interval holds 0.9 of the prior.
_MOST_OVERLAP = 0.7
_MOST_PULL = 1.0


def check_prior_predictive(family: Family, records: Any, *, draws: int = 200, seed: Seed = None) -> Check:
    """Check that records imagined from the priors alone can look like these."""
    records, rng = family.read(records), generator(seed)
    family = family.settled(records)
    prior = family.draw_prior(records, whole_number("draws", draws, least=40), rng)
    each_draw = ({name: values[draw : draw + 1] for name, values in prior.items()} for draw in range(draws))
    imagined = pd.DataFrame([family.statistics(family.replicate(one, records, rng)) for one in each_draw])
    table = pd.DataFrame({"recorded": family.statistics(records)})
    table["lower"], table["upper"] = interval(imagined, 0.99)
    outside = list(table.index[(table["recorded"] < table["lower"]) | (table["recorded"] > table["upper"])])
    verdict = (
        f"The priors all but rule out the records' {in_words(outside)}. Widen them, or check the units."
        if outside
        else "Records like these are plausible under the priors."
    )
    return Check("prior predictive", not outside, verdict, table)


def check_prior_sensitivity(fit: Fit, *, seed: Seed = None) -> Check:
    """Find the parameters that the prior decides, more than the records do.

    In the table, `overlap` is the share of the prior that lies in the posterior's 90% interval, and `pull` is
    the rate at which the mean moves, in posterior standard deviations, as the priors are given more weight.
    """
    parameters = fit.parameters()
    log_prior = np.zeros(fit.n_draws)
    for name in sorted(fit.family.priors.keys() & parameters.keys()):
        values = parameters[name].reshape(fit.n_draws, -1)
        log_prior += fit.family.priors[name].log_density(values).sum(axis=1)
        if fit.family.support(name) == (0, np.inf) and values.min() > 0:
            log_prior += np.log(values).sum(axis=1)  # A scale is judged by its logarithm, which has no unit.
    prior = fit.scalars(fit.family.draw_prior(fit.records, 1000, seed))
    rows = {}
    for name, draws in fit.scalars(parameters).items():
        if name in prior and np.ptp(draws) > 0:
            lower, upper = interval(draws)
            overlap = np.mean((lower <= prior[name]) & (prior[name] <= upper))
            rows[name] = overlap, np.cov(draws, log_prior)[0, 1] / draws.std()
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["overlap", "pull"])
    decided = decided_by_prior(table)
    verdict = (
        f"The prior does much to decide {in_words(decided, most=6)}."
        if decided
        else "The records, and not the priors, decide the estimates."
    )
    return Check(SENSITIVITY, not decided, verdict, table)


def decided_by_prior(sensitivity: pd.DataFrame) -> list[str]:
    return list(
        sensitivity.index[(sensitivity["overlap"] > _MOST_OVERLAP) | (sensitivity["pull"].abs() > _MOST_PULL)]
    )
