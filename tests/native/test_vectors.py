import numba
import numpy as np
import pytest

from bayesmdp.native import vectors as v


@pytest.mark.parametrize("width", [4, 12])
def test_each_routine_matches_numpy(width):
    load, turned, third = v.loader(width), v.picker(*range(width)[::-1]), v.picker(2)

    @numba.njit
    def run(values):
        x, out = load(values, 1), np.empty((9, width))
        y = v.load_like(values, 2, x)
        v.store(out[0], 0, (x + y) * 2 - 3 / y + (1 - x) / x)
        v.store(out[1], 0, v.sqrt(x))
        v.store(out[2], 0, v.zero_like(x))
        v.store(out[3], 0, v.rounded(x))
        v.store(out[4], 0, v.if_below(x, y, x, 7.0))
        v.store(out[5], 0, v.nearest_exponent(x))
        v.store(out[6], 0, v.power_of_two(0 - v.rounded(x)))
        v.store(out[7], 0, turned(x))
        v.store(out, 8 * width, y)
        return out, (
            v.summed(x),
            third(x),
            v.width_of(x),
            v.any_below(x, 0.0),
            v.any_below(x, values[3] + 1e-9),
        )

    values = np.random.default_rng(width).uniform(0.01, 40, width + 2)
    x, y = values[1:-1], values[2:]
    wanted = [
        *((x + y) * 2 - 3 / y + (1 - x) / x, np.sqrt(x), 0 * x, np.rint(x), np.where(x < y, x, 7)),
        *(np.rint(np.log2(x)), 2 ** -np.rint(x), x[::-1], y),
    ]
    found, numbers = run(values)
    np.testing.assert_allclose(found, wanted, rtol=1e-14)
    assert numbers == (pytest.approx(x.sum()), x[2], width, False, True)
