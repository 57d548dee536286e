"""Effective samples per second of the pooled delta rule, against a PyMC `scan` under nutpie and NumPyro.

`python -m benchmarks.choices [people] [mice] [growth]` runs the named cases, or all. Every sampler has the same
priors and two chains. Each peer is run with centred and with non-centred subjects, and its better rate counts.
Tuning is timed and compiling is not. Ours is the whole of `Choices.fit`.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import bayesmdp as bm
from bayesmdp.inference.mixing import mixing_of
from benchmarks.choice_peers import NAMES, sample_numpyro, sample_scan
from benchmarks.timing import SHARED, print_table, timed

DELTA = bm.Choices(rule="delta")
# The peers run half of our tuning and draws.
OURS, PEERS = {"draws": 1000, "tune": 400, "chains": 2}, {"draws": 500, "tune": 200, "chains": 2}
CASES = {
    "people": lambda: pd.read_csv(SHARED / "data" / "people.csv").eval("subject = trip"),
    "mice": lambda: (
        pd.read_csv(SHARED / "data" / "logs" / "mice.csv")
        .query("condition == '80-20'")
        .drop(columns="condition")
    ),
}


def sample_ours(table):
    records = bm.read_records(table)
    DELTA.fit(records, seed=0, **OURS)
    seconds, fit = timed(lambda: DELTA.fit(records, seed=1, **OURS), repeats=1)
    drawn = fit.idata["posterior"]
    centre = np.log(drawn["sharpness"]), drawn["stickiness"], special.ndtri(drawn["learning_rate"])
    return {"centre": np.stack(centre, axis=2), "subject_sd": drawn["subject_sd"].to_numpy()}, seconds


def compare(name):
    table, rates = CASES[name](), {}
    runs = [("bayesmdp", *sample_ours(table))] + [
        (peer, *sample(table, centred, **PEERS))
        for peer, sample in (("NumPyro", sample_numpyro), ("PyMC scan", sample_scan))
        for centred in (False, True)
    ]
    ours, *_ = draws = [np.concatenate([run[1][one] for one in NAMES], axis=2) for run in runs]
    for (sampler, _, seconds), own in zip(runs, draws, strict=True):
        ess = mixing_of(own).ess
        errors = ours.std((0, 1)) * np.sqrt(1 / ess + 1 / mixing_of(ours).ess)
        if (np.abs(own.mean((0, 1)) - ours.mean((0, 1))) > 4 * errors).any():
            raise RuntimeError(f"{sampler} finds another posterior for {name}: {own.mean((0, 1))}.")
        rates[sampler] = max(rates.get(sampler, 0), ess.min() / seconds)
    ratio = rates["bayesmdp"] / max(rates["PyMC scan"], rates["NumPyro"])
    return {"records": name, **{sampler: round(rate) for sampler, rate in rates.items()}, "ratio": ratio}


def growth():
    """The whole fit, for more and more subjects of 1,000 choices each."""
    DELTA.fit(DELTA.simulate(subjects=2, trips=1, seed=1), seed=1)
    for subjects in 8, 40, 200:
        records = DELTA.simulate(subjects=subjects, trips=4, steps=250, seed=1)
        seconds, _ = timed(lambda records=records: DELTA.fit(records, seed=1, **OURS), repeats=1)
        yield {"subjects": subjects, "seconds": seconds, "for each 1,000 choices": seconds / subjects}


if __name__ == "__main__":
    chosen = sys.argv[1:] or [*CASES, "growth"]
    if rows := [compare(case) for case in chosen if case != "growth" and SHARED.is_dir()]:
        print_table("Effective samples per second (least bulk ESS)", rows)
    if "growth" in chosen:
        print_table("Seconds of a fit", list(growth()))
