from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.streaks import Phase, streak_rule
from tests.examples import lake, random_pomdp, tiger
from tests.pomdp_oracles import graph_return, optimum


@pytest.mark.parametrize("seed", range(6))
def test_vectors_are_what_the_graph_earns(seed):
    rng, pomdp = np.random.default_rng(seed), random_pomdp(seed)
    # Two loops, the second of which also leads into the first, and then nodes that lead only backwards.
    successor = rng.integers(np.array([3, 3, 3, 6, 6, 6, 6, 6, 8])[:, None], size=(9, 2))
    policy = AlphaPolicy(pomdp, rng.integers(2, size=9), successor)
    for node in range(9):
        earned = graph_return(pomdp, bm.Controller(policy.actions, successor, node))
        assert policy.vectors[node] @ pomdp.initial == pytest.approx(earned, abs=1e-8)


def test_the_tigers_graph_has_five_nodes():
    policy = bm.solve(tiger()).policy
    assert sorted(policy.controller().action) == [0, 0, 0, 1, 2]
    assert [policy.action([left, 1 - left]) for left in (0.01, 0.5, 0.99)] == [1, 0, 2]
    assert policy.in_words() is None


def test_a_plan_serves_fewer_steps_but_not_more():
    policy = bm.solve(lake(), horizon=12).policy
    assert graph_return(lake(), policy.controller(7), 7) == pytest.approx(optimum(lake(), 7), abs=1e-3)
    with pytest.raises(bm.InputError, match="horizon=13"):
        policy.controller(13)


@pytest.mark.parametrize("belief", [[1], [0.5, 0.6], [-0.5, 1.5], [np.nan, 1], "left"])
def test_a_bad_belief_is_refused(belief):
    with pytest.raises(bm.InputError, match="belief"):
        bm.solve(tiger()).policy.action(belief)


@pytest.mark.parametrize(
    "change",
    [
        {"actions": [0, 3]},
        {"successor": [[0, 2], [0, 0]]},
        {"successor": None},
        {"layers": [0, 1]},
        {"start": 2},
    ],
)
def test_a_malformed_policy_is_refused(change):
    with pytest.raises(bm.InputError):
        replace(AlphaPolicy(tiger(), [0, 1], [[0, 1], [0, 0]]), **change)


def test_the_sumatran_tigers_rule_is_the_published_one():
    policy = bm.solve(bm.read_problem(Path(__file__).parents[2] / "models" / "sumatran_tiger.pomdp")).policy
    phases = Phase(0, 10, 10, (1,), 0), Phase(1, 2, 2, (2,), 0), Phase(2, np.inf, np.inf, (), 0)
    assert streak_rule(policy).phases == phases
    assert 'from "manage" to "survey" after "unseen" 10 times in a row' in policy.in_words()


@pytest.mark.parametrize(("discount", "horizon"), [(0.95, None), (1, 100)])
def test_the_lakes_rule_covers_every_move_in_simulated_trips(discount, horizon):
    problem = lake(discount=discount)
    policy = bm.solve(problem, horizon=horizon).policy
    rule, graph, rng = streak_rule(policy), policy.controller(), np.random.default_rng(0)
    streaks = []
    for catches in rng.random((100, 50)) < 0.2:
        node, misses = graph.start, 0
        for caught in catches:
            site, node, misses = (
                graph.action[node],
                graph.successor[node, int(caught)],
                (misses + 1) * (not caught),
            )
            if graph.action[node] != site:
                assert rule.phases[site].fewest <= misses <= rule.phases[site].most < 15
                streaks, misses = [*streaks, misses], 0
    assert rule.observation == 0 and min(streaks) == rule.phases[0].fewest


def test_a_constant_policy_says_so():
    assert bm.solve(lake(switch_cost=5, discount=0.95)).policy.in_words() == "Always take action 0."
