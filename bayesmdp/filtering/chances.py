"""Probabilities that cannot underflow, at the speed of plain ones.

A chance is stored as itself when it is zero or at least `TINY`, and otherwise as its logarithm, which is
negative. Arithmetic tries plain numbers first, and turns to logarithms only for a result that is tiny.
"""

import math

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import inline_kernel, inner_kernel

TINY = 1e-150
"""A product of two numbers above this cannot underflow."""

_LOG_TINY = math.log(TINY)
# Beside a sum of this size, terms below TINY are lost in rounding.
_SAFE_SUM = 1e-125


def from_logs(logs: Floats) -> Floats:
    return np.exp(logs, out=np.array(logs, order="C"), where=(logs >= _LOG_TINY) | (logs == -np.inf))


def from_plain(plain: Floats) -> Floats:
    return np.log(plain, out=np.array(plain, order="C"), where=(plain > 0) & (plain < TINY))


def to_logs(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(chances, out=chances.copy(), where=chances >= 0)


def to_plain(chances: Floats) -> Floats:
    """Converts in place."""
    return np.exp(chances, out=chances, where=chances < 0) if chances.min(initial=0) < 0 else chances


@inner_kernel
def log_of(chance: float) -> float:
    return chance if chance < 0 else math.log(chance)


@inner_kernel
def _chance_of(log: float) -> float:
    return log if -math.inf < log < _LOG_TINY else math.exp(log)


@inner_kernel
def _log_sum(first: float, second: float) -> float:
    high, low = (first, second) if first > second else (second, first)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


@inline_kernel
def dot(vector: Floats, columns: Ints, entries: Floats, start: int, stop: int) -> float:
    """The product of `vector` with one row of a sparse matrix."""
    total = 0.0
    for at in range(start, stop):
        total += max(vector[columns[at]], 0.0) * max(entries[at], 0.0)
    if total < _SAFE_SUM:
        total = -math.inf
        for at in range(start, stop):
            if vector[columns[at]] != 0 and entries[at] != 0:
                total = _log_sum(total, log_of(vector[columns[at]]) + log_of(entries[at]))
        total = 0.0 if total == -math.inf else _chance_of(total)
    return total


@inline_kernel
def condition(belief: Floats, evidence: Floats, out: Floats) -> float:
    """Write `belief * evidence`, scaled to sum to one, and return its sum before. Zero leaves zeros."""
    total, lossy = 0.0, False
    for state in range(len(out)):
        product = max(belief[state], 0.0) * max(evidence[state], 0.0)
        lossy |= (product < TINY) & (belief[state] != 0) & (evidence[state] != 0)
        out[state] = product
        total += product
    if lossy:
        total = _condition_in_logs(belief, evidence, out)
    elif total > 0:
        for state in range(len(out)):
            out[state] /= total
    return total


@inner_kernel
def _condition_in_logs(belief: Floats, evidence: Floats, out: Floats) -> float:
    total = -math.inf
    for state in range(len(out)):
        out[state] = log_of(belief[state]) + log_of(evidence[state])
        total = _log_sum(total, out[state])
    for state in range(len(out)):
        out[state] = _chance_of(out[state] - total)
    return _chance_of(total)
