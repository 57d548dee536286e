import pytest

import bayesmdp as bm
from bayesmdp.families.lake.threshold_curve import threshold_returns
from tests.examples import lake, tiger


@pytest.mark.parametrize(
    ("cost", "returns"),
    [
        (0, [20, 22.282, 23.093, 23.465]),
        (0.25, [20, 21.830, 22.221, 21.792]),
        (0.5, [20, 21.377, 21.349, 20.119]),
    ],
)
def test_the_known_returns_of_the_usual_lake(cost, returns):
    assert threshold_returns(lake(switch_cost=cost), [0, 0.2, 0.3, 0.4], 100) == pytest.approx(
        returns, abs=5e-3
    )


@pytest.mark.parametrize(
    ("settings", "horizon"),
    [
        ((0.9, 0.7, 0.2, 0.1), 100),
        ((0.2, 0.9, 0.1, 0.3), 100),
        ((0.99, 0.4, 0.0, 1.0, 0.95), 100),
        ((0.8, 1, 0), 7),
    ],
)
def test_it_agrees_with_evaluate(settings, horizon):
    problem, thresholds = lake(*settings), [0.15, 0.35, 0.5, 0.8]
    expected = [bm.evaluate(bm.Threshold(threshold), problem, horizon).value for threshold in thresholds]
    assert threshold_returns(problem, thresholds, horizon) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "settings", [{"sites": 3}, {"travel_costs": [[0, 1], [2, 0]]}, {"site_effect": [1, -1]}]
)
def test_unlike_sites_are_refused(settings):
    with pytest.raises(bm.InputError, match="two like sites"):
        threshold_returns(bm.Lake().problem(**settings), [0.3], 10)


def test_another_kind_of_problem_is_refused():
    with pytest.raises(bm.InputError, match="lake"):
        threshold_returns(tiger(), [0.3], 10)
