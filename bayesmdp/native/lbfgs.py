"""Climbs to a local maximum by L-BFGS, in a kernel that calls a compiled density directly.

SciPy's optimiser spends longer in Python than a density takes, and holds the GIL while it does.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayesmdp.core.arrays import Floats
from bayesmdp.native.kernels import inner_kernel, kernel

_MEMORY, _MOST_STEPS, _MOST_TRIALS = 20, 1000, 30
# A short first step keeps a climb to the peak that it started under.
_FIRST_STEP = 0.1
# A climb ends where no slope is steeper than this, or a step gains less than this share of the height.
_FLAT, _STALLED = 1e-2, 1e-10
# Wolfe's conditions: a step gains this share of what the slope promised, and leaves no more than this share of it.
_LEAST_GAIN, _MOST_SLOPE_LEFT = 1e-4, 0.9


@kernel
def climb(function: int, table: int, point: Floats) -> float:
    """Move `point` uphill, and return the log density there. `function` and `table` are a `Density`'s."""
    size = len(point)
    slope, direction, trial, trial_slope = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    moves, bends, shares = np.empty((_MEMORY, size)), np.empty((_MEMORY, size)), np.empty(_MEMORY)
    height, out, known = -math.inf, np.empty(1), 0
    if _call(function, size, point.ctypes.data, slope.ctypes.data, out.ctypes.data, table) == 0:
        height = out[0]
    for _ in range(_MOST_STEPS if height > -math.inf else 0):
        if _is_flat(slope):
            break
        _find_direction(slope, moves, bends, known, shares, direction)
        promise, length, too_short, too_long = _dot(slope, direction), 1.0, 0.0, math.inf
        for _ in range(_MOST_TRIALS):
            for at in range(size):
                trial[at] = point[at] + length * direction[at]
            failed = _call(function, size, trial.ctypes.data, trial_slope.ctypes.data, out.ctypes.data, table)
            gain = -math.inf if failed else out[0] - height
            if gain < _LEAST_GAIN * length * promise:
                too_long = length
            elif _dot(trial_slope, direction) > _MOST_SLOPE_LEFT * promise:
                too_short = length
            else:
                break
            length = min(3 * length, (too_short + too_long) / 2 if too_short else too_long / 3)
        if not gain > 0:
            break
        bent = _dot(slope, direction) > _dot(trial_slope, direction)
        for at in range(size):
            if bent:
                moves[known % _MEMORY, at] = trial[at] - point[at]
                bends[known % _MEMORY, at] = slope[at] - trial_slope[at]
            point[at], slope[at] = trial[at], trial_slope[at]
        height, known = out[0], known + bent
        if gain < _STALLED * max(abs(height), 1):
            break
    return height


@inner_kernel
def _find_direction(
    slope: Floats, moves: Floats, bends: Floats, known: int, shares: Floats, out: Floats
) -> None:
    """`out` gets the slope times the inverse curvature that the last moves, and their bends of the slope, imply."""
    remembered, newest = min(known, _MEMORY), (known - 1) % _MEMORY
    for at in range(len(out)):
        out[at] = slope[at]
    for age in range(remembered):
        row = (known - 1 - age) % _MEMORY
        shares[row] = _dot(moves[row], out) / _dot(moves[row], bends[row])
        _add(out, -shares[row], bends[row])
    if known:
        scale = _dot(moves[newest], bends[newest]) / _dot(bends[newest], bends[newest])
    else:
        scale = _FIRST_STEP / math.sqrt(_dot(slope, slope))
    for at in range(len(out)):
        out[at] *= scale
    for age in range(remembered - 1, -1, -1):
        row = (known - 1 - age) % _MEMORY
        _add(out, shares[row] - _dot(bends[row], out) / _dot(moves[row], bends[row]), moves[row])


@inner_kernel
def _is_flat(slope: Floats) -> bool:
    steepest = 0.0
    for value in slope:
        steepest = max(steepest, abs(value))
    return steepest < _FLAT


@inner_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@inner_kernel
def _add(total: Floats, weight: float, part: Floats) -> None:
    for at in range(len(total)):
        total[at] += weight * part[at]


@intrinsic
def _call(typing: Any, function: Any, size: Any, point: Any, slope: Any, out: Any, table: Any) -> Any:
    """Call the C function at an address. Numba could not cache a kernel that held the function itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 5)
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.int64(*[types.int64] * 6), generate
