import numpy as np
import pytest
import xarray as xr
from arviz_stats import summary
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bayesmdp.inference.mixing import mixing_of


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (2, 333), (3, 40)])
def test_the_diagnostics_equal_arvizs(chains, length):
    noise = np.random.default_rng(length).normal(size=(chains, length))
    variables = [lfilter([1], [1, -memory], noise) for memory in (-0.6, 0, 0.5, 0.99)]
    variables += [
        np.round(noise, 1),
        noise + np.arange(chains)[:, None],
        noise * np.arange(1, chains + 1)[:, None],
    ]
    mixing = mixing_of(np.stack(variables, axis=2))
    assert mixing.r_hat == pytest.approx([float(array_stats.rhat(draws)) for draws in variables])
    assert mixing.ess == pytest.approx([float(array_stats.ess(draws)) for draws in variables])
    posterior = xr.Dataset({"x": (("chain", "draw", "kind"), np.stack(variables, axis=2))})
    tails = summary(posterior, kind="diagnostics", round_to="none")["ess_tail"]
    assert mixing.ess_tail == pytest.approx(tails.to_numpy())


def test_a_constant_has_no_diagnostics_and_stuck_chains_fail():
    constant, stuck = np.transpose(
        mixing_of(np.stack([np.ones((2, 50)), np.repeat([[0], [1]], 50, 1)], axis=2))
    )
    assert np.isnan(constant).all() and stuck[0] > 2
