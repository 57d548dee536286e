"""`unfold` as a PyTensor operation, which Numba compiles into the model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from bayesmdp.families.stock.unfolding import unfold, unfold_pullback
from bayesmdp.inference.storage import source_digest

_DIGEST = int(source_digest("core", "families/stock/unfolding.py", "families/stock/ops.py"), 16)


@numba_njit
def _unfold(noise: Any, rates: Any, take: Any, level: Any, weight: Any, year: Any) -> Any:
    path, log_jacobian, filtered = unfold(noise, rates, take, level, weight, year)
    return path, np.array(log_jacobian), filtered


@numba_njit
def _pull_back(
    noise: Any,
    rates: Any,
    take: Any,
    level: Any,
    weight: Any,
    year: Any,
    path: Any,
    filtered: Any,
    by_path: Any,
    by_jacobian: Any,
) -> Any:
    return unfold_pullback(
        noise, rates, take, level, weight, year, path, filtered, by_path, by_jacobian.item()
    )


class _KernelOp(Op):
    __props__ = ()
    function: Callable[..., Any]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        for output, result in zip(outputs, self.function(*inputs), strict=True):
            output[0] = result


class Unfold(_KernelOp):
    """Takes and gives what `unfold` does."""

    function = staticmethod(_unfold)

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(x) for x in inputs], [pt.dvector(), pt.dscalar(), pt.dmatrix()])

    def infer_shape(self, *arguments: Any) -> list[Any]:
        noise = arguments[-1][0]
        return [noise, (), (5, *noise)]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True, False]] * 5 + [[False] * 3]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        by_outputs = [
            pt.zeros_like(output) if isinstance(cotangent.type, DisconnectedType) else cotangent
            for output, cotangent in zip(outputs[:2], cotangents[:2], strict=True)
        ]
        return [*_UnfoldPullback()(*inputs, outputs[0], outputs[2], *by_outputs), disconnected_type()]


class _UnfoldPullback(_KernelOp):
    function = staticmethod(_pull_back)

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [x.type() for x in inputs[:5]])

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return list(arguments[-1][:5])


@register_funcify_default_op_cache_key(_KernelOp)
def _compile(op: _KernelOp, **_: Any) -> tuple[Callable[..., Any], int]:
    return op.function, _DIGEST
