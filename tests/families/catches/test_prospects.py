import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesmdp as bm
from tests.catch_examples import step_log_probability


@given(st.floats(0.01, 500), st.floats(1, 20), st.floats(0.3, 30), st.integers(2, 8))
def test_grouping_counts_leaves_the_expected_catch_unbiased(low, ratio, shape, groups):
    problem = bm.Run().problem(p_stay=1, rate=[low, low * ratio], shape=shape, effort=2, catch_groups=groups)
    assert problem.expected_reward[:, 0] == pytest.approx([2 * low, 2 * low * ratio])
    assert problem.n_observations <= groups + 1


@pytest.mark.parametrize("spreads", [{}, {"shape": 1.5}, {"day_sd": 0.9}, {"shape": 1.5, "day_sd": 0.9}])
def test_a_group_has_the_chance_of_its_counts(spreads):
    problem = bm.Run().problem(rate=[2, 9], catch_groups=[1, 4, 12], **spreads)
    catches = "negative-binomial" if "shape" in spreads else "poisson"
    chances = np.exp(
        [[step_log_probability(np.array([y]), m, catches, **spreads) for y in range(12)] for m in (2, 9)]
    )
    assert problem.observations == ("0", "1 to 3", "4 to 11", "12 or more", "nothing seen")
    assert problem.observation[0, :, :3] == pytest.approx(
        np.add.reduceat(chances, [0, 1, 4], axis=1), abs=5e-4
    )


def test_four_groups_lose_little_of_the_gain():
    def gain(groups):
        problem = bm.Lake().problem(p_stay=0.9, rate=[2, 5], shape=3, switch_cost=1, catch_groups=groups)
        return bm.evaluate(bm.Threshold(0.4), problem, horizon=6).value - 6 * 3.5

    assert gain(4) > 0.95 * gain(range(1, 13)) > 0


def test_simulated_counts_follow_their_distribution_within_the_groups():
    catch = bm.Run().simulate(rate=[6, 6], shape=2, trips=40, seed=1).table["catch"]
    below = (catch.to_numpy()[:, None] <= np.arange(30)).mean(axis=0)
    assert below == pytest.approx(stats.nbinom.cdf(np.arange(30), 2, 2 / 8), abs=0.025)
