"""Checks of what `HiddenMarkov` is given, so that a mistake is named when the model is written."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.util import check_dist_not_registered
from pytensor.compile.mode import Mode
from pytensor.graph import Constant, Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.filtering.hidden import checked_distributions
from bayesmdp.filtering.steps import NEW_TRIP, checked_positions, order_and_gaps
from bayesmdp.inference.emissions import Stream

MOST_INDEXED_ROWS = 256
# For graphs that run only a few times, and would take longer to compile than to run.
UNCOMPILED = Mode(linker="py", optimizer="fast_compile").including("ShapeOpt")


def matrices(transition: Any, indexed: bool) -> TensorVariable:
    """`[k, s, s']`, with a fixed number of states."""
    transition = pt.as_tensor(transition).astype("float64")
    shape = present_shape(transition)
    if len(shape) != 2 + indexed or shape[-2] != shape[-1]:
        raise InputError(
            f"transition has shape {shape}, but needs [state, next state], or [matrix, state, next state] together "
            "with transition_index, which names the matrix of the move into each row."
        )
    if isinstance(transition, Constant):
        checked_distributions("transition", transition.data, ["matrix", "state", "next state"])
    return pt.specify_shape(transition if indexed else transition[None], (None, *shape[-2:]))


def moves(transition: Any, index: Any, order: TensorVariable) -> tuple[TensorVariable, Any]:
    """The matrices, and which of them leads into each of the sorted rows."""
    if index is None:
        return transition, pt.zeros_like(order)
    index = positions("transition_index", index, order.shape[0], transition.shape[0])
    # An index that may change picks its matrices in the graph, so that the program need not change.
    return (transition, index[order]) if isinstance(index, Constant) else (transition[index], order)


def starts(
    initial: Any, transition: Any, move: Any, trip: Any, order: Any, gap: Any
) -> tuple[TensorVariable, Any]:
    """`initial` as `[j, s]`, and which of them each of the sorted rows' trips starts from."""
    n_states, start = transition.type.shape[-1], pt.zeros_like(order)
    if isinstance(initial, str):
        if initial != "stationary":
            raise InputError(
                f"initial must be a distribution over the states or 'stationary', not {initial!r}."
            )
        if transition.type.shape[0] != 1:
            used = pt.unique(move[gap < 0])
            transition, start = transition[used], pt.searchsorted(used, move)
        # A stationary p has p (I - P) = 0 and p 1 = 1. Rounding may take a zero just below.
        return pt.abs(
            pt.linalg.solve((np.eye(n_states) - transition + 1).mT, np.ones(n_states), b_ndim=1)
        ), start
    initial = pt.as_tensor(np.full(n_states, 1 / n_states) if initial is None else initial).astype("float64")
    shape = present_shape(initial)
    if shape[-1:] != (n_states,) or len(shape) > 2:
        raise InputError(
            f"initial has shape {shape}, but transition has {n_states} states. It needs [state] or [trip, state]."
        )
    if isinstance(initial, Constant):
        checked_distributions("initial", initial.data, ["trip", "state"])
    if len(shape) == 1:
        return initial[None], start
    if not isinstance(trip, Variable):
        labels = np.zeros(present_shape(order), int) - 1 if trip is None else np.asarray(trip)
        numbered = labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < shape[0]
        trip = labels if numbered else pd.factorize(labels)[0]
        if not numbered and trip.max() + 1 != shape[0]:
            raise InputError(f"initial has {shape[0]} rows, but needs one for each trip: {trip.max() + 1}.")
    return initial, positions("trip", trip, order.shape[0], initial.shape[0])[order]


def stream(name: str | None, emission: Any, index: Any, n_states: int) -> Stream:
    """An emission whose shape suits the states, with its index. Of named streams, those with no rows ignore that."""
    emissions = list(emission) if isinstance(emission, Sequence) else [emission]
    listed, what = len(emissions) != 1, "emission" if name is None else f"emission for {name!r}"
    if listed and len(emissions) != n_states:
        raise InputError(
            f"The {what} lists {len(emissions)} distributions for {n_states} states. Streams go in a dict."
        )
    for one in emissions:
        op: Any = getattr(getattr(one, "owner", None), "op", None)
        if not isinstance(op, RandomVariable | SymbolicRandomVariable) or (name is not None and op.ndim_supp):
            raise InputError(
                f"The {what} must be an unnamed PyMC distribution{' of one number' * bool(name)}, "
                "such as pm.Poisson.dist(rate)."
            )
        check_dist_not_registered(one)
        shape = present_shape(one)[: one.ndim - op.ndim_supp]
        if (() if listed else (n_states,)) not in (shape, shape[1:]):
            wanted = "a scalar or of shape [row]" if listed else f"of shape [{n_states}] or [row, {n_states}]"
            raise InputError(f"With {n_states} states, the {what} must be {wanted}, not {list(shape)}.")
    plain, index = (
        Stream(name, pt.constant(0), emissions),
        index.get(name) if isinstance(index, Mapping) else index,
    )
    kinds = plain.row_axis
    if index is None or (kinds is None and name is not None):
        return plain
    if kinds is None or present(kinds) > MOST_INDEXED_ROWS:
        raise InputError(
            f"With index, the {what} needs a row axis of at most {MOST_INDEXED_ROWS} rows. "
            "With more, leave out index and give it a row for each observation."
        )
    return plain._replace(index=positions("index", index, np.size(present(index)), kinds))


