"""`HiddenMarkov`: a PyMC distribution for a sequence of observations, with the hidden states summed out."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import convert_shape
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import constant_fold
from pytensor.graph import Variable
from pytensor.tensor import TensorVariable

from bayesmdp.filtering.hidden import ROW_SUM_TOLERANCE
from bayesmdp.filtering.likelihood import likelihood_and_gradient, unrolled
from bayesmdp.filtering.moves import walk
from bayesmdp.filtering.program import compress, plain_program
from bayesmdp.filtering.steps import NEW_TRIP
from bayesmdp.inference import arguments
from bayesmdp.inference.emissions import Stream, by_row_and_state, row_table, step_table
from bayesmdp.native.kernel_op import KernelOp


def log_likelihood(
    initial: Any, transition: Any, log_emission: Any, program: Any, n_states: int
) -> TensorVariable:
    """The log-likelihood of a sequence that `compress` has made into `program`, for a `pm.Potential`.

    Args:
        initial: `[s]`, the distribution at a trip's first step, or `[j, s]` if `compress` had an `initial_index`.
        transition: `[s, s']`, or `[k, s, s']` if it had a `transition_index`.
        log_emission: `[row, s]`, the log-probability of each distinct step in each state.
        program: From `bayesmdp.filtering.program.compress`. It may be a `pm.Data` of free length.
        n_states: The number that `compress` was given.

    Returns:
        A scalar tensor, with a gradient.
    """
    op = KernelOp(likelihood_and_gradient, (0, 2, 3, 2), wrt=3, constants=[unrolled(n_states)])
    return op(
        _doubles(initial, 2), _doubles(transition, 3), _doubles(log_emission, 2), pt.cast(program, "int32")
    )[0]


def draw_path(
    initial: Any,
    transition: Any,
    gap: Any,
    uniform: Any,
    transition_index: Any = None,
    initial_index: Any = None,
) -> TensorVariable:
    """`[t]`: a fresh hidden path, picked by `uniform[t]`. The other arguments are those of `track`, as tensors."""
    gap = pt.cast(gap, "int64")[0].set(NEW_TRIP)
    choice = pt.where(
        gap < 0, *(0 if index is None else index for index in (initial_index, transition_index))
    )
    path = KernelOp(walk, (1,))(
        _doubles(initial, 2), _doubles(transition, 3), gap, choice.astype("int64"), uniform
    )
    return pt.specify_shape(path, gap.shape[0]).astype("int64")


def _doubles(values: Any, ndim: int) -> TensorVariable:
    return pt.atleast_Nd(pt.as_tensor(values).astype("float64"), n=ndim)


class Parts(NamedTuple):
    """A `HiddenMarkov`. `order` sorts the rows in time; `gap` and `choice` are as `checked_steps` has them."""

    initial: TensorVariable
    transition: TensorVariable
    order: TensorVariable
    gap: TensorVariable
    choice: TensorVariable
    streams: list[Stream]

    def by_row_and_state(self, summary: Any) -> TensorVariable:
        return by_row_and_state(self.streams, self.order.shape[0], self.transition.type.shape[-1], summary)


class HiddenMarkovRV(SymbolicRandomVariable):
    """Its inputs are the rng, a draw for each row and state, and the `Parts`, flattened."""

    _print_name = ("HiddenMarkov", "\\operatorname{HiddenMarkov}")
    # The number of each stream's emissions, and the user's own trip and step.
    stream_sizes: dict[str | None, int]
    labels: tuple[Any, Any]

    @classmethod
    def rv_op(cls, parts: Parts, labels: tuple[Any, Any], has_blanks: bool) -> TensorVariable:
        inputs = [pt.random.shared_rng(seed=None), parts.by_row_and_state(lambda draw: draw), *parts[:-1]]
        inputs += [tensor for stream in parts.streams for tensor in (stream.index, *stream.emissions)]
        rng, drawn, initial, transition, order, gap, choice, *_ = inner = [value.type() for value in inputs]
        next_rng, uniform = pt.random.uniform(size=gap.shape, rng=rng, return_next_rng=True)
        path = pt.zeros_like(order)[order].set(draw_path(initial, transition, gap, uniform, choice, choice))
        values = drawn[pt.arange(order.shape[0]), path].astype("float64" if has_blanks else drawn.dtype)
        op = cls(inputs=inner, outputs=[next_rng, values], ndim_supp=values.ndim)
        op.stream_sizes, op.labels = {one.name: len(one.emissions) for one in parts.streams}, labels
        return op(*inputs, return_list=True)[1]

    def parts(self, inputs: Sequence[TensorVariable]) -> Parts:
        initial, transition, order, gap, choice = inputs[2:7]
        rest = iter(inputs[7:])
        streams = [
            Stream(name, next(rest), list(islice(rest, size))) for name, size in self.stream_sizes.items()
        ]
        return Parts(initial, transition, order, gap, choice, streams)


class HiddenMarkov(pm.Distribution):
    """Rows of observations whose distribution depends on the state of a hidden Markov chain, which is summed out.

    It is called as `HiddenMarkov(name, transition, emission, initial)`, with the other arguments by name.

    Args:
        name: The variable's name.
        transition: `[s, s']`, the chance of each move in a step, or `[k, s, s']` with `transition_index`.
        emission: An unnamed distribution, such as `pm.Poisson.dist(rate)`, of shape `[s]` or `[row, s]`, which
            may be multivariate. Or a list with one for each state, each a scalar or of shape `[row]`. Or a dict
            of either by name, for several streams that are independent given the state.
        initial: `[s]`, the distribution of the state at a trip's first step; even by default. Or `"stationary"`,
            under the matrix that the trip's first row names. Or `[trip, s]`: trips numbered from 0 take their own
            row, and other labels count in the order in which they first appear.
        trip: A label for each row. Trips are independent. By default there is one.
        step: A whole number or date for each row; by default each row is the next step. Rows that share a step
            share its state, and in a skipped step the state moves unseen.
        transition_index: For each row, the matrix of the move into it, and of each skipped step before it.
            Of rows that share a step, the first counts.
        index: For each row, the row of `emission` that applies to it, such as its site, among at most 256. That is
            much faster than an emission with a row for each. A dict gives streams an index of their own.
        observed: A value for each row; for streams, a dict or DataFrame by name, or an array `[row, stream]`.
            NaN marks what passed unobserved, and does not become a parameter.
        **kwargs: What any PyMC distribution takes, such as `dims` and `shape`.

    Returns:
        (TensorVariable): `[row]` or `[row, stream]`. Its log-probability is one number for all the rows.

    Examples:
        >>> import pymc as pm
        >>> import bayesmdp as bm
        >>> slack, flood = [[0.9, 0.1], [0.1, 0.9]], [[0.5, 0.5], [0.0, 1.0]]
        >>> with pm.Model() as model:
        ...     emission = pm.Poisson.dist(pm.Gamma("rise", 2, 1, shape=2).cumsum())
        ...     y = bm.HiddenMarkov("y", [slack, flood], emission, transition_index=[0, 0, 1], observed=[0, 1, 7])
        >>> model.observed_RVs
        [y]
    """

    rv_type = HiddenMarkovRV
    rv_op = HiddenMarkovRV.rv_op

    def __new__(
        cls,
        name: str,
        transition: Any,
        emission: Any,
        initial: Any = None,
        *,
        trip: Any = None,
        step: Any = None,
        transition_index: Any = None,
        index: Any = None,
        observed: Any = None,
        **kwargs: Any,
    ) -> TensorVariable:
        kwargs |= {"trip": trip, "step": step, "transition_index": transition_index, "index": index}
        if observed is not None:
            kwargs["_values"] = arguments.observed_values(arguments.present(observed), emission)
            # In a tensor, blanks stay blank. From an array, PyMC would make a parameter of each.
            observed = (
                observed if isinstance(observed, Variable) else pt.constant(kwargs["_values"], name=name)
            )
            kwargs.setdefault("shape", tuple(observed.shape))
        return super().__new__(cls, name, transition, emission, initial, observed=observed, **kwargs)

    @classmethod
    def dist(
        cls,
        transition: Any,
        emission: Any,
        initial: Any = None,
        *,
        trip: Any = None,
        step: Any = None,
        transition_index: Any = None,
        index: Any = None,
        shape: Any = None,
        _values: Any = None,
    ) -> TensorVariable:
        """The unnamed distribution. `shape` gives the number of rows, where nothing else does."""
        transition = arguments.matrices(transition, transition_index is not None)
        named = emission if isinstance(emission, Mapping) and emission else {None: emission}
        streams = [arguments.stream(*each, index, transition.type.shape[-1]) for each in named.items()]
        lengths = [*(convert_shape(shape) or ())[:1]]
        lengths += [one.index.shape[0] if one.index.ndim else one.row_axis for one in streams]
        lengths += [*getattr(transition_index, "shape", np.shape(arguments.present(transition_index)))][:1]
        order, gap = arguments.timing([length for length in lengths if length is not None], trip, step)
        transition, move = arguments.moves(transition, transition_index, order)
        initial, start = arguments.starts(initial, transition, move, trip, order, gap)
        if _values is not None:
            arguments.check_observed(_values, streams)
        parts = Parts(initial, transition, order, gap, pt.where(gap < 0, start, move), streams)
        return cls.rv_op(parts, (trip, step), _values is not None and np.isnan(_values).any())


@_logprob.register(HiddenMarkovRV)
def _logp(op: HiddenMarkovRV, values: Any, *inputs: Any, **_: Any) -> TensorVariable:
    initial, transition, *timing, streams = op.parts(inputs)
    n_states, folded = transition.type.shape[-1], constant_fold(timing, raise_not_constant=False)
    if any(isinstance(array, Variable) for array in folded):
        table = pt.specify_shape(row_table(values[0], streams), (timing[0].shape[0], None))
        program = plain_program(
            timing[0], timing[1], timing[2], initial.shape[0], transition.shape[0], n_states, pt
        )
    else:
        order, gap, choice = folded
        table, index = step_table(values[0], streams, order, gap)
        program = compress(index, gap[gap != 0], n_states, choice[gap != 0], choice[gap != 0])
    chances = initial, transition
    sums = [rows.sum(axis=-1, keepdims=True) for rows in chances]
    return check_parameters(
        # Over many steps, even rounding in the sums would add up.
        log_likelihood(initial / sums[0], transition / sums[1], table, program, n_states),
        *(
            (rows >= 0) & (abs(total - 1) <= ROW_SUM_TOLERANCE)
            for rows, total in zip(chances, sums, strict=True)
        ),
        msg="initial and each row of transition must be probabilities that sum to 1",
    )


@_support_point.register(HiddenMarkovRV)
def _first_state_point(op: HiddenMarkovRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    return op.parts(inputs).by_row_and_state(support_point)[:, 0].astype(rv.dtype)
