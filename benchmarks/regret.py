"""How much is lost, against knowing the lake, by planning for the posterior, for the likeliest lake, or not at all.

`python -m benchmarks.regret [LAKES]` draws lakes from the default prior, simulates 1, 5 and 25 trips in each, and
fits them with that prior. Every policy is scored exactly in the true lake.
"""

import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context

import numba
import numpy as np
import pandas as pd
from scipy.optimize import minimize

import bayesmdp as bm
from bayesmdp.core.arrays import interval
from bayesmdp.core.parallel import run_jobs
from bayesmdp.evaluation.scores import score_policies
from benchmarks.timing import print_table

TRIPS, STEPS, COST, DRAWS = (1, 5, 25), 100, 0.25, 256
PARAMETERS = ("p_stay", "p_high", "p_low")
LAKE = bm.Lake(sites=["A", "B"], catches="caught-or-not")


def from_prior(rng, count):
    """`[lake, parameter]`: p_stay is Beta(2, 1), and the two chances are even but ordered."""
    return np.column_stack([rng.beta(2, 1, count), np.sort(rng.random((count, 2)))[:, ::-1]])


def problem(values):
    return LAKE.problem(**dict(zip(PARAMETERS, values, strict=True)), switch_cost=COST)


@numba.njit
def surprise(values, sites, catches):
    """Minus the log-likelihood of casts `[trip, step]`."""
    p_stay, p_high, p_low = values
    total = 0.0
    for trip in range(len(sites)):
        belief, likelihood = 0.5, 1.0
        for site, catch in zip(sites[trip], catches[trip]):  # noqa: B905
            high, low = (p_high, p_low) if catch else (1 - p_high, 1 - p_low)
            first, second = (high, low) if site == 0 else (low, high)
            chance = belief * first + (1 - belief) * second
            belief = 1 - p_stay + (2 * p_stay - 1) * belief * first / chance
            likelihood *= chance
        total -= np.log(likelihood + 1e-300)
    return total


def likeliest(sites, catches, starts):
    """The maximum-likelihood lake, climbed to from the best three of `starts`."""
    best = starts[np.argsort([surprise(start, sites, catches) for start in starts])[:3]]
    peaks = [minimize(surprise, start, (sites, catches), bounds=[(1e-6, 1 - 1e-6)] * 3) for start in best]
    p_stay, *chances = min(peaks, key=lambda peak: peak.fun).x
    return p_stay, max(chances), min(chances)


def case(truth, optimum, casts, trips, seed):
    """One lake with one amount of records: each policy's regret, and whether its interval held its true return."""
    sites, catches = casts.actions[:trips].copy(), casts.observations[:trips].copy()
    table = pd.DataFrame(
        {
            "trip": np.arange(trips).repeat(STEPS),
            "site": np.array(["A", "B"])[sites.ravel()],
            "catch": catches.ravel(),
        }
    )
    fit = LAKE.fit(table, seed=seed)
    draws = fit.ensemble(2 * DRAWS, switch_cost=COST)
    planning, held_out = draws[::2], draws[1::2]
    estimate = problem(likeliest(sites, catches, np.column_stack([draws.parameters[k] for k in PARAMETERS])))
    policies = {
        "solve(ensemble)": bm.solve(planning, horizon=STEPS).policy,
        "plan for the likeliest": bm.solve(estimate, horizon=STEPS).policy,
        "Threshold(0.2)": bm.Threshold(0.2, planning.mean()),
    }
    scored = score_policies(list(policies.values()), bm.Ensemble([truth, *held_out]), STEPS)
    for name, scores in zip(policies, scored, strict=True):
        earned, (lower, upper) = scores.returns[0], interval(scores.returns[1:])
        yield {
            "trips": trips,
            "policy": name,
            "regret": optimum - earned,
            "covered": lower <= earned <= upper,
        }


def study(job):
    """The rows for one lake, or none if a fit was refused."""
    seed, values = job
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    truth = problem(values)
    optimum = bm.solve(truth, horizon=STEPS).lower
    # An angler who knows nothing of this lake collects the records, by the default lake's rule.
    casts = bm.simulate(bm.Threshold(0.3, LAKE.problem()), truth, STEPS, trips=max(TRIPS), seed=seed)
    try:
        return [row | {"lake": seed} for n in TRIPS for row in case(truth, optimum, casts, n, seed)]
    except bm.SamplingError:
        return []


def main(count):
    lakes = enumerate(from_prior(np.random.default_rng(1), count))
    os.environ |= {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as executor:
        studies = run_jobs(study, lakes, executor=executor, label="Lakes")
    results, failed = pd.DataFrame(chain(*studies)), studies.count([])
    summary = results.groupby(["trips", "policy"], sort=False).agg(
        regret=("regret", "mean"), standard_error=("regret", "sem"), covered=("covered", "mean")
    )
    print_table(
        f"Regret in {STEPS} steps, over {count - failed} lakes ({failed} fits failed)", summary.reset_index()
    )
    regrets = results.pivot(index=["trips", "lake"], columns="policy", values="regret")
    gains = (
        (regrets["plan for the likeliest"] - regrets["solve(ensemble)"]).groupby("trips").agg(["mean", "sem"])
    )
    print_table("Gain of solve(ensemble) over the plan for the likeliest lake", gains.reset_index())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 250)
