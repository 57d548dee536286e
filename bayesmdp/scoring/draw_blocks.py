"""Arithmetic on sixteen draws at once, in the processor's vector registers."""

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.native.kernels import inline_kernel, inner_kernel
from bayesmdp.native.vectors import loader, store

BLOCK_DRAWS = 16
_CACHE_LINE = 64
_load_row = loader(BLOCK_DRAWS)


def block_zeros(*shape: int) -> Floats:
    """Zeros of shape `[*shape, draw]` that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * BLOCK_DRAWS
    room = np.zeros(size + _CACHE_LINE // 8)
    offset = -room.ctypes.data % _CACHE_LINE // 8
    return room[offset : offset + size].reshape(*shape, BLOCK_DRAWS)


def to_blocks(table: Floats) -> Floats:
    """`[draw, ...]` as `[block, row, draw]`, with zeros in the last block's spare places."""
    table = table.reshape(len(table), -1)
    whole, spare = divmod(len(table), BLOCK_DRAWS)
    blocks = block_zeros(whole + bool(spare), table.shape[1])
    blocks[:whole] = (
        table[: whole * BLOCK_DRAWS].reshape(whole, BLOCK_DRAWS, table.shape[1]).transpose(0, 2, 1)
    )
    blocks[whole:, :, :spare] = table[whole * BLOCK_DRAWS :].T
    return blocks


def from_blocks(blocks: Floats, n_draws: int) -> Floats:
    """`[block, row, draw]` as `[draw, row]`."""
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:n_draws]


@inline_kernel
def clear_row(table: Floats, row: int) -> None:
    for draw in range(BLOCK_DRAWS):
        table[np.uint64(row), draw] = 0.0


@inner_kernel
def add_product(out: Floats, i: int, a: Floats, j: int, b: Floats, k: int, scale: float) -> None:
    """`out[i] += scale * a[j] * b[k]` on contiguous `[row, draw]` arrays.

    Written as a loop, rows this short are either left scalar or spend their time in checks for overlap.
    """
    product = _load_row(a, j * BLOCK_DRAWS) * scale * _load_row(b, k * BLOCK_DRAWS)
    store(out, i * BLOCK_DRAWS, _load_row(out, i * BLOCK_DRAWS) + product)
