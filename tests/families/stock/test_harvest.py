from functools import cache
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmdp as bm
from bayesmdp.families.stock.grid import Grid
from bayesmdp.families.stock.rules import amounts, parsed_rule
from bayesmdp.families.stock.status import common_grid
from bayesmdp.families.stock.tuning import under_rules
from tests.stock_examples import flexible_fit, rebuilt_fit, usual_fit

DRAWS = 48


@cache
def tuned(fitted=usual_fit, **settings):
    fit = fitted()
    ensemble = fit.ensemble(DRAWS, **settings)
    return ensemble, fit.family.rules(fit, ensemble, fit.decision(**settings))


def test_the_best_policy_leaves_reeds_escapement():
    mdp = bm.Stock().problem(r=0.75, K=1, process_variance=0, known_biomass=True, refine=8)
    solution = bm.solve(mdp)
    biomass = amounts(mdp.states)
    left = biomass + 0.75 * biomass * (1 - biomass) - amounts(mdp.actions)[solution.policy.table]
    assert left[(biomass > 0.35) & (biomass < 0.6)] == pytest.approx(0.4649123, abs=0.005)
    assert not solution.policy.table[biomass < 0.3].any()
    surplus = 0.75 * 0.4649123 * (1 - 0.4649123)
    assert solution.initial_value == pytest.approx(1 - 0.4649123 + 19 * surplus, rel=1e-3)
    assert bm.evaluate(bm.Escapement(0.4649123), mdp).value[-2] == pytest.approx(solution.value[-2], rel=1e-3)


@given(st.floats(30, 150), st.floats(0.05, 0.4))
def test_process_error_keeps_its_mean_and_variance_on_the_grid(left, noise):
    biomass = np.append(0, np.geomspace(1, 2000, 100))
    chances = Grid(biomass, np.zeros(1), np.zeros(1), 1).landing(np.array([[left]]), np.array([noise**2]))
    exact = left * np.exp(noise**2 / 2)
    assert chances.sum() == pytest.approx(1)
    assert (chances @ biomass)[0] == pytest.approx(exact)
    assert (chances @ (biomass - exact) ** 2)[0] == pytest.approx(exact**2 * np.expm1(noise**2), rel=0.15)


def test_each_draw_starts_from_its_own_stock_on_one_grid():
    fit, (ensemble, _) = usual_fit(), tuned()
    assert ensemble.initial @ amounts(ensemble.states) == pytest.approx(
        fit.parameters(DRAWS)["biomass"][:, -1]
    )
    other = fit.ensemble(3)
    assert (other.states, other.actions, other.observations) == (
        ensemble.states,
        ensemble.actions,
        ensemble.observations,
    )


def test_a_catch_above_the_stock_pays_only_what_is_there_and_ends_it():
    problem = bm.Stock().problem(r=0.4, K=100, initial_depletion=0.1, process_variance=0, catches=[25])
    assert bm.evaluate(bm.ConstantCatch(25), problem, horizon=50).value == pytest.approx(13.6, rel=1e-3)


@pytest.mark.parametrize(
    ("fitted", "settings"), [(usual_fit, {}), (flexible_fit, {}), (usual_fit, {"known_biomass": True})]
)
def test_the_grid_agrees_with_the_continuous_model(fitted, settings):
    fit, (ensemble, rules) = fitted(), tuned(fitted, **settings)
    decision = fit.decision(**settings)
    stocks = fit.family.stocks(fit.parameters(DRAWS), decision)[np.arange(200 * DRAWS) % DRAWS]
    q = None if settings else common_grid(fit, decision).q
    catch, biomass = np.stack(list(islice(under_rules(list(rules.values()), stocks, q, seed=1), 20)), axis=1)
    measures = bm.compare(rules, ensemble, horizon=20).measures
    assert measures["yield"].tolist() == pytest.approx(catch.mean(axis=(0, 2)), rel=0.02)
    assert measures["risk"].tolist() == pytest.approx(
        (biomass < 0.2 * stocks.K).any(axis=0).mean(axis=1), abs=0.03
    )
    assert measures["catch_change"]["constant catch"] == 0 < measures["catch_change"]["harvest rate"]


def test_refining_the_grid_hardly_moves_the_yield():
    ensemble, rules = tuned()
    coarse = bm.compare(rules, ensemble[::3], horizon=20).measures["yield"]
    fine = bm.compare(rules, usual_fit().ensemble(DRAWS // 3, refine=2), horizon=20).measures["yield"]
    assert fine.tolist() == pytest.approx(coarse.tolist(), rel=0.02)


def test_a_rule_does_not_learn_a_draws_own_scale():
    ensemble, _ = tuned()
    rule = bm.HarvestRate(0.2).bind(ensemble.mean())
    together = bm.evaluate(bm.HarvestRate(0.2), ensemble, horizon=10).value
    assert [bm.evaluate(rule, ensemble[draw], horizon=10).value for draw in (0, 7)] == pytest.approx(
        together[[0, 7]]
    )


def test_tuned_rules_beat_their_neighbours():
    ensemble, rules = tuned()
    rate, level = rules["harvest rate"].rate, rules["escapement"].level
    for kind, best in ((bm.HarvestRate, rate), (bm.Escapement, level)):
        lower, own, higher = (
            bm.evaluate(kind(best * x), ensemble, tol=1).value.mean() for x in (0.7, 1, 1.3)
        )
        assert own > max(lower, higher)


def test_rules_are_tuned_to_stay_within_a_risk_limit():
    limited, free = (
        bm.compare(rules, ensemble, horizon=20).measures.drop("recent catch")
        for ensemble, rules in (
            tuned(rebuilt_fit, most_risk=most, low_depletion=0.45) for most in (0.1, None)
        )
    )
    assert (free["risk"] > 0.1).all()
    assert (limited["risk"] < 0.12).all()
    assert limited["yield"].max() > 0.5 * free["yield"].max()


def test_a_hockey_stick_eases_off_between_its_two_biomasses():
    assert bm.HockeyStick(0.2, 100, 300).wanted(np.array([50, 200, 400])).tolist() == pytest.approx(
        [0, 20, 80]
    )


def test_a_constant_catch_is_never_rounded_silently():
    with pytest.raises(bm.InputError, match=r"catches = \[437\]"):
        bm.evaluate(bm.ConstantCatch(437), tuned()[0], horizon=1)
    assert bm.evaluate(
        bm.ConstantCatch(437), usual_fit().ensemble(2, catches=[437]), horizon=1
    ).value == pytest.approx(437)


def test_rules_are_read_from_text_and_refuse_other_problems():
    assert parsed_rule("HockeyStick(0.2, lower=10, upper=30)").upper == 30
    for text in (
        "Threshold(0.3)",
        "HarvestRate()",
        "HarvestRate(-1)",
        "HockeyStick(0.2, 30, 10)",
        "Escapement(1, outlook=2)",
    ):
        with pytest.raises(bm.InputError):
            parsed_rule(text)
    with pytest.raises(bm.InputError, match="needs a stock's problem"):
        bm.evaluate(bm.HarvestRate(0.1), bm.Lake().problem(), horizon=5)


@pytest.mark.parametrize(
    "settings",
    [
        {"discount": 1},
        {"most_risk": 10},
        {"index": "index_9"},
        {"catches": 5},
        {"refine": 16},
        {"most_catch": 0},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(bm.InputError):
        usual_fit().ensemble(**settings)
