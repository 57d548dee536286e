import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from bayesmdp import InputError
from bayesmdp.filtering.hidden import likeliest_states, sample_states, track
from bayesmdp.filtering.steps import NEW_TRIP, UNSEEN, order_and_gaps
from tests.filtering.enumeration import all_paths, lake_model, marginals, random_model, varying_model

EVEN, STICKY = np.full(2, 0.5), np.array([[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize("seed", range(20))
def test_beliefs_and_the_likeliest_path_agree_with_enumeration(seed):
    states = 1 + seed % 4
    *model, index, gap = random_model(seed, states)
    result = track(*model, index, gap, smooth=True)
    paths, weights = all_paths(*model, index, gap)
    assert result.log_likelihood == pytest.approx(logsumexp(weights))
    assert result.smoothed == pytest.approx(marginals(paths, weights, states), abs=1e-10)
    for t in range(len(index)):
        past = all_paths(*model, index[: t + 1], gap)
        unseen_now = all_paths(*model, [*index[:t], UNSEEN], gap)
        assert result.filtered[t] == pytest.approx(marginals(*past, states)[t], abs=1e-10)
        assert result.forecast[t] == pytest.approx(marginals(*unseen_now, states)[t], abs=1e-10)
        assert result.log_predictive[: t + 1].sum() == pytest.approx(logsumexp(past[1]), abs=1e-9)
    chosen = (paths == likeliest_states(*model, index, gap)).all(axis=1)
    assert weights[chosen] == pytest.approx([weights.max()])


@pytest.mark.parametrize("seed", range(10))
def test_varying_transitions_and_starts_agree_with_enumeration(seed):
    model, choices = varying_model(seed, states=3, steps=6)
    paths, weights = all_paths(*model, **choices)
    result, smoothed = track(*model, smooth=True, **choices), marginals(paths, weights, 3)
    assert result.log_likelihood == pytest.approx(logsumexp(weights))
    assert result.smoothed == pytest.approx(smoothed, abs=1e-10)
    assert weights[(paths == likeliest_states(*model, **choices)).all(axis=1)] == pytest.approx(
        [weights.max()]
    )
    drawn = sample_states(*model, **choices, paths=10_000, seed=1)
    assert np.eye(3)[drawn].mean(axis=0) == pytest.approx(smoothed, abs=0.025)
    twice = track(*(np.stack([array] * 2) for array in model[:3]), *model[3:], **choices)
    assert np.array_equal(twice.filtered[1], result.filtered)


@pytest.mark.parametrize("seed", range(8))
def test_sampled_paths_follow_their_posterior(seed):
    model = random_model(seed, states=3, steps=4)
    _, weights = all_paths(*model)
    drawn = sample_states(*model, paths=20_000, seed=1)
    shares = np.bincount(drawn @ 3 ** np.arange(4)[::-1], minlength=81) / len(drawn)
    assert shares == pytest.approx(np.exp(weights - logsumexp(weights)), abs=0.015)
    assert not shares[weights == -np.inf].any()
    assert np.array_equal(drawn, sample_states(*model, paths=20_000, seed=1))


def test_a_draw_axis_gives_each_draws_own_result():
    initial, *_, index, gap = random_model(0, steps=9000)
    transitions, tables = zip(*(random_model(seed)[1:3] for seed in range(5)), strict=True)
    together = track(initial, transitions, tables, index, gap, smooth=True)
    paths = likeliest_states(initial, transitions, tables, index, gap)
    for draw, own in enumerate(zip(transitions, tables, strict=True)):
        alone = track(initial, *own, index, gap, smooth=True)
        assert np.array_equal(together.smoothed[draw], alone.smoothed)
        assert np.array_equal(together.log_predictive[draw], alone.log_predictive)
        assert np.array_equal(paths[draw], likeliest_states(initial, *own, index, gap))


def test_a_million_steps_do_not_underflow():
    result = track(EVEN, STICKY, [[-1000.0, -1000.0]], np.zeros(1_000_000, int), smooth=True)
    assert result.log_likelihood == pytest.approx(-1e9, abs=1e-3)
    assert result.smoothed[-1] == pytest.approx([0.75, 0.25])


def test_a_state_that_was_all_but_ruled_out_can_come_back():
    table, index = [[0, -1000], [-np.inf, 0]], [0, 0, 0, 1]
    result = track(EVEN, np.eye(2), table, index, smooth=True)
    assert result.log_likelihood == pytest.approx(np.log(0.5) - 3000)
    assert result.smoothed == pytest.approx(np.tile([0, 1], (4, 1)))
    assert sample_states(EVEN, np.eye(2), table, index, seed=1).tolist() == [1] * 4


def test_long_gaps_are_exact():
    assert track([1, 0], STICKY, [[0, 0]], [0, 0], [NEW_TRIP, 10**15]).forecast[1] == pytest.approx(
        [0.75, 0.25]
    )
    survives = track([1, 0], [[0.9, 0.1], [0, 1]], [[0, -np.inf]], [0, 0], [NEW_TRIP, 10**6])
    assert survives.log_likelihood == pytest.approx(10**6 * np.log(0.9))


def test_an_impossible_observation_spoils_only_its_own_trip():
    model = [1, 0], np.eye(2), [[0, -np.inf], [-np.inf, 0]], [0, 1, 0, 0], [NEW_TRIP, 1, 1, NEW_TRIP]
    result = track(*model)
    assert (result.log_likelihood, result.impossible_step) == (-np.inf, 1)
    assert np.isnan(result.filtered).any(axis=1).tolist() == [False, True, True, False]
    with pytest.raises(InputError, match="step 1"):
        likeliest_states(*model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": [[0.9, 0.2], [0.5, 0.5]]}, "state 0 sum to 1.1"),
        ({"initial": [1, 0, 0]}, "initial needs shape"),
        ({"log_emission": [[0, np.nan]]}, "not NaN"),
        ({"index": [0, 1]}, "below 1"),
        ({"transition": [STICKY] * 2, "transition_index": [0, 2]}, "transition_index is 2 in row 1"),
        ({"initial": [EVEN], "initial_index": [-1, 0]}, "initial_index is -1 in row 0"),
        ({"gap": [1]}, "one entry for each step"),
        ({"initial": [EVEN] * 2, "transition": [STICKY] * 3}, "differ in their draws"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        track(**{"initial": EVEN, "transition": STICKY, "log_emission": [[0, 0]], "index": [0, 0]} | change)


def test_rows_are_ordered_by_trip_and_date():
    dates = np.array(["2020-03-01", "2020-01-05", "2020-02-28", "2020-01-05"], "datetime64[D]")
    order, gap = order_and_gaps(4, ["b", "a", "b", "a"], dates)
    assert (order.tolist(), gap.tolist()) == ([2, 0, 1, 3], [NEW_TRIP, 2, NEW_TRIP, 0])


@pytest.mark.parametrize(
    ("name", "estimates", "expected"),
    [
        ("mice_90_10", (0.9777, 0.8978, 0.0953), -4552.73),
        ("mice_80_20", (0.9816, 0.7951, 0.1992), -8016.99),
        ("people", (0.9529, 0.8040, 0.1796), -2060.17),
    ],
)
def test_reference_log_likelihoods(shared, name, estimates, expected):
    result = track(*lake_model(shared / "data" / f"{name}.csv", *estimates))
    assert result.log_likelihood == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("condition", "p_high"), [("90_10", 0.9), ("80_20", 0.8)])
def test_smoothed_beliefs_find_where_the_mice_were_rewarded(shared, condition, p_high):
    file = shared / "data" / f"mice_{condition}.csv"
    casts, truth = pd.read_csv(file), pd.read_csv(shared / "data" / "mice_truth.csv")
    casts["step"] = casts.groupby("trip").cumcount()
    good = casts.merge(truth[truth["condition"] == condition], how="left")["good_site"] == casts["site"][0]
    result = track(*lake_model(file, 0.98, p_high, 1 - p_high), smooth=True)
    hindsight, at_the_time = (np.mean((b[:, 0] > 0.5) == good) for b in (result.smoothed, result.filtered))
    assert hindsight > 0.95 and hindsight > at_the_time
