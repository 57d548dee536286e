import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.planning.mdp import undiscounted
from bayesmdp.scoring.table.value import table_value
from tests import mdp_examples as examples
from tests.mdp_examples import METHODS


def by_enumeration(mdp):
    """For each table: its gain, its bias, and from which states its rewards come to an end."""
    found = []
    for table in examples.all_tables(mdp):
        moves, reward = examples.chain_of(mdp, table)
        found.append((*examples.gain_and_bias(moves, reward), examples.limiting(moves) @ abs(reward) < 1e-9))
    return map(np.array, zip(*found, strict=True))


def check_total(seed):
    mdp = examples.awkward_mdp(seed, 1, most_states=5)
    gains, biases, ends = by_enumeration(mdp)
    best = np.where(ends, biases, -np.inf).max(axis=0)
    circles_better = (np.where(abs(gains) < 1e-9, biases, -np.inf) > best + 1e-9).any()
    if gains.max() > 1e-9 or (np.isinf(best).any() and np.isinf(best[~mdp.terminal]).all()) or circles_better:
        with pytest.raises(bm.InputError, match=r"no finite value.*state \d"):
            bm.solve(mdp)
        return
    try:
        policy = bm.solve(mdp).policy
    except bm.InputError as error:
        cancels = "never settle" in str(error) and ((abs(gains) < 1e-9) & ~ends).any()
        # Only a dead end in which nothing can be gained is known to be one.
        assert cancels or (np.isinf(best) & (mdp.expected_reward > 0).any(axis=1)).any()
        return
    np.testing.assert_allclose(table_value(policy, mdp).value, best, atol=1e-9)
    for method in METHODS:
        solution = bm.solve(mdp, method=method)
        np.testing.assert_allclose(solution.value, best, rtol=0, atol=solution.error + 1e-12)
        assert solution.error <= 1e-6 and solution.policy.tolist() == policy.tolist()


def check_average(seed):
    mdp = examples.awkward_mdp(seed, 1, most_states=5)
    best = next(by_enumeration(mdp)).max(axis=0)
    solutions = [bm.solve(mdp, criterion="average", method=method) for method in METHODS]
    for solution in solutions:
        assert abs(solution.value - best).max() - 1e-12 <= solution.error <= 1e-6
        assert solution.policy.tolist() == solutions[0].policy.tolist()
    earned, _ = examples.gain_and_bias(*examples.chain_of(mdp, solutions[0].policy.table))
    np.testing.assert_allclose(earned, best, atol=1e-9)


@pytest.mark.parametrize("check", [check_total, check_average])
@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.slow)])
def test_all_methods_match_enumeration(check, seeds):
    for seed in seeds:
        check(seed)


