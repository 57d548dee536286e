import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bayesmdp import InputError, SamplingError
from bayesmdp.inference import sampling
from bayesmdp.inference.sampling import sample_posterior
from bayesmdp.inference.search import find_summits
from bayesmdp.native.density import Density
from tests.inference.recipes import normal_mixture

pytestmark = pytest.mark.usefixtures("model_cache")


def x_of(posterior):
    return posterior.idata["posterior"]["x"].to_numpy()


@pytest.mark.parametrize("options", [{}, {"low_rank": True}, {"search": True}])
def test_a_normal_is_recovered_and_labelled(options):
    posterior = sample_posterior(normal_mixture([[3, -1]], 0.5), seed=1, **options)
    draws = posterior.idata["posterior"]
    assert dict(draws["x"].sizes) == {"chain": 4, "draw": 1000, "axis": 2}
    assert x_of(posterior).mean((0, 1)) == pytest.approx([3, -1], abs=0.03)
    assert x_of(posterior).std((0, 1)) == pytest.approx([0.5, 0.5], abs=0.03)
    assert np.allclose(draws["total"], draws["x"].sum("axis"))
    assert list(posterior.diagnosis["variables"]) == ["x[a]", "x[b]", "total"]
    assert (posterior.diagnosis["attempts"], posterior.diagnosis["divergences"]) == (1, 0)
    assert [peak["weight"] for peak in json.loads(json.dumps(posterior.peaks))] == [1]


def test_new_data_of_another_size_need_no_new_model(capsys):
    recipe = replace(normal_mixture([[1, 2, 3, 4, 5]]), build=None)
    assert x_of(sample_posterior(recipe, seed=1)).mean((0, 1)) == pytest.approx([1, 2, 3, 4, 5], abs=0.1)
    assert "Compiling" not in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("distance", [0.3, 0.6])
def test_peaks_are_weighed_by_mass_and_not_by_height(seed, distance):
    """At the shorter distance, chains cross between the peaks now and then."""
    recipe = normal_mixture([[-distance, 0, 0], [distance, 0, 0]], [0.05, 0.1], [0.3, 0.7])
    posterior = sample_posterior(recipe, seed=seed, search=True)
    assert [peak["weight"] for peak in posterior.peaks] == pytest.approx([0.7, 0.3], abs=0.015)
    assert [peak["means"]["x[a]"] for peak in posterior.peaks] == pytest.approx(
        [distance, -distance], abs=0.01
    )
    assert x_of(posterior).shape == (4, posterior.diagnosis["draws"], 3)
    assert x_of(posterior)[..., 0].mean(axis=1) == pytest.approx([0.4 * distance] * 4, abs=0.03)


def test_the_search_seldom_misses_a_narrow_peak_beside_a_wide_one():
    density = Density(normal_mixture([[-0.3, 0, 0], [0.3, 0, 0]], [0.05, 0.1], [0.3, 0.7]))
    found = [find_summits(density, np.empty((0, 3)), np.random.default_rng(seed)) for seed in range(40)]
    assert sum(len(summits) == 2 for summits in found) >= 38


def test_peaks_that_the_chains_cross_freely_count_as_one():
    posterior = sample_posterior(normal_mixture([[-1.7], [1.7]]), seed=1, search=True, draws=4000)
    assert len(posterior.peaks) == 1 and x_of(posterior).shape == (4, 4000, 1)
    assert x_of(posterior).var() == pytest.approx(1 + 1.7**2, rel=0.06)


@pytest.mark.parametrize("seed", [1, 4])
def test_peaks_that_the_chains_cross_now_and_then_give_the_right_draws_as_one_or_as_two(seed):
    posterior = sample_posterior(normal_mixture([[-1.9], [1.9]]), seed=seed, search=True)
    assert x_of(posterior).shape == (4, 1000, 1)
    assert x_of(posterior).var() == pytest.approx(1 + 1.9**2, rel=0.06)


