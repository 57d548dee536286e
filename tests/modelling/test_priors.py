import numpy as np
import pymc as pm
import pytest

import bayesmdp as bm
from bayesmdp.modelling.priors import as_priors

WRITTEN = [
    "Beta(20, 2)",
    "Exponential(3)",
    "Gamma(alpha=3, beta=4)",
    "HalfNormal(0.5)",
    "InverseGamma(3, 2)",
    "LogNormal(-1, 0.5)",
    "Normal(0.3, 2, lower=0, upper=1)",
    "Uniform(0.1, 0.95)",
]


def read(given):
    return as_priors({"x": given})["x"]


@pytest.mark.parametrize("text", WRITTEN)
def test_densities_and_draws_are_those_of_pymc(text):
    prior, points = read(text), np.array([0.2, 0.5, 0.9])
    difference = prior.log_density(points) - pm.logp(prior.dist(), points).eval(mode="FAST_COMPILE")
    assert np.ptp(difference) < 1e-9
    chances = np.exp(pm.logcdf(prior.dist(), points).eval(mode="FAST_COMPILE"))
    draws = prior.draw(np.random.default_rng(1), (20_000, 1))
    np.testing.assert_allclose((draws < points).mean(axis=0), chances, atol=0.012)


@pytest.mark.parametrize("text", WRITTEN)
def test_a_prior_reads_back_from_its_own_text(text):
    assert read(repr(read(text))) == read(text)


def test_a_pymc_distribution_keeps_its_rate():
    assert read(pm.Gamma.dist(3, 4)) == bm.Prior("Gamma", 3, 4)


def test_draws_follow_the_truncated_distribution():
    draws = read("Normal(0, 1)").within(0, np.inf).draw(np.random.default_rng(1), 20_000)
    assert draws.min() > 0
    assert draws.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.015)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Beta(2)", "takes alpha and beta"),
        ("Beta(-1, 2)", "alpha must be above zero"),
        ("Betta(1, 2)", "no prior 'Betta'"),
        ("Beta(len('ab'), 2)", "plain numbers"),
        ("Uniform(2, 1)", "allows no value"),
        (0.5, "Write it like"),
    ],
)
def test_a_bad_prior_names_its_fault(text, cause):
    with pytest.raises(bm.InputError, match=cause):
        read(text)
