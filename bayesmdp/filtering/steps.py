"""How observations lie in time: the gap before each, and where trips start."""

from collections.abc import Sequence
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


def checked_steps(
    index: ArrayLike,
    gap: ArrayLike | None,
    transition_index: ArrayLike | None,
    initial_index: ArrayLike | None,
    limits: Sequence[float] = (np.inf,) * 3,
) -> tuple[Ints, Ints, Ints]:
    """`index`, `gap` (one unbroken trip by default) and the `choice` of each step, as new int64 arrays.

    A step's choice is its `initial_index` where a trip starts, and otherwise its `transition_index`.
    `limits` are the lengths of the tables that the three indices point into.
    """
    count = np.size(index)
    gaps = np.ones(count, np.int64) if gap is None else checked_positions("gap", gap, count, least=NEW_TRIP)
    gaps[:1] = NEW_TRIP
    move = (
        0
        if transition_index is None
        else checked_positions("transition_index", transition_index, count, limits[1])
    )
    start = (
        0 if initial_index is None else checked_positions("initial_index", initial_index, count, limits[2])
    )
    return checked_positions("index", index, count, limits[0], UNSEEN), gaps, np.where(gaps < 0, start, move)


def checked_positions(
    name: str, values: ArrayLike, count: int, limit: float = np.inf, least: int = 0
) -> Ints:
    """A new array of a whole number for each of `count` rows, from `least` and below `limit`."""
    column = np.asarray(values)
    if column.shape != (count,):
        raise InputError(
            f"{name} needs one entry for each step or row, {count} in all, not shape {column.shape}."
        )
    wrong = np.ones(count, bool)
    if column.dtype.kind in "iubf":
        wrong = ~((column >= least) & (column < limit) & (np.floor(column) == column))
    if wrong.any():
        span = f" to {limit - 1}, below {limit}, the length of the table that it points into" * (
            limit < np.inf
        )
        raise InputError(
            f"{name} is {column.tolist()[wrong.argmax()]!r} in row {wrong.argmax()}, which is out of range. "
            f"It must be a whole number from {least}{span}."
        )
    return column.astype(np.int64)


def long_gaps(gap: Ints, choice: Ints) -> tuple[Ints, Ints]:
    """The distinct `(gap, choice)` of the gaps above 1, sorted, and which of them each such gap is."""
    return np.unique(np.stack([gap[gap > 1], choice[gap > 1]], axis=1), axis=0, return_inverse=True)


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
