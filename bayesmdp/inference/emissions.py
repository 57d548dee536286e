"""From any PyMC distribution and rows of values to the table and program that the likelihood runs."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold
from pytensor.tensor import TensorVariable

from bayesmdp.filtering.program import compress, plain_program
from bayesmdp.filtering.steps import UNSEEN


def tabulate(
    value: TensorVariable,
    emissions: Sequence[TensorVariable],
    order: TensorVariable,
    gap: TensorVariable,
    n_states: int,
) -> tuple[TensorVariable, TensorVariable]:
    """The log emissions `[k, s]` and the program. What is known now is looked at only once."""
    values, orders, gaps = constant_fold([value, order, gap], raise_not_constant=False)
    if not isinstance(gaps, np.ndarray):
        table = _log_emission(value, emissions)
        return table, plain_program(table.shape[0], n_states, pt)

    row_of = np.arange(len(gaps))
    if not isinstance(values, np.ndarray):
        table = _log_emission(pt.specify_shape(value, (len(gaps), *[None] * (value.ndim - 1))), emissions)
    else:
        blank = np.isnan(values).any(axis=tuple(range(1, values.ndim)))
        # A blank's row is never used, but a NaN there would still reach the gradient.
        values = values[np.where(blank, blank.argmin(), row_of)] if blank.any() else values
        if not any(_varies_by_row(emission, len(emissions)) for emission in emissions):
            values, row_of = np.unique(values, axis=0, return_inverse=True)
        row_of = np.where(blank, UNSEEN, row_of)
        table = _log_emission(pt.constant(np.nan_to_num(values)), emissions)

    index, starts_step = row_of[orders], gaps != 0
    starts_step[:1] = True
    if not starts_step.all():
        seen, steps = index != UNSEEN, int(starts_step.sum())
        table = pt.zeros((steps, n_states))[starts_step.cumsum()[seen] - 1].inc(table[index[seen]])
        index = np.arange(steps)
    return table, pt.constant(compress(index, gaps[starts_step], n_states))


def _log_emission(value: TensorVariable, emissions: Sequence[TensorVariable]) -> TensorVariable:
    if len(emissions) == 1:
        return pm.logp(emissions[0], value[:, None].astype(emissions[0].dtype))
    return pt.stack([pm.logp(emission, value.astype(emission.dtype)) for emission in emissions], axis=1)


def _varies_by_row(emission: TensorVariable, count: int) -> bool:
    batch_axes = emission.ndim - emission.owner.op.ndim_supp
    return batch_axes == (2 if count == 1 else 1) and not emission.type.broadcastable[0]
