import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.checks.forecasts import check_forecasts
from bayesmdp.evaluation.tuning import best_rule
from bayesmdp.families.run.rules import Ashore
from tests.catch_examples import fit_of, one_draw

RUN = {"p_stay": [0.9, 0.95], "rate": [1, 8], "shape": 2}
ALBION = {"p_stay": [0.9826, 0.9894], "rate": [5.19e-5, 8.71e-4], "shape": 1.45}


@pytest.fixture(scope="module")
def known_run():
    return fit_of(
        bm.Run(), bm.Run().simulate(**RUN, seed=1), **{name: [value] * 2 for name, value in RUN.items()}
    )


def test_ashore_costs_nothing_and_shows_nothing():
    problem = bm.Run().problem(**RUN, effort=2, effort_cost=3, site_effect=[-np.log(2), np.log(2)])
    assert problem.actions == ("A", "B", "ashore")
    assert problem.expected_reward[0] == pytest.approx([1.7 - 3, 4 * 1.7 - 3, 0])
    assert bm.forward_filter(problem, ["ashore"], ["nothing seen"]).beliefs[0] == pytest.approx(
        [0.475, 0.525]
    )
    assert bm.Fish().bind(problem).action == [1]
    assert bm.evaluate(Ashore(), problem, horizon=10).value == 0


def test_rest_waits_after_a_streak_of_poor_catches():
    rule = bm.Rest(below=3, steps=4, streak=2)
    table = bm.Run().simulate(**RUN, policy=rule, catch_groups=[3], trips=1, steps=300, seed=1).table
    marks = "".join(np.select([table["catch"].isna(), table["catch"] < 3], ["-", "p"], "G"))
    assert "pp----" in marks
    assert set(marks[:-6].replace("pp----", "").replace("pG", "").rstrip("p-")) == {"G"}
    with pytest.raises(bm.InputError, match=r"catch_groups=\[3, 5\]"):
        rule.bind(bm.Run().problem(catch_groups=[5]))
    with pytest.raises(bm.InputError, match="no run"):
        rule.bind(bm.Lake().problem())


def test_the_best_rest_lies_between_always_fishing_and_the_plan():
    problem = bm.Run().problem(**RUN, effort_cost=4, catch_groups=[2, 5])
    rests = [bm.Rest(below, steps, streak) for below in (2, 5) for steps in (2, 5, 10) for streak in (1, 2)]
    rest = best_rule(rests, bm.Ensemble([problem]), 50)
    fish, rested = (bm.evaluate(policy, problem, horizon=50).value for policy in (bm.Fish(), rest))
    assert fish + 5 < rested <= bm.solve(problem, horizon=50, tol=0.1).upper


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("Fish", "fish every step"),
        ("Ashore", "stay ashore"),
        ("Rest(3, 4, streak=2)", "fish, and after 2 catches under 3 in a row stay ashore for 4 steps"),
        ("Rest(1, 500)", "fish until a miss, then stay ashore"),
    ],
)
def test_policies_in_words(known_run, rule, words):
    family, decision = known_run.family, known_run.decision(catch_groups=[1, 3])
    assert family.in_words(family.rule(rule, known_run, decision), known_run, decision) == words


def test_the_default_cost_is_half_the_mean_catch(known_run):
    mean, decision = known_run.records.table["catch"].mean(), known_run.decision()
    assert decision.effort_cost == pytest.approx(mean / 2, abs=0.05)
    assert known_run.family.recorded_reward(known_run.records, decision) == pytest.approx(
        mean - decision.effort_cost
    )


def test_overdispersed_counts_fail_the_checks_as_poisson_and_pass_as_negative_binomial(known_run):
    poisson = fit_of(
        bm.Run(catches="poisson"), known_run.records, p_stay=[[0.8, 0.8]] * 50, rate=[[1.5, 10]] * 50
    )
    right = fit_of(bm.Run(), known_run.records, **{name: [value] * 50 for name, value in RUN.items()})
    assert {"zeros", "dispersion"} <= {
        check.name for check in check_forecasts(poisson, seed=1) if not check.passed
    }
    assert all(check.passed for check in check_forecasts(right, seed=1))


def test_albion_gives_the_known_estimates(shared):
    fit = bm.Run().fit(shared / "data" / "albion.csv", seed=1)
    assert (fit.diagnosis["divergences"], fit.diagnosis["attempts"]) == (0, 1)
    for name, wanted in ALBION.items():
        draws = fit.parameters()[name]
        assert (abs(draws.mean(axis=0) - wanted) < 0.5 * draws.std(axis=0)).all()
    assert fit.family.log_forecast(one_draw(**ALBION), fit.records).sum() == pytest.approx(-3224.60, abs=0.01)
