import numpy as np
import pytest
import scipy.sparse as sp

import bayesmdp as bm
from bayesmdp.scoring.controllers import score_controllers
from tests.evaluation import enumeration
from tests.examples import lake, random_pomdp, tiger


def random_controller(seed, nodes=5, actions=2, observations=2):
    rng = np.random.default_rng(seed)
    return bm.Controller(
        rng.integers(actions, size=nodes), rng.integers(nodes, size=(nodes, observations)), seed % nodes
    )


def rich_pomdp(seed):
    """With impossible moves, rewards by next state and by observation, and a measure of each kind."""
    rng, plain = np.random.default_rng(seed), random_pomdp(seed)
    transition = plain.transition * (plain.transition > 0.15)
    measures = {
        "total": bm.Measure(rng.normal(size=(3, 2))),
        "mean": bm.Measure(rng.normal(size=(3, 2)), "mean"),
        "ever": bm.Measure(np.eye(3)[seed % 3], "ever"),
        "change": bm.Measure(rng.normal(size=2), "change"),
    }
    return bm.POMDP(
        transition / transition.sum(axis=2, keepdims=True),
        plain.observation,
        rng.normal(size=(3, 2, 3)),
        0.9,
        plain.initial,
        observation_reward=rng.normal(size=(2, 2)),
        measures=measures,
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_mean_spread_and_measures_match_listing_every_trip(seed):
    problem, controller, horizon = rich_pomdp(seed), random_controller(seed), 1 + seed % 4
    result, choose = bm.evaluate(controller, problem, horizon), enumeration.following(controller)
    assert (result.value, result.trip_sd) == pytest.approx(enumeration.mean_and_sd(problem, choose, horizon))
    values = {name: measure.values for name, measure in problem.measures.items()}
    expected = dict.fromkeys(values, 0.0)
    for chance, _, states, actions in enumeration.trips(problem, choose, horizon):
        expected["total"] += chance * values["total"][states[:-1], actions].sum()
        expected["mean"] += chance * values["mean"][states[:-1], actions].mean()
        expected["ever"] += chance * values["ever"][states[1:]].max()
        expected["change"] += chance * np.abs(np.diff(values["change"][actions])).sum() / max(horizon - 1, 1)
    assert result.measures == pytest.approx(expected)


def test_a_random_policy_matches_listing_every_trip():
    result = bm.evaluate(bm.RandomPolicy([0.3, 0.7]), rich_pomdp(1), 3)
    expected = enumeration.mean_and_sd(rich_pomdp(1), lambda history: {0: 0.3, 1: 0.7}, 3)
    assert (result.value, result.trip_sd) == pytest.approx(expected)


@pytest.mark.parametrize("discount", [0, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize("seed", range(3))
def test_an_endless_value_matches_a_linear_solve_within_its_error(seed, discount):
    problem, controller = rich_pomdp(seed).replace(discount=discount), random_controller(seed)
    expected = enumeration.controller_value(controller, problem)
    for tol in (None, 0.01):
        result = bm.evaluate(controller, problem, tol=tol)
        assert abs(result.value - expected) <= result.error + 1e-10 * abs(expected)
        assert result.error <= (tol or 1e-3)


def test_a_draw_scores_the_same_alone_among_others_and_when_sparse():
    problems, controller = [rich_pomdp(seed) for seed in range(37)], random_controller(3)
    [together] = score_controllers([controller], bm.Ensemble(problems), 30)
    alone = [score_controllers([controller], problem, 30)[0].returns[0] for problem in problems]
    assert together.returns == pytest.approx(alone, rel=1e-12)

    def sparse(p):
        transition, reward = (sp.csr_array(table.reshape(6, 3)) for table in (p.transition, p.reward))
        return bm.POMDP(
            transition, p.observation, reward, 0.9, p.initial, observation_reward=p.observation_reward
        )

    dense, thin = (
        bm.evaluate(controller, bm.Ensemble(each), 30) for each in (problems, map(sparse, problems))
    )
    assert thin.value == pytest.approx(dense.value) and thin.trip_sd == pytest.approx(dense.trip_sd)


@pytest.mark.parametrize("seed", range(5))
def test_minimizing_keeps_the_behaviour_and_merges_copies(seed):
    one = random_controller(seed, nodes=9)
    copy = np.random.default_rng(seed).integers(2, size=(18, 2))
    doubled = bm.Controller(np.tile(one.action, 2), np.tile(one.successor, (2, 1)) + 9 * copy, one.start)
    assert len(doubled.minimized().action) <= 9
    value = enumeration.controller_value(doubled.minimized(), random_pomdp(seed))
    assert value == pytest.approx(enumeration.controller_value(one, random_pomdp(seed)))


@pytest.mark.parametrize("problem", [rich_pomdp(1).replace(discount=1), lake(p_stay=0.99999)])
def test_a_long_trip_is_extended_only_where_that_matches_every_step(problem, monkeypatch):
    extended = bm.evaluate(random_controller(2), problem, 20_011)
    monkeypatch.setattr("bayesmdp.scoring.controllers._FIRST_SPAN", 10**9)
    summed = bm.evaluate(random_controller(2), problem, 20_011)
    assert (extended.value, extended.trip_sd) == pytest.approx((summed.value, summed.trip_sd))
    assert extended.measures == pytest.approx(summed.measures)


def test_total_reward_ends_in_an_absorbing_state_or_is_refused():
    ending = bm.POMDP([[[0.75, 0.25]], [[0, 1]]], [[[0.5, 0.5], [0.1, 0.9]]], [[2], [0]], initial=0)
    always = bm.Controller([0], [[0, 0]])
    assert bm.evaluate(always, ending).value == pytest.approx(8)
    assert bm.compare({"a": always}, ending).table.loc["a", "trip_sd"] == pytest.approx(2 * 12**0.5, rel=0.1)
    with pytest.raises(bm.InputError, match="no finite value"):
        bm.evaluate(always, lake())


def test_a_controller_in_an_mdp_reads_the_states():
    rng = np.random.default_rng(0)
    mdp = bm.MDP(rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2)), 0.8, [0.2, 0.3, 0.5])
    as_table = bm.Controller([0, 1], [[1, 0, 1]] * 2)
    for horizon in (1, 6, None):
        assert bm.evaluate(as_table, mdp, horizon).value == pytest.approx(
            bm.evaluate([1, 0, 1], mdp, horizon).initial_value
        )
    trips = bm.simulate(as_table, mdp, 5, trips=20, seed=1)
    assert (trips.actions == np.array([1, 0, 1])[trips.states[:, :-1]]).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bm.Controller([0, 1], [[0, 2], [0, 0]]), "entries from 0 to 1"),
        (lambda: bm.Controller([0.5], [[0, 0]]), "whole numbers"),
        (lambda: bm.Controller([0], [[0, 0]], start=1), "start"),
        (lambda: bm.Controller([0], [[0, 0]], horizon=0), "horizon"),
        (lambda: bm.evaluate(bm.Controller([5], [[0, 0]]), tiger()), "6 actions"),
        (lambda: bm.evaluate(bm.Controller([0], [[0, 0, 0]]), tiger()), "3 observations"),
    ],
)
def test_a_bad_controller_is_refused(make, message):
    with pytest.raises(bm.InputError, match=message):
        make()
