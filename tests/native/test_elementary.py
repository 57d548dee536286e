import numba
import numpy as np
import pytest

from bayesmdp.native.elementary import exp_and_expm1, log_and_inverse
from bayesmdp.native.vectors import loader, store

load_four = loader(4)


def each_way(function):
    @numba.njit
    def run(values):
        singly, by_fours = np.empty((2, len(values))), np.empty((2, len(values)))
        for at in range(len(values)):
            singly[0, at], singly[1, at] = function(values[at])
        for at in range(0, len(values), 4):
            for part, result in enumerate(function(load_four(values, at))):
                store(by_fours[part], at, result)
        return singly, by_fours

    return run


def test_exponentials_match_numpys():
    sizes = np.geomspace(1e-300, 700, 20_000)
    values = np.concatenate(
        [sizes, -sizes, np.linspace(-3, 3, 1000), [0, np.nan, np.inf, -np.inf, 800, -800] * 2]
    )
    with np.errstate(over="ignore"):
        wanted = np.exp(values), np.expm1(values)
    for found in each_way(exp_and_expm1)(values):
        np.testing.assert_allclose(found, wanted, rtol=1e-13)
        np.testing.assert_allclose(
            found[:, abs(values) < 3], np.array(wanted)[:, abs(values) < 3], rtol=2e-15
        )


def test_logarithms_match_numpys():
    values = np.concatenate([np.geomspace(1e-300, 1e300, 20_000), np.linspace(0.5, 2, 1000), [1.0] * 4])
    for found in each_way(log_and_inverse)(values):
        assert found == pytest.approx(np.array([np.log(values), 1 / values]), rel=2e-15, abs=0)
