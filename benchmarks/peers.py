"""The lake as users write it without this package: a PyMC `scan` under nutpie, and NumPyro's `lax.scan`.

Both filter all trips side by side, in plain probabilities with one number for each belief, which is their
fastest form. The prior is flat where `p_low < p_high`.
`python -m benchmarks.peers FILE` is the plain script that only fits.
"""

import os
import sys
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

PARAMETERS = ["p_stay", "p_high", "p_low"]


class Casts(NamedTuple):
    """`[step, trip]`: whether the first site was fished, and the catch. `seen` is False for blanks and padding."""

    at_first: np.ndarray
    catch: np.ndarray
    seen: np.ndarray


def casts_of(table):
    """From a DataFrame with trip, site and catch, and a row for each step."""
    trip, step = pd.factorize(table["trip"])[0], table.groupby("trip", sort=False).cumcount().to_numpy()
    casts = Casts(*np.zeros((3, step.max() + 1, trip.max() + 1), bool))
    casts.at_first[step, trip] = pd.factorize(table["site"])[0] == 0
    casts.catch[step, trip] = table["catch"] > 0
    casts.seen[step, trip] = table["catch"].notna()
    return casts


def _chances(arrays, casts, p_high, p_low):
    """`[step, trip]`: the chance of what was seen, with the school at the first site and at the second."""
    high, low = (arrays.where(casts.seen, arrays.where(casts.catch, p, 1 - p), 1.0) for p in (p_high, p_low))
    return arrays.where(casts.at_first, high, low), arrays.where(casts.at_first, low, high)


def _next_belief(first, second, belief, p_stay):
    """The belief that the school is at the first site, one step on."""
    return 1 - p_stay + (2 * p_stay - 1) * belief * first / (belief * first + (1 - belief) * second)


def _log_likelihood(arrays, first, second, beliefs):
    return arrays.log(beliefs * first + (1 - beliefs) * second).sum()


def chances_in_model(people=0):
    """In a model's context: `p_stay`, partly pooled over any `people`, `p_high` and `p_low`."""
    import pymc as pm

    if people:
        log_odds = pm.Normal("mean", 2, 1.5) + pm.HalfNormal("spread") * pm.Normal("own", shape=people)
    p_stay = (
        pm.Deterministic("p_stay", pm.math.sigmoid(log_odds))
        if people
        else pm.Beta("p_stay", 1, 1, initval=0.9)
    )
    p_high = pm.Beta("p_high", 2, 1)
    return p_stay, p_high, pm.Deterministic("p_low", p_high * pm.Beta("ratio", 1, 1))


def scan_model(table, pooled=False):
    """The lake as a PyMC model with a `scan`. `pooled` gives each trip its own movement."""
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    casts = casts_of(table)
    if casts.seen.shape[1] == 1:
        casts = Casts(*(values[:, 0] for values in casts))
    with pm.Model() as model:
        p_stay, p_high, p_low = chances_in_model(pooled * table["trip"].nunique())
        first, second = _chances(pt, Casts(*(pytensor.shared(values) for values in casts)), p_high, p_low)
        even = pt.full(first.shape[1:], 0.5, dtype="float64")
        later = pytensor.scan(_next_belief, [first[:-1], second[:-1]], [even], [p_stay], return_updates=False)
        pm.Potential("catches", _log_likelihood(pt, first, second, pt.concatenate([even[None], later])))
    return model


def run_nutpie(model, names, low_rank=False, draws=1000, tune=400, chains=4, seed=1):
    """The draws by name, each `[chain, draw, ...]`, and the seconds of sampling, which leave out compiling."""
    import nutpie

    compiled = nutpie.compile_pymc_model(model)
    options = {"adaptation": "low_rank" if low_rank else "diag", "progress_bar": False, "save_warmup": False}
    start = time.perf_counter()
    idata = nutpie.sample(compiled, draws=draws, tune=tune, chains=chains, seed=seed, **options)
    return {name: idata.posterior[name].to_numpy() for name in names}, time.perf_counter() - start


def run_numpyro(model, data, names, start, dense_mass=False, draws=1000, tune=400, chains=4, seed=1):
    """As `run_nutpie`, for `model(data)`. Chains run in parallel. JAX reports the time that it spent compiling."""
    import jax
    import numpyro
    from numpyro.infer import MCMC, NUTS, init_to_value

    numpyro.set_host_device_count(max(chains, os.cpu_count()))
    numpyro.enable_x64()
    compiling = []

    def note_compile(event, seconds, **_):
        if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
            compiling.append(seconds)

    kernel = NUTS(model, init_strategy=init_to_value(values=start), dense_mass=dense_mass)
    sampler = MCMC(kernel, num_warmup=tune, num_samples=draws, num_chains=chains, progress_bar=False)
    jax.monitoring.register_event_duration_secs_listener(note_compile)
    began = time.perf_counter()
    sampler.run(jax.random.key(seed), data)
    samples = {name: np.asarray(sampler.get_samples(group_by_chain=True)[name]) for name in names}
    return samples, time.perf_counter() - began - sum(compiling)


def numpyro_model(casts):
    """The lake as a NumPyro model with a `lax.scan`."""
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro.distributions import Beta

    p_stay, p_high = numpyro.sample("p_stay", Beta(1, 1)), numpyro.sample("p_high", Beta(2, 1))
    p_low = numpyro.deterministic("p_low", p_high * numpyro.sample("ratio", Beta(1, 1)))
    chances = _chances(jnp, casts, p_high, p_low)
    even = jnp.full(casts.seen.shape[1], 0.5)
    _, beliefs = jax.lax.scan(
        lambda belief, seen: (_next_belief(*seen, belief, p_stay), belief), even, chances, unroll=4
    )
    numpyro.factor("catches", _log_likelihood(jnp, *chances, beliefs))


def sample_scan(table, **sizes):
    return run_nutpie(scan_model(table), PARAMETERS, **sizes)


def sample_numpyro(table, **sizes):
    start = {"p_stay": 0.9, "p_high": 0.5, "ratio": 0.5}
    return run_numpyro(numpyro_model, casts_of(table), PARAMETERS, start, **sizes)


if __name__ == "__main__":
    import pymc as pm

    with scan_model(pd.read_csv(sys.argv[1])):
        posterior = pm.sample(chains=4, random_seed=1, progressbar=False).posterior
    print({name: round(float(posterior[name].mean()), 4) for name in PARAMETERS})
