"""Planning, comparison and the value of information, against the time that PyMC `scan` samples the same records.

    python -m benchmarks.decisions [mice_80_20] [kuskokwim] [stages] [--draws N]

Each task works on 1,000 draws and 100 steps, in a warm process. `--draws` shortens the peer's four chains.
"stages" plans a run of 15 levels for 200 days of its season, and for as many copies of its middle day.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.stats import nbinom

import bayesmdp as bm
from benchmarks.count_peers import LakePeer, pymc_model
from benchmarks.peers import run_nutpie, sample_scan
from benchmarks.timing import SHARED, print_table, timed

STEPS = 100
PEERS = {
    "mice_80_20": sample_scan,
    "kuskokwim": lambda table, **sizes: run_nutpie(
        pymc_model(LakePeer(table)), ["p_stay"], low_rank=True, **sizes
    ),
}


def five_policies(ensemble):
    thresholds = {share: bm.Threshold(share / ensemble.n_actions) for share in (0.4, 0.6, 0.8)}
    return bm.compare({"stay": bm.Stay(), "random": bm.RandomPolicy(), **thresholds}, ensemble, STEPS).table


def decide(ensemble):
    """What `analyze` does with a fit, with all the draws in each part."""
    plan, rule = bm.solve(ensemble, horizon=STEPS), bm.best_threshold(ensemble, STEPS)
    policies = {
        "stay": bm.Stay(),
        "best threshold": rule,
        "plan for the mean": plan.mean_plan,
        "optimal": plan,
    }
    comparison = bm.compare(policies, ensemble, STEPS)
    returns = comparison.returns.sel(policy="optimal")
    return comparison.table, bm.value_of_information(
        ensemble, STEPS, policy=plan, returns=returns, gap=plan.gap
    )


def measure(case, draws):
    path = SHARED / "data" / f"{case}.csv"
    fit = bm.Lake().fit(path, seed=1)
    ensemble = fit.ensemble()
    sampled, scan = PEERS[case](pd.read_csv(path), draws=draws, tune=min(draws, 400))
    ours = fit.parameters()["p_stay"]
    print(f"\np_stay: {ours.mean():.4f} (sd {ours.std():.4f}), and by scan {np.mean(sampled['p_stay']):.4f}")
    tasks = {
        "compare five policies": lambda: five_policies(ensemble),
        "plan, compare, perfect information": lambda: decide(ensemble),
    }
    if ensemble.n_actions == 2:
        tasks["solve each draw"] = lambda: bm.solve_each(ensemble, horizon=STEPS)
    rows = []
    for task, call in tasks.items():
        seconds, _ = timed(call, repeats=2, budget=30)
        rows.append(
            {"task": task, "seconds": seconds, "scan, seconds": scan, "share of scan": seconds / scan}
        )
    print_table(case, rows)


def seasonal_run(days=200, levels=15, draws=200):
    """A log level that drifts, and negative-binomial catches that peak in mid-season. Fishing costs 6."""
    rng, level, edges = np.random.default_rng(0), np.linspace(-2, 2, levels), [0, 2, 5, 10, 20]
    persistence, peak = rng.normal(0.935, 0.01, (draws, 1, 1)), rng.lognormal(2, 0.15, (draws, 1))
    moves = np.exp(-0.5 * ((level - persistence * level[:, None]) / 0.3) ** 2)
    moves /= moves.sum(axis=2, keepdims=True)
    first = bm.Ensemble.from_arrays(
        np.stack([moves] * 2, axis=2),
        np.zeros((draws, levels, 2)),
        observation=np.full((2, levels, 6), 1 / 6),
    )

    def on(day):
        mean = peak * np.exp(level - 2 * (2 * day / days - 1) ** 2)
        seen, reward = np.zeros(first.observation.shape), np.zeros(first.reward.shape)
        seen[:, 0] = np.diff(nbinom.cdf(edges, 2, 2 / (2 + mean[..., None])), prepend=0, append=1)
        seen[:, 1, :, 0], reward[..., 0] = 1, np.einsum("dst,dt->ds", moves, mean) - 6
        return first.replace(observation=seen, reward=reward)

    return bm.Stages(map(on, range(days)))


def stages():
    seasonal = seasonal_run()
    rows = []
    for name, ensemble in ("one stage", seasonal.at(100)), ("200 stages", seasonal):
        seconds, plan = timed(lambda: bm.solve(ensemble, horizon=200), repeats=2, budget=30)  # noqa: B023
        rows.append(
            {"problem": name, "seconds": seconds, "representatives": len(plan.weights), "gap": plan.gap}
        )
    print_table(f"{len(seasonal)} draws of {seasonal.n_states} levels", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*PEERS, "stages"])
    parser.add_argument("--draws", type=int, default=1000)
    arguments = parser.parse_args()
    if not SHARED.is_dir():
        parser.exit(message="Skipped: ../shared is absent.\n")
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    for name in arguments.cases:
        stages() if name == "stages" else measure(name, arguments.draws)
