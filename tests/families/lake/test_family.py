import dataclasses

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.checks.forecasts import check_forecasts
from bayesmdp.native.model_cache import compiled_model
from tests import examples
from tests.catch_examples import fit_of, one_draw

QUICK = {"chains": 2, "seed": 1}


def known(**parameters):
    return fit_of(
        bm.Lake(), bm.Lake().simulate(seed=1), **{name: [value] * 2 for name, value in parameters.items()}
    )


def test_the_default_lake_is_the_plain_one():
    problem, plain = bm.Lake().problem(), examples.lake()
    for name in ("transition", "observation", "expected_reward", "initial", "known", "observation_reward"):
        assert getattr(problem, name) == pytest.approx(getattr(plain, name))


def test_the_return_is_the_fish_less_the_moves():
    result = bm.evaluate(bm.Threshold(0.3), bm.Lake().problem(switch_cost=0.25), horizon=100)
    assert result.value == pytest.approx(22.221, abs=0.01)
    assert result.value == pytest.approx(result.measures["fish"] - 0.25 * result.measures["moves"])


def test_a_movement_matrix_travel_costs_and_a_start():
    movement, travel = [[0.8, 0.2, 0], [0, 0.7, 0.3], [0.5, 0, 0.5]], [[0, 1, 2], [3, 0, 4], [5, 6, 0]]
    problem = bm.Lake().problem(movement=movement, travel_costs=travel, start="B", p_high=1, p_low=0)
    assert problem.initial.reshape(3, 3)[1] == pytest.approx(1 / 3)
    assert problem.transition[3 * 1 + 0, 2, 6:] == pytest.approx(movement[0])
    assert problem.expected_reward[3 * 2 + 1] == pytest.approx(np.subtract(movement[1], travel[2]))
    assert bm.Lake().problem(switch_cost=travel).reward[::3] == pytest.approx(-np.array(travel))


def test_many_sites_give_a_sparse_problem():
    problem = bm.Lake(sites=12).problem()
    assert problem.is_sparse
    assert bm.evaluate(bm.Stay(), problem, horizon=10).value == pytest.approx(10 * (0.1 + 0.2 / 12))


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"p_stay": 1.2}, "p_stay must lie from 0 to 1"),
        ({"p_high": float("nan")}, "finite"),
        ({"p_hgih": 0.3}, "no parameter or setting 'p_hgih'"),
        ({"rate": [1, 2], "p_high": 0.3}, "no parameter 'p_high'"),
        ({"rate": [1, 2, 3]}, "shape"),
        ({"movement": [[0.5, 0.4], [0, 1]]}, "sum"),
        ({"switch_cost": -1}, "switch_cost"),
        ({"sites": 3, "travel_costs": [[0, 1], [1, 0]]}, "travel_costs"),
        ({"start": "Z"}, "no site 'Z'"),
        ({"sites": 40}, "at most 30 sites"),
    ],
)
def test_bad_parameters_are_named(named, message):
    with pytest.raises(bm.InputError, match=message):
        bm.Lake().problem(**named)


def test_a_simulated_angler_follows_the_policy_and_the_seed():
    assert set(bm.Lake().simulate(policy="Stay", seed=1).table["site"]) == {"A"}
    table = bm.Lake().simulate(policy="Threshold(0.3)", trips=3, seed=2).table
    assert table.equals(bm.Lake().simulate(policy=bm.Threshold(0.3), trips=3, seed=2).table)
    before_a_move = (table["site"] != table["site"].shift(-1)) & (table["step"] < 99)
    assert before_a_move.any()
    assert (table["catch"][before_a_move] == 0).all()


@pytest.mark.parametrize(
    ("parameters", "policy", "words"),
    [
        ({}, bm.Stay(), "go to A, and never move"),
        ({}, bm.Controller([1], [[0, 0]]), "go to B, and never move"),
        ({}, bm.Patience(3), "start at A, and move after 3 misses in a row"),
        (
            {},
            bm.Threshold(0.3),
            "start at A, and move when the chance that the school is at yours falls below 0.3",
        ),
        ({}, bm.RandomPolicy(), None),
    ],
)
def test_policies_in_words(parameters, policy, words):
    fit = known(**{"p_stay": 0.96, "p_high": 0.3, "p_low": 0.1} | parameters)
    assert fit.family.in_words(policy, fit, fit.decision()) == words


