"""Solving an MDP: check the arguments, pick the solver for the criterion, and label the answer."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.errors import InputError, positive, warn_short, whole_number
from bayesmdp.planning.mdp.discounted import solve_discounted
from bayesmdp.planning.mdp.horizon import solve_horizon
from bayesmdp.planning.mdp.methods import STEPS
from bayesmdp.planning.mdp.run import Answer, Run
from bayesmdp.planning.mdp.solution import MDPSolution
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import MDP
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.criteria import Criterion, checked_criterion, final_values

# Without max_iterations, a solver gives up after reading about this many probabilities.
_DEFAULT_WORK = 5 * 10**10
_METHODS = ("auto", *STEPS)


def solve_mdp(mdp: MDP, **options: Any) -> MDPSolution:
    """The optimal policy and values of an MDP. `Request.of` lists the options."""
    request = Request.of(mdp, **options)
    fields = request.labelled(request.answer())
    fields["policy"] = TablePolicy(fields["policy"], mdp.states, mdp.actions)
    return MDPSolution(**fields)


@dataclass
class Request:
    """What is asked of an MDP, or of each draw of an ensemble."""

    problem: Tables
    criterion: Criterion
    horizon: int | None
    terminal_value: ArrayLike | None
    method: str
    run: Run

    @classmethod
    def of(
        cls,
        problem: Tables,
        *,
        horizon: int | None = None,
        tol: float = 1e-6,
        time_limit: float | None = None,
        method: str = "auto",
        criterion: str | None = None,
        terminal_value: ArrayLike | None = None,
        max_iterations: int | None = None,
    ) -> Request:
        """Check a user's options.

        Args:
            problem: The MDP or ensemble.
            horizon: The number of steps. Without it there is no end, and discount 1 means the total reward.
            tol: The most by which a value may miss the optimum.
            time_limit: Seconds after which to stop, with a larger error.
            method: "auto", "value_iteration", "q_value_iteration", "policy_iteration" or
                "modified_policy_iteration". With a horizon, all of them are backward induction.
            criterion: "average" for the long-run reward per step, which ignores the discount.
            terminal_value: `[s]`, what each state is worth at the horizon.
            max_iterations: Iterations after which to stop, with a larger error.
        """
        chosen = checked_criterion(problem, criterion, horizon, terminal_value)
        if method not in _METHODS:
            raise InputError(
                f"There is no method {method!r} for MDPs. The methods are {', '.join(_METHODS)}."
            )
        run = Run(
            positive("tol", tol),
            max(1000, min(200_000, _DEFAULT_WORK // len(problem.rows.chances)))
            if max_iterations is None
            else whole_number("max_iterations", max_iterations),
            math.inf if time_limit is None else positive("time_limit", time_limit),
            keeps_iterates=method != "auto",
        )
        return cls(problem, chosen, horizon and int(horizon), terminal_value, method, run)

    def answer(self) -> Answer:
        problem, run = self.problem, self.run
        if self.horizon is not None:
            final = final_values(problem, self.terminal_value)
            return solve_horizon(problem.rows, problem.discount, self.horizon, final, run)
        if self.criterion == "discounted":
            return solve_discounted(problem.rows, problem.discount, self.method, run)
        from bayesmdp.planning.mdp.undiscounted import solve_undiscounted

        return solve_undiscounted(problem, self.criterion, self.method, run)

    def labelled(self, answer: Answer) -> dict[str, Any]:
        """The fields of the solution. One that misses its tolerance comes with a warning."""
        if not answer.error <= self.run.tol:
            _warn(answer.error, self.run)
        shape = self.problem.initial.shape
        return {
            "value": answer.value.reshape(shape),
            "continuation": answer.continuation.reshape(shape),
            "policy": answer.actions.reshape(shape if self.horizon is None else (*shape[:-1], -1, shape[-1])),
            "error": float(answer.error),
            "problem": self.problem,
            "criterion": self.criterion,
            "horizon": self.horizon,
            "method": self.method,
            "run": self.run,
        }


def _warn(error: float, run: Run) -> None:
    if run.is_late:
        cause = "the time limit was reached"
    elif run.is_over:
        cause = f"{run.iterations:,} iterations were not enough"
    else:
        cause = "rounding allows no better for values of this size over this many steps"
    warn_short(f"The values are within {error:.2g} of the optimum, and not tol={run.tol:g}: {cause}.")
