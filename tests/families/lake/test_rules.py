import numpy as np
import pytest

import bayesmdp as bm
from tests.evaluation.lakes import counting_lake, lake_draws
from tests.examples import lake, tiger

PUBLISHED = {0: [22.282, 23.093, 23.465], 0.25: [21.830, 22.221, 21.792], 0.5: [21.377, 21.349, 20.119]}


@pytest.mark.parametrize(("cost", "returns"), PUBLISHED.items())
def test_the_thresholds_earn_the_known_returns(cost, returns):
    results = [bm.evaluate(bm.Threshold(t), lake(switch_cost=cost), 100) for t in (0.2, 0.3, 0.4)]
    assert [result.value for result in results] == pytest.approx(returns, abs=0.005)
    assert all(abs(r.value - known) <= r.error + 0.001 for r, known in zip(results, returns, strict=True))


def test_staying_earns_20_with_a_spread_of_6():
    result = bm.evaluate(bm.Stay(), lake(), 100)
    assert result.value == pytest.approx(20) and result.trip_sd == pytest.approx(6.01, abs=0.005)


def test_an_angler_with_the_wrong_lake_in_mind():
    result = bm.evaluate(bm.Threshold(0.35, model=lake()), lake(0.9, 0.5, 0.05), 100)
    assert result.value == pytest.approx(31.176, abs=0.005)


@pytest.mark.parametrize(
    ("cost", "threshold", "value"), [(0.1, 0.362, 4.449582), (1, 0.140, 4.006485), (2, 0, 4)]
)
def test_the_best_threshold_earns_the_optimum(cost, threshold, value):
    problem = lake(switch_cost=cost, discount=0.95)
    best = bm.best_threshold(problem, None)
    assert best.threshold == pytest.approx(threshold, abs=0.005)
    assert bm.evaluate(best, problem).value == pytest.approx(value, abs=2e-4)


@pytest.mark.parametrize(
    ("numbers", "gain"), [((0.95, 0.4, 0.1, 0.2), 0.30080), ((0.9, 0.2, 0.1, 0.1), 0.15008)]
)
def test_the_long_run_resolves_a_tiny_gain(numbers, gain):
    best = bm.best_threshold(lake(*numbers), None, criterion="average")
    assert bm.evaluate(best, lake(*numbers), criterion="average").value == pytest.approx(gain, abs=2e-5)


@pytest.mark.parametrize(
    ("make", "tol"),
    [(lambda: lake_draws(30), 0.01), (lambda: counting_lake(3, most=4), 0.2), (lambda: lake(0.3), 0.01)],
)
def test_no_threshold_on_a_grid_beats_the_best(make, tol):
    problem = make()
    grid = {t: bm.Threshold(t) for t in (0, 0.1, 0.2, 0.3, 0.45, 0.6, 1)}
    means = bm.compare({"best": bm.best_threshold(problem, 20), **grid}, problem, 20, tol=tol).table["mean"]
    assert means["best"] >= means.max() - tol


def test_with_no_school_the_best_threshold_never_moves():
    assert bm.best_threshold(lake(p_high=0.2, p_low=0.2)).threshold == 0


def test_with_more_sites_a_move_is_to_the_likeliest_other():
    school = np.array([[0.5, 0.1, 0.4], [0.2, 0.15, 0.65], [0.45, 0.1, 0.45], [0.3, 0.4, 0.3]])
    beliefs = np.hstack([0 * school, school, 0 * school])
    assert bm.Threshold(0.2).bind(counting_lake(3)).choose(beliefs).tolist() == [0, 2, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bm.Threshold(30), "from 0 to 1"),
        (lambda: bm.evaluate(bm.Stay(), tiger()), "rule for a lake"),
        (lambda: bm.evaluate(bm.Threshold(0.3, counting_lake()), lake(), 5), "4 actions"),
        (lambda: bm.evaluate(bm.Stay(), lake().replace(initial=[0.25] * 4), 5), "own site"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()
