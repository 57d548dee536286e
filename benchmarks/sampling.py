"""Effective samples per second on the lake, against a PyMC `scan` under nutpie and NumPyro.

`python -m benchmarks.sampling [mice] [short] [long] [people]` runs the named cases, or all. Every sampler has the same
priors and two chains, and adapts to correlations. Tuning is timed and compiling is not.
Ours is the whole of `Lake.fit`.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm

import bayesmdp as bm
from bayesmdp.inference.mixing import mixing_of
from bayesmdp.inference.sampling import sample_posterior
from bayesmdp.native.density import Density
from bayesmdp.native.recipe import Recipe
from benchmarks.peers import PARAMETERS, chances_in_model, run_nutpie, sample_numpyro, sample_scan, scan_model
from benchmarks.timing import SHARED, print_table, timed

SETTINGS = {"draws": 1000, "tune": 400, "chains": 2}


def simulated(trips, steps):
    """Records of an angler who moves at random, in a lake of (0.96, 0.6, 0.15)."""
    rng = np.random.default_rng(1)
    school, site = ((rng.random((trips, steps)) < chance).cumsum(axis=1) for chance in (0.04, 0.1))
    school += rng.integers(2, size=(trips, 1))
    catch = rng.random(site.shape) < np.where(school % 2 == site % 2, 0.6, 0.15)
    return pd.DataFrame(
        {"trip": np.repeat(np.arange(trips), steps), "site": site.ravel() % 2, "catch": 1 * catch.ravel()}
    )


# Each case's name, its records, and the share of the tuning and draws that the peers run.
CASES = {
    "mice": ("mice_80_20.csv", lambda: pd.read_csv(SHARED / "data" / "mice_80_20.csv"), 1),
    "short": ("1,000 trips of 20 steps", lambda: simulated(1000, 20), 1),
    "long": ("one trip of 100,000 steps", lambda: simulated(1, 100_000), 0.15),
}


def sample_ours(table):
    lake = bm.Lake(priors=dict.fromkeys(PARAMETERS, "Beta(1, 1)"))
    records = bm.read_records(table)
    lake.fit(records, seed=0, **SETTINGS)
    seconds, fit = timed(lambda: lake.fit(records, seed=1, **SETTINGS))
    return {name: fit.idata["posterior"][name].to_numpy() for name in PARAMETERS}, seconds


def compare(name, table, share):
    fewer = SETTINGS | {count: int(share * SETTINGS[count]) for count in ("draws", "tune")}
    runs = {
        "bayesmdp": sample_ours(table),
        "NumPyro": sample_numpyro(table, dense_mass=True, **fewer),
        "PyMC scan": sample_scan(table, low_rank=True, **fewer),
    }
    return rates_of(name, runs)


def compare_people():
    """A user's own model, in which each person has their own movement."""
    table, names = pd.read_csv(SHARED / "data" / "people.csv"), ["mean", "spread", "p_high", "p_low"]
    person, people = pd.factorize(table["trip"])
    with pm.Model() as model:
        p_stay, p_high, p_low = chances_in_model(len(people))
        moves = pm.math.switch(np.eye(2), p_stay[:, None, None], 1 - p_stay[:, None, None])
        emission = pm.Bernoulli.dist(pm.math.switch(np.eye(2), p_high, p_low))
        site = pd.factorize(table["site"])[0].clip(0)  # A missed step has no site.
        bm.HiddenMarkov(
            "y", moves, emission, transition_index=person, index=site, trip=person, observed=table["catch"]
        )
    seconds, posterior = timed(lambda: sample_posterior(model, seed=1, **SETTINGS), budget=100)
    # Building the graph of the log density is a part of compiling, as it is for the peer.
    seconds -= timed(lambda: Density(Recipe(lambda: model)))[0]
    runs = {
        "bayesmdp": ({name: posterior.idata["posterior"][name].to_numpy() for name in names}, seconds),
        "PyMC scan": run_nutpie(scan_model(table, pooled=True), names, **SETTINGS),
    }
    return rates_of("people.csv, pooled", runs)


def rates_of(name, runs):
    draws = {sampler: np.stack(list(run[0].values()), axis=2) for sampler, run in runs.items()}
    ours = draws["bayesmdp"]
    for sampler, own in draws.items():
        if (np.abs(own.mean((0, 1)) - ours.mean((0, 1))) > 0.3 * ours.std((0, 1))).any():
            raise RuntimeError(f"{sampler} finds another posterior for {name}: {own.mean((0, 1))}.")
    rates = {sampler: mixing_of(draws[sampler]).ess.min() / run[1] for sampler, run in runs.items()}
    ratio = rates["bayesmdp"] / max(rate for sampler, rate in rates.items() if sampler != "bayesmdp")
    return {"records": name, **{sampler: round(rate) for sampler, rate in rates.items()}, "ratio": ratio}


if __name__ == "__main__":
    rows = []
    for case in sys.argv[1:] or ["short", "long", *["mice", "people"] * SHARED.is_dir()]:
        name, records, share = CASES.get(case, (None,) * 3)
        rows.append(compare_people() if case == "people" else compare(name, records(), share))
    print_table("Effective samples per second (least bulk ESS)", rows)
