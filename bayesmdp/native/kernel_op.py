"""A Numba kernel as a step in a PyTensor graph."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from numba.extending import overload
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from bayesmdp.native.sources import function_identity


class KernelOp(Op):
    """Calling it on tensors gives a float tensor for each of the kernel's results. Only the first has a gradient.

    Args:
        kernel: A module's own `@kernel`. It takes contiguous arrays, and numbers for tensors with no axes. It
            leaves them as they are, and returns a tuple of new float arrays and floats.
        ndims: The number of axes of each result.
        wrt: How many of the inputs, from the first, have a gradient.
        gradient: A module's own `gradient(inputs, outputs, cotangent)` that gives those gradients. Without
            one, the first result is a number and the next `wrt` results are its gradients.
        constants: Numbers, or tuples of them, that the kernel takes after the inputs.
    """

    __props__ = ("kernel", "ndims", "wrt", "gradient", "constants")

    def __init__(
        self,
        kernel: Any,
        ndims: Sequence[int],
        wrt: int = 0,
        gradient: Callable[..., Sequence[Any]] | None = None,
        constants: Sequence[Any] = (),
    ) -> None:
        self.kernel, self.ndims, self.wrt = kernel, tuple(ndims), wrt
        self.gradient, self.constants = gradient, tuple(constants)

    def __str__(self) -> str:
        return self.kernel.__name__

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * ndim) for ndim in self.ndims]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        for output, result in zip(outputs, self.kernel(*map(_plain, inputs), *self.constants), strict=True):
            output[0] = np.asarray(result)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[at < self.wrt] * len(self.ndims) for at in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        first, *others = cotangents
        if not all(isinstance(other.type, DisconnectedType) for other in others):
            reason = f"Only the first result of {self} has a gradient."
            gradients = [grad_not_implemented(self, at, inputs[at], reason) for at in range(self.wrt)]
        elif self.gradient:
            gradients = list(self.gradient(inputs, outputs, first))
        else:
            gradients = [first * slope for slope in outputs[1 : 1 + self.wrt]]
        return [*gradients, *(disconnected_type() for _ in inputs[self.wrt :])]


def _plain(array: Any) -> Any:
    """One type for all layouts, or the kernel would be compiled again for each."""
    return np.asarray(array)[()] if np.ndim(array) == 0 else np.require(array, requirements=["C", "W"])


@overload(_plain, inline="always", strict=False)
def _plain_in_kernels(array: Any) -> Any:
    if not isinstance(array, numba.types.Array):
        return lambda array: array
    if array.ndim == 0:
        return lambda array: array.item()
    return (lambda array: array) if array.layout == "C" and array.mutable else lambda array: array.copy()


@register_funcify_and_cache_key(KernelOp)
def _compile(op: KernelOp, node: Apply, **_: Any) -> tuple[Any, str | None]:
    names = [f"input_{at}" for at in range(len(node.inputs))]
    arguments = [f"plain({name})" for name in names] + [repr(constant) for constant in op.constants]
    results = [f"results[{at}]" if ndim else f"np.array(results[{at}])" for at, ndim in enumerate(op.ndims)]
    source = f"""
def call({", ".join(names)}):
    results = kernel({", ".join(arguments)})
    return {", ".join(results)}
"""
    exec(source, scope := {"__name__": __name__, "np": np, "plain": _plain, "kernel": op.kernel})
    identity = source, function_identity(op.kernel.py_func), function_identity(_plain)
    return numba_njit(scope["call"]), sha256(repr(identity).encode()).hexdigest() if all(identity) else None
