import numpy as np
import pytest

import bayesmdp as bm
from tests import mdp_examples as examples

WALK = bm.MDP(*examples.slippery_grid(3, slip=0), terminal=[8]), np.full((9, 4), 0.25)
THREE = examples.three_state(0.8), [[0.5, 0.2, 0.3], [0.5, 0, 0.5], [0, 1, 0]]


@pytest.mark.parametrize(("mdp", "policy", "horizon"), [(*THREE, None), (*THREE, 4), (*WALK, None)])
def test_estimates_miss_the_exact_values_by_their_standard_errors(mdp, policy, horizon):
    exact = bm.evaluate(policy, mdp, horizon=horizon)
    runs = [bm.monte_carlo(policy, mdp, horizon, episodes=150, seed=seed) for seed in range(20)]
    random = runs[0].q_se > 0
    q = np.array([(run.q[random] - exact.q[random]) / run.q_se[random] for run in runs])
    value = np.array([(run.value - exact.value)[:3] / run.value_se[:3] for run in runs])
    for scores in (q, value):
        assert abs(scores.mean()) < 0.4 and 0.7 < scores.std() < 1.3
    np.testing.assert_allclose(runs[0].q[~random], exact.q[~random], atol=1e-7)


def test_a_plan_by_step_is_followed_to_its_end_with_the_same_luck_for_a_seed():
    solution = bm.solve(examples.three_state(1), horizon=20)
    first, second = (bm.monte_carlo(solution, solution.problem, seed=1) for _ in range(2))
    assert first.value.tolist() == second.value.tolist()
    assert (abs(first.value - solution.value) < 4 * first.value_se).all()
    assert "standard error" in repr(first)


@pytest.mark.parametrize(("discount", "message"), [(1, "no finite value"), (1 - 1e-9, "too many")])
def test_episodes_that_would_not_end_are_refused(discount, message):
    with pytest.raises(bm.InputError, match=message):
        bm.monte_carlo([0, 2, 1], examples.three_state(discount))
