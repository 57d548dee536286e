from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmdp as bm
from bayesmdp.families.stock.choice import written_choice
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.grid import Grid, biomass_of, catches_of
from bayesmdp.families.stock.management import world_of
from bayesmdp.families.stock.rules import parsed_rule
from tests.stock_examples import flexible_fit, rebuilt_fit, usual_fit

DRAWS = 48


RULES = {
    "constant": bm.ConstantCatch(337),
    "rate": bm.HarvestRate(0.2),
    "escapement": bm.Escapement(2000),
    "stick": bm.HockeyStick(0.2, 1000, 2500),
}


@cache
def usual_ensemble():
    return usual_fit().ensemble(DRAWS)


def test_the_best_policy_leaves_reeds_escapement():
    mdp = bm.Stock().problem(r=0.75, K=1, process_variance=0, known_biomass=True, refine=8)
    solution = bm.solve(mdp)
    biomass = biomass_of(mdp)
    left = biomass + 0.75 * biomass * (1 - biomass) - catches_of(mdp)[solution.policy.table]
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
    fit, ensemble = usual_fit(), usual_ensemble()
    assert ensemble.initial @ biomass_of(ensemble) == pytest.approx(fit.parameters(DRAWS)["biomass"][:, -1])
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
    ("fitted", "settings"),
    [
        (usual_fit, {}),
        (usual_fit, {"lag": 0}),
        (flexible_fit, {"lag": 0, "overrun": 0.1}),
        (usual_fit, {"known_biomass": True}),
    ],
)
def test_the_grid_agrees_with_the_continuous_model(fitted, settings):
    fit, decision = fitted(), fitted().decision(**settings)
    ensemble = fit.ensemble(DRAWS, **settings)
    world = world_of(fit, decision, 1, Stocks(**ensemble.parameters))
    futures = [world.under(rule.informed(ensemble)) for rule in RULES.values()]
    measures = bm.compare(RULES, ensemble, horizon=20).measures
    assert measures["yield"].tolist() == pytest.approx([one.catch.mean() for one in futures], rel=0.02)
    risks = [world.below_limit(one)[1:].any(axis=0).mean() for one in futures]
    # The grid has no memory of last year's biomass, so a late index there is only a likeness, and a cautious one.
    excess = measures["risk"] - risks
    assert excess.between(-0.03, 0.03 if settings else 0.1).all()
    assert measures["catch_change"]["constant"] == 0 < measures["catch_change"]["rate"]


def test_refining_the_grid_hardly_moves_the_yield():
    coarse = bm.compare(RULES, usual_ensemble()[::3], horizon=20).measures["yield"]
    fine = bm.compare(RULES, usual_fit().ensemble(DRAWS // 3, refine=2), horizon=20).measures["yield"]
    assert fine.tolist() == pytest.approx(coarse.tolist(), rel=0.02)


def test_a_rule_does_not_learn_a_draws_own_scale():
    ensemble = usual_ensemble()
    rule = bm.HarvestRate(0.2).bind(ensemble.mean())
    together = bm.evaluate(bm.HarvestRate(0.2), ensemble, horizon=10).value
    assert [bm.evaluate(rule, ensemble[draw], horizon=10).value for draw in (0, 7)] == pytest.approx(
        together[[0, 7]]
    )


def test_a_rule_does_not_depend_on_the_names_of_states_or_actions():
    problem = bm.Stock().problem(known_biomass=True)
    renamed = bm.MDP(problem.transition, problem.reward, problem.discount, measures=problem.measures)
    plain, other = (bm.evaluate(bm.HarvestRate(0.1), one, horizon=5).value for one in (problem, renamed))
    assert other == pytest.approx(plain)


@pytest.mark.parametrize(("fitted", "most", "limit"), [(usual_fit, 0.02, 0.3), (rebuilt_fit, 0.1, 0.45)])
def test_rules_are_tuned_to_stay_within_a_risk_limit(fitted, most, limit):
    def outcomes(most_risk):
        decision = fitted().decision(
            most_risk=most_risk, low_depletion=limit, least_green=0, most_yearly_risk=1
        )
        _, rules, _ = written_choice(fitted(), decision, {}, 1)
        world = world_of(fitted(), decision, seed=2)
        futures = [world.under(rules[name]) for name in ("harvest rate", "escapement", "hockey stick")]
        return np.array([(f.catch.mean(), world.below_limit(f)[1:].any(axis=0).mean()) for f in futures]).T

    (limited_yield, limited_risk), (free_yield, free_risk) = outcomes(most), outcomes(None)
    assert (free_risk > most).all()
    assert (limited_risk < 1.2 * most).all()
    assert limited_yield.max() > 0.7 * free_yield.max()


def test_a_hockey_stick_eases_off_between_its_two_biomasses():
    assert bm.HockeyStick(0.2, 100, 300).wanted(np.array([50, 200, 400])).tolist() == pytest.approx(
        [0, 20, 80]
    )


def test_a_constant_catch_is_scored_off_the_grid():
    assert 437 not in catches_of(usual_ensemble())
    assert bm.evaluate(bm.ConstantCatch(437), usual_ensemble(), horizon=1).value == pytest.approx(437)
    with pytest.raises(bm.InputError, match=r"catches = \[43700\]"):
        bm.evaluate(bm.ConstantCatch(43700), usual_ensemble(), horizon=1)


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
        {"lag": -1},
        {"least_green": 60},
        {"fixed_years": 0},
        {"interim_catch": -5},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(bm.InputError):
        usual_fit().ensemble(**settings)
