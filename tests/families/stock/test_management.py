"""The standards, the terms under which catches are set, and the choice of a rule."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

import bayesmdp as bm
from bayesmdp.families.stock.choice import written_choice
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.futures import World
from bayesmdp.families.stock.imagined import known_stock
from bayesmdp.families.stock.problems import grid_for
from bayesmdp.families.stock.rules import Assessment, Terms
from bayesmdp.families.stock.standards import Standards
from tests.stock_examples import real_records, rebuilt_fit, usual_fit

EXACT = {"r": 0.4, "K": 1000, "process_variance": 0, "observation_variance": 1e-20}


def known_world(parameters, **settings):
    stock, decision = known_stock(EXACT | parameters), StockDecision(index="index", **settings)
    return World(stock, grid_for(stock, decision), decision)


def outlook(present=500, **terms):
    return Assessment(np.array([0, 1e4]), np.array([0, 1e4]), present, 1e4, Terms(**terms))


@cache
def choice(fitted=usual_fit, seed=1, **settings):
    standards, rules, name = written_choice(fitted(), fitted().decision(**settings), {}, seed)
    return standards, rules, name, standards.world.under(rules[name])


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_a_rule_reads_the_index_of_lag_years_before(lag):
    futures = known_world({"initial_depletion": 0.5}, lag=lag).under(bm.HarvestRate(0.1, outlook=outlook()))
    assert futures.quota[3:, 0] == pytest.approx(0.1 * futures.biomass[3 - lag : 20 - lag, 0])


def test_a_catch_stands_for_its_years_and_an_overrun_is_really_taken():
    rule = bm.HarvestRate(0.1, outlook=outlook(fixed_years=3))
    futures = known_world({"initial_depletion": 0.5}, overrun=0.2).under(rule)
    assert np.flatnonzero(np.diff(futures.quota[:, 0])).tolist() == [2, 5, 8, 11, 14, 17]
    assert futures.biomass[1, 0] == pytest.approx(500 + 100 - 60)


@pytest.mark.parametrize(
    ("estimate", "last", "catch"),
    [(1000, 40, 50), (1000, 160, 120), (1000, 400, 150), (300, 40, 15), (1000, 5, 100)],
    ids=["rise", "cut", "cap at Fmsy", "below the trigger", "after a small catch"],
)
def test_the_limit_on_change_and_what_overrides_it(estimate, last, catch):
    terms = outlook(most_rise=0.25, most_cut=0.25, small_catch=10, most_rate=0.15)
    assert bm.HockeyStick(0.1, 200, 400, outlook=terms).catch(np.array(estimate), last) == pytest.approx(
        catch
    )


def test_where_the_size_is_wide_open_no_rise_is_a_leap():
    rule = bm.HockeyStick(0.1, 200, 4000, outlook=outlook(most_rise=0.25, small_catch=10, is_wary=True))
    assert rule.catch(np.array([3000, 3000, 200]), np.array([5, 40, 40])).tolist() == [12.5, 50, 0]


def test_a_depleted_stock_has_twice_the_time_that_a_closure_needs():
    # With no catch it passes 200 in its third year: 100, 136, 183, 243.
    assert Standards(known_world({"initial_depletion": 0.1}), outlook()).deadline == 6
    assert Standards(known_world({"initial_depletion": 0.1}, horizon=5), outlook()).deadline == 4
    assert Standards(known_world({"initial_depletion": 0.5}), outlook()).deadline == 1


def test_the_measures_have_their_closed_forms():
    world = known_world({"initial_depletion": 0.2, "process_variance": 0.04}, horizon=1)
    measures = Standards(world, outlook()).measures(world.under_catch(20))
    assert measures["risk"].mean() == pytest.approx(stats.norm.cdf(np.log(200 / 244) / 0.2), abs=0.01)
    world = known_world({"initial_depletion": 0.6})
    green = [Standards(world, outlook()).measures(world.under_catch(c))["p_green"].mean() for c in (95, 115)]
    assert green == [1, 0]


@pytest.mark.parametrize("settings", [{}, {"least_green": 0.9}, {"lag": 3, "fixed_years": 3, "overrun": 0.2}])
def test_the_choice_has_the_best_yield_of_those_that_meet_the_standards(settings):
    standards, rules, name, futures = choice(**settings)
    fresh, drawn = replace(standards.world, seed=2), usual_fit().parameters()
    assert fresh.green(fresh.under(rules[name]))[-5:].mean() > settings.get("least_green", 0.6) - 0.01
    assert fresh.below_limit(fresh.under(rules[name]))[1:].mean(axis=1).max() < 0.055
    assert futures.quota[0, 0] <= np.median(drawn["f_msy"]) * np.median(drawn["biomass"][:, -1])
    for other in map(standards.world.under, rules.values()):
        assert other.catch.mean() <= futures.catch.mean() or standards.missed(other)
    assert futures.catch.mean() > 0.6 * np.median(drawn["msy"])


def test_a_healthy_stocks_first_catch_rises_by_a_quarter_at_most():
    assert choice(rebuilt_fit)[-1].quota[0, 0] == pytest.approx(1.25 * 150)
    assert choice(rebuilt_fit, most_change=False)[-1].quota[0, 0] > 3 * 150


def test_an_interim_catch_is_taken_before_the_advice_starts():
    light, heavy = (choice(interim_catch=catch)[-1].biomass[0].mean() for catch in (100, 600))
    assert light - heavy == pytest.approx(500, rel=0.02)
    assert "in 2022" in usual_fit().advisor("HarvestRate(0.1)", interim_catch=100).advice.sentence


def test_the_first_catch_hardly_depends_on_the_seed():
    first = [choice(seed=seed)[-1].quota[0, 0] for seed in (1, 2, 3)]
    assert np.ptp(first) < 0.05 * usual_fit().summary()["median"]["msy"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    "albacore hake swordfish bigeye lobster roughy yellowfin white_marlin Cod.7a Cod.7ek Sol.7a Sol.7fg Whg.7a".split(),  # noqa: SIM905
)
def test_every_real_series_gets_advice_that_a_careful_person_could_sign(shared, name):
    fit = bm.Stock().fit_for_advice(real_records(shared, name), seed=1)
    standards, rules, chosen = written_choice(fit, fit.decision(), {}, 1)
    futures, msy = standards.world.under(rules[chosen]), fit.summary()["median"]["msy"]
    assert chosen == "closure" or not standards.missed(futures)
    assert (
        futures.quota[0, 0]
        <= min(1.25 * max(standards.assessment.terms.last_catch, 0.1 * msy), 1.1 * msy) + 1e-6
    )
