"""A stock's fit, beside the same model written plainly in PyMC and NumPyro.

python -m benchmarks.stock [albacore hake swordfish bigeye lobster ...]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from arviz import ess
from pymc.distributions.transforms import Interval

import bayesmdp as bm
from bayesmdp.core.parallel import thread_count
from bayesmdp.study.study_file import read_study
from benchmarks.timing import ROOT, SEEDS, SHARED, print_table, timed
from tests.stock_examples import real_records

CHAINS, TUNE, DRAWS = 4, 400, 1000
COMPARED = ("r", "K", "q", "process_variance", "observation_variance", "msy", "depletion")


def plain_model(family, series, parameter, potential, keep, latent, math):
    """Schaefer's model with the log depletions as parameters, and the usual floor under the stock."""
    count, (year, index) = len(series.names), np.nonzero(series.seen)
    values = family.fixed | {
        name: parameter(name, prior, (count,) if name in ("q", "observation_variance") else ())
        for name, prior in family.priors.items()
    }
    path = latent(len(series.years) + 1)
    before = math.exp(path[:-1])
    change = values["r"] * (1 - before)
    left = before * (1 + math.maximum(change, 0)) / (1 - math.minimum(change, 0)) - series.catch / values["K"]

    def log_normal(error, variance):
        return (-(error**2 / variance + math.log(variance)) / 2).sum()

    first = log_normal(path[0] - math.log(values["initial_depletion"]), values["process_variance"])
    potential(
        "process",
        first + log_normal(path[1:] - math.log(math.maximum(left, 1e-3)), values["process_variance"]),
    )
    late = series.time[series.seen]
    measured = (1 - late) * path[year] + late * path[year + (late > 0)] if late.any() else path[year]
    errors = np.log(series.index[series.seen]) - math.log(values["q"] * values["K"])[index] - measured
    potential(
        "indices", log_normal(errors, values["observation_variance"][index] + series.variance[series.seen])
    )
    keep("msy", values["r"] * values["K"] / 4)
    keep("depletion", math.exp(path[-1]))


def pymc_samplers(family, series):
    def parameter(name, prior, shape):
        bounds = Interval(prior.lower, prior.upper if np.isfinite(prior.upper) else None)
        middle = np.full(shape, np.median(prior.draw(np.random.default_rng(0), 1000)))
        kind = getattr(pm, prior.distribution)
        return kind(name, *prior.values, shape=shape, default_transform=bounds, initval=middle)

    with pm.Model() as model:
        plain_model(
            family, series, parameter, pm.Potential, pm.Deterministic, lambda n: pm.Flat("path", shape=n), pt
        )
    compiled = nutpie.compile_pymc_model(model)

    def sampler(adaptation, seed):
        settings = {"chains": CHAINS, "tune": TUNE, "draws": DRAWS, "seed": seed, "progress_bar": False}
        trace = nutpie.sample(compiled, adaptation=adaptation, **settings)
        return {k: trace.posterior[k].to_numpy() for k in COMPARED}, int(
            trace.sample_stats["diverging"].sum()
        )

    return {"PyMC": partial(sampler, "diag"), "PyMC, low rank": partial(sampler, "low_rank")}


def numpyro_sampler(family, series):
    numpyro.enable_x64()

    def parameter(name, prior, shape):
        limits = dist.constraints
        support = limits.interval(prior.lower, prior.upper) if np.isfinite(prior.upper) else limits.positive
        value = numpyro.sample(name, dist.ImproperUniform(support, (), shape))
        numpyro.factor(
            f"{name}_prior", getattr(dist, prior.distribution)(*prior.values).log_prob(value).sum()
        )
        return value

    def model():
        def latent(length):
            return numpyro.sample("path", dist.ImproperUniform(dist.constraints.real, (), (length,)))

        plain_model(family, series, parameter, numpyro.factor, numpyro.deterministic, latent, jax.numpy)

    size = np.median(family.priors["K"].draw(np.random.default_rng(0), 1000))
    start = numpyro.infer.init_to_value(values={"K": size, "q": np.exp(series.typical_log_index) / size})
    kernel = numpyro.infer.NUTS(model, dense_mass=True, init_strategy=start)
    chain = jax.jit(lambda key: _numpyro_chain(kernel, key))

    def sampler(seed):
        with ThreadPoolExecutor(thread_count()) as pool:
            runs = list(
                pool.map(
                    lambda key: jax.device_get(chain(key)), jax.random.split(jax.random.key(seed), CHAINS)
                )
            )
        return {k: np.stack([run[0][k] for run in runs]) for k in COMPARED}, int(sum(run[1] for run in runs))

    return sampler


def _numpyro_chain(kernel, key):
    """A whole chain under `jit`, so that a second call compiles nothing."""
    run = numpyro.infer.MCMC(kernel, num_warmup=TUNE, num_samples=DRAWS, progress_bar=False)
    run.run(key)
    return run.get_samples(), run.get_extra_fields()["diverging"].sum()


def least_ess(draws):
    return min(
        float(ess(column)) for values in draws.values() for column in np.moveaxis(np.atleast_3d(values), 2, 0)
    )


def figures(sampler, seed):
    seconds, (draws, divergences) = timed(lambda: sampler(seed), repeats=1)
    effective = least_ess(draws)
    medians = {k: np.median(draws[k]) for k in ("r", "K", "msy", "depletion")}
    return {
        "seconds": seconds,
        "ESS": effective,
        "ESS/s": effective / seconds,
        "divergences": divergences,
    } | medians


def case(name):
    if name == "simulated":
        return bm.Stock(), bm.Stock().simulate(
            years=50, r=0.45, K=7e6, q=3e-7, observation_variance=0.04, seed=2027
        )
    family = (
        read_study(ROOT / "models/albacore.toml").built_family("stock") if name == "albacore" else bm.Stock()
    )
    return family, real_records(SHARED, name)


def prepared(name):
    """A function that times one stock, with everything compiled."""
    family, records = case(name)
    family = family.settled(records)
    series = family.series(records)
    peers = pymc_samplers(family, series)
    peers["NumPyro"] = numpyro_sampler(family, series)
    peers["NumPyro"](0)
    family.fit(records, seed=1)

    def ours(seed):
        again = family.fit(records, seed=seed)
        return {k: again.idata["posterior"][k].to_numpy() for k in COMPARED}, again.diagnosis["divergences"]

    def measure():
        samplers = {"bayesmdp": ours} | peers
        runs = [{"sampler": by} | figures(run, seed) for seed in SEEDS for by, run in samplers.items()]
        rows = pd.DataFrame(runs).groupby("sampler", sort=False, as_index=False).median().to_dict("records")
        best = max(rows[1:], key=lambda row: row["ESS/s"])
        if abs(best["msy"] / rows[0]["msy"] - 1) > 0.1:
            raise RuntimeError(f"The samplers disagree on {name}: {rows}")
        print_table(
            f"{name}: {rows[0]['ESS/s'] / best['ESS/s']:.1f} times the best peer, in medians over {len(SEEDS)} seeds",
            rows,
        )

    return measure


if __name__ == "__main__":
    for stock in sys.argv[1:] or ["albacore", "hake", "swordfish", "bigeye", "lobster", "simulated"]:
        if stock == "simulated" or SHARED.is_dir():
            prepared(stock)()
