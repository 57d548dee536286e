"""Checks of a problem's arrays, with messages that name the entry at fault."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError

type Names = tuple[str, ...] | range
type Axes = Sequence[tuple[str, Names]]
type Table = Floats | sp.csr_array

# Rows typed to five or six decimals pass, and are rescaled so that value bounds stay valid.
ROW_SUM_TOLERANCE = 1e-5
# Kernels index a table's entries with 32 bits.
MOST_ENTRIES = 2**31 - 1


def as_table(what: str, value: Any) -> Table:
    """A private copy of `value` in doubles: a CSR matrix if it is sparse, and an array otherwise."""
    if (size := getattr(value, "size", 0)) > MOST_ENTRIES:
        raise InputError(f"{what} has {size:,} entries. The most is {MOST_ENTRIES:,}: try a sparse matrix.")
    if sp.issparse(value):
        return _as_sparse(what, value)
    if (
        isinstance(value, list | tuple | np.ndarray)
        and np.iterable(value)
        and any(map(sp.issparse, value[:1]))
    ):
        return _as_sparse(what, _by_state_and_action(what, value))
    try:
        return np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from error


def _by_state_and_action(what: str, matrices: Any) -> sp.csr_array:
    """One matrix `[s, s']` for each action, as one with row `s * A + a`."""
    size = matrices[0].shape[-1]
    if any(np.shape(matrix) != (size, size) for matrix in matrices):
        raise InputError(
            f"As a list of sparse matrices, {what} needs one [state, next state] for each action."
        )
    stacked = sp.vstack([sp.csr_array(matrix) for matrix in matrices], format="csr")
    return stacked[np.arange(stacked.shape[0]).reshape(-1, size).T.ravel()]


def _as_sparse(what: str, value: Any) -> sp.csr_array:
    if value.ndim != 2 or max(value.shape) > MOST_ENTRIES:
        raise InputError(f"A sparse {what} needs shape (S * A, S) with row s * A + a, not {value.shape}.")
    supplied = value.tocsr()
    parts = (supplied.data, np.float64), (supplied.indices, np.int32), (supplied.indptr, np.int32)
    table = sp.csr_array(
        tuple(part.astype(kind, copy=supplied is value) for part, kind in parts), supplied.shape
    )
    try:
        table.check_format()
    except ValueError as error:
        raise InputError(f"{what} is not a valid sparse matrix: {error}.") from error
    table.sum_duplicates()
    if not table.data.all():
        table.eliminate_zeros()
    return table


def sparse_rows(table: Table) -> sp.csr_array:
    """`table` as a CSR matrix, with a row for each combination of all axes but the last."""
    if sp.issparse(table):
        return table
    # Several times faster than SciPy's own conversion, which goes by way of coordinates.
    width, filled = table.shape[-1], np.flatnonzero(table != 0)
    starts = np.searchsorted(filled, np.arange(0, table.size + 1, width)).astype(np.int32)
    columns = filled.astype(np.int32) % width
    return sp.csr_array((table.reshape(-1)[filled], columns, starts), (len(starts) - 1, width))


def freeze(table: Any) -> None:
    """Make the numbers in `table` read-only, so that what was checked stays true."""
    if sp.issparse(table):
        table = table.data
    if isinstance(table, np.ndarray):
        table.flags.writeable = False


def as_names(kind: str, supplied: Iterable[object] | None, count: int) -> Names:
    """The names of `count` states, actions or observations: their numbers, unless names are given."""
    if supplied is None or (isinstance(supplied, range) and supplied == range(count)):
        return range(count)
    if isinstance(supplied, str) or not isinstance(supplied, Iterable):
        raise InputError(f"{kind}s must be a list of names, not {supplied!r}.")
    names = tuple(map(str, supplied))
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


def indices_of(kind: str, items: Iterable[object], names: Names) -> Ints:
    """`index_of` for many items, with one pass over the names."""
    lookup: dict[object, int] = (
        {} if isinstance(names, range) else {name: at for at, name in enumerate(names)}
    )
    # A name that was given as a tuple, such as a cell of a grid, is kept as its text.
    keys = (str(item) if isinstance(item, tuple | str) else item for item in items)
    found = [
        lookup[key] if isinstance(key, str) and key in lookup else index_of(kind, key, names) for key in keys
    ]
    return np.array(found, np.intp)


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


def refuse_entries(what: str, table: Table, axes: Axes, bad: Bools, rule: str) -> None:
    """Name the first of the `bad` entries, if there is one."""
    if not bad.any():
        return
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
    refuse_entries(what, table, axes, ~finite, "It must be a finite number.")


def check_distributions(what: str, table: Table, axes: Axes, used: Bools | None = None) -> None:
    """Check that each `used` row is a distribution over the last axis, and rescale its rounding away."""
    check_shape(what, table, axes)
    entries = table if isinstance(table, np.ndarray) else table.data
    if entries.size and not entries.min() >= 0:
        refuse_entries(what, table, axes, ~(entries >= 0), "A probability must be a number from 0 to 1.")
    rows = table.reshape(-1, table.shape[-1]) if isinstance(table, np.ndarray) else table
    sums = rows @ np.ones(table.shape[-1])
    if used is not None and not used.all():
        sums[~np.broadcast_to(used, shape_of(axes[:-1])).ravel()] = 1
    excess = max(sums.max() - 1, 1 - sums.min())
    if not excess <= ROW_SUM_TOLERANCE:
        row = int((~(np.abs(sums - 1) <= ROW_SUM_TOLERANCE)).argmax())
        where = f" for {place(axes[:-1], row)}" if len(axes) > 1 else ""
        order = (
            f" Check them, and that the axes are [{', '.join(kind for kind, _ in axes)}]." if where else ""
        )
        raise InputError(f"The {what} probabilities{where} sum to {sums[row]:.6g}, not 1.{order}")
    if excess > 2e-15:
        if isinstance(rows, np.ndarray):
            rows /= sums[:, None]
        else:
            for part in row_blocks(rows):
                starts = rows.indptr[part.start : part.stop + 1]
                rows.data[starts[0] : starts[-1]] /= np.repeat(sums[part], np.diff(starts))


def row_blocks(table: sp.csr_array) -> list[slice]:
    """Runs of rows with about a million entries each, so that work on them needs little memory."""
    count = table.shape[0]
    step = max(1, count * 2**20 // max(table.nnz, 1))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def clear_rows(table: Table, keep: Bools) -> None:
    """Zero the rows of `table` that are not marked in `keep`, which spans all its axes but the last."""
    if isinstance(table, np.ndarray):
        table[~keep] = 0
    else:
        table.data[np.repeat(~keep.ravel(), np.diff(table.indptr))] = 0
        table.eliminate_zeros()
