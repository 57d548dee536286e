"""How much is lost, against knowing the lake, by planning for the posterior, for the likeliest lake, or not at all.

`python -m benchmarks.regret [LAKES]` draws lakes from the default prior, simulates 1, 5 and 25 trips in each, and
fits them with that prior. Every policy is scored exactly in the true lake.
"""

import sys
import warnings

import numba
import numpy as np
import pandas as pd
from scipy.optimize import minimize

import bayesmdp as bm
from bayesmdp.core.arrays import interval
from bayesmdp.core.progress import progress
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
    fit = LAKE.fit(table, seed=seed, draws=500, chains=2)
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


def main(count):
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    lakes = bm.Ensemble(map(problem, from_prior(np.random.default_rng(1), count)))
    optima, rows, failed = bm.solve_each(lakes, horizon=STEPS).value, [], 0
    for seed, truth in enumerate(progress("Lakes", count, lakes)):
        # An angler who knows nothing of this lake collects the records, by the default lake's rule.
        collector = bm.Threshold(0.3, LAKE.problem())
        casts = bm.simulate(collector, truth, STEPS, trips=max(TRIPS), seed=seed)
        try:
            rows += [row | {"lake": seed} for n in TRIPS for row in case(truth, optima[seed], casts, n, seed)]
        except bm.SamplingError:
            failed += 1
    results = pd.DataFrame(rows)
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
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
