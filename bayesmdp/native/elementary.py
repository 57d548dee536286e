"""Exponentials and logarithms for kernels. Unlike those in `math`, they take vectors too."""

import math

from bayesmdp.native.kernels import inner_kernel
from bayesmdp.native.vectors import Vector, if_below, nearest_exponent, power_of_two, rounded

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(1, 13))
_LOG_SERIES = tuple(2 / odd for odd in range(3, 19, 2))


@inner_kernel
def _cubic(x: Vector, square: Vector, terms: tuple[float, ...], first: int) -> Vector:
    """Series are summed four terms at a time, so that the processor need not wait for each in turn."""
    return (terms[first] + terms[first + 1] * x) + square * (terms[first + 2] + terms[first + 3] * x)


@inner_kernel
def exp_and_expm1(value: Vector) -> tuple[Vector, Vector]:
    """`exp(value)` and `exp(value) - 1`. Past about 709 either way, the first is 0 or infinite."""
    value = if_below(value, -709, -709, if_below(710, value, 710, value))
    exponent = rounded(value * math.log2(math.e))
    rest = value - exponent * math.log(2)
    square, scale = rest * rest, power_of_two(exponent)
    fourth = square * square
    tail = _cubic(rest, square, _EXP_SERIES, 4) + fourth * _cubic(rest, square, _EXP_SERIES, 8)
    series = rest * (_cubic(rest, square, _EXP_SERIES, 0) + fourth * tail)
    whole = scale * (1 + series)
    return whole, if_below(exponent * exponent, 1, series, whole - 1)


@inner_kernel
def log_and_inverse(value: Vector) -> tuple[Vector, Vector]:
    """`log(value)` and `1 / value`, for a value between 1e-300 and 1e300."""
    exponent = nearest_exponent(value)
    mantissa = value * power_of_two(0 - exponent)
    shared = 1 / ((mantissa + 1) * value)
    ratio = (mantissa - 1) * value * shared
    square = ratio * ratio
    fourth = square * square
    tail = _cubic(square, fourth, _LOG_SERIES, 0) + (fourth * fourth) * _cubic(square, fourth, _LOG_SERIES, 4)
    return (exponent * math.log(2) + 2 * ratio) + (ratio * square) * tail, (mantissa + 1) * shared
