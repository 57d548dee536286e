import numpy as np
import pytest

import bayesmdp as bm
from tests.examples import lake, tiger


@pytest.mark.parametrize("make", [lambda: bm.Threshold(0.3), lambda: bm.solve(lake(), horizon=40).policy])
def test_an_agent_repeats_a_simulated_trip(make):
    policy = make()
    trip, agent = bm.simulate(policy, lake(), 40, trips=1, seed=3), bm.Agent(policy, lake(), 40)
    assert len(set(trip.actions[0])) == 2
    for action, seen, belief in zip(trip.actions[0], trip.observations[0], trip.beliefs[0, 1:], strict=True):
        assert agent.action == action
        agent.update(seen)
        assert agent.belief == pytest.approx(belief)
    with pytest.raises(bm.InputError, match="40 steps are over"):
        agent.update("miss")


def test_an_agent_follows_an_angler_who_does_otherwise():
    agent = bm.Agent(bm.solve(lake(), horizon=50), lake())
    agent.update("catch", action=1)
    assert agent.belief == pytest.approx([0, 0, 0.25, 0.75]) and agent.action == 1
    agent.update(None)
    assert agent.belief[3] == pytest.approx(0.75 * 0.96 + 0.25 * 0.04)


def test_staying_means_staying_where_the_angler_went():
    agent = bm.Agent(bm.Stay(), lake())
    agent.update("miss", action=1)
    assert agent.action == 1


def test_a_plain_controller_cannot_follow_another_action():
    agent = bm.Agent(bm.Controller([0, 1], [[0, 1], [0, 0]]), tiger())
    with pytest.raises(bm.InputError, match="keeps no belief"):
        agent.update(0, action=1)


def test_a_policy_goes_on_after_what_its_model_rules_out():
    agent = bm.Agent(bm.Threshold(0.3), lake(p_stay=1, p_high=1, p_low=0))
    agent.update("catch")
    agent.update("miss")
    assert agent.belief == pytest.approx([0, 1, 0, 0]) and agent.action == 1


def test_an_agent_in_an_mdp_is_told_the_states():
    mdp = bm.MDP(np.full((2, 2, 2), 0.5), np.eye(2), 0.9, states=["low", "high"])
    agent = bm.Agent(bm.solve(mdp), mdp, state="high")
    assert agent.action == 1 and agent.belief is None
    agent.update("low")
    assert agent.action == 0
    with pytest.raises(bm.InputError, match="state="):
        bm.Agent([0, 1], mdp)
