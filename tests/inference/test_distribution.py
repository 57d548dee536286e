"""`HiddenMarkov`. Most graphs run in PyTensor's Python mode, which needs no compiling."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

import bayesmdp as bm
from tests.filtering.enumeration import all_paths

PLAIN = pytensor.compile.Mode("py", "fast_compile")
EVEN, STICKY, RATES = np.full(2, 0.5), np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([1.0, 6.0])
COUNTS, SITES = np.array([0, 7, 5, 1, 7, 0]), np.array([0, 1, 2, 1, 0, 0])
RATES_BY_SITE = np.outer([1, 2, 0.5], RATES)
EARTHQUAKES = Path(__file__).parents[2] / "models" / "earthquakes.py"


def log_likelihood(model):
    return model.compile_fn(model.datalogp, mode=PLAIN)({})


def enumerated(log_emission, index=range(6), gap=(-1, 1, 1, 1, 1, 1), initial=EVEN):
    return pytest.approx(logsumexp(all_paths(initial, STICKY, log_emission, index, gap)[1]))


def poisson(rates=RATES):
    return stats.poisson.logpmf(COUNTS[:, None], rates)


PAIRS = np.stack([COUNTS, SITES], axis=1).astype(float)
EMISSIONS = {
    "shared": (lambda: {"emission": pm.Poisson.dist(RATES)}, poisson()),
    "by row": (lambda: {"emission": pm.Poisson.dist(RATES_BY_SITE[SITES])}, poisson(RATES_BY_SITE[SITES])),
    "indexed": (
        lambda: {"emission": pm.Poisson.dist(RATES_BY_SITE), "index": SITES},
        poisson(RATES_BY_SITE[SITES]),
    ),
    "listed": (
        lambda: {
            "emission": [pm.Poisson.dist(RATES_BY_SITE[:, 0]), pm.Binomial.dist(6, 0.5)],
            "index": SITES,
        },
        np.stack([poisson(RATES_BY_SITE[SITES])[:, 0], stats.binom.logpmf(COUNTS, 6, 0.5)], axis=1),
    ),
    "vectors": (
        lambda: {"emission": pm.MvNormal.dist(np.outer(RATES, [1, 1]), np.eye(2)), "observed": PAIRS},
        stats.norm.logpdf(PAIRS[:, None], RATES[:, None]).sum(axis=2),
    ),
}


@pytest.mark.parametrize("kind", EMISSIONS)
@pytest.mark.parametrize("as_data", [False, True])
def test_each_kind_of_emission_agrees_with_enumeration(kind, as_data):
    make, log_emission = EMISSIONS[kind]
    with pm.Model() as model:
        given = {"observed": COUNTS} | make()
        if as_data:
            given["observed"] = pm.Data("values", given["observed"])
        variable = bm.HiddenMarkov("y", STICKY, **given)
    assert log_likelihood(model) == enumerated(log_emission)
    shape = PAIRS.shape if kind == "vectors" else (6,)
    assert pm.draw(variable, random_seed=1, mode=PLAIN).shape == shape
    assert pm.distributions.distribution.support_point(variable).eval(mode=PLAIN).shape == shape


def test_trips_gaps_shared_steps_and_blanks():
    observed = pd.Series([0, 7, None, 1, 7, 0], dtype="Int64")
    with pm.Model() as model:
        timing = {"trip": list("ababaa"), "step": [9, 0, 1, 5, 1, 10]}
        bm.HiddenMarkov("y", STICKY, pm.Poisson.dist(RATES), "stationary", **timing, observed=observed)
        imagined = pm.sample_prior_predictive(3, random_seed=1, compile_kwargs={"mode": PLAIN})
    assert not model.free_RVs and "HiddenMarkov" in model.str_repr()
    assert imagined.prior_predictive["y"].shape == (1, 3, 6)
    assert np.isnan(imagined.observed_data["y"][2])
    expected = enumerated(poisson(), [-1, 4, 0, 5, 1, 3], [-1, 0, 8, 1, -1, 5], np.array([0.75, 0.25]))
    assert log_likelihood(model) == expected


def test_one_function_serves_data_of_another_length():
    with pm.Model() as model:
        counts, trip = pm.Data("counts", COUNTS[:3]), pm.Data("trip", np.zeros(3, int))
        bm.HiddenMarkov("y", STICKY, pm.Poisson.dist(RATES), trip=trip, observed=counts)
        function = model.compile_fn(model.datalogp, mode=PLAIN)
        pm.set_data({"counts": COUNTS, "trip": [4, 2, 4, 2, 2, 2]})
    assert function({}) == enumerated(poisson(), [0, 2, 1, 3, 4, 5], [-1, 1, -1, 1, 1, 1])


def test_draws_follow_the_chain_and_the_emission():
    trip, step = np.tile(np.arange(4000), 3), np.repeat([0, 1, 3], 4000)
    emission = pm.Normal.dist([0, 100], 1)
    variable = bm.HiddenMarkov.dist(STICKY, emission, [0, 1], trip=trip, step=step)
    first, second = pm.draw(variable, draws=2, random_seed=1, mode=PLAIN)
    high = first.reshape(3, -1) > 50
    assert high.mean(axis=1) == pytest.approx([1, 0.7, np.linalg.matrix_power(STICKY, 3)[1, 1]], abs=0.025)
    assert (first - 100 * high.ravel()).std() == pytest.approx(1, abs=0.03)
    assert not np.array_equal(first > 50, second > 50)


def test_rows_that_are_not_distributions_have_no_density():
    with pm.Model() as model:
        stay = pm.Flat("stay")
        bm.HiddenMarkov("y", pt.stack([[stay, 0.1], [0.3, 0.7]]), pm.Poisson.dist(RATES), observed=COUNTS)
    logp = model.compile_logp(mode=PLAIN)
    assert (logp({"stay": 0.9}), logp({"stay": 0.95})) == (enumerated(poisson()), -np.inf)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": [[0.9, 0.2], [0.3, 0.7]]}, "state 0 sum to 1.1"),
        ({"transition": EVEN}, "next state"),
        ({"initial": [1, 0, 0]}, "has 2 states"),
        ({"initial": "even"}, "'stationary'"),
        ({"emission": pm.Poisson.dist([1, 2, 3])}, "With 2 states"),
        ({"emission": RATES}, "unnamed PyMC distribution"),
        ({"emission": pm.Poisson.dist(RATES_BY_SITE)}, "differ in their rows"),
        ({"emission": pm.Poisson.dist(RATES_BY_SITE), "index": SITES + 1}, "from 0 to 2"),
        ({"index": SITES}, "needs a row axis"),
        ({"observed": COUNTS + 0.5}, "Row 0 of observed is not a whole number"),
        ({"trip": [1, 2]}, "each of the 6 rows"),
    ],
)
def test_mistakes_are_named(change, message):
    with pm.Model(), pytest.raises(bm.InputError, match=message):
        bm.HiddenMarkov(
            "y", **{"transition": STICKY, "emission": pm.Poisson.dist(RATES), "observed": COUNTS} | change
        )


def earthquakes(shared, states):
    table = pd.read_csv(shared / "data" / "earthquakes.csv")
    return runpy.run_path(str(EARTHQUAKES))["earthquake_model"](table, states)


@pytest.mark.parametrize(("states", "expected"), [(2, -342.3183), (3, -329.4603)])
def test_the_earthquakes_reach_the_published_likelihood(shared, states, expected):
    model = earthquakes(shared, states)
    total, values = model.datalogp, model.value_vars
    function = pytensor.function(values, [total, *pt.grad(total, values)], mode=PLAIN)

    def descent(point):
        value, *gradient = function(point[:states], point[states:].reshape(states, -1))
        return -value, -np.concatenate(gradient, axis=None)

    log_moves = np.log(softmax(3 * np.eye(states), axis=1))
    start = np.r_[2.6, np.full(states - 1, 2), (log_moves - log_moves.mean(1, keepdims=True))[:, :-1].ravel()]
    slopes = optimize.approx_fprime(start, lambda point: descent(point)[0])
    assert descent(start)[1] == pytest.approx(slopes, abs=1e-3)
    assert -optimize.minimize(descent, start, jac=True).fun == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_pymc_samples_the_earthquakes_and_predicts_them(shared):
    with earthquakes(shared, 2):
        idata = pm.sample(500, tune=500, chains=2, random_seed=1, progressbar=False)
        pm.sample_posterior_predictive(idata, extend_inferencedata=True, random_seed=1, progressbar=False)
        pm.compute_log_likelihood(idata, progressbar=False)
    assert idata.posterior["rate"].mean(["chain", "draw"]).to_numpy() == pytest.approx([15.47, 26.13], abs=1)
    assert idata.posterior_predictive["count"].dims == ("chain", "draw", "year")
    assert idata.posterior_predictive["count"].mean() == pytest.approx(
        idata.observed_data["count"].mean(), abs=1.5
    )
    assert -347 < idata.log_likelihood["count"].mean() < -342.3
