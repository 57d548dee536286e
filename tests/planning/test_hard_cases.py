"""Problems at the edges of what the solvers do: patient, tiny, huge, or with dead ends."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp

import bayesmdp as bm
from tests.examples import tiger
from tests.timed_examples import random_problem


def test_a_long_trip_repays_an_investment():
    goes_on, transition = 1 - 1e-4, np.zeros((3, 2, 3))
    transition[0, 0, 0] = transition[0, 1, 1] = transition[1, :, 1] = goes_on
    transition[:2, :, 2], transition[2, :, 2] = 1e-4, 1
    pomdp = bm.POMDP(transition, [np.eye(3)] * 2, [[1, -2000], [2, 2], [0, 0]], 1, 0)
    assert bm.solve(pomdp).lower == pytest.approx(17_998, abs=0.01)


def test_a_policy_without_a_discount_knows_its_value():
    pomdp = bm.POMDP([[[0.999, 0.001]], [[0, 1]]], [np.eye(2)], [[-1], [0]], 1, 0)
    assert bm.solve(pomdp).policy.value([1, 0]) == pytest.approx(-1000)


def test_a_policy_starts_from_the_belief_of_the_problem_that_it_is_used_on():
    policy, sure = bm.solve(tiger(0.95), method="exact").policy, tiger(0.95).replace(initial=[0.99, 0.01])
    assert bm.evaluate(policy, sure).value == pytest.approx(27.30, abs=0.005)
    assert bm.Agent(policy, sure).action == 2


def test_rewards_far_from_zero_keep_their_policy():
    plain = tiger(0.999)
    with pytest.warns(bm.ConvergenceWarning, match="rounding"):
        raised = bm.solve(plain.replace(reward=plain.expected_reward + 1e9), tol=1e-3)
    assert not raised.converged and raised.gap < 0.01
    assert bm.evaluate(raised, plain).value == pytest.approx(bm.solve(plain).lower, abs=2e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("tol", [None, 1e-3])
def test_neither_the_unit_nor_the_zero_of_the_rewards_matters(seed, hidden, tol):
    rng = np.random.default_rng(seed)
    problem, horizon = random_problem(rng, hidden, 0.8, states=2 + seed % 2), [None, 6][seed // 2]
    worth = []
    for scale, shift in (1, 0), (1e-9, 0), (1e7, 0), (1, 1e6), (1e-4, -1):
        with warnings.catch_warnings(action="error"):
            solution = bm.solve(
                problem.replace(reward=scale * problem.reward + shift),
                horizon=horizon,
                tol=tol and scale * tol,
            )
        assert solution.converged
        worth.append(bm.compare({"it": solution}, problem).table["mean"].item())
    assert np.ptp(worth) <= (tol or 5e-4 * np.ptp(problem.reward))


def test_tiny_rewards_get_a_tiny_tolerance():
    small = bm.solve(tiger(0.95).replace(reward=1e-6 * tiger(0.95).expected_reward))
    assert bm.evaluate(small, tiger(0.95)).value == pytest.approx(19.371368, abs=0.06)


def test_patient_problems(shared):
    chain = bm.read_problem(shared / "faults/patient_chain.mdp")
    solution = bm.solve(chain, tol=1e-3)
    assert solution.converged and solution.iterations < 100
    assert solution.value == pytest.approx(
        bm.solve(chain, tol=1e-3, method="policy_iteration").value, abs=2e-3
    )
    with warnings.catch_warnings(action="ignore", category=bm.ConvergenceWarning):
        assert bm.solve(bm.read_problem(shared / "faults/patient.pomdp"), effort=0.2).lower >= 0.999 * 116_591


def test_a_dead_end_that_can_be_avoided():
    transition = [[[0, 1, 0], [0, 0.99, 0.01]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2]
    mdp = bm.MDP(transition, [[-3, 5], [0, 0], [-1, -2]], initial=0)
    solution = bm.solve(mdp)
    assert solution.value.tolist() == bm.evaluate(solution, mdp).value.tolist() == [-3, 0, -np.inf]
    assert (solution.q[0].tolist(), solution.initial_value) == ([-3, -np.inf], -3)


def test_rewards_and_transitions_as_other_packages_write_them():
    by_action = [sp.csr_array([[1.0, 0], [0, 1]]), sp.csr_array([[0, 1.0], [1, 0]])]
    assert bm.solve(bm.MDP(by_action, [0, 1], 0.5)).value == pytest.approx([1, 2])
    assert bm.solve(bm.MDP(by_action, [[0, -np.inf], [1, 1]], 0.5)).value == pytest.approx([0, 2])


def test_a_large_plan_acts_on_the_vectors_that_its_solver_knew(shared):
    pomdp = bm.read_problem(shared / "pomdp/TagAvoid.pomdp")
    with warnings.catch_warnings(action="ignore", category=bm.ConvergenceWarning):
        solution = bm.solve(pomdp, effort=0.1)
    belief = bm.simulate(solution, pomdp, 2, trips=1, seed=1).beliefs[0]
    values = [solution.policy.value(one) for one in belief]
    assert values[0] == pytest.approx(solution.lower) and "vectors" not in vars(solution.policy)
    assert all(values <= (solution.policy.vectors @ belief.T).max(axis=0) + 1e-6)
