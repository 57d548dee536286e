"""Effective samples per second of pooled rules of choice, against a PyMC `scan` under nutpie and NumPyro.

`python -m benchmarks.choices [people] [mice] [growth]` runs the named cases, or all. Every sampler has the same
priors and two chains. Tuning is timed and compiling is not. Ours is the whole of `Choices.fit`.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import special

import bayesmdp as bm
from bayesmdp.inference.mixing import mixing_of
from benchmarks.choice_peers import NAMES, sample_numpyro, sample_scan
from benchmarks.timing import SHARED, print_table, timed

SETTINGS = {"draws": 1000, "tune": 400, "chains": 2}
SCAN_SETTINGS = {"draws": 250, "tune": 100, "chains": 2}


def people():
    return pd.read_csv(SHARED / "data" / "people.csv").eval("subject = trip")


def mice():
    table = pd.read_csv(SHARED / "data" / "logs" / "mice.csv")
    return table[table.pop("condition") == "80-20"]


# The records, the rule, and whether the peers' subjects are centred. Where both are tried, the better rate counts.
CASES = {"people": (people, "trace", (False, True)), "mice": (mice, "delta", (True,))}


def sample_ours(rule, table):
    family, records = bm.Choices(rule=rule), bm.read_records(table)
    family.fit(records, seed=0, **SETTINGS)
    seconds, fit = timed(lambda: family.fit(records, seed=1, **SETTINGS), repeats=1)
    drawn = fit.idata["posterior"]
    first = np.log(drawn["sharpness"]) if rule == "delta" else drawn["weight"]
    centre = first, drawn["stickiness"], special.ndtri(drawn["learning_rate" if rule == "delta" else "decay"])
    return {"centre": np.stack(centre, axis=2), "subject_sd": drawn["subject_sd"].to_numpy()}, seconds


def runs(rule, table, forms):
    yield "bayesmdp", *sample_ours(rule, table)
    for centred in forms:
        yield "NumPyro", *sample_numpyro(rule, table, centred, **SETTINGS)
    for centred in forms:
        yield "PyMC scan", *sample_scan(rule, table, centred, **SCAN_SETTINGS)


def compare(name):
    (records, rule, forms), rates, ours = CASES[name], {}, None
    for sampler, drawn, seconds in runs(rule, records(), forms):
        own = np.concatenate([drawn[variable] for variable in NAMES], axis=2)
        ours, ess = own if ours is None else ours, mixing_of(own).ess
        print(f"{name}, {sampler}: {ess.min():.0f} effective draws in {seconds:.2f} s", flush=True)
        errors = ours.std((0, 1)) * np.sqrt(1 / ess + 1 / mixing_of(ours).ess)
        if (np.abs(own.mean((0, 1)) - ours.mean((0, 1))) > 4 * errors).any():
            raise RuntimeError(f"{sampler} finds another posterior for {name}: {own.mean((0, 1))}.")
        rates[sampler] = max(rates.get(sampler, 0), ess.min() / seconds)
    ratio = rates["bayesmdp"] / max(rates["PyMC scan"], rates["NumPyro"])
    return {"records": name, "rule": rule, **rates, "ratio": ratio}


def growth():
    """The whole fit, for more and more subjects of 1,000 choices each."""
    family = bm.Choices(rule="trace")
    family.fit(family.simulate(subjects=2, trips=1, seed=1), seed=1)
    for subjects in 8, 40, 200:
        records, start = family.simulate(subjects=subjects, trips=4, steps=250, seed=1), time.process_time()
        fit = family.fit(records, seed=1, **SETTINGS)
        seconds, steps = time.process_time() - start, fit.idata["sample_stats"]["n_steps"].mean().item()
        yield {"subjects": subjects, "seconds": seconds, "each": seconds / subjects, "steps in a draw": steps}


if __name__ == "__main__":
    chosen = sys.argv[1:] or [*CASES, "growth"]
    if rows := [compare(case) for case in chosen if case != "growth" and SHARED.is_dir()]:
        print_table("Effective samples per second (least bulk ESS)", rows)
    if "growth" in chosen:
        print_table("Processor seconds of a fit", list(growth()))
