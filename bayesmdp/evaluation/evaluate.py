"""`evaluate`: what one policy is expected to earn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed
from bayesmdp.evaluation.scores import checked_question, score_bound
from bayesmdp.policies.binding import bound_policy, default_model, steps_served
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.problems.restating import ending_with
from bayesmdp.scoring.table.criteria import final_values
from bayesmdp.scoring.table.value import TableValue, table_value


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Displayed):
    """What a policy earns from the start. For an ensemble, each number is an array `[draw]`.

    Attributes:
        value: The expected return, or under the average criterion the long-run reward per step.
        error: How far `value`, or its mean over the draws, may lie from the truth.
        method: "exact", "merged beliefs" or "simulation".
        trip_sd: The standard deviation of a single trip's return. None for trips with no end and little discount.
        measures: The expectation of each of the problem's measures, where trips have a horizon.
        weights: Those of the draws.
    """

    value: Any
    error: float
    method: str
    trip_sd: Any
    measures: Mapping[str, Any]
    weights: Floats

    def _blocks(self) -> Sequence[Block]:
        mean = self.weights @ np.ravel(self.value)
        heading = f"The policy's value is {mean:.6g}, to within {self.error:.2g} ({self.method})."
        details: dict[str, object] = {
            name: self.weights @ np.ravel(values) for name, values in self.measures.items()
        }
        if np.ndim(self.value):
            details[f"90% of {counted(len(self.value), 'draw')}"] = "{:.4g} to {:.4g}".format(
                *interval(self.value, weights=self.weights)
            )
        elif self.trip_sd is not None:
            details["sd of one trip"] = self.trip_sd
        return [heading, details] if details else [heading]


def evaluate(
    policy: Any,
    problem: Problem | Ensemble,
    horizon: int | None = None,
    *,
    criterion: str | None = None,
    terminal_value: ArrayLike | None = None,
    tol: float | None = None,
    seed: Seed = 0,
) -> Evaluation | TableValue:
    """The expected return of `policy`, at the problem's discount.

    Args:
        policy: A solver's policy or solution, a rule, a `Controller`, or a function of the belief. For an MDP,
            also a table in any form, or a function of the state.
        problem: An MDP, a POMDP or an ensemble. A rule with no model filters with it, or with the ensemble's mean.
        horizon: The number of steps. By default those that the policy was planned for, or else no end.
        criterion: "average" for the long-run reward per step.
        terminal_value: `[s]`, paid at the horizon. By default nothing.
        tol: The error allowed where beliefs are merged or trips simulated. By default at most 0.1% of the return.
        seed: For a policy that has to be simulated, 0 by default.

    Returns:
        For a table in an MDP, its exact `value` and `q` in each state. Otherwise an `Evaluation`.
    """
    policy = bound_policy(policy, default_model(problem))
    if isinstance(policy, TablePolicy):
        return table_value(
            policy, problem, horizon=horizon, criterion=criterion, terminal_value=terminal_value
        )
    if terminal_value is not None:
        if (horizon := steps_served([policy], horizon, problem)) is None:
            raise InputError("terminal_value is paid at the horizon, so it needs a horizon.")
        problem = ending_with(problem, horizon, final_values(problem, terminal_value))
    [scores] = score_bound(
        [policy], problem, checked_question([policy], problem, horizon, criterion), tol, seed
    )

    def shaped(values: np.ndarray) -> Any:
        return values if isinstance(problem, Ensemble) else float(values[0])

    trip_sd = None if scores.variance is None else shaped(np.sqrt(scores.variance))
    measures = {name: shaped(values) for name, values in scores.measures.items()}
    return Evaluation(shaped(scores.returns), scores.error, scores.method, trip_sd, measures, problem.weights)
