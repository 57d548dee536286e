"""Bounds hold, and policies earn their lower bound, whatever the method and however early it stops."""

import numpy as np
import pytest

import bayesmdp as bm
from tests.examples import random_pomdp
from tests.pomdp_oracles import awkward_pomdp, belief_return, graph_return, optimum

pytestmark = pytest.mark.filterwarnings("ignore::bayesmdp.ConvergenceWarning", "error::RuntimeWarning")


@pytest.mark.parametrize("method", ["auto", "search", "exact"])
@pytest.mark.parametrize("seed", range(24))
def test_a_finite_plan_matches_exhaustive_search(seed, method):
    pomdp, horizon = awkward_pomdp(seed, [1, 0.9, 0][seed % 5 % 3]), 1 + seed % 5
    solution, best = bm.solve(pomdp, horizon=horizon, method=method, tol=1e-6), optimum(pomdp, horizon)
    assert solution.converged
    assert best - 1e-6 <= solution.lower - 1e-12 <= best + 1e-9 <= solution.upper + 2e-9
    assert graph_return(pomdp, solution.policy.controller(), horizon) >= solution.lower - 1e-9
    assert belief_return(pomdp, solution.policy, horizon) >= solution.lower - 1e-9


@pytest.mark.parametrize("effort", [1e-6, 2e-3])
@pytest.mark.parametrize("method", ["auto", "search"])
@pytest.mark.parametrize("seed", range(100, 120))
def test_bounds_with_no_end_hold_when_stopped_early(seed, method, effort):
    pomdp = awkward_pomdp(seed, [0.2, 0.2, 0][seed % 3])
    solution = bm.solve(pomdp, method=method, tol=0, effort=effort)
    tail = pomdp.discount**6 * np.abs(pomdp.expected_reward).max() / (1 - pomdp.discount) + 1e-9
    assert solution.lower - tail <= optimum(pomdp, 6) <= solution.upper + tail
    assert graph_return(pomdp, solution.policy.controller()) >= solution.lower - 1e-9


@pytest.mark.parametrize("seed", range(200, 212))
def test_no_policy_beats_the_upper_bound_of_a_short_run(seed):
    pomdp = awkward_pomdp(seed, 0.9)
    solutions = [bm.solve(pomdp, effort=effort, tol=1e-7, seed=seed) for effort in (1e-6, 1e-3, 1e-2)]
    earned = [graph_return(pomdp, solution.policy.controller()) for solution in solutions]
    assert all(value >= solution.lower - 1e-8 for value, solution in zip(earned, solutions, strict=True))
    assert max(earned) <= min(solution.upper for solution in solutions) + 1e-8


@pytest.mark.parametrize("effort", [1e-6, 1e-3, 3e-3])
def test_finite_bounds_hold_when_stopped_early(effort):
    pomdp = random_pomdp(5, states=6, observations=3, discount=1)
    solution = bm.solve(pomdp, horizon=7, tol=0, effort=effort)
    assert solution.lower - 1e-9 <= optimum(pomdp, 7) <= solution.upper + 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_the_exact_method_is_right_at_every_belief(seed):
    pomdp = random_pomdp(seed, states=4, actions=3)
    policy = bm.solve(pomdp, horizon=5, method="exact").policy
    for steps, belief in enumerate(np.random.default_rng(seed).dirichlet(np.full(4, 0.5), 5), start=1):
        assert policy.value(belief, steps) == pytest.approx(optimum(pomdp, steps, belief), abs=1e-6)


@pytest.mark.parametrize("horizon", [None, 4])
def test_qmdp_has_the_action_values_of_the_mdp(horizon):
    pomdp = random_pomdp(3)
    solution = bm.solve(pomdp, method="qmdp", horizon=horizon)
    q = np.zeros((3, 2))
    for _ in range(horizon or 300):
        q = pomdp.reward + pomdp.discount * pomdp.transition @ q.max(axis=1)
    assert pytest.approx(q, abs=1e-5) == solution.policy.vectors[-2:].T
    assert solution.upper == pytest.approx((pomdp.initial @ q).max(), abs=1e-5)
    assert solution.lower <= bm.evaluate(solution.policy, pomdp, horizon=horizon).value <= solution.upper
