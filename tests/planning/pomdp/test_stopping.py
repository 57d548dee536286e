"""Limits, interruptions, repeatability and bad options."""

import tracemalloc

import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.core import parallel
from bayesmdp.planning.pomdp import endless, grid, stored_beliefs
from benchmarks.rock_sample import rock_sample
from tests.examples import lake, random_pomdp, tiger
from tests.pomdp_oracles import graph_return

HARD = random_pomdp(2, states=24, actions=4, observations=3, discount=0.95)


def solve_short(pomdp, **options):
    with pytest.warns(bm.ConvergenceWarning, match="stopped short") as caught:
        solution = bm.solve(pomdp, **options)
    assert not solution.converged and "stopped short" in repr(solution) and caught[0].filename == __file__
    assert graph_return(pomdp, solution.policy.controller(), options.get("horizon")) >= solution.lower - 1e-9
    return solution


@pytest.mark.parametrize("horizon", [None, 20])
@pytest.mark.parametrize("pomdp", [HARD, lake(discount=0.95)])
@pytest.mark.parametrize(
    ("limit", "reason"), [({"effort": 1e-4}, "work_limit"), ({"time_limit": 1e-6}, "time_limit")]
)
def test_a_limit_is_named(pomdp, horizon, limit, reason):
    assert solve_short(pomdp, horizon=horizon, tol=1e-9, **limit).stopped == reason


@pytest.mark.parametrize(("pomdp", "horizon"), [(HARD, None), (HARD, 10), (lake(), 50)])
def test_memory_stays_under_the_limit(pomdp, horizon):
    solve_short(pomdp, horizon=horizon, tol=0, effort=0.01)
    tracemalloc.start()
    with pytest.warns(bm.ConvergenceWarning, match="memory limit"):
        bm.solve(pomdp, horizon=horizon, tol=0, memory_limit=4e6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


@pytest.mark.parametrize(
    ("pomdp", "module", "name", "calls"),
    [(HARD, stored_beliefs, "lowest_mixtures", 5), (lake(discount=0.95), grid, "bound_draws", 1)],
)
def test_ctrl_c_keeps_the_best_so_far(monkeypatch, pomdp, module, name, calls):
    kernel, allowed = getattr(module, name), iter(range(calls))

    def interrupted(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return kernel(*arguments)

    monkeypatch.setattr(module, name, interrupted)
    assert solve_short(pomdp, tol=1e-9).stopped == "interrupt"


@pytest.mark.parametrize("horizon", [None, 10])
def test_the_result_does_not_depend_on_the_threads(monkeypatch, horizon):
    results = []
    for threads in 1, 3:
        monkeypatch.setattr(parallel, "thread_count", lambda threads=threads: threads)
        results.append(solve_short(HARD, horizon=horizon, tol=0, effort=0.04))
    one, three = results
    assert (one.lower, one.upper) == (three.lower, three.upper)
    assert np.array_equal(one.policy.successor, three.policy.successor)


@pytest.mark.parametrize(
    ("pomdp", "options", "message"),
    [
        (lake(), {}, "needs a horizon"),
        (tiger(), {"horizon": 0}, "horizon must be"),
        (tiger(), {"horizon": 10**9}, "does not fit in memory_limit"),
        (tiger(), {"tol": -1}, "tol must be"),
        (tiger(), {"time_limit": 0}, "time_limit must be"),
        (tiger(), {"effort": float("nan")}, "effort must be"),
        (tiger(), {"method": "sarsop"}, "method must be one of"),
        (tiger(), {"criterion": "average"}, "no option 'criterion'"),
        (HARD, {"method": "exact", "effort": 0.01}, "too large"),
        (bm.POMDP([[[1, 0], [0, 1]], [[0, 1]] * 2], np.ones((2, 2, 1)), [[1, 0], [0, 0]]), {}, "no bound"),
    ],
)
def test_bad_options_are_refused(pomdp, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.solve(pomdp, **options)


@pytest.mark.parametrize("pomdp", [HARD, rock_sample(5, [(0, 0), (1, 3), (2, 1), (3, 4), (4, 2)])])
def test_more_effort_never_lowers_the_lower_bound(pomdp, monkeypatch):
    monkeypatch.setattr(endless, "_FEW_VALUES", 500)  # As in a large problem.
    with pytest.warns(bm.ConvergenceWarning):
        solutions = [bm.solve(pomdp, effort=effort, tol=0) for effort in (0.001, 0.003, 0.006, 0.01, 0.02)]
    assert bm.evaluate(solutions[2], pomdp).value >= solutions[2].lower - 1e-6
    lower = [solution.lower for solution in solutions]
    assert lower == sorted(lower) and lower[0] < lower[-1] <= solutions[-1].upper
