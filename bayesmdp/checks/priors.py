"""Whether the priors allow for the records, and how much they decide."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import interval
from bayesmdp.core.display import in_words
from bayesmdp.core.draws import labelled_scalars
from bayesmdp.core.errors import whole_number
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.predictive import imagined_data
from bayesmdp.records.records import Records

SENSITIVITY = "prior sensitivity"
# With no records at all, the posterior's 90% interval holds 0.9 of the prior.
_MOST_OVERLAP = 0.7
MOST_PULL = 1.0
_PRIOR_DRAWS = 1000


def check_prior_predictive(family: Family, records: Any, *, draws: int = 200, seed: Seed = None) -> Check:
    """Check that records imagined from the priors alone can look like these.

    Args:
        family: The model, with its priors.
        records: A file, a DataFrame or `Records`.
        draws: How many sets of records to imagine.
        seed: By default a fresh one.

    Returns:
        A check that fails if a statistic of the records lies outside 99% of the imagined ones.
    """
    records, rng = family.read(records), generator(seed)
    family = family.settled(records)
    prior = family.draw_prior(records, whole_number("draws", draws, least=40), rng)
    each_draw = ({name: values[draw : draw + 1] for name, values in prior.items()} for draw in range(draws))
    samples = [family.replicate(one, records, rng) for one in each_draw]
    totals = list(imagined_data(samples[0]))

    def statistics(sample: Records) -> dict[str, float]:
        if not totals:
            return family.statistics(sample)
        data = imagined_data(sample) or family.model_data(sample)[0]
        return {f"mean {name}": data[name].mean() for name in totals}

    imagined, table = pd.DataFrame(map(statistics, samples)), pd.DataFrame({"recorded": statistics(records)})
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
    family, rng = fit.family, generator(seed)
    scalars, log_prior = labelled_scalars(fit.idata, fit.parameters()), np.zeros(fit.n_draws)
    prior = {} if family.priors else fit.scalars(family.draw_prior(fit.records, _PRIOR_DRAWS, rng))
    checked = family.priors.keys() - set(family.nuisance)
    for name, draws in scalars.items():
        if (key := name if name in family.priors else name.partition("[")[0]) in checked:
            prior[name] = family.priors[key].draw(rng, _PRIOR_DRAWS)
            log_prior += family.priors[key].log_density(draws)
            if family.support(key) == (0, np.inf) and draws.min() > 0:
                log_prior += np.log(draws)  # A scale is judged by its logarithm, which has no unit.
    rows = {}
    for name, draws in scalars.items():
        if name in prior and np.ptp(draws) > 0:
            lower, upper = interval(draws)
            overlap = np.mean((lower <= prior[name]) & (prior[name] <= upper))
            rows[name] = overlap, np.cov(draws, log_prior)[0, 1] / draws.std()
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["overlap", "pull"], dtype=float)
    decided = decided_by_prior(table)
    verdict = (
        f"The prior does much to decide {in_words(decided, most=6)}."
        if decided
        else "The records, and not the priors, decide the estimates."
    )
    return Check(SENSITIVITY, not decided, verdict, table)


def decided_by_prior(sensitivity: pd.DataFrame) -> list[str]:
    return list(
        sensitivity.index[(sensitivity["overlap"] > _MOST_OVERLAP) | (sensitivity["pull"].abs() > MOST_PULL)]
    )
