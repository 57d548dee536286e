"""From a PyMC model to three C functions that take its data by address, and so serve any data.

They have the signatures that nutpie calls. Each reads the unconstrained `point`, finds its arrays through
`table` (an address or offset, then the shape, for each), writes its results, flattened, to the `size` doubles
at `out`, and returns 0 on success.
"""

import math
import warnings
from collections.abc import Sequence
from itertools import batched
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba.extending import intrinsic
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Variable, ancestors, clone_replace, rewrite_graph
from pytensor.link.numba.dispatch.basic import numba_njit

from bayesmdp.core.errors import InputError
from bayesmdp.native.linking import finishing_lazily
from bayesmdp.native.machine_code import ObjectCode, object_code
from bayesmdp.native.model_graph import ModelGraph

_SIGNATURE = numba.int64(*[numba.int64] * 5)

# Numba needs the type of each array when it compiles, so each function's text is written out.
_WRAPPER = """
def call({parameters}):
    table = carray(pointer(table), {table_size}, np.int64)
    arguments = {arguments}
    try:
        results = function(*arguments)
    except Exception:
        return 1
    out, at = carray(pointer(out), size, np.float64), 0
    {writes}
    {ending}
"""
_REPORT = {"parameters": "_, size, point, out, table", "ending": "return 0"}
_DENSITY = {
    "parameters": "size, point, out, log_density, table",
    "ending": "return finish(results[-1].item(), out, carray(pointer(log_density), 1, np.float64))",
}


def compile_graph(graph: ModelGraph) -> tuple[ObjectCode, object]:
    """Three C functions, and the objects whose addresses they may hold. Call it in the model's context.

    "start" gives the shapes of the free and reported variables, then the starting point. "density" gives the
    gradient and the log density. "report" gives the point itself, then the parameters and Deterministics.
    """
    data, free = graph.data, graph.free
    shapes = pt.as_tensor(
        [length for part in [*free, *graph.reported] for length in part.shape], dtype="int64"
    )
    at_start = {value: first.astype("float64") for value, first in zip(free, graph.start, strict=True)}
    start = [clone_replace(shapes, at_start, rebuild_strict=False), *graph.start]
    # PyTensor's cache believes any file that it finds, and fails on a full disk.
    with pytensor.config.change_flags(numba__cache=False), finishing_lazily(), warnings.catch_warnings():
        # With no C compiler, PyTensor fuses fewer loops, and says so in terms that would puzzle a user.
        warnings.filterwarnings("ignore", "Loop fusion failed")
        functions = {
            "density": _c_function(_DENSITY, data, free, _gradient_and_density(graph)),
            "start": _c_function(_REPORT, data, [], start),
            "report": _c_function(_REPORT, data, free, [*free, *graph.reported]),
        }
    return object_code(functions), functions


def _gradient_and_density(graph: ModelGraph) -> list[Variable]:
    stages = ["lower_xtensor", "canonicalize", "stabilize"]
    log_density = rewrite_graph(clone_replace(graph.log_density), include=stages)
    try:
        return [*pt.grad(log_density, graph.free, disconnected_inputs="ignore"), log_density]
    except (NotImplementedError, NullTypeGradError) as error:
        raise InputError(
            f"The sampler needs the gradient of the model's log density, and a step in it has none: {error} "
            "Give it one, or sample with pm.sample and pass its result in place of the model."
        ) from error


def _c_function(
    form: dict[str, str],
    data: Sequence[Variable],
    values: Sequence[Variable],
    results: Sequence[Variable],
) -> Any:
    """The function of `data` and `values` that gives `results`."""
    used = set(ancestors(results))
    inputs, arguments, slot = [], [], 0
    for variable in [*data, *values]:
        if variable in used:
            address = f"point + table[{slot}]" if variable in values else f"table[{slot}]"
            shape = "".join(f"table[{slot + 1 + axis}], " for axis in range(variable.ndim))
            inputs.append(variable)
            arguments.append(
                f"carray(pointer({address}), ({shape}), np.{np.dtype(variable.dtype).type.__name__})"
            )
        slot += 1 + variable.ndim
    function = pm.compile(
        [pytensor.In(variable, borrow=True, mutable=False) for variable in inputs],
        [pytensor.Out(result, borrow=True) for result in results],
        mode="NUMBA",
    )
    # Numba fails on the bytecode for more than 30 items in one tuple.
    tuples = " + ".join(f"({', '.join(some)},)" for some in batched(arguments, 30, strict=False)) or "()"
    writes = "; ".join(f"at = write(results[{at}], out, at)" for at in range(len(results)))
    scope = {"__name__": __name__, "np": np, "carray": numba.carray}
    scope |= {
        "function": numba_njit(function.vm.jit_fn.py_func),
        "pointer": _pointer,
        "write": _write,
        "finish": _finish,
    }
    exec(_WRAPPER.format(**form, table_size=slot, arguments=tuples, writes=writes), scope)
    return numba.njit(_SIGNATURE, no_cpython_wrapper=True)(scope["call"])


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _write(values: Any, out: Any, at: int) -> int:
    """Copies as much of `values` as fits."""
    for (
        value
    ) in values.ravel():  # Numba's `flat` skips the one value of an array with no axes and no known layout.
        if at < len(out):
            out[at] = value
        at += 1
    return at


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _finish(log_density: float, gradient: Any, out: Any) -> int:
    """nutpie takes a positive status as a point to turn back from."""
    out[0], finite = log_density, math.isfinite(log_density)
    for slope in gradient:
        finite &= math.isfinite(slope)
    return 0 if finite else 1
