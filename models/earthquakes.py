"""Major earthquakes per year as a Poisson hidden Markov model: `HiddenMarkov` in a PyMC model of your own.

    python models/earthquakes.py COUNTS.csv [STATES]

The file needs the columns `year` and `count`. The model is that of Zucchini and MacDonald, Hidden Markov
Models for Time Series, who fit it to the US Geological Survey's counts for 1900 to 2006.
"""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesmdp as bm


def earthquake_model(table: pd.DataFrame, states: int = 2) -> pm.Model:
    """Quiet and active periods, each with its own rate. Ordered rates keep the states from swapping names."""
    coords = {"state": range(states), "next_state": range(states), "year": table["year"]}
    with pm.Model(coords=coords) as model:
        rise = pm.Gamma("rise", 3, 3 * states / (1.5 * table["count"].mean()), dims="state")
        rate = pm.Deterministic("rate", rise.cumsum(), dims="state")
        transition = pm.Dirichlet("transition", 1 + 4 * np.eye(states), dims=("state", "next_state"))
        bm.HiddenMarkov(
            "count",
            transition,
            pm.Poisson.dist(rate),
            initial="stationary",
            step=table["year"],
            observed=table["count"],
            dims="year",
        )
    return model


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with earthquake_model(pd.read_csv(sys.argv[1]), *map(int, sys.argv[2:])):
        idata = pm.sample(random_seed=1, target_accept=0.95)
    print(az.summary(idata, var_names=["rate", "transition"], ci_prob=0.9))