@pytest.mark.parametrize("method", METHODS)
def test_a_cell_of_the_small_gridworld_is_worth_minus_its_distance_to_a_corner(method):
    mdp = bm.MDP(*examples.slippery_grid(4, slip=0), terminal=[0, 15])
    steps = np.add.outer(range(4), range(4)).ravel()
    np.testing.assert_allclose(bm.solve(mdp, method=method).value, -np.minimum(steps, 6 - steps), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_the_forest_earns_its_published_average(method):
    assert bm.solve(examples.forest(0.9), criterion="average", method=method).gain == pytest.approx(
        3.24, abs=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_periodic_chain_has_an_average(method):
    ring = bm.MDP(np.roll(np.eye(3), 1, axis=1)[:, None], [[3], [0], [0]])
    solution = bm.solve(ring, criterion="average", method=method)
    np.testing.assert_allclose(solution.value, 1, atol=1e-6)
    np.testing.assert_allclose(solution.bias, [1, -1, 0], atol=1e-6)


@pytest.mark.parametrize("method", ["auto", "policy_iteration"])
def test_a_long_river_does_not_overwhelm_double_precision(method):
    solution = bm.solve(bm.MDP(*examples.river(200)), criterion="average", method=method)
    assert solution.converged
    assert solution.gain == pytest.approx(11 / 12)


def test_the_gambler_wins_with_the_chances_of_bold_play():
    stakes = {
        capital: {
            stake: [(0.4, capital + stake, capital + stake == 100), (0.6, capital - stake, 0)]
            for stake in range(min(capital, 100 - capital) + 1)
        }
        for capital in range(101)
    }
    stakes[100] = {0: [(1, 100, 0)]}
    mdp = bm.MDP.from_dynamics(stakes)
    solution = bm.solve(mdp)
    np.testing.assert_allclose(solution.value[[25, 50, 75]], [0.16, 0.4, 0.64], atol=1e-9)
    np.testing.assert_allclose(table_value(solution.policy, mdp).value, solution.value, atol=1e-9)


def test_rewards_that_cancel_round_every_loop_leave_a_finite_total():
    transition, _ = examples.slippery_grid(6)
    potential = np.random.default_rng(0).random(36) * (np.arange(36) < 35)
    shaping = (transition @ potential).reshape(36, 4) - potential[:, None]
    np.testing.assert_allclose(
        bm.solve(bm.MDP(transition, -shaping, terminal=[35])).value, potential, atol=1e-9
    )
    with pytest.raises(bm.InputError, match="never settle"):
        bm.solve(bm.MDP(transition, shaping, terminal=[35]))


def test_ties_go_to_the_action_that_gets_there():
    targets = np.clip(np.arange(60)[:, None, None] + np.array([[-1, 1], [1, -1]]), 0, 59)
    transition = examples.from_successors(targets, [0.9, 0.1])
    solution = bm.solve(bm.MDP(transition, transition[:, [59]].toarray().reshape(60, 2), terminal=[59]))
    assert solution.converged
    assert solution.policy.tolist()[:59] == [1] * 59


def test_a_prize_too_remote_for_double_precision_is_not_ruled_out():
    lock = {step: {"try": [(0.1, step + 1, 2 * (step == 24)), (0.9, 0, 0)]} for step in range(25)}
    lock[0]["leave"] = [(1, 25, 1)]
    with pytest.warns(bm.ConvergenceWarning):
        solution = bm.solve(bm.MDP.from_dynamics(lock, terminal=[25]))
    assert solution.value[0] + solution.error >= 2


@pytest.mark.parametrize("criterion", [None, "average"])
@pytest.mark.parametrize("limit", [{"max_iterations": 2, "method": "value_iteration"}, {"time_limit": 1e-9}])
def test_the_error_holds_after_an_early_stop(criterion, limit):
    mdp = bm.MDP(*examples.slippery_grid(20))
    with pytest.warns(bm.ConvergenceWarning):
        early = bm.solve(mdp, criterion=criterion, **limit)
    assert not early.converged
    assert abs(early.value - bm.solve(mdp, criterion=criterion).value).max() <= early.error


@pytest.mark.parametrize("criterion", [None, "average"])
def test_each_draw_gets_its_own_optimum(criterion):
    terminal = [] if criterion else [0]
    ensemble = bm.Ensemble.from_arrays(*examples.dense_random(6, 3, draws=(20,)), terminal=terminal)
    each = bm.solve_each(ensemble, criterion=criterion)
    assert each.converged
    for draw in (0, 7, 19):
        own = bm.solve(ensemble[draw], criterion=criterion)
        np.testing.assert_allclose(each.value[draw], own.value, atol=1e-9)
        assert each.policy[draw].tolist() == own.policy.tolist()


def test_an_average_starts_no_evaluation_that_would_pass_the_time_limit(monkeypatch):
    mdp = bm.MDP(*examples.scattered_grid(30))
    best = bm.solve(mdp, criterion="average").value
    monkeypatch.setattr(undiscounted, "_SECONDS_PER_ENTRY", 1.0)
    monkeypatch.setattr(undiscounted.Average, "policy_iteration", None)
    with pytest.warns(bm.ConvergenceWarning, match="time limit"):
        early = bm.solve(mdp, criterion="average", tol=1e-12, time_limit=600)
    assert abs(early.value - best).max() <= early.error < 0.1
    assert (bm.evaluate(early, mdp, criterion="average").value >= best - 2 * early.error).all()
