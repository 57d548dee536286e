import arviz as az
import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.checks.forecasts import check_forecasts
from bayesmdp.checks.hidden_state import plain_fit_instead
from bayesmdp.checks.priors import check_prior_sensitivity
from bayesmdp.inference.posterior import Posterior
from tests.examples import lake

LAKE = {"p_stay": 0.95, "p_high": 0.6, "p_low": 0.1}


@pytest.fixture(scope="module")
def without_school(lake_analysis):
    fit = lake_analysis.fit
    return fit.family.without_hidden_state().fit(fit.records, seed=1)


def failed(checks):
    return {check.name for check in checks if not check.passed}


def test_a_true_model_passes_the_thorough_checks(lake_analysis):
    checks = bm.check(lake_analysis.fit, thorough=True, seed=1)
    assert {"prior predictive", "cross-validation", "hidden state", "streaks"} <= {one.name for one in checks}
    assert failed(checks) == set()


def test_a_constant_rate_misses_the_streaks(without_school):
    assert "streaks" in failed(check_forecasts(without_school, seed=1))


def test_a_log_without_its_blank_trips_is_noticed():
    records = bm.Lake().simulate(p_stay=0.9, p_high=0.3, p_low=0.05, trips=1500, steps=5, seed=1)
    lucky = records.subset(records.table.groupby("trip")["catch"].transform("sum") > 0)
    assert "blank trips" not in failed(check_forecasts(bm.Lake().fit(records, seed=1), seed=1))
    assert "blank trips" in failed(check_forecasts(bm.Lake().fit(lucky, seed=1), seed=1))


def test_priors_that_rule_out_the_records_are_noticed(lake_analysis):
    family = bm.Lake(priors={"p_high": "Beta(900, 100)", "p_low": "Beta(700, 300)"})
    assert not bm.check_prior_predictive(family, lake_analysis.fit.records, draws=40, seed=1).passed


def test_the_pull_of_a_prior_predicts_a_refit_with_more_weight_on_it(lake_analysis):
    records = lake_analysis.fit.records
    lighter, fit, heavier = (
        bm.Lake(priors={"p_high": f"Beta({1 + 400 * w}, {1 + 200 * w})"}).fit(records, seed=1)
        for w in (0.7, 1, 1.3)
    )
    shift = heavier.parameters()["p_high"].mean() - lighter.parameters()["p_high"].mean()
    check = check_prior_sensitivity(fit, seed=1)
    assert not check.passed
    assert shift / fit.parameters()["p_high"].std() == pytest.approx(
        0.6 * check.table["pull"]["p_high"], rel=0.2
    )


def test_each_trips_log_likelihood_is_the_filters(lake_analysis):
    fit = lake_analysis.fit
    idata = bm.with_log_likelihood(fit)
    trip = fit.records.table[fit.records.table["trip"] == idata["log_likelihood"]["trip"].item(3)]
    problem = lake(*(fit.parameters()[name][0] for name in LAKE))
    expected = bm.forward_filter(problem, trip["site"].cat.codes, trip["catch"].astype(int)).log_likelihood
    assert idata["log_likelihood"]["catch"][0, 0, 3] == pytest.approx(expected)


def test_leaving_trips_out_agrees_with_arviz(lake_analysis, without_school):
    fits = {"school": lake_analysis.fit, "none": without_school}
    result = bm.cross_validate(fits)
    theirs = az.compare({name: bm.with_log_likelihood(fit) for name, fit in fits.items()}, round_to="none")
    assert (result.left_out, list(result.table.index)) == ("trips", ["school", "none"])
    np.testing.assert_allclose(result.table["elpd"], theirs["elpd"])
    np.testing.assert_allclose(result.table["error"], theirs["dse"])


def test_one_long_trip_leaves_the_future_out():
    records = bm.Lake().simulate(**LAKE, trips=1, steps=1000, seed=1)
    fit = bm.Lake().fit(records, seed=1)
    result = bm.cross_validate({"school": fit}, seed=1)
    actions, catches = records.table["site"].cat.codes, records.table["catch"].astype(int)
    whole, half = (
        bm.forward_filter(lake(**LAKE), actions[:n], catches[:n]).log_likelihood for n in (1000, 500)
    )
    assert result.left_out == "future"
    assert result.table["elpd"]["school"] == pytest.approx(whole - half, abs=6)


def test_a_failed_fit_stands_only_if_there_is_a_school(lake_analysis):
    def failure(fit):
        error = bm.SamplingError("poor mixing")
        error.posterior = Posterior(fit.idata, fit.diagnosis, fit.peaks)
        return error, fit.family, fit.records, 1

    with pytest.raises(bm.SamplingError, match="poor mixing"):
        plain_fit_instead(*failure(lake_analysis.fit))
    flat = bm.Lake().simulate(p_stay=0.9, p_high=0.3001, p_low=0.3, trips=10, steps=100, seed=1)
    assert bm.analyze(plain_fit_instead(*failure(bm.Lake().fit(flat, seed=1)))).recommended == "stay"


def test_calibration_passes_a_right_model_and_fails_a_wrong_one(monkeypatch):
    family = bm.Lake(priors={"p_stay": "Beta(18, 2)", "p_high": "Beta(12, 8)", "p_low": "Beta(2, 12)"})
    records = family.simulate(**LAKE, trips=4, steps=100, seed=1)
    right = bm.calibrate(family, records, repeats=40, seed=1, chains=2)
    assert right.passed
    assert right.table["coverage"].mean() == pytest.approx(0.9, abs=0.08)

    replicate = bm.Lake.replicate

    def with_fish_lost(self, parameters, records, seed):
        return replicate(self, parameters | {"p_high": 0.75 * parameters["p_high"]}, records, seed)

    monkeypatch.setattr(bm.Lake, "replicate", with_fish_lost)
    assert not bm.calibrate(family, records, repeats=15, seed=1, chains=2).passed
