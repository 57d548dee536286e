"""Logarithms and gamma functions in forms that suit the likelihood's kernels."""

import math

import numpy as np

from bayesmdp.core.kernels import inner_kernel

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MANTISSA_BITS = 52
_STIRLING_FROM = 12.0


@inner_kernel
def log_and_inverse(value: float) -> tuple[float, float]:
    """`log(value)` and `1 / value` for a value of at least 1. Unlike `math.log`, it runs in vector lanes."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    shared = 1 / ((mantissa + 1) * value)
    ratio = (mantissa - 1) * value * shared
    square, series = ratio * ratio, 0.0
    for odd in (19, 17, 15, 13, 11, 9, 7, 5, 3, 1):
        series = series * square + 2 / odd
    return float(np.int32(exponent) * math.log(2) + ratio * series), float((mantissa + 1) * shared)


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
