"""A PyMC model as graphs of plain float64 inputs, and the reasons why one cannot be sampled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph import Variable, ancestors, clone_replace
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.type import XTensorType, as_xtensor

from bayesmdp.core.errors import InputError
from bayesmdp.native.signature import Input, Output, Signature

# Python runs a graph once sooner than Numba compiles it.
_ONCE = pytensor.compile.Mode("py", "fast_compile")
_USE_PYMC = "or sample with pm.sample and pass its result in place of the model"


@dataclass(frozen=True)
class ModelGraph:
    """`start` depends on `data` alone, and `log_density` and `reported` on `free` too.

    Attributes:
        arrays: The present value of each of `data`.
        reported: The parameters and Deterministics.
    """

    signature: Signature
    arrays: list[np.ndarray[Any, Any]]
    data: list[Variable]
    free: list[Variable]
    start: list[Variable]
    log_density: Variable
    reported: list[Variable]


def graph_of(model: pm.Model) -> ModelGraph:
    _check_parameters(model)
    values, named = model.value_vars, model.free_RVs + model.deterministics
    log_density, reported = model.logp(), model.replace_rvs_by_values(named)
    for name, result in [("The log density", log_density), *zip(named, reported, strict=True)]:
        if _is_random([result]):
            raise InputError(
                f"{name} holds a random draw that is no variable of the model, such as a .dist(), a Minibatch or "
                f"a Simulator. Make it a named variable, {_USE_PYMC}."
            )
    results = [_tensor(result) for result in [log_density, *reported, *_start(model)]]
    shared = [variable for variable in ancestors(results) if isinstance(variable, SharedVariable)]
    dense = [variable for variable in shared if isinstance(variable.get_value(borrow=True), np.ndarray)]
    data = [pt.tensor(dtype=variable.dtype, shape=variable.type.shape) for variable in dense]
    free = [pt.tensor(dtype="float64", shape=value.type.shape) for value in values]
    stand_ins = {v: v.type.constant_type(v.type, v.get_value()) for v in shared if v not in dense}
    stand_ins |= {old: _like(old, new) for old, new in zip([*dense, *values], [*data, *free], strict=True)}
    log_density, *others = clone_replace(results, stand_ins)
    signature = Signature(
        [Input(variable.name, variable.dtype) for variable in dense],
        {value.name: value.ndim for value in values},
        {variable.name: Output(_dims(variable, model), variable.dtype) for variable in named},
    )
    arrays = [variable.get_value() for variable in dense]
    return ModelGraph(signature, arrays, data, free, others[len(named) :], log_density, others[: len(named)])


def fault_at_start(model: pm.Model) -> str:
    """Why the model has no finite log density and gradient at its own starting point."""
    terms = model.basic_RVs + model.potentials
    try:
        with np.errstate(all="ignore"):
            totals = [_tensor(term).sum() for term in model.logp(terms, sum=False)]
            point = dict(zip([value.name for value in model.value_vars], _drawn_start(model), strict=True))
            found = model.compile_fn(totals, inputs=model.value_vars, on_unused_input="ignore", mode=_ONCE)(
                point
            )
    except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
        return f"the model cannot be evaluated: {str(error).partition('\n')[0]}"
    faults = [
        f"{total} for {term.name}" for term, total in zip(terms, found, strict=True) if not np.isfinite(total)
    ]
    return f"the log density is {', '.join(faults)}" if faults else "the gradient is not finite"


def _check_parameters(model: pm.Model) -> None:
    if not model.free_RVs:
        raise InputError(
            "The model has no free variables, so there is nothing to estimate. Give a parameter a prior."
        )
    if discrete := [model.values_to_rvs[value].name for value in model.discrete_value_vars]:
        raise InputError(
            f"The sampler needs continuous parameters, and these are discrete: {', '.join(discrete)}. Sum them out, "
            f"as HiddenMarkov and pm.Mixture do, leave out rows with a missing count, {_USE_PYMC}."
        )


def _start(model: pm.Model) -> list[Variable]:
    start = _start_graph(model)
    if _is_random(start):
        return [pytensor.shared(np.asarray(value), shape=np.shape(value)) for value in _drawn_start(model)]
    return start


def _start_graph(model: pm.Model) -> list[Variable]:
    return make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )


def _drawn_start(model: pm.Model) -> Sequence[Any]:
    """A distribution with no typical value starts at a draw from the prior."""
    return pm.compile([], [_tensor(start) for start in _start_graph(model)], mode=_ONCE, random_seed=0)()


def _is_random(results: Iterable[Variable]) -> bool:
    return any(isinstance(variable.type, RandomType) for variable in ancestors(results))


def _tensor(variable: Variable) -> Variable:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _like(old: Variable, new: Variable) -> Variable:
    new = new.astype(old.dtype)
    return as_xtensor(new, dims=old.type.dims) if isinstance(old.type, XTensorType) else new


def _dims(variable: Variable, model: pm.Model) -> tuple[str, ...]:
    dims = model.named_vars_to_dims.get(variable.name) or [None] * variable.ndim
    return tuple(dim or f"{variable.name}_dim_{axis}" for axis, dim in enumerate(dims))
