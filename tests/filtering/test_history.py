"""`forward_filter`, `smooth`, `likeliest_path` and `sample_paths`, on POMDPs."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from tests.examples import lake, random_pomdp, tiger
from tests.filtering.enumeration import marginals


def paths_of(pomdp, actions, observations):
    """Every path of the states after each step, and its log-probability with the observations."""
    paths = np.array(list(product(range(pomdp.n_states), repeat=len(actions))))
    chances = (pomdp.initial @ pomdp.transition[:, actions[0]])[paths[:, 0]]
    for t, (action, seen) in enumerate(zip(actions, observations, strict=True)):
        chances = chances * (pomdp.transition[paths[:, t - 1], action, paths[:, t]] if t else 1)
        chances = chances * (1 if seen is None else pomdp.observation[action, paths[:, t], seen])
    return paths, np.log(chances)


@pytest.mark.parametrize("seed", range(10))
def test_all_four_agree_with_enumeration(seed):
    pomdp, rng = random_pomdp(seed, observations=3), np.random.default_rng(seed)
    actions, observations = rng.integers(2, size=6).tolist(), rng.choice([0, 1, 2, None], 6).tolist()
    paths, weights = paths_of(pomdp, actions, observations)
    filtered = bm.forward_filter(pomdp, actions, observations)
    assert filtered.log_likelihood == pytest.approx(np.log(np.exp(weights).sum()))
    for t in range(6):
        past = paths_of(pomdp, actions[: t + 1], observations[: t + 1])
        assert filtered.beliefs[t] == pytest.approx(marginals(*past, 3)[t])
    smoothed = marginals(paths, weights, 3)
    assert bm.smooth(pomdp, actions, observations).beliefs == pytest.approx(smoothed)
    assert bm.likeliest_path(pomdp, actions, observations).tolist() == paths[weights.argmax()].tolist()
    drawn = bm.sample_paths(pomdp, actions, observations, 10_000, seed=seed)
    assert np.eye(3)[drawn].mean(axis=0) == pytest.approx(smoothed, abs=0.025)


def test_trips_may_be_nested_labelled_or_rectangular():
    pomdp, actions, observations = lake(), [[0, 1, 1], [1, 0]], [["miss", "catch", None], ["catch", "miss"]]
    alone = [bm.smooth(pomdp, *trip) for trip in zip(actions, observations, strict=True)]
    nested = bm.smooth(pomdp, actions, observations)
    assert nested.log_likelihood == pytest.approx(sum(one.log_likelihood for one in alone))
    assert all(np.allclose(trip, one.beliefs) for trip, one in zip(nested.beliefs, alone, strict=True))
    mixed = bm.smooth(pomdp, [0, 1, 1, 0, 1], pd.Series([0, 1, 1, 0, np.nan]), trip=list("ababa"))
    assert mixed.beliefs[[0, 2, 4, 1, 3]] == pytest.approx(np.concatenate(nested.beliefs))
    assert bm.sample_paths(pomdp, np.zeros((3, 5), int), np.ones((3, 5), bool), 7, seed=1).shape == (7, 3, 5)
    assert "5 steps" in repr(nested)


def test_a_sparse_problem_gives_the_dense_ones_beliefs():
    dense = tiger()
    sparse = bm.POMDP(dense.sparse_transition, dense.observation, dense.reward)
    assert bm.forward_filter(sparse, [0, 0], [0, 0]).beliefs[-1, 0] == pytest.approx(
        0.85**2 / (0.85**2 + 0.15**2)
    )


def test_no_steps_have_probability_one():
    assert bm.smooth(tiger(), [], []).log_likelihood == 0
    assert bm.likeliest_path(tiger(), [], []).shape == (0,)


def test_an_impossible_observation_is_named():
    history = lake(p_high=0, p_low=0), [[0], [0, 1, 0]], [[0], [0, 1, 0]]
    with pytest.warns(RuntimeWarning, match="'catch' after action 1 at step 1 of trip 1"):
        result = bm.forward_filter(*history)
    assert (result.log_likelihood, result.impossible_step) == (-np.inf, 2)
    for function in bm.smooth, bm.likeliest_path, bm.sample_paths:
        with pytest.raises(bm.InputError, match="step 1 of trip 1"):
            function(*history)


@pytest.mark.parametrize(
    ("actions", "observations", "message"),
    [
        ([0, 1], [0], "2 actions and 1 observations"),
        ([0, 2], [0, 0], "At step 1: There is no action 2"),
        ([0, 0], ["miss", "bite"], "no observation 'bite'"),
        ([0, 0], [0, 0.5], "no observation 0.5"),
        ([0, None], [0, 0], "step 1 is blank"),
        (0, 0, "must be a list"),
        ([0, [1]], [0, 1], "name or a number"),
    ],
)
def test_bad_steps_are_named(actions, observations, message):
    with pytest.raises(bm.InputError, match=message):
        bm.forward_filter(lake(), actions, observations)
