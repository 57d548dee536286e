"""Records with every feature of real logs, and their likelihood written out plainly."""

from itertools import pairwise

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

import bayesmdp as bm

LOG_DAYS = np.linspace(-40, 5, 1501)


def layout(seed=0, trips=3, steps=8, rows=3, sites="ABC"):
    """Trips with gaps, several rows in a step, unequal efforts, covariates and anglers. It has no catches."""
    rng, size = np.random.default_rng(seed), trips * steps * rows
    days = np.repeat(rng.integers(1, 4, (trips, steps)).cumsum(axis=1), rows)
    trip = np.repeat(np.arange(trips), steps * rows)
    return pd.DataFrame(
        {
            "trip": trip,
            "date": pd.Timestamp("2020-03-01") + pd.to_timedelta(365 * trip + days, "D"),
            "site": rng.choice(list(sites), size),
            "effort": rng.choice([0.5, 1, 2, 3.5], size),
            "depth": rng.normal(5, 2, size).round(1),
            "gear": rng.choice(["fly", "net", "spoon"], size),
            "angler": rng.choice([f"angler {n}" for n in range(8)], size),
        }
    )


def one_draw(**parameters):
    return {name: np.array([value], float) for name, value in parameters.items()}


def with_prior_catches(family, table, seed=0):
    """The settled family, one draw of its prior, and records from that draw."""
    records = bm.read_records(table.assign(catch=np.arange(len(table)) % 2))
    family = family.settled(records)
    parameters = family.draw_prior(records, 1, seed)
    return family, parameters, family.replicate(parameters, records, seed)


def step_log_probability(catch, mean, catches, shape=None, day_sd=None):
    """Of one step's rows, by SciPy's distributions and a fine grid over the day effect."""
    means = mean * (np.ones((1, 1)) if day_sd is None else np.exp(LOG_DAYS)[:, None])
    if catches == "caught-or-not":
        rows = np.where(catch > 0, np.log(-np.expm1(-means)), -means)
    elif catches == "poisson":
        rows = stats.poisson.logpmf(catch, means)
    else:
        rows = stats.nbinom.logpmf(catch, shape, shape / (shape + means))
    if day_sd is None:
        return rows.sum()
    weights = stats.gamma.logpdf(np.exp(LOG_DAYS), day_sd**-2, scale=day_sd**2) + LOG_DAYS
    return special.logsumexp(rows.sum(axis=1) + weights) + np.log(LOG_DAYS[1] - LOG_DAYS[0])


def plain_log_likelihood(table, transition, means, **emission):
    """The forward algorithm over `table`, whose rows have the mean arrivals `means[row, s]`."""
    total = 0.0
    for _, trip in table.groupby("trip", observed=True):
        belief = np.full(len(transition), 1 / len(transition))
        for last, step in pairwise([0, *trip["step"].unique()]):
            rows = trip[(trip["step"] == step) & trip["catch"].notna()]
            belief = belief @ np.linalg.matrix_power(transition, step - last)
            belief *= np.exp(
                [step_log_probability(rows["catch"].values, m, **emission) for m in means[rows.index].T]
            )
            total += np.log(belief.sum())
            belief /= belief.sum()
    return total


def fit_of(family, records, **draws):
    """A fit whose posterior is these draws, with no sampling."""
    family = family.settled(records)
    variables = {
        name: (("chain", "draw", "level")[: np.ndim(v) + 1], np.array([v], float))
        for name, v in draws.items()
    }
    idata = xr.DataTree.from_dict({"posterior": xr.Dataset(variables, {"level": family.level_names})})
    return bm.Fit(family, records, idata, {"variables": {}}, [], seed=1)
