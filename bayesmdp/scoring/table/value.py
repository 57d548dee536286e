"""The exact value of a table, in one MDP or in every draw of an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.policies.table import TablePolicy, as_table_policy
from bayesmdp.problems.expansions import Expansion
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
        value: `[s]`, the expected return, or the long-run reward per unit of time under the average criterion.
            For stages that repeat with no end it is `[stage, s]`.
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
        return criteria.action_values(self.problem.at(0), self.problem.discount, self.continuation)

    @property
    def first_values(self) -> Floats:
        """`value`, in the first stage of a cycle."""
        return self.value[..., 0, :] if self.value.ndim > self.problem.initial.ndim else self.value

    def folded(self, world: Expansion, **fields: Any) -> Self:
        """This result for `world.problem`, as one for the original."""
        if world.problem is world.original:
            return self
        later, q = world.folded(self.continuation), world.folded(self.q, -2)
        if world.tick:
            later, q = (
                world.tick * later,
                world.tick * later[..., None] + world.original.duration * (q - later[..., None]),
            )
        result = replace(
            self, problem=world.original, value=world.folded(self.value), continuation=later, **fields
        )
        vars(result)["q"] = q
        return result

    @property
    def initial_value(self) -> Any:
        """`value` averaged over the first state: a number, or one for each draw."""
        return (np.where(self.problem.initial > 0, self.first_values, 0) * self.problem.initial).sum(axis=-1)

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

        values, weights = self.first_values, self.problem.weights
        columns = {"value": values}
        if values.ndim == 2:
            lower, upper = interval(values, weights=weights)
            columns = {"mean": weights @ values, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, pd.Index(self.problem.states, name="state"))

    def _if_average(self, name: str, result: Any) -> Any:
        if self.criterion != "average":
            raise AttributeError(f'There is a {name} only with criterion="average".')
        return result

    def _subject(self) -> str:
        draws = f" in each of {counted(len(self.value), 'draw')}" if self.problem.initial.ndim == 2 else ""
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
    dead_ends: bool = True,
) -> TableValue:
    """The exact v and q of any policy that `as_table_policy` takes, in an MDP or in each draw of an ensemble.

    A table by step is followed for its own horizon, or for its last `horizon` steps. With `dead_ends`, a total is
    -inf in states from which the policy may pay for ever, as long as there are others.
    """
    policy = as_table_policy(policy, problem)
    horizon = problem.steps_of(policy.horizon if horizon is None else horizon)
    chosen = criteria.checked_criterion(problem, criterion, horizon, terminal_value)
    if (world := expansion_for(problem, chosen)).problem is not problem:
        final = horizon and world.final(criteria.final_values(problem, terminal_value)).reshape(
            world.problem.initial.shape
        )
        lifted = _lifted(policy, world, horizon)
        return table_value(
            lifted, world.problem, horizon=horizon, criterion=criterion, terminal_value=final
        ).folded(world)
    if policy.repeats and horizon is None:
        raise InputError("A table by stage needs a problem with those stages, or a horizon.")
    if horizon is not None:
        value, continuation, error = _over_steps(policy, problem, int(horizon), terminal_value)
    elif chosen == "discounted" and problem.n_states <= SMALL:
        value, continuation, error = _small_discounted(np.array(policy.probabilities), problem)
    else:
        value, continuation, error = _by_chain(policy.probabilities, problem, chosen, dead_ends)
    if not (np.isfinite(value).all() or (chosen == "total" and np.isfinite(error))):
        raise InputError(criteria.OVERFLOW)
    return TableValue(
        value=value.reshape(problem.initial.shape),
        continuation=continuation.reshape(problem.initial.shape),
        error=float(error),
        problem=problem,
        criterion=chosen,
        horizon=horizon,
    )


def expansion_for(problem: Tables, criterion: Criterion) -> Expansion:
    """The problem in the form in which tables are valued and solved: at most with stages to a horizon."""
    if criterion == "horizon":
        return Expansion.in_steps(problem)
    return Expansion.endless(problem, average=criterion == "average", for_tables=True)


def over_horizon(policy: TablePolicy, problem: Tables, horizon: int) -> TablePolicy:
    """A table by step, with just the rows that serve the `horizon`."""
    if not policy.by_step:
        return policy
    if policy.horizon and horizon > policy.horizon:
        raise InputError(
            f"This policy was made for {counted(len(policy), 'step')}, and cannot serve {horizon}."
        )
    first = 0 if policy.repeats or problem.has_stages else len(policy) - horizon
    return replace(policy, table=policy.table[np.arange(first, first + horizon) % len(policy)], repeats=False)


def _lifted(policy: TablePolicy, world: Expansion, horizon: int | None) -> TablePolicy:
    if policy.is_stochastic:
        # By the tick, a long action is taken more often than by the decision.
        table = policy.table[world.origin] * (world.original.duration if world.tick else 1)
        table = table / table.sum(axis=1, keepdims=True)
    elif horizon is None and policy.by_step:
        if len(policy) != world.cycle:
            raise InputError(
                f"This policy was made for a cycle of {len(policy)} stages. Use it on such a problem."
            )
        table = policy.table[np.arange(len(world.origin)) * world.cycle // len(world.origin), world.origin]
    else:
        table = (over_horizon(policy, world.original, horizon) if horizon else policy).table[
            ..., world.origin
        ]
    return TablePolicy(table, world.problem.states, policy.actions)


def _over_steps(
    policy: TablePolicy, problem: Tables, horizon: int, terminal_value: ArrayLike | None
) -> tuple[Floats, Floats, float]:
    policy, discount = over_horizon(policy, problem, horizon), problem.discount
    weights = np.empty((0, 0)) if policy.by_step else np.array(policy.probabilities)
    by_step = np.array(policy.table) if policy.by_step else np.empty((0, 0), np.intp)
    later = criteria.final_values(problem, terminal_value)
    value, sizes = np.empty_like(later), [np.abs(later).max()]
    # Runs of steps that share their tables, from the last. The first step is apart, for the sake of `q`.
    runs = [(step, 1) for step in range(horizon - 1, 0, -1)] if problem.has_stages else [(1, horizon - 1)]

    def work(first: int, last: int) -> None:
        def follow(step: int, count: int, values: Floats) -> None:
            arguments = problem.at(step).rows, discount, weights, by_step[step:], count, values
            sizes.append(evaluate_steps(*arguments, np.empty(problem.n_states), first, last))

        for step, count in runs:
            follow(step, count, later)
        value[first:last] = later[first:last]
        follow(0, 1, value)

    in_threads(work, len(value), grain=criteria.thread_grain(problem.at(0).rows, len(value), horizon))
    steps = horizon if discount == 1 else min(horizon, 1 / (1 - discount))
    return value, later, steps * _rounding(weights if weights.size else None, problem.at(0), max(sizes))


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


def _by_chain(
    weights: Floats, problem: Tables, criterion: Criterion, dead_ends: bool
) -> tuple[Floats, Floats, float]:
    from bayesmdp.scoring.table.chain import MarkovChain, within_precision
    from bayesmdp.scoring.table.linear import LinearSystem, identity_minus

    chain = MarkovChain.under(weights, problem)
    with within_precision():
        if criterion == "average":
            gain, bias = chain.gain_and_bias()
            error = chain.gain_error(gain, bias, criteria.step_rounding(problem.rows))
            return gain, bias, error + _rounding(weights, problem, 0)
        if criterion == "discounted":
            value = LinearSystem(identity_minus(chain.moves, problem.discount)).solve(chain.reward)
            steps = 1 / (1 - problem.discount)
        else:
            chain.check_total(problem, dead_ends)
            value = chain.until_recurrent(chain.reward)
            steps = chain.longest_passage
    doomed = chain.doomed if criterion == "total" else np.zeros(len(value), bool)
    residual = np.abs(chain.reward + problem.discount * (chain.moves @ value) - value)[~doomed].max()
    error, value = (
        steps * (residual + _rounding(weights, problem, np.abs(value).max())),
        np.where(doomed, -np.inf, value),
    )
    return value, value, error


def _rounding(weights: Floats | None, problem: Tables, size: float) -> float:
    """The rounding of one step. The rewards that a policy mixes may be much larger than their mean."""
    if weights is not None and weights.max(axis=1).min() < 1:
        size += np.einsum("...sa,sa->...s", np.abs(problem.expected_reward), weights).max()
    return criteria.step_rounding(problem.rows) * size
