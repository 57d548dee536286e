"""`solve` and `solve_each` pick the solver for the kind of problem, and import no other."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, overload

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed
from bayesmdp.problems import MDP, POMDP, Ensemble

if TYPE_CHECKING:
    from bayesmdp.planning.mdp.solution import MDPSolution
    from bayesmdp.planning.pomdp.solution import POMDPSolution

_OPTIONS = {
    "an MDP": ("method", "criterion", "terminal_value", "max_iterations"),
    "a POMDP": ("method", "effort", "memory_limit"),
    "an ensemble of MDPs": ("policy", "criterion", "terminal_value", "representatives"),
    "an ensemble of POMDPs": ("representatives", "effort", "memory_limit"),
    "each POMDP": ("effort", "memory_limit"),
}


@overload
def solve(problem: MDP, **options: Any) -> MDPSolution: ...
@overload
def solve(problem: POMDP, **options: Any) -> POMDPSolution: ...
@overload
def solve(problem: MDP | POMDP | Ensemble, **options: Any) -> Any: ...
def solve(
    problem: MDP | POMDP | Ensemble,
    *,
    horizon: int | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    seed: Seed = None,
    **options: Any,
) -> Any:
    """The best policy, with bounds that hold whenever the solver stops.

    Args:
        problem: An MDP, a POMDP, or an ensemble, for which one policy serves all the draws.
        horizon: The number of steps. By default there is no end.
        tol: The absolute error to aim for: by default 1e-6 for an MDP, and 1e-3 for a POMDP.
        time_limit: Seconds after which to stop. Without it, a solve ends on work done, and so repeats exactly.
        seed: For the solvers that search at random. By default a fixed one.
        options: For an MDP: `method`, `criterion`, `terminal_value` and `max_iterations`. For a POMDP: `method`,
            `effort` and `memory_limit`. For an ensemble also `representatives`, and for one of MDPs `policy="fixed"`.

    Returns:
        For an MDP: `policy`, `value[s]`, `q[s, a]`, `error` and `converged`. For the others: `policy`, `lower`,
            `upper` and `converged`, at the initial belief.
    """
    solver: Callable[..., Any]
    if isinstance(problem, MDP):
        from bayesmdp.planning.mdp.solve import solve_mdp as solver

        kind, seed = "an MDP", None
    elif isinstance(problem, POMDP):
        from bayesmdp.planning.pomdp.solve import solve_pomdp as solver

        kind = "a POMDP"
    elif not isinstance(problem, Ensemble):
        raise InputError(f"solve needs an MDP, a POMDP or an Ensemble, not a {type(problem).__name__}.")
    elif problem.observation is None:
        from bayesmdp.planning.posterior.mdp import solve_mdp_ensemble as solver

        kind = "an ensemble of MDPs"
    else:
        from bayesmdp.planning.posterior.pomdp import solve_pomdp_ensemble as solver

        kind = "an ensemble of POMDPs"
    _check_options(options, kind)
    return _call(solver, problem, horizon=horizon, tol=tol, time_limit=time_limit, seed=seed, **options)


def solve_each(
    ensemble: Ensemble,
    *,
    horizon: int | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    seed: Seed = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """Every draw's own optimum, as if its parameters were known: `value[draw, ...]`, `error` and `converged`.

    The arguments are those of `solve`. The draws share this machine's cores, or the workers of `executor`.
    """
    solver: Callable[..., Any]
    if not isinstance(ensemble, Ensemble):
        raise InputError("solve_each needs an Ensemble. For one problem, use solve.")
    if ensemble.observation is None:
        from bayesmdp.planning.mdp.each import solve_each_mdp as solver

        kind, seed = "an MDP", None
    else:
        from bayesmdp.planning.pomdp.each import solve_each_pomdp as solver

        kind = "each POMDP"
    _check_options(options, kind)
    return _call(
        solver,
        ensemble,
        horizon=horizon,
        tol=tol,
        time_limit=time_limit,
        seed=seed,
        executor=executor,
        **options,
    )


def _call(solver: Callable[..., Any], problem: MDP | POMDP | Ensemble, **options: Any) -> Any:
    """Leave None to the solver's own default."""
    return solver(problem, **{name: value for name, value in options.items() if value is not None})


def _check_options(options: Mapping[str, Any], kind: str) -> None:
    if unknown := [name for name in options if name not in _OPTIONS[kind] and options[name] is not None]:
        raise InputError(f"Solving {kind} has no option {unknown[0]!r}. It has {in_words(_OPTIONS[kind])}.")
