from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.checks.priors import check_prior_predictive
from bayesmdp.families.stock import Retrospective, kobe, kobe_matrix, project, retrospective, trajectory
from bayesmdp.families.stock.checks import check_answer, check_indices, check_shorter_fits, runs_test
from tests.stock_examples import TRUTH, flexible_fit, usual_fit


def test_the_trajectory_follows_the_true_biomass():
    fit = usual_fit()
    path, truth = trajectory(fit, 0.99), fit.records.table.set_index("year")["biomass"]
    assert truth.between(path["biomass_lower"][truth.index], path["biomass_upper"][truth.index]).mean() > 0.9
    medians = fit.summary()["median"]
    assert path.loc[2021, ["depletion", "b_bmsy"]].tolist() == pytest.approx(
        medians[["depletion", "b_bmsy"]].tolist()
    )
    assert path.loc[2020, "f_fmsy"] == pytest.approx(medians["f_fmsy"])


def test_the_kobe_quadrants_share_out_the_draws():
    chances = kobe(usual_fit())
    assert chances.sum() == pytest.approx(1)
    assert chances["overfishing"] + chances["both"] == pytest.approx(
        np.mean(usual_fit().parameters()["f_fmsy"] > 1)
    )


def test_an_unfished_stock_returns_to_k_and_an_overfished_one_empties():
    future = project(usual_fit(), [0, 2000], years=40)
    assert future.loc[(0, 2061), "b_bmsy"] == pytest.approx(2, rel=0.03)
    assert future.loc[(2000, 2061), "p_empty"] == 1
    assert future.loc[(0, 2021), "biomass"] == pytest.approx(trajectory(usual_fit()).loc[2021, "biomass"])


def test_a_retrospective_refits_without_compiling_and_gives_mohns_rho(capsys):
    fit = usual_fit()
    capsys.readouterr()
    result = retrospective(fit, 2, seed=1)
    assert "Compiling" not in capsys.readouterr().err
    biomass = result.trajectories["biomass"]
    by_hand = np.mean([biomass[year, year] / biomass[2020, year] - 1 for year in (2018, 2019)])
    assert result.rho["biomass"] == pytest.approx(by_hand)
    assert 0 < abs(by_hand) < 0.2
    assert biomass[2018].index[-1] == 2019
    index, q = fit.records.table.set_index("year")["index"], fit.summary()["median"]["q"]
    last = result.forecasts.set_index("year").loc[2020]
    assert (last["recorded"], last["naive"]) == (index[2020], index[2019])
    assert last["forecast"] == pytest.approx(q * biomass[2019, 2020], rel=0.05)
    with ThreadPoolExecutor(2) as executor:
        assert retrospective(fit, 2, seed=1, executor=executor).errors.equals(result.errors)
    with pytest.raises(bm.InputError, match="at most 27 years"):
        retrospective(fit, 28)


def test_the_prior_is_blamed_only_when_it_decides_the_answer():
    family = bm.Stock(initial_depletion=1.0)
    barely_fished = family.fit(family.simulate(**TRUTH, catch=[20] * 15, seed=1), seed=1)
    assert "The prior decides much of the answer: MSY" in check_answer(barely_fished).verdict
    assert check_answer(usual_fit()).passed
    assert {"process_variance", "observation_variance[index_2]"} < {*check_answer(flexible_fit()).table.index}


def test_an_index_that_strays_from_the_others_is_named():
    table = flexible_fit().records.table
    drifting = table.assign(index_2=table["index"] * np.exp(np.sin(np.arange(30) / 4)))
    check = check_indices(bm.Stock(production="pella-tomlinson").fit(drifting, seed=1))
    assert not check.passed
    assert "index_2" in check.verdict
    assert check_indices(flexible_fit()).passed


def test_the_default_priors_allow_for_the_records():
    assert check_prior_predictive(bm.Stock(), flexible_fit().records, draws=60, seed=1).passed


def test_a_saved_fit_keeps_its_options_and_decisions(tmp_path):
    flexible_fit().save(tmp_path / "fit.nc")
    loaded = bm.load_fit(tmp_path / "fit.nc")
    assert trajectory(loaded).equals(trajectory(flexible_fit()))
    assert loaded.decision().index == "index_2"
    assert loaded.ensemble(2).actions == flexible_fit().ensemble(2).actions


def test_only_a_stocks_fit_has_a_status():
    with pytest.raises(bm.InputError, match="fit of a stock"):
        trajectory(usual_fit().records)


def test_the_runs_test_counts_every_order_of_the_signs():
    orders = np.array([np.isin(range(9), above) for above in combinations(range(9), 4)])
    runs = 1 + (orders[:, 1:] != orders[:, :-1]).sum(axis=1)
    for order, count in zip(orders, runs, strict=True):
        assert runs_test(order - 0.5) == pytest.approx((count, np.mean(runs <= count)))


def test_mase_is_the_ratio_of_the_errors_in_the_log():
    forecasts = np.exp(pd.DataFrame({"recorded": [0, 1], "forecast": [0.1, 0.7], "naive": [0.6, 0]}))
    assert Retrospective(pd.DataFrame(), pd.DataFrame(), forecasts).mase == pytest.approx(0.25)


def test_an_index_that_falls_against_the_model_fails_the_retrospective_and_the_hindcast():
    table = usual_fit().records.table[["year", "catch", "index"]].copy()
    table.loc[25:, "index"] = table["index"][24] * 0.7 ** np.arange(1, 6)
    # With a known q and little process error, only a smaller stock in the past can explain the fall.
    priors = {"process_variance": "LogNormal(-6, 0.05)", "observation_variance": "LogNormal(-2.5, 0.05)"}
    priors["q"] = "LogNormal(-6.215, 0.01)"
    checks = check_shorter_fits(
        bm.Stock(initial_depletion=1.0, priors=priors).fit(table, seed=1), False, 1, None
    )
    assert [(check.name, check.passed) for check in checks] == [
        ("retrospective", False),
        ("hindcast", False),
    ], checks
    assert "revise it down" in checks[0].verdict


def test_the_kobe_matrix_agrees_with_the_projections():
    above = kobe_matrix(usual_fit(), [200, 437], "p_above_bmsy", horizon=8)
    projected = project(usual_fit(), [200, 437], years=8)["p_above_bmsy"].unstack()
    assert above.to_numpy() == pytest.approx(projected.loc[:, :2028].to_numpy())
    assert (kobe_matrix(usual_fit(), [200, 437], horizon=8) <= above).all(axis=None)
    assert kobe_matrix(usual_fit(), [5000], "p_below_fmsy").to_numpy().max() == 0
