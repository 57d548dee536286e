import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayesmdp as bm
from tests.evaluation.lakes import lake_draws
from tests.examples import lake


class PicklingExecutor(ThreadPoolExecutor):
    """Sends work and results as another machine would get them."""

    def submit(self, *call):
        work, job = pickle.loads(pickle.dumps(call))
        return super().submit(lambda: pickle.loads(pickle.dumps(work(job))))


def test_the_optimum_by_cost_is_the_published_one():
    result = bm.sweep({"stay": bm.Stay()}, lake, 100, optimal=True, switch_cost=[0, 0.5, 2])
    assert result.best["gain"].tolist() == pytest.approx([3.61684, 1.51159, 0], abs=1e-3)
    assert result.best["policy"].tolist() == ["optimal", "optimal", "stay"]


def test_a_sole_policy_is_set_against_its_other_values():
    table = bm.sweep(bm.Threshold, lake(), 100, threshold=[0, 0.2, 0.3, 0.4]).table
    assert table["gain"].tolist() == pytest.approx([0, 1.830, 2.221, 1.792], abs=0.01)
    assert table["p_best"].tolist() == [0, 0, 1, 0]


def test_horizons_and_discounts_match_the_closed_form():
    assert bm.sweep({"stay": bm.Stay()}, lake(), np.array([1, 50])).table["mean"].tolist() == pytest.approx(
        [0.2, 10]
    )
    assert bm.sweep({"stay": bm.Stay()}, lake(), discount=[0.5, 0.9]).table["mean"].tolist() == pytest.approx(
        [0.4, 2]
    )


def test_an_executor_gives_the_same_bands():
    def run(executor):
        policies = {"stay": bm.Stay(), "rule": bm.Threshold(0.3)}
        return bm.sweep(
            policies, lambda **cost: lake_draws(20, **cost), 20, switch_cost=[0, 1], executor=executor
        )

    with PicklingExecutor(2) as executor:
        table = run(executor).table
    assert table.equals(run(None).table)
    rule = table.xs("rule", level="policy")
    assert (rule["gain_lower"] < rule["gain"]).all() and (rule["gain"] < rule["gain_upper"]).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 5}, "one list"),
        ({"horizon": [5], "discount": [1]}, "got 2"),
        ({"horizon": []}, "from 1 to"),
        ({"horizon": 5, "switch_cost": [0, 1]}, "Nothing uses switch_cost"),
    ],
)
def test_an_unclear_sweep_is_refused(settings, message):
    with pytest.raises(bm.InputError, match=message):
        bm.sweep({"stay": bm.Stay()}, lake(), **settings)
