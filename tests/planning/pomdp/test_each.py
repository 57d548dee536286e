from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.planning.pomdp import each
from tests.examples import lake, random_pomdp
from tests.pomdp_oracles import optimum, three_site_lake

LAKES = bm.Ensemble([lake(switch_cost=cost) for cost in (0, 0.1, 0.25, 0.5, 1, 2)])


def test_each_lake_gets_its_own_optimum():
    solutions = bm.solve_each(LAKES, horizon=100)
    assert solutions.converged and solutions.error <= 1e-3 and "6 draws" in repr(solutions)
    assert solutions.value == pytest.approx([23.61684, 22.84708, 22.23192, 21.51159, 20.57628, 20], abs=1e-3)


def test_an_executor_and_the_size_of_its_jobs_change_nothing(monkeypatch):
    here = bm.solve_each(LAKES, horizon=30)
    monkeypatch.setattr(each, "_MOST_DRAWS_IN_A_JOB", 3)
    with ThreadPoolExecutor(2) as executor:
        there = bm.solve_each(LAKES, horizon=30, executor=executor)
    assert np.array_equal(here.lower, there.lower) and np.array_equal(here.upper, there.upper)


@pytest.mark.parametrize(("states", "effort"), [(2, 1), (3, 0.01), (3, 1), (8, 0.1)])
def test_bounds_hold_for_unrelated_draws(states, effort):
    problems = [random_pomdp(seed, states) for seed in range(5)]
    solutions = bm.solve_each(bm.Ensemble(problems), horizon=6, effort=effort)
    best = np.array([optimum(problem, 6) for problem in problems])
    assert (solutions.lower <= best + 1e-9).all() and (best <= solutions.upper + 1e-9).all()
    assert solutions.value == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize(("discount", "horizon"), [(1, 40), (0.9, None)])
def test_three_sites_with_little_work_come_close_to_a_full_search(discount, horizon):
    problems = [three_site_lake(p_stay, discount=discount) for p_stay in (0.85, 0.95)]
    with pytest.warns(bm.ConvergenceWarning):
        quick = bm.solve_each(bm.Ensemble(problems), horizon=horizon, effort=0.01, tol=1e-4)
    full = [bm.solve(problem, horizon=horizon, tol=0.02) for problem in problems]
    for lower, upper, solution in zip(quick.lower, quick.upper, full, strict=True):
        assert 0.995 * solution.lower <= lower <= solution.upper
        assert solution.lower <= upper <= 1.02 * solution.upper
