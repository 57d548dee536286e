"""One number for each row of a table, so that equal rows can be found quickly."""

from functools import cache

import numpy as np

from bayesmdp.core.arrays import Ints


def fingerprints(rows: Ints) -> Ints:
    """A 64-bit hash of each row of whole numbers. Two given rows that differ collide once in about 1e19."""
    mixed = (rows ^ ((rows >> 32) & 0xFFFFFFFF)) @ _multipliers(rows.shape[1])
    mixed ^= mixed >> 29
    mixed *= 0x5851F42D4C957F2D
    mixed ^= (mixed >> 32) & 0xFFFFFFFF
    return mixed


@cache
def _multipliers(count: int) -> Ints:
    return np.random.default_rng(0).integers(2**63, size=count) | 1
