from functools import cache
from itertools import product

import numpy as np
import pytest

import bayesmdp as bm
from tests import mdp_examples as examples


def tiny(seed, n_states, n_actions, discount, n_draws=3, **settings):
    rng = np.random.default_rng(seed)
    transition = rng.dirichlet(np.full(n_states, 0.3), (n_draws, n_states, n_actions))
    reward = rng.normal(size=(n_draws, n_states, n_actions))
    return bm.Ensemble.from_arrays(transition, reward, discount=discount, **settings)


def mean_return(ensemble, table, criterion=None):
    returns = []
    for mdp in ensemble:
        moves, reward = examples.chain_of(mdp, table)
        if criterion or mdp.discount == 1:
            value = examples.gain_and_bias(moves, reward)[0 if criterion else 1]
        else:
            value = np.linalg.solve(np.eye(len(moves)) - mdp.discount * moves, reward)
        returns.append(mdp.initial @ value)
    return np.mean(returns)


@pytest.mark.parametrize(
    ("discount", "terminal", "criterion", "seeds"),
    [(0.9, [], None, 8), (1, [0], None, 2), (1, [], "average", 2)],
)
def test_the_best_table_matches_exhaustive_search(discount, terminal, criterion, seeds):
    for seed in range(seeds):
        ensemble = tiny(seed, 4, 3 if discount < 1 else 2, discount, terminal=terminal)
        best = max(mean_return(ensemble, table, criterion) for table in examples.all_tables(ensemble))
        solution = bm.solve(ensemble, policy="fixed", criterion=criterion)
        assert mean_return(ensemble, solution.policy.table, criterion) == pytest.approx(best, abs=1e-6)
        assert solution.lower - 1e-9 <= best <= solution.upper + 1e-9
        assert solution.converged


@pytest.mark.parametrize("seed", range(4))
def test_the_best_table_by_step_matches_exhaustive_search(seed):
    ensemble, final = tiny(seed, 3, 2, 1), np.array([1.0, 0, -1])

    def mean_by_step(table):
        value = np.tile(final, (3, 1))
        for actions in table[::-1]:
            q = ensemble.reward + np.einsum("dsat,dt->dsa", ensemble.transition, value)
            value = q[:, range(3), actions]
        return value.mean()

    best = max(map(mean_by_step, product(examples.all_tables(ensemble), repeat=3)))
    solution = bm.solve(ensemble, horizon=3, terminal_value=final)
    assert mean_by_step(solution.policy.table) == pytest.approx(best, abs=1e-6)


def test_a_search_that_stops_short_says_so_and_beats_the_plan_for_the_mean():
    ensemble = tiny(0, 25, 4, 0.95, n_draws=12)
    with pytest.warns(bm.ConvergenceWarning, match="all fixed tables over 12 draws"):
        solution = bm.solve(ensemble, policy="fixed", tol=1e-3)
    assert mean_return(ensemble, solution.mean_plan.policy.table) < solution.lower < solution.upper
    assert solution.lower == pytest.approx(mean_return(ensemble, solution.policy.table))


def bayes_optimum(ensemble, horizon):
    """By the tree of all histories."""

    def worth(weights, state, steps):
        return steps and max(
            weights @ ensemble.reward[:, state, action]
            + ensemble.discount
            * sum(
                worth(weights * ensemble.transition[:, state, action, to], to, steps - 1)
                for to in range(ensemble.n_states)
            )
            for action in np.flatnonzero(ensemble.available[state])
        )

    return sum(worth(ensemble.initial[:, s] / len(ensemble), s, horizon) for s in range(ensemble.n_states))


@pytest.mark.parametrize(("seed", "discount"), [(0, 1), (1, 0.8)])
def test_the_policy_that_learns_earns_the_bayes_optimum(seed, discount):
    available = [[True, True], [False, True], [True, True]]
    ensemble = tiny(
        seed, 3, 2, discount, available=available, initial=[[1, 0, 0], [0.5, 0.2, 0.3], [0.5, 0, 0.5]]
    )
    solution, best = bm.solve(ensemble, horizon=5), bayes_optimum(ensemble, 5)
    assert solution.learns and solution.value > solution.fixed.upper
    assert solution.lower - 1e-9 <= best <= solution.upper + 1e-9
    assert bm.evaluate(solution.policy, ensemble).value.mean() == pytest.approx(best, abs=1e-3)
    assert "3 representatives of 3 draws" in repr(solution)


@cache
def two_doors():
    """One door leads to the prize in state 1, and which one is not known."""
    leads_to = np.eye(2)[[[[0, 1], [0, 0]], [[1, 0], [0, 0]]]]
    return bm.Ensemble([bm.MDP(moves, [[0, 0], [1, 1]], 0.9, initial=0) for moves in leads_to])


def test_a_policy_without_end_finds_the_right_door_after_one_try():
    informed = 0.9 / (1 - 0.9**2)
    solution = bm.solve(two_doors())
    assert solution.value == pytest.approx((informed + 0.9 * informed) / 2, abs=1e-3)
    assert solution.fixed.lower == pytest.approx(informed / 2)


def test_equal_draws_get_the_plain_table():
    solution = bm.solve(bm.Ensemble([examples.three_state()] * 3))
    assert not solution.learns
    assert solution.policy.tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "clever"}, "policy must be"),
        ({"policy": "learning", "criterion": "average"}, "needs a horizon"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.solve(two_doors(), **options)
