"""From any PyMC distribution and rows of values to the table and program that the likelihood runs."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold
from pytensor.tensor import TensorVariable

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.filtering.program import compress, plain_program
from bayesmdp.filtering.steps import UNSEEN
from bayesmdp.inference.arguments import varies_by_row


def tabulate(
    value: TensorVariable,
    emissions: Sequence[TensorVariable],
    index: TensorVariable,
    order: TensorVariable,
    gap: TensorVariable,
    n_states: int,
) -> tuple[TensorVariable, TensorVariable]:
    """The log emissions `[k, s]` and the program. What is known now is looked at only once.

    `index` is a scalar where the user gave none.
    """
    values, kinds, orders, gaps = constant_fold([value, index, order, gap], raise_not_constant=False)
    if not isinstance(gaps, np.ndarray):
        return _each_row(value, emissions, index), plain_program(order, gap, n_states, pt)
    if isinstance(values, np.ndarray) and not isinstance(kinds, TensorVariable):
        table, row_of = _distinct_rows(values, emissions, np.asarray(kinds))
    else:
        value = pt.specify_shape(value, (len(gaps), *[None] * (value.ndim - 1)))
        table, row_of = _each_row(value, emissions, index), np.arange(len(gaps))

    rows, starts_step = row_of[orders], gaps != 0
    starts_step[:1] = True
    if not starts_step.all():
        seen, steps = rows != UNSEEN, int(starts_step.sum())
        table = pt.zeros((steps, n_states))[starts_step.cumsum()[seen] - 1].inc(table[rows[seen]])
        rows = np.arange(steps)
    return table, pt.constant(compress(rows, gaps[starts_step], n_states))


def _each_row(
    value: TensorVariable, emissions: Sequence[TensorVariable], index: TensorVariable
) -> TensorVariable:
    if index.ndim:
        return _log_emission(value[:, None], emissions, axes=2)[pt.arange(value.shape[0]), index]
    return _log_emission(value, emissions, axes=1)


def _distinct_rows(
    values: Floats, emissions: Sequence[TensorVariable], index: Ints
) -> tuple[TensorVariable, Ints]:
    """The table of the rows that differ, and each row's place in it."""
    blank, row_of = np.isnan(values).any(axis=tuple(range(1, values.ndim))), np.arange(len(values))
    # A blank's row is never used, but a NaN there would still reach the gradient.
    values = np.nan_to_num(values[np.where(blank, blank.argmin(), row_of)]) if blank.any() else values
    if index.ndim or not any(varies_by_row(emission, len(emissions)) for emission in emissions):
        values, row_of = np.unique(values, axis=0, return_inverse=True)
    if index.ndim:
        kinds = index.max(initial=0) + 1
        pairs, row_of = np.unique(row_of * kinds + index, return_inverse=True)
        table = _log_emission(pt.constant(values[:, None]), emissions, axes=2)[*np.divmod(pairs, kinds)]
    else:
        table = _log_emission(pt.constant(values), emissions, axes=1)
    return table, np.where(blank, UNSEEN, row_of)


def _log_emission(value: TensorVariable, emissions: Sequence[TensorVariable], axes: int) -> TensorVariable:
    """The log-probabilities, with the state as a new axis after the first `axes` of `value`."""
    if len(emissions) == 1:
        return pm.logp(emissions[0], pt.expand_dims(value, axes).astype(emissions[0].dtype))
    each = [pm.logp(emission, value.astype(emission.dtype)) for emission in emissions]
    return pt.stack(pt.broadcast_arrays(*each), axis=axes)
