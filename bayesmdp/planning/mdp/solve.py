"""Solving an MDP: check the arguments, pick the solver for the criterion, and label the answer."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.errors import InputError, positive, warn_short, whole_number
from bayesmdp.planning.mdp.attempt import Answer, Attempt
from bayesmdp.planning.mdp.discounted import solve_discounted
from bayesmdp.planning.mdp.horizon import solve_horizon
from bayesmdp.planning.mdp.methods import STEPS
from bayesmdp.planning.mdp.solution import MDPSolution
from bayesmdp.planning.tolerance import tolerance
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import MDP
from bayesmdp.problems.expansions import Expansion
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.criteria import Criterion, checked_criterion, final_values
from bayesmdp.scoring.table.value import expansion_for

# Without max_iterations, a solver gives up after reading about this many probabilities.
_DEFAULT_WORK = 5 * 10**10
_USUAL_TOL = 1e-6
_METHODS = ("auto", *STEPS)


def solve_mdp(mdp: MDP, **options: Any) -> MDPSolution:
    """The optimal policy and values of an MDP. `Request.of` lists the options."""
    request = Request.of(mdp, **options)
    fields, world = request.labelled(request.answer()), request.world
    fields["policy"] = TablePolicy(fields["policy"], mdp.states, mdp.actions, bool(world.cycle))
    return MDPSolution(**fields).folded(world)


@dataclass
class Request:
    """What is asked of an MDP, or of each draw of an ensemble. `problem` is the one that `world` makes of it."""

    world: Expansion
    problem: Tables
    criterion: Criterion
    horizon: int | None
    terminal_value: ArrayLike | None
    method: str
    attempt: Attempt

    @classmethod
    def of(
        cls,
        problem: Tables,
        *,
        horizon: int | None = None,
        tol: float | None = None,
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
            tol: The most by which a value may miss the optimum. By default half a millionth of the rewards' range.
            time_limit: Seconds after which to stop, with a larger error.
            method: "auto", "value_iteration", "q_value_iteration", "policy_iteration" or
                "modified_policy_iteration". With a horizon, all of them are backward induction.
            criterion: "average" for the long-run reward per step, which ignores the discount.
            terminal_value: `[s]`, what each state is worth at the horizon.
            max_iterations: Iterations after which to stop, with a larger error.
        """
        horizon = problem.steps_of(horizon)
        chosen = checked_criterion(problem, criterion, horizon, terminal_value)
        promised, aim = tolerance(None if tol is None else positive("tol", tol), _USUAL_TOL, problem)
        if (world := expansion_for(problem, chosen)).problem is not problem and terminal_value is not None:
            terminal_value = world.final(final_values(problem, terminal_value)).reshape(
                world.problem.initial.shape
            )
        if method not in _METHODS:
            raise InputError(
                f"There is no method {method!r} for MDPs. The methods are {', '.join(_METHODS)}."
            )
        attempt = Attempt(
            aim,
            max(1000, min(200_000, _DEFAULT_WORK // len(world.problem.at(0).rows.chances)))
            if max_iterations is None
            else whole_number("max_iterations", max_iterations),
            math.inf if time_limit is None else positive("time_limit", time_limit),
            keeps_iterates=method != "auto",
            promised=promised,
        )
        return cls(world, world.problem, chosen, horizon and int(horizon), terminal_value, method, attempt)

    def answer(self) -> Answer:
        problem, attempt = self.problem, self.attempt
        if self.horizon is not None:
            final = final_values(problem, self.terminal_value)
            return solve_horizon(problem, self.horizon, final, attempt)
        if self.criterion == "discounted":
            return solve_discounted(problem.rows, problem.discount, self.method, attempt)
        from bayesmdp.planning.mdp.undiscounted import solve_undiscounted

        return solve_undiscounted(problem, self.criterion, self.method, attempt)

    def labelled(self, answer: Answer) -> dict[str, Any]:
        """The fields of the solution. One that misses its tolerance comes with a warning."""
        if not answer.error <= self.attempt.promised:
            _warn(answer.error, self.attempt)
        shape = self.problem.initial.shape
        actions = answer.actions.reshape(shape if self.horizon is None else (*shape[:-1], -1, shape[-1]))
        return {
            "value": answer.value.reshape(shape),
            "continuation": answer.continuation.reshape(shape),
            "policy": actions if self.problem is self.world.original else self.world.folded(actions),
            "error": float(answer.error),
            "problem": self.problem,
            "criterion": self.criterion,
            "horizon": self.horizon,
            "method": self.method,
            "attempt": self.attempt,
        }


def _warn(error: float, attempt: Attempt) -> None:
    if attempt.is_late or attempt.gave_way:
        cause = "the time limit was reached"
    elif attempt.is_over:
        cause = f"{attempt.iterations:,} iterations were not enough"
    else:
        cause = "rounding allows no better for values of this size over this many steps"
    warn_short(
        f"The values are within {error:.2g} of the optimum, and not tol={attempt.promised:g}: {cause}."
    )
