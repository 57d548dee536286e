"""The gamma function in a form that suits the likelihood's kernels."""

import math

from bayesmdp.native.kernels import inner_kernel

_STIRLING_FROM = 12.0


@inner_kernel
def gamma_remainder(shape: float) -> tuple[float, float]:
    """`lgamma(shape) - shape * (log(shape) - 1)` and its derivative, which keep their digits for huge shapes."""
    raised, product, slope = shape, 1.0, 0.0
    while raised < _STIRLING_FROM:
        product, slope, raised = product * raised, slope - 1 / raised, raised + 1
    inverse, log_raised = 1 / raised, math.log(raised)
    square = inverse * inverse
    value = (math.log(2 * math.pi) - log_raised) / 2
    value += inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    slope -= inverse / 2 + square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    if raised > shape:
        log_shape = math.log(shape)
        value += raised * (log_raised - 1) - shape * (log_shape - 1) - math.log(product)
        slope += log_raised - log_shape
    return value, slope
