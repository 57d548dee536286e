"""Weights against repeated draws."""

import numpy as np
import pytest

import bayesmdp as bm
from tests.timed_examples import random_problem


def rivals(seed, hidden):
    rng = np.random.default_rng(seed)
    problems = [random_problem(rng, hidden) for _ in range(3)]
    named = bm.Ensemble(problems, weights=[0.5, 0.375, 0.125], names=["weak", "fair", "strong"])
    return named, bm.Ensemble([problems[at] for at in (0, 0, 0, 0, 1, 1, 1, 2)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("hidden", [False, True])
def test_weights_act_as_repeated_draws(seed, hidden):
    weighted, repeated = rivals(seed, hidden)
    plans = [bm.solve(one, horizon=4, tol=1e-5) for one in (weighted, repeated)]
    assert plans[0].lower == pytest.approx(plans[1].lower, abs=2e-5)
    policies = {"plan": plans[0], "chance": bm.RandomPolicy(), "first": bm.Calendar([0] * 4)}
    one, other = (bm.compare(policies, each) for each in (weighted, repeated))
    columns = ["mean", "p_best", "regret", "trip_sd"]
    np.testing.assert_allclose(one.table[columns], other.table[columns], atol=1e-9)
    np.testing.assert_allclose(one.risk(0.3)["cvar"], other.risk(0.3)["cvar"])
    worth = [
        bm.value_of_information(each, 4, policy=plans[0], tol=1e-5).perfect for each in (weighted, repeated)
    ]
    assert worth[0] == pytest.approx(worth[1], abs=1e-4)
    assert np.bincount(bm.simulate(plans[0], weighted, trips=80).draws).tolist() == [40, 30, 10]


@pytest.mark.parametrize("hidden", [False, True])
def test_an_agent_shows_the_weights_and_follows_another_action(hidden):
    ensemble = rivals(1, hidden)[0]
    plan = bm.solve(ensemble, horizon=6, **{} if hidden else {"policy": "learning"})
    agent, joint = (
        bm.Agent(plan, ensemble, state=None if hidden else 0),
        ensemble.weights[:, None] * ensemble.initial,
    )
    joint = joint if hidden else joint * np.eye(3)[0]
    for seen in (1, 0, 1):
        action = 1 - agent.action
        agent.update(seen, action)
        likelihood = ensemble.observation[:, action, :, seen] if hidden else np.eye(3)[seen]
        joint = np.einsum("ds,dst->dt", joint, ensemble.transition[:, :, action]) * likelihood
    assert agent.weights == pytest.approx(
        dict(zip(ensemble.names, joint.sum(axis=1) / joint.sum(), strict=True))
    )
    assert agent.belief.reshape(3, -1).sum(axis=1) == pytest.approx(list(agent.weights.values()))
    assert "strong" in repr(agent)


def test_negative_weights_are_named():
    with pytest.raises(bm.InputError, match="negative"):
        bm.Ensemble(list(rivals(0, False)[0]), weights=[1, -1, 1])