def positions(name: str, index: Any, rows: Any, limit: TensorVariable) -> TensorVariable:
    """`index` as a tensor. One that may change is checked again whenever it is used."""
    values = checked_positions(name, present(index), int(present(rows)), int(present(limit)))
    if not isinstance(index, Variable) or isinstance(index, Constant):
        return pt.constant(values)
    check = CheckAndRaise(InputError, f"{name} is out of range: it points past its table, or is negative.")
    return check(index.astype("int64"), ((index >= 0) & (index < limit)).all())


def timing(lengths: list[Any], trip: Any, step: Any) -> tuple[TensorVariable, TensorVariable]:
    """The order of the rows in time, and the gap before each. Constants, unless the length is free."""
    if isinstance(step, Variable) or (isinstance(trip, Variable) and step is not None):
        raise InputError("step must be a plain array, and trip too when there is a step.")
    lengths = [*lengths, trip.shape[0]] if isinstance(trip, Variable) else lengths
    counts = [int(present(length)) for length in lengths]
    if len(set(counts)) > 1:
        raise InputError(
            f"observed, trip, transition_index and the emission or its index differ in their rows: {counts}."
        )
    if 0 in counts or (trip is None and step is None and not counts):
        raise InputError("HiddenMarkov needs one or more rows: give observed, dims or shape.")
    if isinstance(trip, Variable) or (trip is None and step is None):
        trip = pt.zeros((lengths[0],), "int64") if trip is None else trip
        order = pt.argsort(trip, stable=True)
        gap = pt.where(pt.neq(trip[order], pt.roll(trip[order], 1)), NEW_TRIP, 1)
        return order, gap[0].set(NEW_TRIP).astype("int64")
    count = counts[0] if counts else np.size(np.asarray(step if trip is None else trip, object))
    order, gap = order_and_gaps(count, trip, step)
    return pt.constant(order), pt.constant(gap)


def observed_values(observed: Any, emission: Any) -> Floats:
    """Doubles, with NaN for any kind of blank. Streams that come by name are put in the emission's order."""
    if isinstance(emission, Mapping) and isinstance(observed, Mapping | pd.DataFrame):
        if missing := [name for name in emission if name not in observed]:
            raise InputError(f"observed has no {missing[0]!r}, which the emission names.")
        columns = [observed_values(observed[name], None) for name in emission]
        if len({column.shape for column in columns}) > 1:
            raise InputError("The streams of observed differ in their rows. Write NaN where one is blank.")
        return np.stack(columns, axis=-1)
    try:
        values = (
            np.ma.filled(observed.astype(float), np.nan) if np.ma.isMA(observed) else np.asarray(observed)
        )
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"observed must be an array of numbers, or one pm.Data of them: {error}") from None


def check_observed(values: Floats, streams: Sequence[Stream]) -> None:
    if streams[0].name is not None and values.shape[1:] != (len(streams),):
        raise InputError(f"observed has shape {values.shape}, but needs [row, {len(streams)} streams].")
    for at, one in enumerate(streams):
        own = (values if one.name is None else values[:, at]).reshape(len(values), -1)
        discrete = all(emission.dtype in pt.type.discrete_dtypes for emission in one.emissions)
        faults = {
            "partly blank. For streams with blanks of their own, give the emission as a dict": np.isnan(own)
            != np.isnan(own[:, :1]),
            "infinite": np.isinf(own),
            "not a whole number, but the emission is discrete": discrete & (own > np.floor(own)),
        }
        for fault, where in faults.items():
            if where.any():
                raise InputError(f"Row {np.argwhere(where)[0, 0]} of {one.name or 'observed'} is {fault}.")


def present_shape(variable: TensorVariable) -> tuple[int, ...]:
    return variable.type.shape if None not in variable.type.shape else tuple(present(variable.shape).tolist())


def present(value: Any) -> Any:
    """With the model's data as they now stand."""
    return value.eval(mode=UNCOMPILED) if isinstance(value, Variable) else value
