"""Checks of a problem's arrays, with messages that name the entry at fault."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.errors import InputError

type Names = tuple[str, ...] | range
type Axes = Sequence[tuple[str, Names]]
type Table = Floats | sp.csr_array

# Rows typed to five or six decimals pass, and are rescaled so that value bounds stay valid.
ROW_SUM_TOLERANCE = 1e-5


def as_table(what: str, value: Any) -> Table:
    """A private copy of `value` in doubles: a CSR matrix if it is sparse, and an array otherwise."""
    if sp.issparse(value):
        table = sp.csr_array(value, dtype=np.float64, copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        return table
    try:
        return np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from error


def freeze(table: Any) -> None:
    """Make the numbers in `table` read-only, so that what was checked stays true."""
    if sp.issparse(table):
        table = table.data
    if isinstance(table, np.ndarray):
        table.flags.writeable = False


def as_names(kind: str, given: Iterable[object] | None, count: int) -> Names:
    """The names of `count` states, actions or observations: their numbers, unless names are given."""
    if given is None or (isinstance(given, range) and given == range(count)):
        return range(count)
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{kind}s must be a list of names, not {given!r}.")
    names = tuple(map(str, given))
    if len(names) != count:
        raise InputError(f"There are {len(names)} {kind} names for {count} {kind}s.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"The {kind} name {repeated[0]!r} is used twice. Give each {kind} its own name.")
    return names


def index_of(kind: str, item: object, names: Names) -> int:
    """The position of a state, action or observation that is given by name or by number."""
    if isinstance(item, str) and item in names:
        return list(names).index(item)
    if isinstance(item, int | np.integer) and 0 <= item < len(names):
        return int(item)
    choices = f"0 to {len(names) - 1}" if isinstance(names, range) or len(names) > 12 else ", ".join(names)
    raise InputError(f"There is no {kind} {item!r}. The {kind}s are {choices}.")


def shape_of(axes: Axes) -> tuple[int, ...]:
    return tuple(len(names) for _, names in axes)


def place(axes: Axes, flat_index: int) -> str:
    """ "state 'low', action 2" for a position in an array with these axes."""
    position = np.unravel_index(flat_index, shape_of(axes))
    return ", ".join(f"{kind} {names[at]!r}" for (kind, names), at in zip(axes, position, strict=True))


def check_shape(what: str, table: Table, axes: Axes) -> None:
    """A sparse table has a row for each combination of all axes but the last."""
    shape = shape_of(axes)
    wanted = (int(np.prod(shape[:-1])), shape[-1]) if sp.issparse(table) else shape
    if table.shape != wanted:
        order = ", ".join(kind for kind, _ in axes)
        swapped = " Its axes may be swapped." if sorted(table.shape) == sorted(wanted) else ""
        raise InputError(f"{what} has shape {table.shape}, but needs {wanted}: [{order}].{swapped}")


def _refuse_entry(what: str, table: Table, axes: Axes, bad: Bools, rule: str) -> None:
    at = int(bad.argmax())
    if isinstance(table, np.ndarray):
        value = table.flat[at]
    else:
        value, row = table.data[at], int(np.searchsorted(table.indptr, at, side="right")) - 1
        at = row * table.shape[1] + int(table.indices[at])
    raise InputError(f"{what} is {value:g} at {place(axes, at)}. {rule}")


def check_finite(what: str, table: Table, axes: Axes) -> None:
    check_shape(what, table, axes)
    finite = np.isfinite(table if isinstance(table, np.ndarray) else table.data)
    if not finite.all():
        _refuse_entry(what, table, axes, ~finite, "It must be a finite number.")


def check_distributions(what: str, table: Table, axes: Axes, used: Bools | None = None) -> None:
    """Check that each `used` row is a distribution over the last axis, and rescale its rounding away."""
    check_shape(what, table, axes)
    entries = table if isinstance(table, np.ndarray) else table.data
    if entries.size and not entries.min() >= 0:
        _refuse_entry(what, table, axes, ~(entries >= 0), "A probability must be a number from 0 to 1.")
    rows = table.reshape(-1, table.shape[-1]) if isinstance(table, np.ndarray) else table
    sums = rows @ np.ones(table.shape[-1])
    if used is not None:
        sums[~np.broadcast_to(used, shape_of(axes[:-1])).ravel()] = 1
    excess = np.abs(sums - 1)
    if excess.max() > ROW_SUM_TOLERANCE:
        row = int((excess > ROW_SUM_TOLERANCE).argmax())
        where = f" for {place(axes[:-1], row)}" if len(axes) > 1 else ""
        order = (
            f" Check them, and that the axes are [{', '.join(kind for kind, _ in axes)}]." if where else ""
        )
        raise InputError(f"The {what} probabilities{where} sum to {sums[row]:.6g}, not 1.{order}")
    if excess.max() > 1e-14:
        if isinstance(rows, np.ndarray):
            rows /= sums[:, None]
        else:
            rows.data /= np.repeat(sums, np.diff(rows.indptr))
