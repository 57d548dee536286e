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
from scipy.special import expit, logsumexp, softmax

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


TRIPS, STEPS, MOVES = (
    np.array([1, 0, 1, 0, 1, 1]),
    np.array([9, 0, 1, 5, 1, 10]),
    np.array([2, 1, 0, 1, 0, 0]),
)
MATRICES, STARTS = np.array([STICKY, STICKY[::-1], [[0.5, 0.5], [0, 1]]]), np.array([[0.2, 0.8], [0.9, 0.1]])
# The rows by trip and step, and the gap before each.
ORDER, GAPS = [2, 4, 0, 5, 1, 3], [-1, 0, 8, 1, -1, 5]


@pytest.mark.parametrize("as_data", [False, True])
@pytest.mark.parametrize("start", ["numbered", "labelled", "stationary"])
def test_varying_transitions_and_starts_agree_with_enumeration(start, as_data):
    with pm.Model() as model:
        bm.HiddenMarkov(
            "y",
            MATRICES,
            pm.Poisson.dist(RATES),
            "stationary" if start == "stationary" else STARTS,
            trip=np.array(["a", "b"])[TRIPS] if start == "labelled" else TRIPS,
            step=STEPS,
            transition_index=pm.Data("k", MOVES) if as_data else MOVES,
            observed=COUNTS,
        )
    initial, first = {
        "numbered": (STARTS, TRIPS),
        "labelled": (STARTS, 1 - TRIPS),
        "stationary": (np.linalg.matrix_power(MATRICES, 200)[:, 0], MOVES),
    }[start]
    weights = all_paths(initial, MATRICES, poisson(), ORDER, GAPS, MOVES[ORDER], first[ORDER])[1]
    assert log_likelihood(model) == pytest.approx(logsumexp(weights))


@pytest.mark.parametrize("as_data", [False, True])
def test_the_gradient_by_a_transition_for_each_row_agrees_with_finite_differences(as_data):
    with pm.Model() as model:
        stay, first = pt.split(pt.sigmoid(pm.Flat("x", shape=14)), [12, 2], n_splits=2)
        transition = pt.where(np.eye(2), stay.reshape((6, 2, 1)), 1 - stay.reshape((6, 2, 1)))
        trip = pm.Data("trip", TRIPS) if as_data else TRIPS
        initial, emission = pt.stack([first, 1 - first], axis=1), pm.Poisson.dist(RATES)
        bm.HiddenMarkov(
            "y", transition, emission, initial, trip=trip, transition_index=range(6), observed=COUNTS
        )

    def by_enumeration(x):
        stay, first = np.split(expit(x), [12])
        moves = np.where(np.eye(2), stay.reshape(6, 2, 1), 1 - stay.reshape(6, 2, 1))
        order, gaps = [0, 2, 4, 5, 1, 3], [-1, 1, 1, 1, -1, 1]
        return logsumexp(
            all_paths(np.c_[first, 1 - first], moves, poisson(), order, gaps, order, TRIPS[order])[1]
        )

    point = np.random.default_rng(1).normal(size=14)
    gradient = model.compile_dlogp(mode=PLAIN)({"x": point})
    assert gradient == pytest.approx(optimize.approx_fprime(point, by_enumeration), abs=1e-5)


@pytest.mark.parametrize("form", ["dict", "table", "shared"])
def test_streams_have_blanks_of_their_own(form):
    streams = {"echo": [0.3, None, None, 2.0, 1.1, None], "fish": [0, 7, None, None, 7, 0]}
    table = pd.DataFrame(streams)
    observed = {
        "dict": streams,
        "table": table,
        "shared": pytensor.shared(table[["fish", "echo"]].to_numpy()),
    }
    with pm.Model() as model:
        emission = {"fish": pm.Poisson.dist(RATES_BY_SITE), "echo": [pm.Normal.dist(), pm.Gamma.dist(2, 1)]}
        bm.HiddenMarkov("y", STICKY, emission, trip=TRIPS, step=STEPS, index=SITES, observed=observed[form])
    fish = stats.poisson.logpmf(table[["fish"]], RATES_BY_SITE[SITES])
    echo = np.c_[stats.norm.logpdf(table["echo"]), stats.gamma.logpdf(table["echo"], 2)]
    assert log_likelihood(model) == enumerated(np.nan_to_num(fish) + np.nan_to_num(echo), ORDER, GAPS)


def test_a_discrete_state_cannot_give_a_fraction():
    with pm.Model() as model:
        bm.HiddenMarkov("y", STICKY, [pm.DiracDelta.dist(0), pm.Exponential.dist(1)], observed=[0.5])
    assert log_likelihood(model) == pytest.approx(np.log(0.5) - 0.5)


def test_predictive_draws_follow_each_trips_start_moves_and_streams():
    trip, step = np.tile(np.arange(3000), 2), np.repeat([0, 2], 3000)
    initial, kind = np.eye(2)[np.arange(3000) % 2], trip % 3
    with pm.Model():
        rise = pm.Normal("rise", 100, 1)
        emission = {
            "a": pm.Normal.dist([0, rise]),
            "b": pm.Normal.dist(np.c_[[0, 10, 20], [30, 40, 50]], 0.1),
        }
        timing = {"trip": trip, "step": step, "transition_index": kind, "index": kind}
        bm.HiddenMarkov("y", MATRICES, emission, initial, **timing, observed=np.zeros((6000, 2)))
        prior = pm.sample_prior_predictive(2, random_seed=1, compile_kwargs={"mode": PLAIN})
        later = pm.sample_posterior_predictive(
            prior.prior.to_dataset()[["rise"]],
            random_seed=1,
            compile_kwargs={"mode": PLAIN},
            progressbar=False,
        )
    for drawn in prior.prior_predictive["y"][0, 0], later.posterior_predictive["y"][0, 1]:
        first, second = drawn.to_numpy().T
        state = first > 50
        assert second - 10 * kind - 30 * state == pytest.approx(np.zeros(6000), abs=0.6)
        assert len(set(second)) == 6000 and (state[:3000] == np.arange(3000) % 2).all()
        expected = np.linalg.matrix_power(MATRICES, 2)[np.arange(6) % 3, np.arange(6) % 2, 1]
        assert state[3000:].reshape(-1, 6).mean(axis=0) == pytest.approx(expected, abs=0.08)


def test_an_index_that_is_set_out_of_range_later_is_named():
    with pm.Model() as model:
        bm.HiddenMarkov(
            "y", MATRICES, pm.Poisson.dist(RATES), transition_index=pm.Data("k", MOVES), observed=COUNTS
        )
        pm.set_data({"k": MOVES - 1})
    with pytest.raises(bm.InputError, match="transition_index is out of range"):
        log_likelihood(model)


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
        ({"transition": MATRICES}, "with transition_index"),
        ({"transition": MATRICES, "transition_index": MOVES + 1}, "transition_index is 3 in row 0.* 0 to 2"),
        ({"transition": MATRICES, "transition_index": MOVES - 1}, "transition_index is -1 in row 2"),
        ({"transition": MATRICES, "transition_index": [0, 1]}, "differ in their rows"),
        ({"transition": 2 * MATRICES, "transition_index": MOVES}, "matrix 0"),
        ({"initial": STARTS, "trip": SITES}, "one for each trip: 3"),
        ({"emission": {"fish": pm.Poisson.dist(RATES)}, "observed": {"fsh": COUNTS}}, "no 'fish'"),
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
