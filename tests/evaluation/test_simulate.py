import numpy as np
import pytest

import bayesmdp as bm
from tests.examples import lake


def test_trips_pay_what_happened():
    trips = bm.simulate(bm.Stay(), lake(), horizon=100, trips=8000, seed=1)
    assert (trips.rewards == trips.observations).all()
    assert trips.returns.mean() == pytest.approx(20, abs=0.25)
    assert trips.returns.std() == pytest.approx(6.01, abs=0.15)


def test_the_beliefs_are_the_filters_and_decide_the_actions():
    trips = bm.simulate(bm.Threshold(0.3), lake(), horizon=60, trips=3, seed=2)
    for beliefs, actions, seen, states in zip(
        trips.beliefs, trips.actions, trips.observations, trips.states, strict=True
    ):
        assert beliefs[1:] == pytest.approx(bm.forward_filter(lake(), actions, seen).beliefs)
        own = states[:-1] // 2
        assert ((actions != own) == (beliefs[np.arange(60), 3 * own] < 0.3)).all()


def test_the_same_seed_keeps_the_schools_path_whatever_the_policy_and_the_catch_rate():
    runs = [(bm.Stay(), lake()), (bm.Threshold(0.4), lake()), (bm.RandomPolicy(), lake(p_high=0.9))]
    first, *others = (bm.simulate(*run, horizon=50, trips=20, seed=5) for run in runs)
    assert all((other.states % 2 == first.states % 2).all() for other in others)
    assert (bm.simulate(bm.Stay(), lake(), 50, trips=20, seed=6).states != first.states).any()


def test_trips_are_spread_evenly_over_an_ensemble():
    trips = bm.simulate(
        bm.Stay(), bm.Ensemble([lake(p_high=0, p_low=0), lake(p_high=1, p_low=1)]), 4, trips=6
    )
    assert trips.draws.tolist() == [0, 0, 0, 1, 1, 1] and trips.returns.tolist() == [0, 0, 0, 4, 4, 4]


@pytest.mark.parametrize(
    "policy", [[1, 0, 1], [[0.5, 0.5], [1, 0], [0.1, 0.9]], [[0, 0, 0], [1, 1, 1], [1, 0, 1]] * 2]
)
def test_tables_in_an_mdp_earn_their_exact_value_and_spread(policy):
    rng = np.random.default_rng(0)
    mdp = bm.MDP(rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2, 3)), 0.9)
    trips, exact = (
        bm.simulate(policy, mdp, 5, trips=20_000, seed=1),
        bm.compare({"p": policy}, mdp, 5).table.loc["p"],
    )
    assert trips.beliefs is None
    assert trips.returns.mean() == pytest.approx(exact["mean"], abs=4 * exact["trip_sd"] / 20_000**0.5)
    assert trips.returns.std() == pytest.approx(exact["trip_sd"], rel=0.03)


def test_the_table_uses_names():
    table = bm.simulate(bm.Stay(), lake(), 7, trips=3, seed=1).table
    assert len(table) == 21 and ((table["observation"] == "catch") == table["reward"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "number of steps"), ({"horizon": 5, "trips": 0}, "trips"), ({"horizon": 10**6}, "too many")],
)
def test_bad_sizes_are_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.simulate(bm.Stay(), lake(), **options)
