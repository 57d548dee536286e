import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.planning.mdp import horizon
from tests import mdp_examples as examples


@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_backward_induction_matches_plain_numpy(discount):
    for seed in range(15):
        mdp = examples.awkward_mdp(seed, discount)
        value = np.arange(mdp.n_states) % 3.0
        solution = bm.solve(mdp, horizon=12, terminal_value=value)
        earned = bm.evaluate(solution.policy, mdp).value
        unpaid = bm.solve(mdp, horizon=12).value
        for step in reversed(range(12)):
            q = np.where(mdp.available, mdp.expected_reward + discount * examples.dense(mdp) @ value, -np.inf)
            value = q.max(axis=1)
            assert solution.policy[step].tolist() == q.argmax(axis=1).tolist()
        np.testing.assert_allclose(solution.q, q, atol=1e-12)
        assert abs(solution.value - value).max() <= solution.error
        assert (earned <= unpaid + 1e-12).all()


@pytest.mark.parametrize("discount", [0.9, 1])
def test_the_error_holds_when_time_runs_out(discount, monkeypatch):
    mdp = examples.three_state(discount)
    exact = bm.solve(mdp, horizon=200).value
    monkeypatch.setattr(horizon, "_ENTRIES_BETWEEN_CLOCK_CHECKS", 0)
    with pytest.warns(bm.ConvergenceWarning, match="time limit"):
        early = bm.solve(mdp, horizon=200, time_limit=1e-9)
    assert 0 < abs(early.value - exact).max() <= early.error


def test_a_plan_too_large_to_keep_is_refused():
    with pytest.raises(bm.InputError, match="decisions"):
        bm.solve(bm.MDP(*examples.river(1000)), horizon=10**6)
