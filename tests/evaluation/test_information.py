import numpy as np
import pytest
from scipy import stats

import bayesmdp as bm
from bayesmdp.core.seeds import child_seeds
from bayesmdp.evaluation.signals import trip_signals
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.trips import Trips, stacked
from tests.evaluation.lakes import lake_draws
from tests.examples import lake, random_pomdp


def bet(chances, **others):
    """Action 1 pays the coin's chance less a half. Each step shows a toss, whatever was done."""

    def problem(chance):
        return bm.POMDP(np.ones((1, 2, 1)), [[[1 - chance, chance]]] * 2, [[0, chance - 0.5]])

    return bm.Ensemble(map(problem, chances), parameters={"chance": chances, **others})


def worth_by_refitting(tosses):
    """Under an even prior, each number of heads is as likely, and the posterior is a beta distribution."""
    return np.mean(
        [max(stats.beta(1 + heads, 1 + tosses - heads).mean() - 0.5, 0) for heads in range(tosses + 1)]
    )


@pytest.fixture(scope="module")
def coin():
    rng = np.random.default_rng(0)
    return bm.value_of_information(bet((np.arange(300) + 0.5) / 300, idle=rng.random(300)), horizon=1)


def test_the_two_lakes():
    lakes = bm.Ensemble([lake(0.96, 0.3, 0.05, discount=0.95), lake(0.96, 0.9, 0.5, discount=0.95)])
    information = bm.value_of_information(lakes)
    value = bm.evaluate(information.policy, lakes).value.mean()
    assert value >= 9.83
    assert information.perfect == pytest.approx(10.01587 - value, abs=1e-3)
    assert 0 < information.error < 0.02


def test_draws_that_call_for_the_same_policy_make_information_worthless():
    # The draws differ in what every policy earns, so each is solved and scored in earnest.
    bonuses = np.linspace(0, 1, 5)
    lakes = [lake().replace(reward=lake().reward + bonus) for bonus in bonuses]
    same = bm.value_of_information(bm.Ensemble(lakes, parameters={"bonus": bonuses}), horizon=20, tol=1e-4)
    assert np.ptp(same.returns) == pytest.approx(20) and same.perfect <= 2e-4
    assert same.by_trips([1, 5])["value"].max() <= 2e-4 and same.by_parameter()["value"].max() <= 2e-4


def test_reweighting_matches_refitting_and_never_passes_perfect_knowledge(coin):
    assert coin.perfect == pytest.approx(1 / 8, abs=1e-4)
    table = coin.by_trips([0, 1, 4, 16])
    assert (
        np.abs(table["value"] - [worth_by_refitting(n) for n in table.index]) <= table["error"] + 1e-9
    ).all()
    assert (table["value"].diff()[1:] > 0).all() and table["value"].max() < coin.perfect
    assert table["error"].max() < 0.015


def test_only_the_parameter_that_matters_is_worth_knowing(coin):
    table = coin.by_parameter()
    assert table.loc["chance", "value"] == pytest.approx(1 / 8, abs=0.003)
    assert table.loc["idle", "value"] <= table.loc["idle", "error"] < 0.04


def test_weights_that_collapse_do_not_pass_for_perfect_knowledge():
    """The tosses single out a draw, but say nothing of the prize, which was drawn apart from the coin."""
    prizes = np.random.default_rng(1).permutation(np.resize([-1.0, 1.0], 60))
    sights = np.random.default_rng(2).dirichlet(np.ones(30), 60)
    draws = [
        bm.POMDP(np.ones((1, 2, 1)), [[s]] * 2, [[0, prize]]) for s, prize in zip(sights, prizes, strict=True)
    ]
    information = bm.value_of_information(bm.Ensemble(draws), horizon=1)
    with pytest.warns(bm.ConvergenceWarning, match="effective draws"):
        guarded = information.by_trips(1, bm.RandomPolicy(), steps=200).iloc[0]
    assert information.perfect == pytest.approx(0.5) and guarded["value"] < 0.2
    assert information.by_trips(1, bm.RandomPolicy(), steps=200, sample=False)[
        "value"
    ].item() == pytest.approx(0.5, abs=0.01)


def test_a_short_list_of_draws_can_be_told_apart():
    table = bm.value_of_information(bet([0.2, 0.8]), horizon=1).by_trips([1, 40], bm.RandomPolicy())
    assert table["value"].tolist() == pytest.approx([0.09, 0.15], abs=0.005)
    assert "at random" in table["collected_by"].iloc[0]


def test_the_weights_are_the_filters_likelihoods():
    ensemble = bm.Ensemble([random_pomdp(seed, 3, 2, 4) for seed in range(19)])
    dynamics, policy = Dynamics.of(ensemble), bm.RandomPolicy().bind(ensemble[0])
    [signal] = trip_signals(policy, dynamics, [1], 700, seed=4)
    trips = stacked(list(Trips(policy, dynamics, signal.truth, child_seeds(4, 1)[0], 700)))
    expected = [
        bm.forward_filter(draw, trips.actions[5], trips.observations[5]).log_likelihood for draw in ensemble
    ]
    assert signal.log_weights[5] == pytest.approx(np.log(ensemble.weights) + expected)


def test_an_mdps_trips_teach_through_its_transitions():
    def mdp(chance):
        return bm.MDP(np.broadcast_to([1 - chance, chance], (2, 2, 2)), [[0, chance - 0.5]] * 2, initial=0)

    information = bm.value_of_information(bm.Ensemble([mdp(0.2), mdp(0.8)]), horizon=1)
    assert information.perfect == pytest.approx(0.15)
    assert information.by_trips(1)["value"].item() == pytest.approx(0.09, abs=0.005)


def test_a_policy_and_returns_at_hand_are_reused_and_its_gap_counts():
    ensemble = lake_draws(24)
    returns = bm.evaluate(bm.Stay(), ensemble, 20).value
    whole = bm.value_of_information(ensemble, 20, policy=bm.Stay(), returns=returns, gap=0.05)
    assert whole.informed == pytest.approx(bm.solve_each(ensemble, horizon=20).value.mean(), abs=1e-3)
    assert whole.error == pytest.approx(0.05)
    some = bm.value_of_information(ensemble, 20, policy=bm.Stay(), draws=8)
    assert 0 < abs(some.perfect - whole.perfect) <= some.error


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda coin: bm.value_of_information(lake(), 5), "needs an Ensemble"),
        (lambda coin: bm.value_of_information(coin.ensemble, 1, returns=coin.returns), "policy= too"),
        (lambda coin: bm.value_of_information(coin.ensemble, 1, policy=coin.policy, returns=[1]), "returns"),
        (lambda coin: coin.by_parameter("luck"), "chance and idle"),
        (lambda coin: coin.by_trips([1.5]), "trips"),
        (lambda coin: coin.by_trips(10**9), "1,000"),
    ],
)
def test_bad_input_is_named(coin, call, message):
    with pytest.raises(bm.InputError, match=message):
        call(coin)
