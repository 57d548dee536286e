import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.planning.posterior.pomdp_groups import similar_groups
from tests.examples import lake
from tests.pomdp_oracles import graph_return


def lakes(count, spread, **settings):
    rng = np.random.default_rng(0)
    draws = rng.beta(*np.array([[0.96, 0.3, 0.1], [0.04, 0.7, 0.9]]) / spread, (count, 3))
    return bm.Ensemble([lake(*draw, **settings) for draw in draws])


def mean_return(solution, ensemble, horizon=None):
    return np.mean([graph_return(draw, solution.policy.controller(), horizon) for draw in ensemble])


def test_the_policy_learns_which_of_two_lakes_it_is_in():
    ensemble = bm.Ensemble([lake(0.96, 0.3, 0.05, discount=0.95), lake(0.96, 0.9, 0.5, discount=0.95)])
    solution = bm.solve(ensemble)
    earned = mean_return(solution, ensemble)
    assert 9.8378 <= solution.lower <= earned + 1e-9 <= solution.upper <= 10.01587
    assert mean_return(solution.mean_plan, ensemble) == pytest.approx(9.085, abs=0.005)
    assert solution.learns and "refer to the 2 draws" in repr(solution)


@pytest.mark.parametrize(("spread", "representatives"), [(0.1, 8), (1e-5, 8), (0.05, 1)])
def test_it_is_never_worse_than_the_plan_for_the_mean(spread, representatives):
    ensemble = lakes(40, spread)
    solution = bm.solve(ensemble, horizon=20, representatives=representatives, effort=0.3)
    for_mean = bm.solve(ensemble.mean(), horizon=20)
    gain = mean_return(solution, ensemble, 20) - mean_return(for_mean, ensemble, 20)
    assert gain >= (0.01 if spread == 0.1 else -1e-9)
    assert graph_return(solution.policy.model, solution.policy.controller(), 20) >= solution.lower - 1e-9
    assert solution.policy.model.n_states == 4 * len(solution.weights) <= 4 * representatives
    assert "of the 40 draws" in repr(solution)


def test_identical_draws_are_one_representative():
    solution = bm.solve(bm.Ensemble([lake()] * 5), horizon=100)
    assert solution.converged and not solution.learns and solution.weights.tolist() == [1]
    assert solution.lower == pytest.approx(22.23192, abs=1e-3)


def test_groups_follow_the_clusters_and_weigh_them():
    rng = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2], [20, 5, 10])
    rates = np.array([0.2, 0.5, 0.9])[kinds] + rng.normal(0, 0.005, len(kinds))
    assert similar_groups(bm.Ensemble([lake(p_high=rate) for rate in rates]), 3, 0).tolist() == kinds.tolist()


def test_it_warns_only_about_a_tolerance_that_was_asked_for(recwarn):
    ensemble = lakes(10, 0.1)
    assert not bm.solve(ensemble, horizon=20, effort=0.05).converged and not recwarn
    with pytest.warns(bm.ConvergenceWarning):
        bm.solve(ensemble, horizon=20, effort=0.05, tol=1e-3)
    with pytest.raises(bm.InputError, match="representatives"):
        bm.solve(ensemble, horizon=20, representatives=0)
