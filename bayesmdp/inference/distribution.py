"""`HiddenMarkov`: a PyMC distribution for a sequence of observations, with the hidden states summed out."""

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

from bayesmdp.filtering.hidden import ROW_SUM_TOLERANCE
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
    """Inputs: rng, initial, transition, order, gap, index, a draw for each row and state, and the emissions."""

    _print_name = ("HiddenMarkov", "\\operatorname{HiddenMarkov}")

    @classmethod
    def rv_op(cls, *inputs: TensorVariable, dtype: str) -> TensorVariable:
        rng = pt.random.shared_rng(seed=None)
        inner = [value.type() for value in [rng, *inputs]]
        inner_rng, initial, transition, order, gap, _index, drawn = inner[:7]
        next_rng, seed = pt.random.integers(2**62, rng=inner_rng, return_next_rng=True)
        path = pt.zeros_like(order)[order].set(Walk()(initial, transition, gap, seed))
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
        index: For each row, the row of `emission` that applies to it, such as its site. Where rows are of
            few kinds, this is much faster than an emission with a row for each.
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
        index: ArrayLike | None = None,
        shape: Any = None,
        _values: Any = None,
    ) -> TensorVariable:
        """The unnamed distribution. `shape` gives the number of rows, where nothing else does."""
        initial, transition = arguments.chain(initial, transition)
        n_states = initial.type.shape[0]
        emissions = list(emission) if isinstance(emission, Sequence) else [emission]
        kinds: list[Any] = []
        rows, kind = arguments.check_emissions(emissions, n_states), pt.constant(0)
        if index is not None:
            kind, *kinds = arguments.checked_index(index, rows)
            rows = kind.shape[0]
        order, gap = arguments.timing(shape, rows, trip, step)

        size = (gap.shape[0], *kinds)
        if len(emissions) > 1:
            drawn = pt.stack([change_dist_size(one, size) for one in emissions], axis=len(size))
        else:
            drawn = change_dist_size(emissions[0], (*size, n_states))
        drawn = drawn[pt.arange(size[0]), kind] if kinds else drawn
        dtype = drawn.dtype if _values is None else arguments.dtype_for(_values, drawn)
        return cls.rv_op(initial, transition, order, gap, kind, drawn, *emissions, dtype=dtype)


@_logprob.register(HiddenMarkovRV)
def _logp(op: HiddenMarkovRV, values: Any, *inputs: Any, **_: Any) -> TensorVariable:
    (value,), (_rng, initial, transition, order, gap, index, _drawn, *emissions) = values, inputs
    n_states = initial.type.shape[0]
    given = pt.concatenate([initial[None], transition])
    sums = given.sum(axis=1, keepdims=True)
    # Over many steps, even rounding in the sums would add up.
    rows = given / sums
    table, program = tabulate(value, emissions, index, order, gap, n_states)
    return check_parameters(
        log_likelihood(rows[0], rows[1:], table, program, n_states),
        given >= 0,
        pt.abs(sums - 1) <= ROW_SUM_TOLERANCE,
        msg="initial and each row of transition must be probabilities that sum to 1",
    )


@_support_point.register(HiddenMarkovRV)
def _first_state_point(op: HiddenMarkovRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    _rng, initial, _transition, _order, gap, index, _drawn, first, *others = inputs
    rows = first.shape[0] if index.ndim and arguments.varies_by_row(first, len(others) + 1) else gap.shape[0]
    point = support_point(change_dist_size(first, (rows,) if others else (rows, initial.shape[0])))
    point = point if others else point[:, 0]
    return (point[index] if index.ndim else point).astype(rv.dtype)
