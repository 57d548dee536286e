"""How observations lie in time: the gap before each, and where trips start."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Ints
from bayesmdp.core.errors import InputError

NEW_TRIP = -1
"""The gap before the first observation of a trip. A gap of 0 means the same step, and 1 the next."""

UNSEEN = -1
"""The index of a step at which nothing was observed."""


def order_and_gaps(
    count: int, trip: ArrayLike | None = None, step: ArrayLike | None = None
) -> tuple[Ints, Ints]:
    """The order that sorts `count` rows by trip and step, and the gap before each of the sorted rows.

    Trips keep the order in which they first appear. Steps are whole numbers, or dates a day apart.
    Without `step` each row is a step, and without `trip` there is one trip.
    """
    trips = np.zeros(count, np.int64) if trip is None else _first_rows(_column("trip", trip, count))
    steps = np.arange(count) if step is None else _whole_steps(_column("step", step, count))
    order = np.lexsort((steps, trips))
    gap = np.ones(count, np.int64) if step is None else np.diff(steps[order], prepend=0)
    gap[np.diff(trips[order], prepend=-1) != 0] = NEW_TRIP
    return order, gap


def checked_steps(index: ArrayLike, gap: ArrayLike | None, rows: float = np.inf) -> tuple[Ints, Ints]:
    """`index` into a table of `rows` rows and `gap` (one unbroken trip by default), as new int64 arrays."""
    index = np.asarray(index)
    gap = np.ones(index.shape, np.int64) if gap is None else np.asarray(gap)
    if index.ndim != 1 or gap.shape != index.shape:
        raise InputError(
            f"index and gap need one entry for each step, not shapes {index.shape} and {gap.shape}."
        )
    for name, values, limit in ("index", index, rows), ("gap", gap, np.inf):
        if values.size and (values.dtype.kind not in "iu" or values.min() < -1 or values.max() >= limit):
            below = f" and below {limit}" if limit < np.inf else ""
            raise InputError(f"{name} must hold whole numbers of at least -1{below}.")
    gap = gap.astype(np.int64)
    gap[:1] = NEW_TRIP
    return index.astype(np.int64), gap


def halves(gap: int) -> tuple[int, int]:
    """Two shorter gaps that make up a long one, so that its matrix takes few products."""
    first = gap - 1 if gap % 2 else gap // 2
    return first, gap - first


def _column(name: str, values: ArrayLike, count: int) -> np.ndarray[Any, Any]:
    import pandas as pd

    column = np.asarray(values)
    if column.shape != (count,):
        raise InputError(f"{name} must be a plain array with a value for each of the {count} rows.")
    if (blank := pd.isna(column)).any():
        raise InputError(f"{name} is blank in row {blank.argmax()}. Fill it in, or leave the row out.")
    return column


def _first_rows(labels: np.ndarray[Any, Any]) -> Ints:
    _, first, inverse = np.unique(labels.astype(str) if labels.dtype == object else labels, True, True)
    return first[inverse]


def _whole_steps(steps: np.ndarray[Any, Any]) -> Ints:
    if steps.dtype.kind == "M":
        return steps.astype("datetime64[D]").astype(np.int64)
    if steps.dtype.kind not in "iuf" or not (np.abs(steps) < 2**53).all() or (steps % 1).any():
        raise InputError("step must hold whole numbers, or dates of type datetime64.")
    return steps.astype(np.int64)
