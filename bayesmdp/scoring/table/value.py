"""The exact value of a table, in one MDP or in every draw of an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.policies.table import TablePolicy, as_table_policy
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table import criteria
from bayesmdp.scoring.table.criteria import Criterion
from bayesmdp.scoring.table.kernels import SMALL, evaluate_small, evaluate_steps

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableValue(Displayed):
    """What a table earns from each state. For an ensemble, arrays start with a draw axis.

    Attributes:
        value: `[s]`, the expected return, or the long-run reward per step under the average criterion.
        error: A bound on the error of every entry of `value`.
        problem: The MDP or ensemble.
        criterion: "discounted", "total", "average" or "horizon".
        horizon: The number of steps, or None.
        continuation: `[s]`, what a state is worth after the first step. Under the average criterion this is
            the bias: the total by which it is ahead of its long-run reward.
    """

    value: Floats
    error: float
    problem: Tables
    criterion: Criterion
    continuation: Floats
    horizon: int | None = None

    @cached_property
    def q(self) -> Floats:
        """`[s, a]`: the value of taking `a` first, or its bias. It is -inf where `a` is not available."""
        if self.criterion == "average":
            return criteria.action_values(self.problem, 1.0, self.continuation) - self.value[..., None]
        return criteria.action_values(self.problem, self.problem.discount, self.continuation)

    @property
    def initial_value(self) -> Any:
        """`value` averaged over the first state: a number, or one for each draw."""
        return np.einsum("...s,...s->...", self.value, self.problem.initial)

    @property
    def gain(self) -> Any:
        """The long-run reward per step from the first state, under the average criterion."""
        return self._if_average("gain", self.initial_value)

    @property
    def bias(self) -> Floats:
        """`[s]`: the relative values, under the average criterion."""
        return self._if_average("bias", self.continuation)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each state: its value, or for an ensemble the mean and 90% interval over the draws."""
        import pandas as pd

        columns = {"value": self.value}
        if self.value.ndim == 2:
            lower, upper = interval(self.value)
            columns = {"mean": self.value.mean(axis=0), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, pd.Index(self.problem.states, name="state"))

    def _if_average(self, name: str, result: Any) -> Any:
        if self.criterion != "average":
            raise AttributeError(f'There is a {name} only with criterion="average".')
        return result

    def _subject(self) -> str:
        draws = f" in each of {counted(len(self.value), 'draw')}" if self.value.ndim == 2 else ""
        return criteria.criterion_in_words(self.criterion, self.problem.discount, self.horizon) + draws

    def _blocks(self) -> Sequence[Block]:
        return [f"The policy's expected {self._subject()}, to within {self.error:.2g}:", self.table]


def table_value(
    policy: Any,
    problem: Tables,
    *,
    horizon: int | None = None,
    criterion: str | None = None,
    terminal_value: ArrayLike | None = None,
) -> TableValue:
    """The exact v and q of any policy that `as_table_policy` takes, in an MDP or in each draw of an ensemble.

    A table by step is followed for its own horizon, or for its last `horizon` steps.
    """
    policy = as_table_policy(policy, problem)
    horizon = policy.horizon if horizon is None else horizon
    chosen = criteria.checked_criterion(problem, criterion, horizon, terminal_value)
    if horizon is not None:
        value, continuation, error = _over_steps(policy, problem, int(horizon), terminal_value)
    elif chosen == "discounted" and problem.n_states <= SMALL:
        value, continuation, error = _small_discounted(np.array(policy.probabilities), problem)
    else:
        value, continuation, error = _by_chain(policy.probabilities, problem, chosen)
    if not np.isfinite(value).all():
        raise InputError(criteria.OVERFLOW)
    return TableValue(
        value=value.reshape(problem.initial.shape),
        continuation=continuation.reshape(problem.initial.shape),
        error=float(error),
        problem=problem,
        criterion=chosen,
        horizon=horizon,
    )


def last_steps(policy: TablePolicy, horizon: int) -> np.ndarray:
    """`[t, s]`: the actions of a table by step when only `horizon` steps are left."""
    if horizon > len(policy):
        raise InputError(
            f"This policy was made for {counted(len(policy), 'step')}, and cannot serve {horizon}."
        )
    return policy.table[len(policy) - horizon :]


def _over_steps(
    policy: TablePolicy, problem: Tables, horizon: int, terminal_value: ArrayLike | None
) -> tuple[Floats, Floats, float]:
    rows, discount = problem.rows, problem.discount
    if policy.horizon is None:
        weights, by_step = np.array(policy.probabilities), np.empty((0, 0), np.intp)
    else:
        weights, by_step = np.empty((0, 0)), np.array(last_steps(policy, horizon))
    later = criteria.final_values(problem, terminal_value)
    value, sizes = np.empty_like(later), [np.abs(later).max()]

    def work(first: int, last: int) -> None:
        spare = np.empty(problem.n_states)
        sizes.append(
            evaluate_steps(rows, discount, weights, by_step[1:], horizon - 1, later, spare, first, last)
        )
        value[first:last] = later[first:last]
        sizes.append(evaluate_steps(rows, discount, weights, by_step, 1, value, spare, first, last))

    in_threads(work, len(value), grain=criteria.thread_grain(rows, len(value), horizon))
    steps = horizon if discount == 1 else min(horizon, 1 / (1 - discount))
    return (
        value,
        later,
        steps * _rounding(policy.probabilities if weights.size else None, problem, max(sizes)),
    )


def _small_discounted(weights: Floats, problem: Tables) -> tuple[Floats, Floats, float]:
    rows, value = problem.rows, criteria.final_values(problem, None)
    residuals = in_threads(
        lambda *draws: evaluate_small(rows, problem.discount, weights, value, *draws),
        len(value),
        grain=criteria.thread_grain(rows, len(value), 4),
    )
    return (
        value,
        value,
        (max(residuals) + _rounding(weights, problem, np.abs(value).max())) / (1 - problem.discount),
    )


def _by_chain(weights: Floats, problem: Tables, criterion: Criterion) -> tuple[Floats, Floats, float]:
    from bayesmdp.scoring.table.chain import Chain, within_precision
    from bayesmdp.scoring.table.linear import LinearSystem, identity_minus

    chain = Chain.under(weights, problem)
    with within_precision():
        if criterion == "average":
            gain, bias = chain.gain_and_bias()
            error = chain.gain_error(gain, bias, criteria.step_rounding(problem.rows))
            return gain, bias, error + _rounding(weights, problem, 0)
        if criterion == "discounted":
            value = LinearSystem(identity_minus(chain.moves, problem.discount)).solve(chain.reward)
            steps = 1 / (1 - problem.discount)
        else:
            chain.check_total(problem)
            value = chain.until_recurrent(chain.reward)
            steps = chain.longest_passage
    residual = np.abs(chain.reward + problem.discount * (chain.moves @ value) - value).max()
    return value, value, steps * (residual + _rounding(weights, problem, np.abs(value).max()))


def _rounding(weights: Floats | None, problem: Tables, size: float) -> float:
    """The rounding of one step. The rewards that a policy mixes may be much larger than their mean."""
    if weights is not None and weights.max(axis=1).min() < 1:
        size += np.einsum("...sa,sa->...s", np.abs(problem.expected_reward), weights).max()
    return criteria.step_rounding(problem.rows) * size
