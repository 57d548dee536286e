import numpy as np
import pytest

import bayesmdp as bm
from tests.examples import lake, tiger


def test_a_catch_is_paid_in_expectation():
    at_school = 0.96 * 0.3 + 0.04 * 0.1
    np.testing.assert_allclose(lake().expected_reward[0], [at_school, 0.4 - at_school - 0.25])


def test_a_problem_is_frozen_and_keeps_its_own_arrays():
    transition = np.array(tiger().transition)
    problem = bm.POMDP(transition, tiger().observation, tiger().reward)
    transition[0, 0] = 0, 1
    assert problem.transition[0, 0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        problem.transition[0, 0, 0] = 0.5
    with pytest.raises(AttributeError):
        problem.discount = 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observation": np.full((3, 2, 2), 0.4)}, r"listen.*left.*0\.8"),
        ({"transition": np.full((2, 3, 2), 0.6)}, r"left.*listen.*1\.2"),
        ({"initial": [0.5, 0.6]}, r"1\.1"),
        ({"discount": 1.5}, "discount"),
        ({"observation": np.full((2, 3, 2), 0.5)}, "shape"),
    ],
)
def test_bad_tables_are_refused_by_name(change, cause):
    tables = {name: getattr(tiger(), name) for name in ("transition", "observation", "reward")}
    with pytest.raises(bm.InputError, match=cause):
        bm.POMDP(**tables | change, states=["left", "right"], actions=["listen", "open left", "open right"])
