"""`HiddenMarkov`: a PyMC distribution for a sequence of observations, with the hidden states summed out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.graph import Apply, Variable
from pytensor.tensor import TensorVariable

from bayesmdp.core.errors import InputError
from bayesmdp.inference import arguments
from bayesmdp.inference.emissions import tabulate
from bayesmdp.inference.ops import Likelihood, Walk


def log_likelihood(
    initial: Any, transition: Any, log_emission: Any, program: Any, n_states: int
) -> TensorVariable:
    """The log-likelihood of a sequence that `compress` has made into `program`, for a `pm.Potential`.

    Args:
        initial: `[s]`, the distribution of the state at a trip's first step.
        transition: `[s, s']`.
        log_emission: `[k, s]`, the log-probability of each distinct step in each state.
        program: From `bayesmdp.filtering.program.compress`. It may be a `pm.Data` of free length.
        n_states: The number that `compress` was given.
    """
    return Likelihood(n_states)(pt.specify_shape(initial, n_states), transition, log_emission, program)[0]


class HiddenMarkovRV(SymbolicRandomVariable):
    """Inputs: rng, initial, transition, order, gap, a draw for each row and state, and the emissions."""

    _print_name = ("HiddenMarkov", "\\operatorname{HiddenMarkov}")

    @classmethod
    def rv_op(cls, *inputs: TensorVariable, dtype: str) -> TensorVariable:
        rng = pt.random.shared_rng(seed=None)
        inner = [value.type() for value in [rng, *inputs]]
        inner_rng, initial, transition, order, gap, drawn = inner[:6]
        next_rng, uniform = pt.random.uniform(size=gap.shape, rng=inner_rng, return_next_rng=True)
        path = pt.zeros_like(order)[order].set(Walk()(initial, transition, gap, uniform))
        values = drawn[pt.arange(gap.shape[0]), path].astype(dtype)
        op = cls(inputs=inner, outputs=[next_rng, values], ndim_supp=values.ndim)
        return op(rng, *inputs, return_list=True)[1]

    def update(self, node: Apply) -> dict[Variable, Variable]:
        return {node.inputs[0]: node.outputs[0]}


class HiddenMarkov(pm.Distribution):
    """Rows of observations whose distribution depends on the state of a hidden Markov chain.

    Args:
        transition: `[s, s']`, the chance of each move from one step to the next.
        emission: An unnamed distribution, such as `pm.Poisson.dist(rate)`, of shape `[s]` or `[row, s]`.
            Or a list with one for each state, each a scalar or of shape `[row]`.
        initial: `[s]`, the distribution of the state at each trip's first step, or `"stationary"`. Even by
            default.
        trip: A label for each row. Trips are independent.
        step: A whole number or date for each row. Rows may share a step, and steps may be skipped.
        table: A prepared likelihood, in place of `trip` and `step`. Then `emission` serves only for draws.
        observed: A value for each row. NaN marks a row that passed unobserved.
    """

    rv_type = HiddenMarkovRV
    rv_op = HiddenMarkovRV.rv_op

    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> TensorVariable:
        if observed is not None and not isinstance(observed, Variable):
            values = (
                np.ma.filled(observed.astype(float), np.nan) if np.ma.isMA(observed) else np.asarray(observed)
            )
            kwargs["_values"] = np.where(pd.isna(values), np.nan, values).astype(float)
            # In a tensor, blanks stay blank. From an array, PyMC would make a parameter of each.
            observed = pt.constant(kwargs["_values"], name=name)
        if observed is not None:
            kwargs.setdefault("shape", tuple(observed.shape))
        return super().__new__(cls, name, *args, observed=observed, **kwargs)

    @classmethod
    def dist(
        cls,
        transition: Any,
        emission: TensorVariable | Sequence[TensorVariable],
        initial: Any = None,
        *,
        trip: ArrayLike | None = None,
        step: ArrayLike | None = None,
        table: Table | None = None,
        shape: Any = None,
        _values: Any = None,
    ) -> TensorVariable:
        """The unnamed distribution. `shape` gives the number of rows, where nothing else does."""
        initial, transition = arguments.chain(initial, transition, table.n_states if table else None)
        n_states = initial.type.shape[0]
        emissions = list(emission) if isinstance(emission, Sequence) else [emission]
        if table is None:
            rows = arguments.check_emissions(emissions, n_states)
            order, gap = arguments.timing(shape, rows, trip, step)
            op, likelihood = HiddenMarkovRV, emissions
        elif trip is None and step is None:
            gap = pt.as_tensor(table.gap)
            order = pt.arange(gap.shape[0])
            op, likelihood = PreparedHiddenMarkovRV, [table.log_emission, table.program, table.values]
        else:
            raise InputError("A table already holds the trips and steps. Leave out trip and step.")
        if len(emissions) > 1:
            drawn = pt.stack([change_dist_size(one, (gap.shape[0],)) for one in emissions], axis=1)
        else:
            drawn = change_dist_size(emissions[0], (gap.shape[0], n_states))
        dtype = drawn.dtype if _values is None else arguments.dtype_for(_values, drawn)
        return op.rv_op(initial, transition, order, gap, drawn, *map(pt.as_tensor, likelihood), dtype=dtype)


@_logprob.register(HiddenMarkovRV)
def _logp(op: HiddenMarkovRV, values: Any, *inputs: Any, **_: Any) -> TensorVariable:
    (value,), (_rng, initial, transition, order, gap, _drawn, *emissions) = values, inputs
    n_states = initial.type.shape[0]
    rows = pt.concatenate([initial[None], transition])
    return check_parameters(
        log_likelihood(initial, transition, *tabulate(value, emissions, order, gap, n_states), n_states),
        rows >= 0,
        pt.abs(rows.sum(axis=1) - 1) <= ROW_SUM_TOLERANCE,
        msg="initial and each row of transition must be probabilities that sum to 1",
    )


@_support_point.register(HiddenMarkovRV)
def _first_state_point(op: HiddenMarkovRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    drawn, emission = inputs[5:7]
    if len(inputs) > 7:
        return support_point(change_dist_size(emission, (drawn.shape[0],)))
    return support_point(drawn)[:, 0]
