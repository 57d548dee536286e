"""The result of solving an MDP, or each MDP of an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted, show
from bayesmdp.planning.mdp.attempt import Attempt
from bayesmdp.policies.table import TablePolicy
from bayesmdp.scoring.table.value import TableValue

if TYPE_CHECKING:
    import pandas as pd

_STATES_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Optimum(TableValue):
    method: str
    attempt: Attempt

    @property
    def converged(self) -> bool:
        """Whether `error` is within the tolerance that was asked for."""
        return self.error <= self.attempt.promised

    @property
    def iterations(self) -> int:
        return self.attempt.iterations

    def _headline(self) -> str:
        short = "" if self.converged else f" This stopped short of tol={self.attempt.promised:g}."
        return f"The best expected {self._subject()}, to within {self.error:.2g}.{short}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDPSolution(_Optimum):
    """An optimal policy of an MDP, with its values.

    Attributes:
        policy: The action for each state, or for each step and state. Ties go to the first action.
        value: `[s]`, the best expected return, or the long-run reward per unit of time under the average criterion.
            For stages that repeat with no end it is `[stage, s]`.
        q: `[s, a]`, the value of taking `a` first. It is -inf where `a` is not available.
        initial_value: `value` averaged over the first state. Under the average criterion it is also `gain`.
        error: A bound on the distance of every entry of `value` from the optimum, however the solver stopped.
        continuation: `[s]`, what a state is worth after the first step. Under the average criterion it is `bias`.
        problem: The MDP.
        criterion: "discounted", "total", "average" or "horizon".
        horizon: The number of steps, or None.
        method: The method that was asked for.
        attempt: The solver's limits, and what it did within them.
    """

    policy: TablePolicy

    @property
    def history(self) -> pd.DataFrame:
        """For each iteration: the greatest change in a value, the error bound, and how many actions changed.

        A solve that runs inside one kernel, as small and finite-horizon ones do by default, has only its last.
        """
        import pandas as pd

        lines = self.attempt.history or [(np.nan, self.error, 0)]
        index = pd.RangeIndex(self.iterations - len(lines) + 1, self.iterations + 1, name="iteration")
        return pd.DataFrame(lines, index, ["change", "error", "policy_changes"])

    @property
    def iterates(self) -> Floats:
        """`[iteration, s]` for a named method, or `[iteration, s, a]` for Q-value iteration: the first million."""
        return np.array(self.attempt.iterates)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each state: its value and its action, at the first step if there is a horizon."""
        return super().table.assign(action=list(self.policy.to_dict().values()))

    def _blocks(self) -> Sequence[Block]:
        actions = self.policy.at(0).table
        lines = {
            str(state): f"{show(float(value)):>9}  action {self.problem.actions[action]}"
            for state, value, action in zip(
                self.problem.states[:_STATES_SHOWN], self.first_values, actions, strict=False
            )
        }
        hidden = len(actions) - len(lines)
        return [
            self._headline(),
            lines,
            *[f"and {counted(hidden, 'more state')}, all in .table."] * (hidden > 0),
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDPSolutions(_Optimum):
    """Every draw's own optimum: `value[draw, s]`, `q[draw, s, a]`, and one `error` that holds for all.

    Attributes:
        policy: `[draw, s]`, or `[draw, t, s]` with a horizon: each draw's best actions.
    """

    policy: Ints

    @property
    def action_shares(self) -> Floats:
        """`[s, a]`: the share of draws in which the action is the best, at the first step."""
        first = self.policy[:, 0] if self.policy.ndim == 3 else self.policy
        return np.tensordot(self.problem.weights, first[..., None] == np.arange(self.problem.n_actions), 1)

    def _blocks(self) -> Sequence[Block]:
        shares = self.action_shares
        usual = [self.problem.actions[action] for action in shares.argmax(axis=1)]
        return [self._headline(), self.table.assign(action=usual, share=shares.max(axis=1))]
