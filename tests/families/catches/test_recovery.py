"""Fits of every option. Each new graph costs a compile, so the short forms use the normal approximation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.checks.forecasts import check_forecasts
from bayesmdp.families.catches.approximation import approximated
from tests.catch_examples import layout

MODELS = Path(__file__).resolve().parents[3] / "models"
LAKE = {"p_stay": 0.9, "rate": [1, 4]}
RUN = {"p_stay": [0.9, 0.95], "rate": [1, 5]}
CASES = {
    "chances with effort": (bm.Lake(), 1, {"p_stay": 0.9, "p_high": 0.6, "p_low": 0.15}),
    "chances with days and sites": (
        bm.Lake(site_effects=True),
        6,
        {"p_stay": 0.9, "p_high": 0.7, "p_low": 0.2, "day_sd": 0.6, "site_effect": [0.3, 0, -0.3]},
    ),
    "counts with days and sites": (
        bm.Lake(),
        4,
        LAKE | {"shape": 2, "day_sd": 0.5, "site_effect": [0.3, 0, -0.3]},
    ),
    "movement matrix": (
        bm.Lake(movement="matrix", catches="poisson", site_effects=False, day_effects=False),
        4,
        {"rate": [1, 4], "movement": [[0.9, 0.08, 0.02], [0.05, 0.8, 0.15], [0.1, 0.02, 0.88]]},
    ),
    "three levels": (
        bm.Run(levels=3, catches="poisson", site_effects=False),
        1,
        {"p_stay": [0.9, 0.85, 0.95], "rate": [0.5, 3, 9]},
    ),
    "caught-or-not run": (bm.Run(), 1, {"p_stay": [0.9, 0.95], "rate": [0.1, 0.9]}),
    "formula, season and pooling": (
        bm.Run(formula="depth + gear", season=1, pool="angler", site_effects=False),
        1,
        RUN | {"shape": 3, "effect": [0.1, -0.4, 0.3, 0.2, -0.3], "group_effect": np.linspace(-0.6, 0.6, 8)},
    ),
}


def sampled(family, records):
    return family.fit(records, seed=1)


def approximate(family, records):
    family = family.settled(records)
    return approximated(family, records, 0 * family.design(records).gap, {}).fit(records, 1)


BOTH_WAYS = pytest.mark.parametrize("fitted", [approximate, pytest.param(sampled, marks=pytest.mark.slow)])


@BOTH_WAYS
@pytest.mark.parametrize("name", CASES)
def test_known_parameters_are_recovered(name, fitted):
    family, rows, truth = CASES[name]
    fit = fitted(family, family.simulate(like=layout(1, 6, 160 // min(rows, 2), rows), seed=1, **truth))
    for parameter, wanted in truth.items():
        draws = fit.parameters()[parameter]
        assert (abs(draws.mean(axis=0) - wanted) < 3.5 * draws.std(axis=0)).all(), parameter
        assert (draws.std(axis=0) < 0.25 * np.maximum(np.abs(wanted), 1)).all(), parameter
    assert all(check.passed for check in check_forecasts(fit, seed=1))


@BOTH_WAYS
def test_bounded_priors_hold(fitted):
    priors = {"p_stay": "Uniform(0.5, 0.9)", "p_high": "Uniform(0.1, 0.28)", "p_low": "Uniform(0.12, 0.25)"}
    draws = fitted(bm.Lake(priors=priors), bm.Lake().simulate(seed=1)).parameters()
    assert draws["p_stay"].max() < 0.9
    assert ((draws["p_low"] > 0.12) & (draws["p_low"] < draws["p_high"]) & (draws["p_high"] < 0.28)).all()


def test_short_intervals_cover_the_truth_nine_times_in_ten():
    family, table, covered = (
        bm.Run(catches="negative-binomial"),
        layout(trips=6, steps=60, rows=1, sites="A"),
        [],
    )
    for seed in range(25):
        truth = RUN | {"shape": 4}
        draws = approximate(family, family.simulate(like=table, seed=seed, **truth)).parameters()
        for name, value in truth.items():
            lower, upper = np.quantile(draws[name], [0.05, 0.95], axis=0)
            covered.extend(np.ravel((lower < value) & (value < upper)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "table", "repeats"),
    [
        (bm.Lake(), layout(trips=5, steps=60, rows=1, sites="AB").drop(columns="effort"), 200),
        (bm.Run(catches="negative-binomial"), layout(trips=4, steps=30, rows=1, sites="A"), 100),
        (bm.Lake(catches="negative-binomial"), layout(trips=2, steps=12, rows=4), 60),
    ],
    ids=["lake", "run", "lake of counts"],
)
def test_intervals_cover_the_truth_nine_times_in_ten(family, table, repeats):
    result = bm.calibrate(family, table.assign(catch=1), repeats=repeats, seed=1, chains=2)
    print(result)
    assert result.passed
    assert result.failures <= repeats / 10
    assert result.table["coverage"].mean() == pytest.approx(0.9, abs=0.05)


@BOTH_WAYS
def test_overdispersed_counts_fitted_as_poisson_fail_the_checks(fitted):
    fit = fitted(bm.Run(catches="poisson"), bm.Run().simulate(**RUN, shape=1.5, trips=24, seed=1))
    assert {"zeros", "dispersion"} <= {
        check.name for check in check_forecasts(fit, seed=1) if not check.passed
    }


def test_good_and_bad_days_are_not_taken_for_a_school():
    every_site = pd.MultiIndex.from_product(
        [range(4), range(25), list("ABC"), range(2)], names=["trip", "step", "site", "boat"]
    )
    records = bm.Lake().simulate(
        like=every_site.to_frame(index=False), rate=[3, 3], shape=3, day_sd=0.6, seed=1
    )
    rivals = bm.Lake().rivals(records, seed=1)
    assert rivals.chosen == "regression"
    advice = bm.recommend(rivals.fits[rivals.chosen], switch_cost=0.25).recommendation
    assert advice.comparison.measures.loc[advice.name, "moves"] <= 1


@pytest.mark.slow
def test_the_default_lake_fits_kuskokwim(shared):
    fit = bm.Lake().fit(shared / "data" / "kuskokwim.csv", seed=1)
    assert fit.diagnosis["divergences"] == 0
    assert fit.family.day_effects


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "file"), [("lake", "people"), ("albion", "albion"), ("kuskokwim", "kuskokwim")]
)
def test_the_gallerys_studies_run(shared, study, file):
    analysis = bm.analyze(shared / "data" / f"{file}.csv", model=MODELS / f"{study}.toml")
    print(analysis)
    means = analysis.comparison.table["mean"]
    assert means["optimal"] > means.max() - 0.01 * abs(means.max())
