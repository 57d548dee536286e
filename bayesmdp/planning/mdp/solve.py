"""Solving an MDP: check the arguments, pick the solver for the criterion, and label the answer."""

from __future__ import annotations

import math
import time
import warnings
from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.errors import ConvergenceWarning, InputError, positive, whole_number
from bayesmdp.planning.mdp.discounted import solve_discounted
from bayesmdp.planning.mdp.horizon import solve_horizon
from bayesmdp.planning.mdp.methods import STEPS
from bayesmdp.planning.mdp.run import Run
from bayesmdp.planning.mdp.solution import MDPSolution
from bayesmdp.policies.table import TablePolicy
from bayesmdp.policies.table.criteria import checked_criterion, final_values
from bayesmdp.problems import MDP
from bayesmdp.problems.tables import Tables

# Without max_iterations, a solver gives up after reading about this many probabilities.
_DEFAULT_WORK = 5 * 10**10


def solve_mdp(mdp: MDP, **options: Any) -> MDPSolution:
    """The optimal policy and values of an MDP. `optimum` lists the options."""
    fields = optimum(mdp, **options)
    fields["policy"] = TablePolicy(fields["policy"], mdp.states, mdp.actions)
    return MDPSolution(**fields)


def optimum(
    problem: Tables,
    *,
    horizon: int | None = None,
    tol: float = 1e-6,
    time_limit: float | None = None,
    method: str = "auto",
    criterion: str | None = None,
    terminal_value: ArrayLike | None = None,
    max_iterations: int | None = None,
) -> dict[str, Any]:
    """The fields of the solution of an MDP, or of each draw of an ensemble.

    Args:
        problem: The MDP or ensemble.
        horizon: The number of steps. Without it there is no end, and discount 1 means the total reward.
        tol: The most by which a value may miss the optimum.
        time_limit: Seconds after which to stop, with a larger error.
        method: "auto", "value_iteration", "q_value_iteration", "policy_iteration" or
            "modified_policy_iteration". With a horizon, all of them are backward induction.
        criterion: "average" for the long-run reward per step, which ignores the discount.
        terminal_value: `[s]`, what each state is worth at the horizon.
        max_iterations: Iterations after which a named method stops, with a larger error.
    """
    chosen = checked_criterion(problem, criterion, horizon, terminal_value)
    if method != "auto" and method not in list(STEPS):
        raise InputError(f"There is no method {method!r} for MDPs. The methods are auto, {', '.join(STEPS)}.")
    rows = problem.rows
    run = Run(
        positive("tol", tol),
        max(1000, min(200_000, _DEFAULT_WORK // len(rows.chances)))
        if max_iterations is None
        else whole_number("max_iterations", max_iterations),
        math.inf if time_limit is None else time.perf_counter() + positive("time_limit", time_limit),
        keeps_iterates=method != "auto",
    )
    shape = problem.initial.shape
    if horizon is not None:
        answer = solve_horizon(
            rows, problem.discount, int(horizon), final_values(problem, terminal_value), run
        )
    elif chosen == "discounted":
        answer = solve_discounted(rows, problem.discount, method, run)
    else:
        from bayesmdp.planning.mdp.undiscounted import solve_undiscounted

        answer = solve_undiscounted(problem, chosen, method, run)
    if not answer.error <= tol:
        _warn(answer.error, run)
    return {
        "value": answer.value.reshape(shape),
        "continuation": answer.continuation.reshape(shape),
        "policy": answer.actions.reshape(shape if horizon is None else (*shape[:-1], -1, shape[-1])),
        "error": float(answer.error),
        "problem": problem,
        "criterion": chosen,
        "horizon": horizon,
        "method": method,
        "run": run,
    }


def _warn(error: float, run: Run) -> None:
    if run.is_late:
        cause = "the time limit was reached"
    elif run.is_over:
        cause = f"{run.iterations:,} iterations were not enough"
    else:
        cause = "rounding allows no better for values of this size over this many steps"
    message = f"The values are within {error:.2g} of the optimum, and not tol={run.tol:g}: {cause}."
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
