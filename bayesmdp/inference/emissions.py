"""Streams of observations: from any PyMC distribution and rows of values to a table of log-probabilities."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import constant_fold
from pytensor.tensor import TensorVariable

from bayesmdp.core.arrays import Ints
from bayesmdp.filtering.steps import UNSEEN


class Stream(NamedTuple):
    """One kind of observation. `emissions` is one for all states or one for each, and `index` a scalar if none."""

    name: str | None
    index: TensorVariable
    emissions: Sequence[TensorVariable]

    @property
    def row_axis(self) -> TensorVariable | None:
        """The length of the emission's row axis, if it has one."""
        for emission in self.emissions:
            batch_axes = emission.ndim - emission.owner.op.ndim_supp
            if batch_axes == 1 + (len(self.emissions) == 1) and not emission.type.broadcastable[0]:
                return emission.shape[0]
        return None


def by_row_and_state(
    streams: Sequence[Stream], rows: Any, n_states: int, summary: Callable[[Any], Any]
) -> TensorVariable:
    """`[row, s, ...]`: the `summary` of each row's emission, such as its mean. Named streams are a last axis."""
    columns = []
    for stream in streams:
        size: tuple[Any, ...] = (rows,)
        places: tuple[Any, ...] = (slice(None),)
        if stream.index.ndim:
            # Each row takes its kind's next draw, so that few are wasted.
            order = pt.argsort(stream.index, stable=True)
            rank = (pt.arange(rows) - pt.searchsorted(stream.index[order], stream.index[order]))[
                pt.argsort(order)
            ]
            size, places = (rank.max() + 1, stream.row_axis), (rank, stream.index)
        if len(stream.emissions) == 1:
            every = summary(change_dist_size(stream.emissions[0], (*size, n_states)))
        else:
            every = pt.stack([summary(change_dist_size(one, size)) for one in stream.emissions], len(size))
        columns.append(every[places])
    return columns[0] if streams[0].name is None else pt.stack(columns, axis=-1).astype("float64")


def row_table(value: TensorVariable, streams: Sequence[Stream]) -> TensorVariable:
    """`[row, s]`: the log-probability of each row's observations, for rows that are not known yet."""
    return sum(table if place is None else _at(table, place) for table, place in _tables(value, streams))


def step_table(
    value: TensorVariable, streams: Sequence[Stream], order: Ints, gap: Ints
) -> tuple[TensorVariable, Ints]:
    """The log-probabilities `[k, s]` of the steps that differ, and each step's place among them or `UNSEEN`."""
    tables, places = [], []
    for table, place in _tables(value, streams):
        tables.append(pt.specify_shape(table, (len(gap), None)) if place is None else table)
        places.append(order if place is None else place[order])
    table, place = tables[0], places[0]
    if len(streams) > 1:
        combined, place = np.unique(np.stack(places, axis=1), axis=0, return_inverse=True)
        table = sum(map(_at, tables, combined.T, strict=True))
    if (gap != 0).all():
        return table, place
    step, seen = (gap != 0).cumsum() - 1, place != UNSEEN
    return pt.zeros((step[-1] + 1, table.shape[1]))[step[seen]].inc(table[place[seen]]), np.arange(
        step[-1] + 1
    )


def _at(table: TensorVariable, place: Ints) -> TensorVariable:
    """Those rows of the table, with zeros for `UNSEEN`."""
    return pt.where((place == UNSEEN)[:, None], 0, table[np.maximum(place, 0)])


def _tables(value: TensorVariable, streams: Sequence[Stream]) -> list[tuple[TensorVariable, Ints | None]]:
    return [_table(value if one.name is None else value[:, at], one) for at, one in enumerate(streams)]


def _table(value: TensorVariable, stream: Stream) -> tuple[TensorVariable, Ints | None]:
    """The table of the rows that differ and each row's place in it; or, for data that may change, of every row."""
    blank = pt.isnan(value).any(axis=tuple(range(1, value.ndim)))
    if value.dtype in pt.type.float_dtypes:
        # A blank's row is never used, but a NaN there would still reach the gradient.
        value = pt.nan_to_num(value[pt.where(blank, blank.argmin(), pt.arange(value.shape[0]))], nan=1)
    values, blanks, index = constant_fold([value, blank, stream.index], raise_not_constant=False)
    if isinstance(values, TensorVariable) or isinstance(index, TensorVariable):
        table = _log_emission(value, stream)
        table = table[pt.arange(value.shape[0]), stream.index] if stream.index.ndim else table
        return pt.where(blank[:, None], 0, table), None
    place = np.arange(len(values))
    if stream.index.ndim or stream.row_axis is None:
        values, place = np.unique(values, axis=0, return_inverse=True)
    table = _log_emission(pt.constant(values), stream)
    if stream.index.ndim:
        kinds = index.max() + 1
        pairs, place = np.unique(place * kinds + index, return_inverse=True)
        table = table[*np.divmod(pairs, kinds)]
    return table, np.where(blanks, UNSEEN, place)


def _log_emission(value: TensorVariable, stream: Stream) -> TensorVariable:
    """The log-probabilities `[value, s]`, or `[value, kind, s]` for a stream with an index."""
    value, axis = (value[:, None], 2) if stream.index.ndim else (value, 1)
    if len(stream.emissions) == 1:
        return pm.logp(stream.emissions[0], pt.expand_dims(value, axis).astype(stream.emissions[0].dtype))
    # Beside a continuous state, a discrete one cannot give a value that is not whole.
    cast = [(emission, value.astype(emission.dtype)) for emission in stream.emissions]
    each = [pt.where(pt.eq(own, value), pm.logp(emission, own), -np.inf) for emission, own in cast]
    return pt.stack(pt.broadcast_arrays(*each), axis=axis)