def test_chains_that_disagree_start_a_search():
    posterior = sample_posterior(normal_mixture([[-1], [1]], 0.05, [0.2, 0.8]), seed=1, chains=8)
    assert posterior.diagnosis["attempts"] == 2
    assert (x_of(posterior) > 0).mean() == pytest.approx(0.8, abs=0.01)


def test_a_recipes_starts_find_a_far_peak_and_a_light_one_is_dropped():
    recipe = normal_mixture([[0], [50]], 1, [0.002, 0.998], starts={"x": [[45.0]]})
    posterior = sample_posterior(recipe, seed=1, search=True)
    assert len(posterior.peaks) == 1 and x_of(posterior).min() > 40


def test_too_few_draws_are_sampled_again():
    diagnosis = sample_posterior(normal_mixture([[0]]), seed=1, draws=50, chains=2).diagnosis
    assert diagnosis["attempts"] > 1 and diagnosis["ess"] >= 400 and diagnosis["target_accept"] >= 0.95


@pytest.mark.slow
def test_a_funnel_that_cannot_be_sampled_is_an_error_with_its_diagnosis():
    funnel = normal_mixture(np.zeros((24, 8)), np.geomspace(1e-7, 1, 24))
    with pytest.raises(SamplingError, match=r"3 attempts.*(R-hat|effective|diverged)") as raised:
        sample_posterior(funnel, seed=1, draws=20, tune=20, chains=2)
    assert raised.value.posterior.diagnosis["attempts"] == 3


def test_divergences_are_sampled_again_and_only_a_few_are_borne(monkeypatch):
    def with_divergences(counts):
        def run(*arguments):
            chains = run_chains(*arguments)
            chains.statistics["diverging"][0, : counts.pop(0)] = True
            return chains

        monkeypatch.setattr(sampling, "run_chains", run)
        return sample_posterior(normal_mixture([[0]]), seed=1).diagnosis

    run_chains = sampling.run_chains
    assert with_divergences([1, 0])["attempts"] == 2
    assert with_divergences([9, 2, 1])["divergences"] == 1
    assert with_divergences([1, 9, 9])["attempts"] == 1
    with pytest.raises(SamplingError, match="19 draws diverged, and at most 12 may") as raised:
        with_divergences([19, 19, 19])
    assert raised.value.posterior.diagnosis["attempts"] == 3


def test_a_density_that_is_zero_everywhere_is_named():
    with pytest.raises(SamplingError, match="impossible at every starting point"):
        sample_posterior(normal_mixture([[np.inf]]), seed=1)


@pytest.mark.parametrize("setting", [{"draws": 0}, {"chains": 1.5}, {"target_accept": 1}, {"draws": 10**10}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        sample_posterior(normal_mixture([[0]]), **setting)


def test_a_second_process_gives_the_same_draws_on_one_thread_without_pymc(model_cache):
    script = """
import sys
from bayesmdp.inference.sampling import sample_posterior
from tests.inference.recipes import normal_mixture
posterior = sample_posterior(normal_mixture([[-1, 0], [1, 0]], 0.1), seed=5, search=True)
print(float((posterior.idata["posterior"]["x"] ** 3).sum()), {"pymc", "pytensor", "arviz"} & set(sys.modules))
import nutpie
"""
    environment = os.environ | {"BAYESMDP_CACHE": str(model_cache), "NUMBA_NUM_THREADS": "1"}
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=environment,
        capture_output=True,
        text=True,
    )
    here = sample_posterior(normal_mixture([[-1, 0], [1, 0]], 0.1), seed=5, search=True).idata["posterior"]
    assert (run.stdout, run.stderr) == (f"{float((here['x'] ** 3).sum())} set()\n", "")


@pytest.mark.slow
def test_a_dask_worker_gives_the_same_draws(model_cache):
    from distributed import Client

    recipe = replace(normal_mixture([[1, 2]]), build=None)
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**options, env={"BAYESMDP_CACHE": str(model_cache)}) as client:
        there = client.submit(sample_posterior, recipe, seed=1).result()
    assert np.array_equal(x_of(there), x_of(sample_posterior(recipe, seed=1)))
