"""Limits against a linear program over the chance of each step, state and action."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import bayesmdp as bm
from tests.timed_examples import random_problem


def with_measures(seed, hidden, **settings):
    rng = np.random.default_rng(seed)
    measures = {
        "cost": bm.Measure(rng.random((3, 2))),
        "effort": bm.Measure(rng.random((3, 2)), "mean"),
        "collapse": bm.Measure([0, 0, 1], "ever"),
        "change": bm.Measure([0, 1], "change"),
    }
    return random_problem(rng, hidden, measures=measures, **settings)


def halfway(problem, horizon, names):
    """Limits that acting at random keeps."""
    measures = bm.compare({"chance": bm.RandomPolicy()}, problem, horizon).measures
    return {name: measures[name].item() for name in names}


@pytest.mark.parametrize("seed", range(6))
def test_an_mdp_has_the_value_and_prices_of_the_linear_program(seed):
    mdp, steps = with_measures(seed, False, discount=[0.9, 1][seed % 2]), 6
    limits = halfway(mdp, steps, ["cost", "effort"])
    flow = np.kron(np.eye(steps), np.eye(3).repeat(2, axis=1)) - np.kron(
        np.eye(steps, k=-1), mdp.transition.reshape(6, 3).T
    )
    costs = [
        np.tile(mdp.measures["cost"].values.ravel(), steps),
        np.tile(mdp.measures["effort"].values.ravel(), steps) / steps,
    ]
    reward = np.outer(mdp.discount ** np.arange(steps), mdp.reward).ravel()
    wanted = linprog(-reward, costs, list(limits.values()), flow, np.pad(mdp.initial, (0, 3 * steps - 3)))
    solution = bm.solve(mdp, horizon=steps, limits=limits)
    assert solution.converged and solution.value == pytest.approx(-wanted.fun, abs=1e-6)
    assert list(solution.prices.values()) == pytest.approx(-wanted.ineqlin.marginals, abs=1e-4)
    comparison = bm.compare({"best": solution}, mdp)
    assert comparison.table["mean"].item() == pytest.approx(solution.value)
    assert all(comparison.measures[name].item() <= most + 1e-7 for name, most in limits.items())
    returns = bm.simulate(solution, mdp, trips=20_000, seed=1).returns
    assert [returns.mean(), returns.std()] == pytest.approx(
        [solution.value, comparison.table["trip_sd"].item()], abs=0.06
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["cost", "collapse", "change"])
def test_a_pomdp_has_the_best_mixture_of_all_its_plans(seed, name):
    pomdp, successor = with_measures(seed, True), np.minimum(2 * np.arange(7)[:, None] + [1, 2], 6)
    plans = {
        str(actions): bm.Controller(np.array(actions), successor)
        for actions in itertools.product(range(2), repeat=7)
    }
    every, limits = bm.compare(plans, pomdp, 3), halfway(pomdp, 3, [name])
    wanted = -linprog(
        -every.table["mean"], [every.measures[name]], [limits[name]], np.ones((1, 128)), [1]
    ).fun
    solution = bm.solve(pomdp, horizon=3, limits=limits, tol=1e-5)
    assert wanted - 1e-4 <= solution.value <= wanted + 1e-7 <= solution.upper + 2e-7
    assert bm.evaluate(solution, pomdp).measures[name] <= limits[name] + 1e-7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["collapse", "change"])
def test_an_mdp_remembers_what_its_limit_needs(seed, name):
    """The same problem as a POMDP that shows its state."""
    mdp = with_measures(seed, False, initial=0)
    shown = bm.POMDP(mdp.transition, [np.eye(3)] * 2, mdp.reward, 0.9, 0, measures=mdp.measures)
    limits = halfway(mdp, 4, [name])
    solution = bm.solve(mdp, horizon=4, limits=limits)
    assert solution.converged and solution.value == pytest.approx(
        bm.solve(shown, horizon=4, limits=limits, tol=1e-6).value, abs=1e-5
    )
    assert bm.evaluate(solution.policy, mdp).measures[name] <= limits[name] + 1e-7


@pytest.mark.parametrize("hidden", [False, True])
def test_a_slack_limit_changes_nothing_and_an_impossible_one_is_named(hidden):
    problem = with_measures(1, hidden)
    free, slack = bm.solve(problem, horizon=4), bm.solve(problem, horizon=4, limits={"cost": 99})
    assert slack.value == pytest.approx(
        free.lower if hidden else free.initial_value, abs=1e-3
    ) and slack.prices == {"cost": 0}
    cheapest = bm.solve(problem.replace(reward=-problem.measures["cost"].values, discount=1), horizon=4)
    least = -(cheapest.lower if hidden else cheapest.initial_value)
    with pytest.raises(bm.InputError, match=f"least that can be reached is cost {str(least)[:4]}"):
        bm.solve(problem, horizon=4, limits={"cost": 0})
    with pytest.raises(bm.InputError, match="no measure 'price'"):
        bm.solve(problem, horizon=4, limits={"price": 1})
    with pytest.raises(bm.InputError, match="need a horizon"):
        bm.solve(problem, limits={"cost": 1})


@pytest.mark.parametrize("hidden", [False, True])
def test_limits_hold_with_stages_durations_and_rival_models(hidden):
    def problem(seed):
        stages = [with_measures(seed + step, hidden) for step in range(4)]
        return bm.Stages([s.replace(duration=[1, 2], measures={"cost": s.measures["cost"]}) for s in stages])

    rivals = bm.Ensemble([problem(0), problem(10)], weights=[0.7, 0.3])
    limits = halfway(rivals, 4, ["cost"])
    comparison = bm.compare({"chance": bm.RandomPolicy(), "best": bm.solve(rivals, limits=limits)}, rivals)
    assert comparison.measures["cost"]["best"] <= limits["cost"] + 1e-7
    assert comparison.difference("best", "chance").mean > 0


@pytest.mark.parametrize("hidden", [False, True])
def test_the_agent_of_a_mixture_follows_another_action(hidden):
    rng, spent = np.random.default_rng(2), {"cost": bm.Measure([[0, 1]] * 3)}
    problems = [random_problem(rng, hidden, measures=spent) for _ in range(2)]
    ensemble = bm.Ensemble(
        [each.replace(reward=each.reward + np.array([0, 3])) for each in problems], weights=[2, 1]
    )
    solution = bm.solve(ensemble, horizon=4, limits={"cost": 1.5})
    assert isinstance(solution.policy, bm.Mixture)
    for seed in range(4):
        agent = bm.Agent(solution, ensemble, state=None if hidden else 0, seed=seed)
        agent.update(1, action=1 - agent.action)
        assert agent.action in (0, 1) and agent.weights[0] != pytest.approx(2 / 3)
        if agent.belief is not None:
            assert agent.belief[:3].sum() == pytest.approx(agent.weights[0])


def test_an_agent_that_departs_from_its_plan_remembers_a_collapse():
    # Fishing pays, and leads to the low state. Once that was entered, there is nothing more to protect.
    low = {"low": bm.Measure([0, 1], "ever")}
    mdp = bm.MDP(
        [[[0, 1], [1, 0]]] * 2,
        [[1, 0], [-1, 0]],
        initial=0,
        duration=[2, 1],
        actions=["fish", "rest"],
        measures=low,
    )
    agent = bm.Agent(bm.solve(mdp, horizon=6, limits={"low": 0}), mdp, state=0, seed=1)
    assert mdp.actions[agent.action] == "rest"
    agent.update(1, action="fish")
    agent.update(0, action="rest")
    assert (agent.step, mdp.actions[agent.action]) == (3, "fish")


def test_simulated_trips_of_a_mixture_count_the_steps_of_waiting():
    rng, spent = np.random.default_rng(0), {"cost": bm.Measure([[0, 1]] * 3)}
    stages = [random_problem(rng, True, measures=spent) for _ in range(4)]
    problem = bm.Stages(
        [each.replace(duration=[1, 2], reward=each.reward + np.array([0, 3])) for each in stages]
    )
    solution = bm.solve(problem, limits={"cost": 1.2})
    trips = bm.simulate(solution, problem, trips=4000, seed=1)
    assert (trips.actions == 1).sum(axis=1).mean() == pytest.approx(1.2, abs=0.06)
    assert trips.returns.mean() == pytest.approx(solution.value, abs=4 * trips.returns.std() / np.sqrt(4000))
