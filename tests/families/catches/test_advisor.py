import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from tests.catch_examples import fit_of


@pytest.fixture(scope="module")
def known_lake():
    return fit_of(bm.Lake(), bm.Lake().simulate(seed=1), p_stay=[0.96] * 2, p_high=[0.3] * 2, p_low=[0.1] * 2)


@pytest.fixture(scope="module")
def two_lakes():
    return fit_of(
        bm.Lake(), bm.Lake().simulate(seed=1), p_stay=[0.96] * 2, p_high=[0.3, 0.9], p_low=[0.05, 0.5]
    )


def test_with_known_parameters_advice_is_the_rules_own(known_lake):
    advisor, agent = known_lake.advisor(bm.Threshold(0.3)), bm.Agent(bm.Threshold(0.3), bm.Lake().problem())
    actions = []
    for catch in (np.random.default_rng(0).random(40) < 0.15).astype(int):
        agent.update(catch)
        advice = advisor.update(catch=catch)
        assert advice.belief["A"] == pytest.approx(agent.belief[::2].sum())
        assert advice.action == "AB"[agent.action]
        actions.append(advice.action)
    assert set(actions) == {"A", "B"}


def test_the_belief_weighs_the_draws_by_todays_catches(two_lakes):
    plan = bm.solve(two_lakes.ensemble(), horizon=100).policy
    advisor, agent = two_lakes.advisor(plan), bm.Agent(plan, two_lakes.ensemble())
    sites, catches = [0, 0, 0, 1, 1, 1, 1], [1, 0, 1, 1, 0, 0, 0]
    for site, catch in zip(sites, catches, strict=True):
        advice = advisor.update(site="ab"[site], catch=catch)
        agent.update(catch, site)
    filters = [bm.forward_filter(lake, sites, catches) for lake in two_lakes.ensemble()]
    at_first = [one.beliefs[-1, ::2].sum() for one in filters]
    assert advice.belief["A"] == pytest.approx(
        np.average(at_first, weights=[np.exp(f.log_likelihood) for f in filters])
    )
    assert advice.action == "AB"[plan.action(agent.belief, 93)]


def test_a_file_gives_the_same_advice_as_its_rows(known_lake):
    one, other = known_lake.advisor(bm.Threshold(0.3)), known_lake.advisor(bm.Threshold(0.3))
    for catch in (0, 0, None, 0, 0, 0, 0, 0):
        advice = one.update(site="B", catch=catch)
    read = other.read(pd.DataFrame({"step": [0, 1, 3, 4, 5, 6, 7], "site": "B", "catch": 0}))
    assert read.belief == pytest.approx(advice.belief)
    assert read.sentence == advice.sentence
    assert read.sentence.endswith("Move to A.")


def test_advice_goes_on_past_the_horizon(known_lake):
    advisor = known_lake.advisor(bm.solve(known_lake.ensemble(), horizon=10).policy, horizon=10)
    assert advisor.read({"site": ["A"] * 12, "catch": [1] * 12}).action == "A"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"site": "C", "catch": 0}, "no site 'C'"),
        ({"catch": 3}, "caught-or-not"),
        ({"catch": -1}, "negative"),
        ({}, "Give the catch"),
    ],
)
def test_a_bad_row_is_refused_and_forgotten(known_lake, row, message):
    advisor = known_lake.advisor(bm.Stay())
    with pytest.raises(bm.InputError, match=message):
        advisor.update(**row)
    assert advisor.update(catch=1).belief["A"] == pytest.approx(0.75)


def test_a_run_counts_each_rows_effort_and_dates():
    records = bm.Run().simulate(effort=2, seed=1)
    fit = fit_of(bm.Run(catches="poisson"), records, p_stay=[[0.9, 0.9]] * 2, rate=[[1, 3]] * 2)
    advisor = fit.advisor(bm.Rest(below=3, steps=2), catch_groups=[3])
    high = 1 / (1 + np.exp(2 * 5) / 3**6)
    advice = advisor.update(catch=6, effort=5, date="2025-06-01")
    assert (advice.action, advice.belief["high"]) == ("ashore", pytest.approx(high))
    advice = advisor.update(site="ashore", date="2025-06-03")
    assert (advice.action, advice.belief["high"]) == ("A", pytest.approx(0.5 + (high - 0.5) * 0.8**2))
    with pytest.raises(bm.InputError, match="earlier than the last"):
        advisor.update(catch=0, date="2025-06-02")
