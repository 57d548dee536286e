import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from bayesmdp.families.catches.distinct_steps import distinct_steps
from bayesmdp.families.catches.emissions import log_emissions, pull_back
from bayesmdp.families.catches.options import KINDS
from bayesmdp.families.catches.special import gamma_remainder
from tests.catch_examples import step_log_probability

LEVEL_OF = np.eye(2, dtype=np.int32)


def random_step(rng, catches, rows, shape=1.5, day_sd=0.6):
    site, effort = rng.integers(2, size=rows), rng.choice([0.5, 1.0, 2.5], rows)
    mean = (0.4 if catches == "caught-or-not" else 3) * effort * rng.gamma(day_sd**-2, day_sd**2)
    catch = rng.poisson(mean * (rng.gamma(shape, 1 / shape, rows) if catches == "negative-binomial" else 1))
    return site, effort, np.minimum(catch, 1 if catches == "caught-or-not" else np.inf)


@given(st.floats(1e-3, 1e4))
def test_the_gamma_remainder_matches_scipy(shape):
    wanted = special.gammaln(shape) - shape * (np.log(shape) - 1), special.digamma(shape) - np.log(shape)
    assert gamma_remainder.py_func(shape) == pytest.approx(wanted, abs=1e-10)


@pytest.mark.parametrize("catches", KINDS)
@pytest.mark.parametrize("rows", [1, 4, 20, 150])
@pytest.mark.parametrize("day_sd", [None, 0.1, 1.0])
def test_a_step_has_scipys_probability(catches, rows, day_sd):
    site, effort, catch = random_step(np.random.default_rng(rows), catches, rows, day_sd=day_sd or 0.1)
    rates, shifts = np.array([1.0, 3.0]) / (7 if catches == "caught-or-not" else 1), np.array([0.2, -0.2])
    steps, _ = distinct_steps(
        np.zeros(rows, int), site, effort, catch, KINDS.index(catches), day_sd is not None
    )
    spreads = np.array([1.5, (day_sd or 1) ** -2])
    table = log_emissions(np.log(rates), shifts, spreads, KINDS.index(catches), LEVEL_OF, *steps)[0]
    means = rates[LEVEL_OF[site]].T * np.exp(shifts[site]) * effort
    wanted = [step_log_probability(catch, mean, catches, 1.5, day_sd) for mean in means]
    assert table[0] == pytest.approx(wanted, abs=1e-9 if day_sd is None else 5e-3 if rows > 20 else 2e-4)


@pytest.mark.parametrize("kind", range(3))
@pytest.mark.parametrize("days", [False, True])
def test_the_gradient_matches_finite_differences(kind, days):
    rng = np.random.default_rng(kind)
    steps, _ = distinct_steps(np.repeat(np.arange(6), 4), *random_step(rng, KINDS[kind], 24), kind, days)
    point, weights = np.array([-1, 0.3, 0.2, -0.1, 1.7, 3]), rng.random((len(steps.constant), 2))

    def run(point):
        return log_emissions(*point.reshape(3, 2), kind, LEVEL_OF, *steps)

    gradient = pull_back(weights, *run(point)[1:], point[:2], LEVEL_OF, steps.step_of, steps.case)
    wanted = [(weights * (run(point + h)[0] - run(point - h)[0])).sum() / 2e-5 for h in 1e-5 * np.eye(6)]
    assert np.concatenate(gradient) == pytest.approx(wanted, abs=1e-4)


def test_huge_shapes_give_the_poisson_on_an_average_day():
    rows = random_step(np.random.default_rng(1), "poisson", 5)
    tables = [
        log_emissions(
            np.zeros(2),
            np.zeros(2),
            spreads,
            kind,
            LEVEL_OF,
            *distinct_steps(np.zeros(5, int), *rows, kind, days)[0],
        )
        for kind, days, spreads in [(1, False, np.ones(2)), (2, True, np.array([1e8, 1e14]))]
    ]
    assert tables[1][0] == pytest.approx(tables[0][0], abs=1e-5)


@pytest.mark.parametrize("shape", [1e6, 1e12, 1e20, 1e40])
def test_a_huge_shape_does_not_excuse_a_huge_rate(shape):
    steps, _ = distinct_steps(np.zeros(1, int), np.zeros(1, int), np.ones(1), np.array([3.0]), 2, False)
    rate = shape**0.25
    table = log_emissions(np.log([rate, rate]), np.zeros(2), np.array([shape, 1]), 2, LEVEL_OF, *steps)[0]
    assert table[0] == pytest.approx(3 * np.log(rate) - rate - np.log(6), rel=1e-4)


def test_steps_with_the_same_rows_are_steps_once():
    step, site = np.array([0, 0, 1, 1, 2, 2, 3]), np.array([0, 1, 1, 0, 0, 1, 0])
    steps, index = distinct_steps(step, site, np.ones(7), np.array([2.0, 0, 0, 2, 0, 2, 2]), 1, False)
    assert index[0] == index[1]
    assert len(set(index)) == len(steps.constant) == 3
