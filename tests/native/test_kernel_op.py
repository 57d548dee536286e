import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.gradient import NullTypeGradError

from bayesmdp.native.kernel_op import KernelOp
from bayesmdp.native.kernels import kernel


@kernel
def weighted_squares(values, weight, offset):
    total, slopes = offset, np.empty(values.shape)
    for at in np.ndindex(values.shape):
        total, slopes[at] = total + weight * values[at] ** 2, 2 * weight * values[at]
    return total, slopes


def by_rule(inputs, outputs, cotangent):
    return [2 * cotangent * inputs[1] * inputs[0]]


@pytest.mark.parametrize(("mode", "rule"), [("NUMBA", None), ("FAST_COMPILE", by_rule)])
def test_a_kernel_gives_its_value_and_gradient_for_any_layout(mode, rule):
    x, values = pt.dmatrix(), np.arange(6.0).reshape(2, 3)
    total, slopes = KernelOp(weighted_squares, (0, 2), wrt=1, gradient=rule, constants=(7.0,))(x.T, 0.5)
    found = pytensor.function([x], [total, pt.grad(3 * total, x)], mode=mode)(values)
    assert found[0] == 7 + 55 / 2 and np.array_equal(found[1], 3 * values)
    assert len(weighted_squares.signatures) == 1
    with pytest.raises(NullTypeGradError, match="Only the first result"):
        pt.grad(slopes.sum(), x)
