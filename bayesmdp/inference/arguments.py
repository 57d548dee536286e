"""Checks of what `HiddenMarkov` is given, so that a mistake is named when the model is written."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import convert_shape
from pymc.util import check_dist_not_registered
from pytensor.compile.mode import Mode
from pytensor.graph import Constant, Variable
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.filtering.hidden import checked_chain
from bayesmdp.filtering.steps import order_and_gaps


def chain(initial: Any, transition: Any, n_states: int | None) -> tuple[TensorVariable, TensorVariable]:
    """`initial` and `transition` as tensors of a fixed number of states."""
    transition = pt.as_tensor(transition).astype("float64")
    shape = (n_states, n_states) if n_states else present_shape(transition)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"transition has shape {shape}, but needs [state, next state].")
    n_states = shape[0]
    even = np.full(n_states, 1 / n_states)
    if isinstance(initial, str):
        if initial != "stationary":
            raise InputError(
                f"initial must be a distribution over the states or 'stationary', not {initial!r}."
            )
        # A stationary p has p (I - P) = 0 and p 1 = 1. Rounding may take a zero just below.
        initial = pt.abs(pt.linalg.solve((np.eye(n_states) - transition + 1).T, np.ones(n_states), b_ndim=1))
    else:
        initial = pt.as_tensor(even if initial is None else initial).astype("float64")
        if (found := present_shape(initial)) != (n_states,):
            raise InputError(f"initial has shape {found}, but transition has {n_states} states.")
    checked_chain(
        initial.data if isinstance(initial, Constant) else even,
        transition.data if isinstance(transition, Constant) else np.eye(n_states),
    )
    return pt.specify_shape(initial, n_states), pt.specify_shape(transition, shape)


def check_emissions(emissions: Sequence[Any], n_states: int) -> TensorVariable | None:
    """Check the emissions' shapes, and return their number of rows if they have a row axis."""
    listed = len(emissions) != 1
    if listed and len(emissions) != n_states:
        raise InputError(f"There are {len(emissions)} emissions for {n_states} states.")
    rows = None
    for emission in emissions:
        op = getattr(getattr(emission, "owner", None), "op", None)
        if not isinstance(op, RandomVariable | SymbolicRandomVariable):
            raise InputError("emission must be an unnamed PyMC distribution, such as pm.Poisson.dist(rate).")
        check_dist_not_registered(emission)
        shape = present_shape(emission)[: emission.ndim - op.ndim_supp]
        state_axis = () if listed else (n_states,)
        if state_axis not in (shape, shape[1:]):
            wanted = "a scalar or of shape [row]" if listed else f"of shape [{n_states}] or [row, {n_states}]"
            raise InputError(f"With {n_states} states, an emission must be {wanted}, not {list(shape)}.")
        if shape != state_axis and not emission.type.broadcastable[0]:
            rows = emission.shape[0]
    return rows


def timing(
    shape: Any, emission_rows: TensorVariable | None, trip: ArrayLike | None, step: ArrayLike | None
) -> tuple[TensorVariable, TensorVariable]:
    """The order of the rows in time, and the gap before each. Constants, unless the length is free."""
    lengths = [*(convert_shape(shape) or ())[:1], *([] if emission_rows is None else [emission_rows])]
    counts = [int(_present(length)) for length in lengths]
    if len(set(counts)) > 1:
        raise InputError(f"There are {counts[0]} rows, but the emission has {counts[1]}.")
    if trip is None and step is None:
        if not lengths:
            raise InputError("HiddenMarkov needs its number of rows: give observed, dims or shape.")
        order = pt.arange(lengths[0], dtype="int64")
        return order, pt.ones_like(order)
    count = counts[0] if counts else np.size(np.asarray(step if trip is None else trip, object))
    if isinstance(trip, Variable) or isinstance(step, Variable):
        raise InputError("trip and step must be plain arrays. For data of free length, give table=.")
    order, gap = order_and_gaps(count, trip, step)
    return pt.constant(order), pt.constant(gap)


def dtype_for(values: Floats, drawn: TensorVariable) -> str:
    """The variable's type: the emission's own, unless it must hold the NaN of a blank."""
    blank = (
        np.isnan(values).reshape(len(values), -1) if values.size and values.ndim else np.zeros((0, 1), bool)
    )
    if (partly := blank.any(axis=1) != blank.all(axis=1)).any():
        raise InputError(f"Row {partly.argmax()} of observed is partly blank. Leave it all blank, or none.")
    if np.isinf(values).any():
        raise InputError(f"Row {np.argwhere(np.isinf(values))[0, 0]} of observed is infinite.")
    if drawn.dtype in pt.type.discrete_dtypes and (broken := np.argwhere(values % 1 > 0)).size:
        raise InputError(
            f"Row {broken[0, 0]} of observed is not a whole number, but the emission is discrete."
        )
    return "float64" if blank.any() else drawn.dtype


def present_shape(variable: TensorVariable) -> tuple[int, ...]:
    """The shape with the model's data as they now stand."""
    return (
        variable.type.shape if None not in variable.type.shape else tuple(_present(variable.shape).tolist())
    )


def _present(value: Any) -> Any:
    return pt.as_tensor(value).eval(mode=Mode(linker="py", optimizer="fast_compile").including("ShapeOpt"))
