import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.policies.table import as_table_policy
from tests.mdp_examples import three_state

MDP = three_state(states=["low", "mid", "high"], actions=["x", "y", "z"])


@pytest.mark.parametrize(
    "given",
    [
        [0, 2, 1],
        [0.0, 2.0, 1.0],
        ["x", "z", "y"],
        {"low": "x", "mid": 2},
        {"low": {"x": 1}, "mid": "z"},
        [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
        bm.TablePolicy(np.array([1, 2, 0]), ("high", "low", "mid"), ("z", "y", "x")),
    ],
)
def test_every_form_means_the_same_policy(given):
    assert as_table_policy(given, MDP).probabilities.argmax(axis=1).tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([0, 1, 1], "not available: state 'mid', action 'y'"),
        ([0, 3, 1], "action 3 in state 'mid'"),
        ([0, 2], "each of the 3 states"),
        ([0.5, 2, 1], "not decimals"),
        ({"low": "x"}, "no action for state 'mid'"),
        (["x", "w", "y"], "no action 'w'"),
        ([[0.5, 0.4, 0], [1, 0, 0], [0, 1, 0]], "state 'low' sum to 0.9"),
    ],
)
def test_a_bad_policy_is_refused_by_name(given, message):
    with pytest.raises(bm.InputError, match=message):
        as_table_policy(given, MDP)


def test_a_policy_answers_by_number_and_by_name():
    policy, by_step = bm.solve(MDP).policy, bm.solve(MDP, horizon=50).policy
    assert (policy[1], policy["mid"], list(policy)) == (2, "z", [0, 2, 1])
    assert (policy == [0, 2, 1]).all()
    assert (by_step[0, "mid"], by_step[49, "mid"]) == ("z", "x")
    assert by_step.to_dict(49) == {"low": "x", "mid": "x", "high": "y"}
