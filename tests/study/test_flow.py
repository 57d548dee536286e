import dataclasses

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.advice.break_even import break_even
from bayesmdp.families.lake.task import LakeTask
from tests.examples import lake


def constant_records(seed, trips=20, steps=100):
    rng = np.random.default_rng(seed)
    sites = np.cumsum(rng.random(trips * steps) < 0.1) % 2
    catches = (rng.random(trips * steps) < 0.25).astype(int)
    return pd.DataFrame({"trip": np.repeat(range(trips), steps), "site": sites, "catch": catches})


def test_the_advice_earns_nearly_the_true_lakes_optimum(lake_analysis):
    truth = lake(0.95, 0.4, 0.1, switch_cost=0.2).replace(initial=[0, 0, 0.5, 0.5])
    earned = bm.evaluate(lake_analysis.policy, truth, horizon=100).value
    assert lake_analysis.recommended == "best threshold"
    assert bm.solve(truth, horizon=100).upper - earned < 0.1
    assert lake_analysis.comparison.table["lower"]["best threshold"] < earned
    assert lake_analysis.comparison.table["upper"]["best threshold"] > earned
    assert lake_analysis.conclusion[0].startswith("Start at B, and move when")
    assert lake_analysis.warnings == ()


def test_policies_are_scored_on_draws_that_did_not_choose_them(lake_analysis, monkeypatch):
    fit, planned_on = lake_analysis.fit, []
    rules = LakeTask.rules

    def watched(self, fit, ensemble, decision):
        planned_on.append(ensemble.parameters["p_stay"])
        return rules(self, fit, ensemble, decision)

    monkeypatch.setattr(LakeTask, "rules", watched)
    scored_on = bm.analyze(fit).comparison.ensemble.parameters["p_stay"]
    # A chain that rejects a move repeats a draw, so only values that were drawn once can tell.
    values, counts = np.unique(fit.parameters()["p_stay"], return_counts=True)
    assert len(scored_on) == len(planned_on[0]) == 1000
    assert not set(scored_on) & set(planned_on[0]) & set(values[counts == 1])


def test_a_fit_repeats_its_analysis_and_takes_other_costs(lake_analysis):
    assert bm.analyze(lake_analysis.fit).to_dict() == lake_analysis.to_dict()
    dear = bm.analyze(lake_analysis.fit, switch_cost=10, horizon=50)
    assert dear.comparison.table["mean"]["optimal"] == pytest.approx(dear.comparison.table["mean"]["stay"])
    assert (dear.recommended, dear.conclusion[1]) == ("stay", "The best plan adds nothing to that.")


@pytest.mark.parametrize("seed", range(4))
def test_records_with_no_school_get_no_advice_to_move(seed):
    analysis = bm.analyze(constant_records(seed), switch_cost=0, seed=seed)
    assert "no sign of a school" in analysis.conclusion[0]
    assert analysis.recommended == "stay"
    assert analysis.fit.advisor().update(site="0", catch=0).action == "0"


def test_an_assumed_cost_is_stated_with_the_cost_that_changes_the_advice(lake_analysis):
    analysis = bm.analyze(dataclasses.replace(lake_analysis.fit, settings={}))
    assert "No switch cost was given" in " ".join(analysis.conclusion)
    assert "No switch cost was given" not in " ".join(lake_analysis.conclusion)
    (change,) = break_even(analysis.fit, analysis.decision, analysis.policy, replan=True)
    policies = {"stay": bm.Stay(), "advice": analysis.policy}
    for factor, best in ((0.95, "advice"), (1.05, "stay")):
        assert (
            bm.compare(policies, analysis.fit.ensemble(switch_cost=factor * change.cost), horizon=100).best()
            == best
        )


def test_advice_to_stay_changes_at_the_cost_where_moving_starts_to_pay(lake_analysis):
    fit = lake_analysis.fit
    decision = fit.decision(switch_cost=10)
    (change,) = break_even(fit, decision, bm.recommend(fit, switch_cost=10).policy, replan=True)
    assert not change.rising

    def gain(cost):
        problem = fit.ensemble(switch_cost=cost).mean()
        return bm.solve(problem, horizon=100).lower - bm.evaluate(bm.Stay(), problem, horizon=100).value

    assert gain(0.9 * change.cost) > 0.03 > gain(1.2 * change.cost)


def test_a_prior_that_decides_the_advice_is_owned_up_to():
    records = bm.Lake().simulate(p_stay=0.95, p_high=0.8, p_low=0.1, trips=3, steps=100, seed=1)
    stubborn = bm.Lake(priors={"p_high": "Beta(8000, 2000)", "p_stay": "Beta(9500, 500)"})
    conclusion = " ".join(bm.analyze(records, model=stubborn, switch_cost=0.2, seed=1).conclusion)
    assert "The prior, more than the records, decides" in conclusion


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"swich_cost": 1}, "no setting 'swich_cost'"),
        ({"switch_cost": -1}, "switch_cost"),
        ({"horizon": 100_000}, "at most 10,000 steps"),
        ({"model": "pond"}, "no model 'pond'"),
        ({"sampler": {"drawz": 5}}, "no setting 'drawz'"),
        ({"policies": {"optimal": bm.Stay()}}, "already has a policy"),
        ({"policies": {"mine": 3}}, "policy"),
    ],
)
def test_bad_arguments_are_named(arguments, cause, lake_analysis):
    with pytest.raises(bm.InputError, match=cause):
        bm.analyze(lake_analysis.fit.records, seed=1, **arguments)


@pytest.mark.parametrize(
    ("name", "estimates"),
    [
        ("mice_90_10", [0.9777, 0.8978, 0.0953]),
        ("mice_80_20", [0.9816, 0.7951, 0.1992]),
        ("people", [0.9529, 0.8040, 0.1796]),
    ],
)
def test_real_records_end_in_advice_to_follow_the_school(name, estimates, shared):
    analysis = bm.analyze(shared / "data" / f"{name}.csv", switch_cost=0.25, seed=1)
    np.testing.assert_allclose(
        analysis.estimates["median"][["p_stay", "p_high", "p_low"]], estimates, atol=0.003
    )
    assert analysis.comparison.difference("optimal", "stay").lower > 10
