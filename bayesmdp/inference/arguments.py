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
from bayesmdp.filtering.steps import NEW_TRIP, order_and_gaps

MOST_INDEXED_ROWS = 256


def chain(initial: Any, transition: Any) -> tuple[TensorVariable, TensorVariable]:
    """`initial` and `transition` as tensors of a fixed number of states."""
    transition = pt.as_tensor(transition).astype("float64")
    shape = present_shape(transition)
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
    state_axis, rows = () if listed else (n_states,), None
    for emission in emissions:
        op: Any = getattr(getattr(emission, "owner", None), "op", None)
        if not isinstance(op, RandomVariable | SymbolicRandomVariable):
            raise InputError("emission must be an unnamed PyMC distribution, such as pm.Poisson.dist(rate).")
        check_dist_not_registered(emission)
        shape = present_shape(emission)[: emission.ndim - op.ndim_supp]
        if state_axis not in (shape, shape[1:]):
            wanted = "a scalar or of shape [row]" if listed else f"of shape [{n_states}] or [row, {n_states}]"
            raise InputError(f"With {n_states} states, an emission must be {wanted}, not {list(shape)}.")
        if varies_by_row(emission, len(emissions)):
            rows = emission.shape[0]
    return rows


def varies_by_row(emission: TensorVariable, count: int) -> bool:
    """Whether one of `count` emissions has a row axis."""
    batch_axes = emission.ndim - emission.owner.op.ndim_supp
    return batch_axes == (2 if count == 1 else 1) and not emission.type.broadcastable[0]


def checked_index(index: Any, emission_rows: TensorVariable | None) -> tuple[TensorVariable, int]:
    """`index` as a tensor, and the number of the emission's rows that it chooses among."""
    kinds = 0 if emission_rows is None else int(_present(emission_rows))
    if not 0 < kinds <= MOST_INDEXED_ROWS:
        raise InputError(
            f"With index, the emission needs a row axis of at most {MOST_INDEXED_ROWS} rows, not {kinds}. "
            "With more, leave out index and give the emission a row for each observation."
        )
    values = _present(index) if isinstance(index, Variable) else np.asarray(index)
    if values.ndim != 1 or values.dtype.kind not in "iub" or ((values < 0) | (values >= kinds)).any():
        raise InputError(f"index needs a whole number from 0 to {kinds - 1} for each row.")
    return pt.as_tensor(index if isinstance(index, Variable) else values).astype("int64"), kinds


def timing(
    shape: Any, given_rows: TensorVariable | None, trip: Any, step: ArrayLike | None
) -> tuple[TensorVariable, TensorVariable]:
    """The order of the rows in time, and the gap before each. Constants, unless the length is free."""
    lengths = [*(convert_shape(shape) or ())[:1], *([] if given_rows is None else [given_rows])]
    if isinstance(step, Variable) or (isinstance(trip, Variable) and step is not None):
        raise InputError("step must be a plain array, and trip too when there is a step.")
    lengths += [trip.shape[0]] if isinstance(trip, Variable) else []
    counts = [int(_present(length)) for length in lengths]
    if len(set(counts)) > 1:
        raise InputError(f"observed, trip and the emission or its index differ in their rows: {counts}.")
    if isinstance(trip, Variable):
        order = pt.argsort(trip, stable=True)
        return order, pt.where(pt.neq(trip[order], pt.roll(trip[order], 1)), NEW_TRIP, 1).astype("int64")
    if trip is None and step is None:
        if not lengths:
            raise InputError("HiddenMarkov needs its number of rows: give observed, dims or shape.")
        order = pt.arange(lengths[0], dtype="int64")
        return order, pt.ones_like(order)
    count = counts[0] if counts else np.size(np.asarray(step if trip is None else trip, object))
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
