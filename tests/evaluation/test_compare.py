import tracemalloc

import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.evaluation import scores
from bayesmdp.scoring import controllers
from tests.evaluation.lakes import counting_lake, lake_draws
from tests.examples import lake

POLICIES = {"stay": bm.Stay(), "0.3": bm.Threshold(0.3), "random": bm.RandomPolicy()}


@pytest.fixture(scope="module")
def draws():
    return lake_draws(60)


@pytest.fixture(scope="module")
def comparison(draws):
    return bm.compare(POLICIES, draws, horizon=50)


@pytest.fixture(scope="module")
def gamble():
    """One step, in which "risky" pays 0, 1, ... 9 in the ten draws, and "safe" and "same" pay 4."""
    draws = [
        bm.MDP(np.ones((1, 2, 1)), [[4, pay]], measures={"bets": bm.Measure([[0, 1]])}) for pay in range(10)
    ]
    return bm.compare({"safe": [0], "same": [0], "risky": [1]}, bm.Ensemble(draws), horizon=1, prob=0.8)


def test_the_table_by_hand(gamble):
    table = gamble.table
    assert table.loc["risky", ["mean", "lower", "upper"]].tolist() == pytest.approx([4.5, 0.9, 8.1])
    assert table["p_best"].tolist() == pytest.approx([0.2 + 0.1 / 3, 0.2 + 0.1 / 3, 0.5 + 0.1 / 3])
    assert table["regret"].tolist() == pytest.approx([1.5, 1.5, 1])
    assert table["trip_sd"].tolist() == pytest.approx([0, 0, np.arange(10).std()])


def test_risk_and_limits_by_hand(gamble):
    assert gamble.risk(0.25).loc["risky"].tolist() == pytest.approx([4.5, 2.25, (0 + 1 + 2 / 2) / 2.5])
    assert [gamble.best(), gamble.best("quantile"), gamble.best("cvar"), gamble.best("cvar", 1)] == [
        "risky",
        "safe",
        "safe",
        "risky",
    ]
    assert gamble.best(limits={"bets": 0.5}) == "safe"
    with pytest.raises(bm.InputError, match="No policy keeps bets"):
        gamble.best(limits={"bets": -1})


def test_differences_by_hand(gamble):
    assert gamble.difference("risky", "safe")[:4] == pytest.approx((0.5, -3.1, 4.1, 0.55))
    assert gamble.differences.loc[("same", "safe"), "p_better"] == 0.5


def test_a_rule_never_sees_the_draw_it_is_scored_on():
    """A catch means the school is here in one lake and gone in the other. Their mean says nothing."""
    opposite = [lake(0.96, 0.6, 0.1), lake(0.96, 0.1, 0.6)]
    blind = bm.compare({"rule": bm.Threshold(0.3)}, bm.Ensemble(opposite), 100).returns.sel(policy="rule")
    assert blind.values == pytest.approx([35, 35])
    assert bm.evaluate(bm.Threshold(0.3), opposite[0], 100).value > 45


def test_a_rule_filters_with_the_mean_unless_it_is_given_a_model(draws, comparison):
    alone = bm.evaluate(bm.Threshold(0.3, model=draws.mean()), draws[7], 50)
    assert comparison.returns.sel(policy="0.3")[7] == pytest.approx(alone.value, abs=0.05)
    told = bm.compare({"0.3": bm.Threshold(0.3)}, draws[:3], 50, model=lake(0.5, 0.3, 0.29))
    assert told.measures.loc["0.3", "moves"] == 0


def test_a_function_sees_only_the_belief_and_never_the_state():
    """No cast says anything here, so following the belief can do no better than chance."""
    seen = []
    unhelpful = bm.POMDP(np.eye(2)[:, None].repeat(2, axis=1), np.full((2, 2, 2), 0.5), np.eye(2))
    result = bm.evaluate(lambda belief: seen.append(belief) or int(belief.argmax()), unhelpful, 10)
    assert result.value == pytest.approx(5) and np.allclose(seen, 0.5)


