"""Forecasts and hidden paths of a model that uses `HiddenMarkov`, against enumeration."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesmdp as bm
from bayesmdp.inference.forecasts import hidden_forecasts, hidden_markov_names
from tests.filtering.enumeration import all_paths, marginals

MATRICES = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.2, 0.8], [0.6, 0.4]]])
FISH, ECHO = np.array([0, 7, np.nan, 1, np.nan, 4]), np.array([np.nan, 5, np.nan, 0.5, 2, np.nan])
TRIPS, STEPS, MOVES = list("babbaa"), [0, 3, 1, 4, 4, 4], np.array([0, 1, 1, 0, 1, 1])
ORDER, GAPS = np.array([0, 2, 3, 1, 4, 5]), [-1, 1, 3, -1, 1, 0]


def two_streams():
    with pm.Model(coords={"state": ["low", "high"]}) as model:
        rate = pm.Gamma("rise", 2, 1, dims="state").cumsum()
        emission = {"fish": pm.Poisson.dist(rate), "echo": pm.Normal.dist(rate)}
        timing = {"trip": TRIPS, "step": STEPS, "transition_index": MOVES}
        bm.HiddenMarkov("y", MATRICES, emission, **timing, observed={"fish": FISH, "echo": ECHO})
        pm.Normal("other", rate[0], observed=1)
    return model


def paths_given(rate, rows):
    """Every path, given the first `rows` of the sorted rows."""
    table = np.nan_to_num(stats.poisson.logpmf(FISH[:, None], rate))
    table += np.nan_to_num(stats.norm.logpdf(ECHO[:, None], rate))
    return all_paths(
        np.full(2, 0.5), MATRICES, table, np.where(np.arange(6) < rows, ORDER, -1), GAPS, MOVES[ORDER]
    )


def test_forecasts_paths_and_trips_agree_with_enumeration():
    model, rises = two_streams(), np.array([[1.0, 4.0], [0.5, 6.0]])
    result = hidden_forecasts(model, {"rise": rises}, seed=1)
    assert hidden_markov_names(model) == ["y"]
    assert result.observed[["trip", "step", "row", "stream", "value"]].to_numpy().tolist() == [
        ["b", 0, 0, "fish", 0], ["b", 4, 3, "fish", 1], ["b", 4, 3, "echo", 0.5],
        ["a", 3, 1, "fish", 7], ["a", 3, 1, "echo", 5], ["a", 4, 4, "echo", 2], ["a", 4, 5, "fish", 4],
    ]  # fmt: skip
    smoothed = 0
    for draw, rate in enumerate(rises.cumsum(axis=1)):
        totals = [logsumexp(paths_given(rate, rows)[1]) for rows in (0, 1, 3, 4, 6)]
        assert result.log_forecast[draw] == pytest.approx(np.diff(totals))
        assert result.trip_log_likelihood[draw] == pytest.approx(np.diff(totals[::2]))
        means = [marginals(*paths_given(rate, at), 2)[at] @ rate for at in (0, 2, 2, 3, 3, 4, 4)]
        assert result.mean[draw] == pytest.approx(means)
        smoothed += marginals(*paths_given(rate, 6), 2)[:5] / 2
    assert result.hidden_path[["low", "high"]].to_numpy() == pytest.approx(smoothed)
    assert result.hidden_path.index.tolist() == [("b", 0), ("b", 1), ("b", 4), ("a", 3), ("a", 4)]


def test_draws_follow_the_forecast_and_repeat_with_their_seed():
    model, draws = two_streams(), {"rise": np.tile([1.0, 4.0], (600, 1))}
    result = hidden_forecasts(model, draws, seed=1)
    assert result.drawn.mean(axis=0) == pytest.approx(result.mean[0], abs=0.4)
    assert np.corrcoef(result.drawn[:, 5], result.drawn[:, 6])[0, 1] > 0.4
    first, again = (hidden_forecasts(model, {"rise": draws["rise"][:3]}, seed=2).drawn for _ in range(2))
    assert np.array_equal(first, again)


def test_data_an_index_and_an_emission_with_no_known_mean():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1, shape=(3, 2))
        emission = pm.Censored.dist(pm.Poisson.dist(rate), None, 5)
        data = {"observed": [0, 5, 2, 1], "index": [0, 2, 2, 1], "trip": [7, 3, 7, 3]}
        bm.HiddenMarkov(
            "y", MATRICES[0], emission, **{key: pm.Data(key, np.array(data[key])) for key in data}
        )
    rates = np.arange(1.0, 7).reshape(3, 2)
    result = hidden_forecasts(model, {"rate": rates[None]}, seed=1)
    logp = model.compile_logp(model["y"], mode="FAST_COMPILE")({"rate_log__": np.log(rates)})
    assert result.log_forecast.sum() == pytest.approx(logp)
    assert result.observed[["trip", "site"]].to_numpy().tolist() == [[3, 2], [3, 1], [7, 0], [7, 2]]
    assert result.mean.max() <= 5


def test_missing_draws_and_variables_are_named():
    with pytest.raises(bm.InputError, match="no 'rise'"):
        hidden_forecasts(two_streams(), {"rate": np.ones((3, 2))})
    with pytest.raises(bm.InputError, match="It has none"):
        hidden_forecasts(pm.Model(), {})
