"""The hidden Markov kernels as PyTensor operations, which Numba compiles into a model."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import (
    numba_funcify,
    numba_njit,
    register_funcify_default_op_cache_key,
)

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.filtering.hidden import sample_states
from bayesmdp.filtering.likelihood import likelihood_and_gradient, unrolled
from bayesmdp.filtering.program import Program
from bayesmdp.filtering.steps import UNSEEN
from bayesmdp.native.model_cache import LIKELIHOOD_SOURCES, source_digest


class Likelihood(Op):
    """`(initial, transition, log_emission, program)` gives the log-likelihood and its three gradients."""

    __props__ = ("n_states",)

    def __init__(self, n_states: int) -> None:
        self.n_states = n_states

    def make_node(self, initial: Any, transition: Any, log_emission: Any, program: Any) -> Apply:
        inputs = [
            pt.as_tensor(value, ndim=ndim).astype("float64")
            for value, ndim in [(initial, 1), (transition, 2), (log_emission, 2)]
        ]
        program = pt.as_tensor(program, ndim=2).astype("int32")
        return Apply(self, [*inputs, program], [pt.dscalar(), *(value.type() for value in inputs)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        results = likelihood_and_gradient(*(np.array(x, order="C") for x in inputs), unrolled(self.n_states))
        for output, result in zip(outputs, results, strict=True):
            output[0] = np.asarray(result)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [(), *arguments[-1][:3]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True] * 4] * 3 + [[False] * 4]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        if all(isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents[1:]):
            gradients = [cotangents[0] * gradient for gradient in outputs[1:]]
        else:
            gradients = [
                grad_not_implemented(self, at, inputs[at], "No second derivatives.") for at in range(3)
            ]
        return [*gradients, disconnected_type()]


@register_funcify_default_op_cache_key(Likelihood)
def _compile_likelihood(op: Likelihood, **_: Any) -> tuple[Callable[..., Any], int]:
    states = unrolled(op.n_states)

    @numba_njit
    def likelihood(initial: Floats, transition: Floats, log_emission: Floats, program: Program) -> Any:
        total, by_initial, by_transition, by_emission = likelihood_and_gradient(
            initial, transition, log_emission, program, states
        )
        return np.array(total), by_initial, by_transition, by_emission

    return likelihood, int(source_digest(*LIKELIHOOD_SOURCES, "inference/ops.py"), 16)


class Walk(Op):
    """`(initial, transition, gap, seed)` gives a random path of the chain, with a state for each gap."""

    __props__ = ()

    def make_node(self, initial: Any, transition: Any, gap: Any, seed: Any) -> Apply:
        return Apply(self, [initial, transition, gap, seed], [pt.tensor(dtype="int64", shape=gap.type.shape)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = _walk(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][2]]


@numba_funcify.register(Walk)
def _compile_walk(op: Walk, **_: Any) -> Callable[..., Any]:
    @numba_njit
    def walk(initial: Floats, transition: Floats, gap: Ints, seed: Ints) -> Ints:
        with numba.objmode(path="int64[::1]"):
            path = _walk(initial, transition, gap, seed)
        return path  # noqa: RET504 (an objmode block cannot return)

    return walk


def _walk(initial: Floats, transition: Floats, gap: Ints, seed: Ints) -> Ints:
    nothing = np.empty((0, len(initial)))
    return sample_states(initial, transition, nothing, np.full(len(gap), UNSEEN), gap, seed=int(seed))
