"""Stocks that the tests share. Each is fitted once, and together they compile two models."""

from functools import cache

import numpy as np

import bayesmdp as bm

TRUTH = {"r": 0.4, "K": 5000.0, "q": 0.002, "process_variance": 0.004, "observation_variance": 0.01}


@cache
def usual_fit():
    """One index of a stock that starts near K."""
    family = bm.Stock(initial_depletion=1.0)
    return family.fit(family.simulate(**TRUTH, years=30, seed=1), seed=1)


@cache
def rebuilt_fit():
    """A stock that was fished down and then rested, so that any risk to it comes from the rule."""
    family = bm.Stock(initial_depletion=1.0)
    return family.fit(family.simulate(**TRUTH, catch=[700] * 8 + [150] * 14, seed=1), seed=1)


def two_indices():
    """A stock that starts depleted. Its second index starts late, skips a year, and has other units."""
    table = bm.Stock().simulate(**TRUTH, initial_depletion=0.6, years=30, seed=2).table
    errors = np.random.default_rng(2).normal(0, 0.2, len(table))
    second = (300 * table["biomass"] * np.exp(errors)).where((table.index >= 12) & (table.index != 20))
    return table[["year", "catch"]].assign(index=table["index"].where(table.index < 24), index_2=second)


@cache
def flexible_fit():
    return bm.Stock(production="pella-tomlinson").fit(two_indices(), seed=1)
