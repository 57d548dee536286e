import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.scoring.table.value import table_value
from tests import mdp_examples as examples


def random_policy(mdp, seed=0):
    """Its probabilities, and the chain and reward that it makes."""
    weights = np.random.default_rng(seed).random(mdp.available.shape) * mdp.available
    weights /= weights.sum(axis=1, keepdims=True)
    return (
        weights,
        np.einsum("sa,sat->st", weights, examples.dense(mdp)),
        (weights * mdp.expected_reward).sum(axis=1),
    )


@pytest.mark.parametrize("seed", range(12))
def test_values_and_visits_match_linear_algebra(seed):
    mdp = examples.awkward_mdp(seed, 0.9)
    policy, moves, reward = random_policy(mdp, seed)
    visits = np.linalg.inv(np.eye(mdp.n_states) - 0.9 * moves)
    found = table_value(policy, mdp)
    assert abs(found.value - visits @ reward).max() <= found.error < 1e-11
    q = mdp.expected_reward + 0.9 * examples.dense(mdp) @ visits @ reward
    np.testing.assert_allclose(found.q, np.where(mdp.available, q, -np.inf), atol=1e-11)
    np.testing.assert_allclose(bm.occupancy(policy, mdp), mdp.initial @ visits)

    early = sum(np.linalg.matrix_power(0.9 * moves, step) for step in range(5))
    np.testing.assert_allclose(table_value(policy, mdp, horizon=5).value, early @ reward, atol=1e-12)
    np.testing.assert_allclose(bm.occupancy(policy, mdp, horizon=5), mdp.initial @ early)


@pytest.mark.parametrize("seed", range(12))
def test_the_long_run_matches_the_limiting_matrix(seed):
    mdp = examples.awkward_mdp(seed, 1)
    table = mdp.available.argmax(axis=1)
    moves, reward = examples.chain_of(mdp, table)
    found = table_value(table, mdp, criterion="average")
    np.testing.assert_allclose([found.value, found.bias], examples.gain_and_bias(moves, reward), atol=1e-9)
    np.testing.assert_allclose(
        bm.stationary_distribution(table, mdp), mdp.initial @ examples.limiting(moves), atol=1e-9
    )


@pytest.mark.parametrize(
    "arrays", [examples.river(600), examples.sparse_random(600, 2, 3), examples.slippery_grid(25)]
)
def test_large_chains_match_a_dense_solve(arrays):
    mdp = bm.MDP(*arrays, 0.999)
    policy, moves, reward = random_policy(mdp)
    found = table_value(policy, mdp)
    assert (
        abs(found.value - np.linalg.solve(np.eye(len(moves)) - 0.999 * moves, reward)).max()
        <= found.error
        < 1e-7
    )


def test_the_random_walk_on_the_small_gridworld_has_its_published_values():
    mdp, policy = (
        bm.MDP(*examples.slippery_grid(4, slip=0), terminal=[0, 15], initial=1),
        np.full((16, 4), 0.25),
    )
    np.testing.assert_allclose(
        table_value(policy, mdp).value[:8], [0, -14, -20, -22, -14, -18, -20, -20], atol=1e-9
    )
    assert bm.occupancy(policy, mdp).sum() == pytest.approx(14 + 1)
    with pytest.raises(bm.InputError, match="returns to state 1 forever"):
        table_value([0] * 16, mdp)
    assert bm.occupancy([0] * 16, mdp)[1] == np.inf


@pytest.mark.parametrize("options", [{}, {"horizon": 3}, {"criterion": "average"}])
def test_an_ensemble_is_valued_draw_by_draw(options):
    ensemble = bm.Ensemble.from_arrays(*examples.dense_random(4, 2, draws=(5,)), discount=0.8)
    each = [table_value([0, 1, 1, 0], mdp, **options).q for mdp in ensemble]
    np.testing.assert_allclose(table_value([0, 1, 1, 0], ensemble, **options).q, each)


def test_a_plan_by_step_earns_and_visits_what_the_solver_says():
    mdp = examples.three_state()
    solution = bm.solve(mdp, horizon=40)
    np.testing.assert_allclose(table_value(solution.policy, mdp).value, solution.value)
    np.testing.assert_allclose(
        table_value(solution.policy, mdp, horizon=3).value, bm.solve(mdp, horizon=3).value
    )
    assert bm.occupancy(solution.policy, mdp).sum() == pytest.approx((1 - 0.95**40) / 0.05)
    with pytest.raises(bm.InputError, match="cannot serve 41"):
        table_value(solution.policy, mdp, horizon=41)
