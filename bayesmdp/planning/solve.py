"""`solve` and `solve_each` pick the solver for the kind of problem, and import no other."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed
from bayesmdp.policies.binding import MOST_STEPS
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.problems.restating import ending_with
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.criteria import final_values

_SHARED_OPTIONS = ("horizon", "tol", "time_limit", "seed", "terminal_value")
_OPTIONS = {
    "an MDP": ("method", "criterion", "max_iterations"),
    "a POMDP": ("method", "effort", "memory_limit"),
    "an ensemble of MDPs": ("policy", "criterion", "representatives"),
    "an ensemble of POMDPs": ("representatives", "effort", "memory_limit"),
    "each POMDP": ("effort", "memory_limit"),
}


def solve(
    problem: Problem | Ensemble,
    *,
    horizon: int | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    seed: Seed = None,
    limits: Mapping[str, float] | None = None,
    terminal_value: ArrayLike | None = None,
    method: str | None = None,
    criterion: str | None = None,
    max_iterations: int | None = None,
    effort: float | None = None,
    memory_limit: float | None = None,
    representatives: int | None = None,
    policy: str | None = None,
) -> Any:
    """The best policy, with bounds that hold whenever the solver stops.

    Args:
        problem: An MDP, a POMDP, `Stages`, or an ensemble, for which one policy serves all the draws.
        horizon: The number of steps, or with durations the time. By default that of the stages, or else no end.
        tol: The absolute error to reach. By default 5e-7 of the rewards' range for an MDP, and 5e-4 for a POMDP.
        time_limit: Seconds after which to stop. Without it, a solve ends on work done, and so repeats exactly.
        seed: For the solvers that search at random. By default a fixed one.
        limits: The most that the policy may have of the problem's measures, such as `{"cost": 5}`.
        terminal_value: `[s]`, paid at the horizon. By default nothing.
        method: By default "auto". For an MDP also "value_iteration", "q_value_iteration", "policy_iteration" and
            "modified_policy_iteration". For a POMDP also "search", "exact" and "qmdp".
        criterion: For MDPs, "average" gives the long-run reward per unit of time.
        max_iterations: For an MDP: the iterations after which to stop.
        effort: For POMDPs: a factor on the limit on work, which is some five seconds' worth.
        memory_limit: For POMDPs: in bytes, by default 2e9.
        representatives: For an ensemble: how many groups of similar draws the policy tells apart, by default 16.
        policy: For an ensemble of MDPs: "fixed" for a table, "learning", or by default the "best" of the two.

    Returns:
        For an MDP: `policy`, `value[s]`, `q[s, a]`, `error` and `converged`. For the others: `policy`, `lower`,
            `upper` and `converged`, at the start. With limits also the policy's `measures`, and their `prices`.

    Examples:
        >>> fishing = bm.Measure([[0, 1]])
        >>> mdp = bm.MDP([[[1.0], [1.0]]], [[0, 5]], actions=["rest", "fish"], measures={"days": fishing})
        >>> solution = bm.solve(mdp, horizon=10, limits={"days": 4})
        >>> round(solution.value, 6), round(solution.prices["days"], 6)
        (20.0, 5.0)
    """
    options = {name: value for name, value in locals().items() if value is not None and name != "problem"}
    solver: Callable[..., Any]
    if not isinstance(problem, Tables):
        raise InputError(f"solve needs an MDP, a POMDP or an Ensemble, not a {type(problem).__name__}.")
    if isinstance(problem, Ensemble) and problem.observations is None:
        from bayesmdp.planning.posterior.mdp import solve_mdp_ensemble as solver

        kind = "an ensemble of MDPs"
    elif isinstance(problem, Ensemble):
        from bayesmdp.planning.posterior.pomdp import solve_pomdp_ensemble as solver

        kind = "an ensemble of POMDPs"
    elif problem.observations is None:
        from bayesmdp.planning.mdp.solve import solve_mdp as solver

        kind = "an MDP"
    else:
        from bayesmdp.planning.pomdp.solve import solve_pomdp as solver

        kind = "a POMDP"
    options.pop("limits", None)
    problem = _prepared(problem, options, kind, in_rewards=bool(limits))
    if not limits:
        return solver(problem, **options)
    from bayesmdp.planning.limits.solve import solve_within_limits

    return solve_within_limits(solver, problem, limits, **options)


def solve_each(
    ensemble: Ensemble,
    *,
    horizon: int | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    seed: Seed = None,
    limits: Mapping[str, float] | None = None,
    terminal_value: ArrayLike | None = None,
    method: str | None = None,
    criterion: str | None = None,
    max_iterations: int | None = None,
    effort: float | None = None,
    memory_limit: float | None = None,
    executor: Executor | None = None,
) -> Any:
    """Every draw's own optimum, as if its parameters were known.

    Args:
        ensemble: The draws.
        horizon: The number of steps, or with durations the time. By default that of the stages, or else no end.
        tol: The absolute error to reach in each draw. By default as for `solve`.
        time_limit: Seconds for all the draws, or with limits for each. By default a solve ends on work done.
        seed: For the solvers that search at random. By default a fixed one.
        limits: The most of each named measure. Each draw must keep them by itself. By default none.
        terminal_value: `[s]` or `[draw, s]`, paid at the horizon. By default nothing.
        method: For MDPs, as for `solve`. By default "auto".
        criterion: For MDPs, "average" gives the long-run reward per unit of time.
        max_iterations: For MDPs: the iterations after which to stop. By default at least 1,000.
        effort: For POMDPs: a factor on the limit on work, which is 7 ms for a draw and at least 1.5 s in all.
        memory_limit: For POMDPs: in bytes, by default 2e9.
        executor: Where to solve the draws. By default on this machine's cores.

    Returns:
        For MDPs: `value[draw, s]`, `policy[draw, s]`, `action_shares[s, a]`, `error` and `converged`. For POMDPs:
            `lower[draw]`, `upper[draw]` and `converged`. With limits, a list of each draw's `LimitedSolution`.
    """
    options = {
        k: v for k, v in locals().items() if v is not None and k not in ("ensemble", "limits", "executor")
    }
    solver: Callable[..., Any]
    if not isinstance(ensemble, Ensemble):
        raise InputError("solve_each needs an Ensemble. For one problem, use solve.")
    if limits:
        work = partial(solve, limits=limits, **options)
        return run_jobs(work, ensemble, executor=executor, label="Solving draws")
    if ensemble.observations is None:
        from bayesmdp.planning.mdp.each import solve_each_mdp as solver
    else:
        from bayesmdp.planning.pomdp.each import solve_each_pomdp as solver
    ensemble = _prepared(ensemble, options, "each POMDP" if ensemble.observations else "an MDP")
    return solver(ensemble, executor=executor, **options)


def _prepared(problem: Any, options: dict[str, Any], kind: str, in_rewards: bool = False) -> Any:
    """Check `options`, and take out those that the solver lacks. A terminal value may move `in_rewards`."""
    if unknown := [name for name in options if name not in (*_SHARED_OPTIONS, *_OPTIONS[kind])]:
        raise InputError(f"Solving {kind} has no option {unknown[0]!r}. It has {in_words(_OPTIONS[kind])}.")
    if kind == "an MDP":
        options.pop("seed", None)
    if "terminal_value" not in options or not (in_rewards or problem.observations):
        return problem
    if (horizon := problem.steps_of(options.get("horizon"))) is None:
        raise InputError("terminal_value is paid at the horizon, so it needs a horizon.")
    final = final_values(problem, options.pop("terminal_value"))
    return ending_with(problem, whole_number("horizon", horizon, most=MOST_STEPS), final)
