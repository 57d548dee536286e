"""Stocks that the tests share. Each is fitted once."""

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


@cache
def mixed_fit():
    """Two scenarios of the usual stock, weighted three to one."""
    scenarios = {"Fox": {"production": "fox", "weight": 3}, "slow": {"priors": {"r": "LogNormal(-1.6, 0.1)"}}}
    return bm.Stock(initial_depletion=1.0, scenarios=scenarios).fit(usual_fit().records, seed=1)


@cache
def mixed_analysis():
    return bm.analyze(mixed_fit(), policies={"<b>$own$": "HarvestRate(0.02)", "huge": "ConstantCatch(1e5)"})


def awkward_table():
    """CVs, times of year, an uncertain catch, a missing one, a survey of zero, and a survey after the last catch."""
    table = two_indices().assign(index_cv=np.linspace(0.05, 0.3, 30), index_2_time=0.75, catch_cv=0.0)
    table.loc[5, "catch_cv"], table.loc[9, "catch"], table.loc[22, "index"] = 0.2, np.nan, 0
    table.loc[30, ["year", "index_2", "index_2_time"]] = 2021, table["index_2"][29], 0.1
    return table


def real_records(shared, name):
    if name == "bigeye":
        return bm.read_records(
            [shared / f"data/stocks/bigeye_{part}.csv" for part in ("catch", "cpue", "se")]
        )
    [path] = (shared / "data").glob(f"**/{name}*.csv")
    return bm.read_records(path, indices="all" if name == "white_marlin" else None)
