"""The emission kernels as PyTensor operations, and the transform that keeps rates in order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from bayesmdp.families.catches.emissions import log_emissions, pull_back
from bayesmdp.native.model_cache import source_digest


class _KernelOp(Op):
    """A kernel whose three results are float arrays of `ndims` axes."""

    __props__ = ()
    ndims: tuple[int, ...]
    run: Any

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * ndim) for ndim in self.ndims]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        for output, result in zip(outputs, self.run(*(np.array(x, order="C") for x in inputs)), strict=True):
            output[0] = result


def _emissions(log_levels: Any, shifts: Any, spreads: Any, kind: Any, *data: Any) -> Any:
    return log_emissions(log_levels.copy(), shifts.copy(), spreads.copy(), np.int64(kind.item()), *data)


def _pull_back(weights: Any, slopes: Any, by_spreads: Any, log_levels: Any, *data: Any) -> Any:
    return pull_back(weights.copy(), slopes, by_spreads, log_levels.copy(), *data)


class Emissions(_KernelOp):
    """`emissions.log_emissions`. Only its first result, the table, has a gradient."""

    ndims, run = (2, 2, 3), staticmethod(_emissions)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position < 3, False, False] for position in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        log_levels, _, _, _, level_of, _, _, step_of, pattern, *_ = inputs
        gradients = _PullBack()(cotangents[0], *outputs[1:], log_levels, level_of, step_of, pattern)
        return [*gradients, *(disconnected_type() for _ in inputs[3:])]


class _PullBack(_KernelOp):
    ndims, run = (1, 1, 1), staticmethod(_pull_back)


@register_funcify_default_op_cache_key(_KernelOp)
def _compile(op: _KernelOp, **_: Any) -> tuple[Callable[..., Any], int]:
    return numba_njit(op.run), int(source_digest("core", "families/catches"), 16)


class Rising(Transform):
    """The first value and the log of each rise. Ties start a rise of 1 apart, so no initial value is needed."""

    name = "rising"
    ndim_supp = 1

    def __init__(self, length: int) -> None:
        self.sums = np.tri(length)
        self.first = np.arange(length) == 0

    def backward(self, value: Any, *inputs: Any) -> Any:
        return (self.sums * pt.where(self.first, value, pt.exp(value * ~self.first))[..., None, :]).sum(
            axis=-1
        )

    def forward(self, value: Any, *inputs: Any) -> Any:
        rise = (np.linalg.inv(self.sums) * value[..., None, :]).sum(axis=-1)
        return pt.where(self.first, rise, pt.log(pt.where(rise > 0, rise, 1)))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return (value * ~self.first).sum(axis=-1)