@pytest.mark.parametrize(("problem", "method"), [(lake(), "merged beliefs"), (counting_lake(), "simulation")])
def test_identical_draws_give_an_interval_of_no_width(problem, method):
    result = bm.compare(POLICIES, bm.Ensemble([problem] * 40), horizon=15, seed=1, tol=0.05)
    assert result.methods["0.3"] == method
    assert (result.table["lower"] == result.table["upper"]).all()
    assert set(result.table["p_best"]) == {0, 1}


def test_simulated_draws_differ_as_the_exact_ones_do(draws, comparison, monkeypatch):
    monkeypatch.setattr(scores, "score_by_cells", lambda *arguments: None)
    simulated = bm.compare(POLICIES, draws, horizon=50)
    assert simulated.methods["0.3"] == "simulation"
    assert np.abs(simulated.returns - comparison.returns).max() < 0.05


def test_nearly_identical_draws_are_not_spread_by_luck():
    nearly = bm.Ensemble([counting_lake(high=2 + step * 1e-7) for step in range(40)])
    row = bm.compare({"rule": bm.Threshold(0.15)}, nearly, 15, seed=2, tol=0.1).table.loc["rule"]
    assert row["upper"] - row["lower"] < row["error"] / 10


def test_the_threads_do_not_change_a_result(monkeypatch):
    ensemble = bm.Ensemble([counting_lake(high=2 + step / 50) for step in range(40)])
    results = []
    for count in (1, 3):
        monkeypatch.setattr("bayesmdp.core.parallel.thread_count", lambda count=count: count)
        results.append(bm.compare(POLICIES, ensemble, 10, seed=3, tol=0.03).returns)
    assert results[0].equals(results[1])


def test_fish_less_the_cost_of_moves_is_the_return(comparison):
    measures = comparison.measure_draws
    assert np.allclose(measures["fish"] - 0.25 * measures["moves"], comparison.returns)
    assert comparison.measures.loc[["stay", "random"], "moves"].tolist() == pytest.approx([0, 25])


def test_single_trips_have_the_tables_mean_and_spread(comparison):
    trips = comparison.trip_returns(6000)
    assert trips.mean("trip").values == pytest.approx(comparison.table["mean"].to_numpy(), abs=0.2)
    assert trips.std("trip").values == pytest.approx(comparison.table["trip_sd"].to_numpy(), rel=0.04)


def test_memory_does_not_grow_with_the_steps(draws, comparison):
    def peak(horizon):
        tracemalloc.start()
        bm.compare({"stay": bm.Stay(), "random": bm.RandomPolicy()}, draws, horizon)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < 2 * peak(20)


def test_names_stay_text(draws):
    assert "<b>" not in bm.compare({"<b>x</b>": bm.Stay()}, draws, 3)._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: bm.compare([bm.Stay()], lake(), 5), "by name"),
        (lambda c: bm.compare({1: bm.Stay(), "1": bm.Stay()}, lake(), 5), "differ as text"),
        (lambda c: bm.compare({"bad": 3}, lake(), 5), "Policy 'bad'"),
        (lambda c: bm.compare(POLICIES, lake(), 5, prob=90), "prob"),
        (lambda c: c.difference("stay", "go"), "No policy is named 'go'"),
        (lambda c: c.best("median"), "by must be"),
        (lambda c: c.best(limits={"risk": 0.1}), "fish and moves"),
        (lambda c: c.risk(0), "level"),
    ],
)
def test_bad_input_is_named(comparison, call, message):
    with pytest.raises(bm.InputError, match=message):
        call(comparison)


@pytest.mark.parametrize("discount", [0.95, 1])
def test_a_very_long_trip_is_extended_from_its_first_steps(discount, monkeypatch):
    summed, asked = controllers._summed, []
    monkeypatch.setattr(
        controllers, "_summed", lambda *parts: asked.append(parts[2].horizon) or summed(*parts)
    )
    comparison = bm.compare({"stay": bm.Stay()}, bm.Lake().problem(discount=discount), 100_000)
    assert comparison.table["mean"].item() == pytest.approx(20_000 if discount == 1 else 4)
    assert comparison.measures["fish"].item() == pytest.approx(20_000) and max(asked) < 4000


def test_a_trip_too_long_to_simulate_is_refused():
    with pytest.raises(bm.InputError, match="horizon=20,000"):
        bm.compare({"rule": bm.Threshold(0.2)}, bm.Lake(sites=6).problem(), 100_000)
