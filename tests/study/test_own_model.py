"""Anyone's PyMC model, or posterior, reaches a decision and a report."""

import runpy
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesmdp as bm

MODELS = Path(__file__).parents[2] / "models"


def bet(draw):
    """Win the chance of heads, or a sure 0.3."""
    return bm.MDP([[[1.0], [1.0]]], [[draw["p"], 0.3]], actions=["bet", "keep"])


@pytest.fixture(scope="module")
def coin():
    with pm.Model() as model:
        pm.Binomial("heads", 20, pm.Beta("p", 1, 1), observed=7)
    return bm.fit(model, seed=1)


@pytest.fixture(scope="module")
def pump():
    script = runpy.run_path(str(MODELS / "own_model.py"))
    model, policies = script["pump_model"](script["simulated_log"]()), {"monthly": script["every"](30)}
    return bm.analyze(model, problem=script["pump_problem"], policies=policies, horizon=60, seed=1)


def test_a_conjugate_model_gets_the_advice_and_information_of_its_closed_form(coin):
    analysis, posterior = bm.analyze(coin, problem=bet, horizon=1), stats.beta(8, 14)
    assert (analysis.standing, analysis.recommended) == ("unchecked", "always bet")
    assert "unchecked" in analysis.conclusion[0]
    assert analysis.comparison.table["mean"]["always bet"] == pytest.approx(posterior.mean(), abs=0.015)
    assert analysis.information.perfect == pytest.approx(
        posterior.expect(lambda p: 0.3 - p, ub=0.3), abs=0.008
    )


def test_a_posterior_from_elsewhere_stands_for_the_model(tmp_path):
    draws = np.random.default_rng(1).beta(2, 14, (4, 500))
    analysis = bm.analyze(az.from_dict({"posterior": {"p": draws}}), problem=bet, horizon=3, seed=1)
    assert analysis.recommended == "always keep"
    analysis.save(tmp_path)
    assert bm.load_fit(tmp_path / "fit.nc").parameters()["p"] == pytest.approx(draws.ravel())


def test_a_posterior_whose_chains_disagree_is_refused():
    draws = np.random.default_rng(1).beta(2, 14, (4, 500)) + np.arange(4)[:, None] / 10
    with pytest.raises(bm.SamplingError, match="R-hat"):
        bm.analyze(az.from_dict({"posterior": {"p": draws}}), problem=bet)


def test_a_hidden_markov_model_is_checked_drawn_and_saved(pump, tmp_path):
    assert pump.standing == "sound"
    assert {"zeros", "dispersion", "streaks"} <= {check.name for check in pump.fit.checks}
    assert pump.estimates["lower"]["wear"] < 0.03 < pump.estimates["upper"]["wear"]
    assert pump.comparison.difference("optimal", "monthly").lower > 0
    pump.save(tmp_path)
    loaded = bm.load_fit(tmp_path / "fit.nc")
    path = loaded.family.hidden_path(loaded)
    assert len(path) == 12 * 60
    assert (path["worn"].groupby("trip").diff().dropna() > -1e-9).all()
    assert "hidden state" in (tmp_path / "report.html").read_text()


def test_one_call_gives_what_arviz_needs(pump):
    idata = bm.with_log_likelihood(pump.fit)
    assert idata["log_likelihood"]["alarms"].shape == (4, 1000, 12)
    assert -1200 < az.loo(idata).elpd < -800
    assert float(idata["posterior_predictive"]["alarms"].mean()) == pytest.approx(
        float(idata["observed_data"]["alarms"].mean()), rel=0.05
    )


def test_the_gallerys_tide_drives_the_movement_and_the_plan():
    script = runpy.run_path(str(MODELS / "tides.py"))
    model = script["tide_model"](script["simulated_log"]())
    analysis = bm.analyze(model, problem=script["tide_problem"], horizon=12, seed=1)
    draws = analysis.fit.parameters()["p_stay"]
    assert (abs(draws.mean(axis=0) - [0.98, 0.7]) < 3 * draws.std(axis=0)).all()
    assert (analysis.standing, analysis.recommended) == ("sound", "optimal")


def test_bad_models_and_problems_are_named(coin):
    with pm.Model() as empty:
        pm.Normal("y", 0, 1, observed=1)
    with pytest.raises(bm.InputError, match=r"no (free|parameters)"):
        bm.fit(empty)
    with pytest.raises(bm.InputError, match="needs problem="):
        bm.analyze(empty)
    with pytest.raises(bm.InputError, match=r"shape|states"):
        bm.analyze(
            coin, problem=lambda draw: bm.MDP(np.eye(n := 1 + int(draw["p"] > 0.4))[:, None], np.ones((n, 1)))
        )