def test_findings_in_words():
    fit = known(p_stay=0.96, p_high=0.3, p_low=0.1)
    assert fit.family.findings(fit) == [
        "The school stays about 25 steps at a site, where the chance of a catch is 30%, against 10% elsewhere."
    ]


def test_the_recorded_reward_pays_for_moves_within_trips():
    records = bm.read_records({"trip": [1, 1, 1, 2], "site": list("abba"), "catch": [1, 0, 1, 1]})
    family = bm.Lake().settled(records)
    assert family.recorded_reward(records, family.decision_type(switch_cost=0.5)) == pytest.approx(2.5 / 4)


@pytest.mark.parametrize(
    ("file", "estimates", "log_likelihood"),
    [
        ("mice_90_10.csv", (0.9777, 0.8978, 0.0953), -4552.73),
        ("mice_80_20.csv", (0.9816, 0.7951, 0.1992), -8016.99),
        ("people.csv", (0.9529, 0.8040, 0.1796), -2060.17),
    ],
)
def test_real_records_give_the_known_estimates(shared, file, estimates, log_likelihood):
    fit = bm.Lake().fit(shared / "data" / file, **QUICK)
    wanted = dict(zip(["p_stay", "p_high", "p_low"], estimates, strict=True))
    for name, draws in fit.scalars().items():
        assert abs(draws.mean() - wanted[name]) < 0.3 * draws.std()
    assert fit.family.log_forecast(one_draw(**wanted), fit.records).sum() == pytest.approx(
        log_likelihood, abs=0.01
    )


@pytest.mark.parametrize(("condition", "accuracy"), [("90_10", 0.98), ("80_20", 0.95)])
def test_smoothed_beliefs_find_the_mices_good_port(shared, condition, accuracy):
    fit = bm.Lake().fit(shared / "data" / f"mice_{condition}.csv", **QUICK)
    truth = pd.read_csv(shared / "data" / "mice_truth.csv").query("condition == @condition")
    left = (
        fit.family.hidden_path(fit)["left"]
        .loc[list(zip(truth["trip"], truth["step"], strict=True))]
        .to_numpy()
    )
    was_left = (truth["good_site"] == "left").to_numpy()
    assert np.mean((left > 0.5) == was_left) > accuracy
    # Calibrated beliefs expect the Brier score that they get.
    assert np.mean((left - was_left) ** 2) == pytest.approx(np.mean(left * (1 - left)), rel=0.2)


def test_an_angler_who_moves_after_misses_passes_the_checks(lake_analysis):
    assert all(check.passed for check in check_forecasts(lake_analysis.fit, seed=1))
    summary = lake_analysis.fit.summary(0.99)
    truth = pd.Series({"p_stay": 0.95, "p_high": 0.4, "p_low": 0.1})
    assert ((summary["lower"] < truth) & (truth < summary["upper"])).all()


@pytest.mark.parametrize("chance", [0, 0.2, 1])
def test_records_with_no_school_are_sampled(chance):
    fit = bm.Lake().fit(bm.Lake().simulate(p_high=chance, p_low=chance, policy="Random", seed=1), **QUICK)
    assert fit.summary()["median"][["p_low", "p_high"]].mean() == pytest.approx(chance, abs=0.03)


def test_a_prior_with_one_bound_keeps_its_other_and_a_stored_model():
    records = bm.Lake().simulate(p_stay=0.95, p_high=0.5, p_low=0.1, seed=1)
    fit = bm.Lake(priors={"p_stay": "Beta(20, 2, lower=0.5)"}).fit(records, seed=1)
    assert (fit.diagnosis["divergences"], fit.diagnosis["attempts"]) == (0, 1)
    assert 0.5 < fit.parameters()["p_stay"].min() < fit.parameters()["p_stay"].max() < 1
    assert compiled_model(dataclasses.replace(fit.family.recipe(records), build=None))
