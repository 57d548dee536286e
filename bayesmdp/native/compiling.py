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
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, clone_replace, rewrite_graph
from pytensor.tensor import TensorVariable

from bayesmdp.core.errors import InputError
from bayesmdp.native.compiled import Layout, Source
from bayesmdp.native.recipe import Recipe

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


def compile_recipe(recipe: Recipe) -> tuple[Layout, dict[str, Any]]:
    """Build the recipe's model, and compile three `numba.cfunc` for it.

    "start" gives the shapes of the free and reported variables, then the starting point. "density" gives the
    gradient and the log density. "report" gives the point itself, then the parameters and Deterministics.
    """
    model = recipe.build()
    if not model.free_RVs or model.discrete_value_vars:
        raise InputError("The model must have parameters, and they must all be continuous.")
    values, named = model.value_vars, model.free_RVs + model.deterministics
    logp = rewrite_graph(model.logp(), include=["canonicalize", "stabilize"])
    reported = model.replace_rvs_by_values(named)
    start = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    lengths = pt.as_tensor(
        [length for variable in [*values, *reported] for length in variable.shape], dtype="int64"
    )
    at_start = {value: first.astype(value.dtype) for value, first in zip(values, start, strict=True)}
    graphs = [
        [clone_replace(lengths, at_start, rebuild_strict=False), *start],
        [*pt.grad(logp, values, disconnected_inputs="ignore"), logp],
        [*values, *reported],
    ]
    shared = [
        v for v in ancestors([out for graph in graphs for out in graph]) if isinstance(v, SharedVariable)
    ]
    sources = [_source(variable, recipe) for variable in shared]
    data = [variable.type() for variable in shared]
    start, density, report = (clone_replace(graph, dict(zip(shared, data, strict=True))) for graph in graphs)
    with model, warnings.catch_warnings():
        # With no C compiler, PyTensor fuses fewer loops, and says so in terms that would puzzle a user.
        warnings.filterwarnings("ignore", "Loop fusion failed")
        functions = {
            "start": _c_function(_REPORT, data, [], start),
            "density": _c_function(_DENSITY, data, values, density),
            "report": _c_function(_REPORT, data, values, report),
        }
    free = {value.name: value.ndim for value in values}
    return Layout(sources, free, {variable.name: _dims(variable, model) for variable in named}), functions


def _dims(variable: TensorVariable, model: pm.Model) -> tuple[str, ...]:
    dims = model.named_vars_to_dims.get(variable.name) or [None] * variable.ndim
    return tuple(dim or f"{variable.name}_dim_{axis}" for axis, dim in enumerate(dims))


def _source(variable: SharedVariable, recipe: Recipe) -> Source:
    if variable.name not in recipe.data and variable.name not in recipe.coords:
        raise InputError(f"The model depends on {variable}, which is not in the recipe's data or coords.")
    return Source(
        variable.name, variable.dtype, variable.type.shape, is_length=variable.name not in recipe.data
    )


def _c_function(
    form: dict[str, str],
    data: Sequence[TensorVariable],
    values: Sequence[TensorVariable],
    results: Sequence[TensorVariable],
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
    scope = {"__name__": __name__, "np": np, "carray": numba.carray, "function": function.vm.jit_fn}
    scope |= {"pointer": _pointer, "write": _write, "finish": _finish}
    exec(_WRAPPER.format(**form, table_size=slot, arguments=tuples, writes=writes), scope)
    return numba.cfunc(_SIGNATURE)(scope["call"])


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _write(values: Any, out: Any, at: int) -> int:
    """Copies as much of `values` as fits."""
    for value in values.flat:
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
