"""Arithmetic on sixteen draws at once, in the processor's vector registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayesmdp.core.arrays import Floats
from bayesmdp.core.kernels import inline_kernel

LANES = 16
_CACHE_LINE = 64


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


@intrinsic
def add_product(typing: Any, out: Any, i: Any, a: Any, j: Any, b: Any, k: Any, scale: Any) -> Any:
    """In a kernel, `out[i] += scale * a[j] * b[k]` on contiguous `[row, lane]` arrays.

    Written as a loop, rows this short are either left scalar or spend their time in checks for overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def row(position: int) -> Any:
            array = context.make_array(signature.args[position])(context, builder, arguments[position])
            offset = builder.mul(arguments[position + 1], cgutils.intp_t(LANES))
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        total, left, right = (builder.load(row(position), align=8, typ=vector) for position in (0, 2, 4))
        scales = builder.insert_element(vector(ir.Undefined), arguments[6], cgutils.int32_t(0))
        scales = builder.shuffle_vector(scales, scales, ir.VectorType(cgutils.int32_t, LANES)(None))
        product = builder.fmul(builder.fmul(left, scales), right, flags=["contract"])
        builder.store(builder.fadd(total, product, flags=["contract"]), row(0), align=8)

    return types.void(out, types.intp, a, types.intp, b, types.intp, types.float64), generate
