"""Arithmetic on sixteen draws at once, in the processor's vector registers."""

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.native.kernels import inline_kernel, inner_kernel
from bayesmdp.native.vectors import loader, store

LANES = 16
_CACHE_LINE = 64
_load_row = loader(LANES)


def lane_zeros(*shape: int) -> Floats:
    """Zeros of shape `[*shape, lane]` that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * LANES
    room = np.zeros(size + _CACHE_LINE // 8)
    offset = -room.ctypes.data % _CACHE_LINE // 8
    return room[offset : offset + size].reshape(*shape, LANES)


def to_lanes(table: Floats) -> Floats:
    """`[draw, ...]` as `[block, row, lane]`, with zeros in the last block's spare lanes."""
    table = table.reshape(len(table), -1)
    whole, spare = divmod(len(table), LANES)
    blocks = lane_zeros(whole + bool(spare), table.shape[1])
    blocks[:whole] = table[: whole * LANES].reshape(whole, LANES, table.shape[1]).transpose(0, 2, 1)
    blocks[whole:, :, :spare] = table[whole * LANES :].T
    return blocks


def from_lanes(blocks: Floats, n_draws: int) -> Floats:
    """`[block, row, lane]` as `[draw, row]`."""
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:n_draws]


@inline_kernel
def clear_row(table: Floats, row: int) -> None:
    for lane in range(LANES):
        table[np.uint64(row), lane] = 0.0


@inner_kernel
def add_product(out: Floats, i: int, a: Floats, j: int, b: Floats, k: int, scale: float) -> None:
    """`out[i] += scale * a[j] * b[k]` on contiguous `[row, lane]` arrays.

    Written as a loop, rows this short are either left scalar or spend their time in checks for overlap.
    """
    product = _load_row(a, j * LANES) * scale * _load_row(b, k * LANES)
    store(out, i * LANES, _load_row(out, i * LANES) + product)
