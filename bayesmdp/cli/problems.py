"""The command that solves a problem file."""

from pathlib import Path
from typing import Any

from bayesmdp.cli import options
from bayesmdp.cli.options import check_new_file
from bayesmdp.cli.output import print_blocks, print_json, warn


def solve(
    file: Path,
    /,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    method: str | None = None,
    criterion: str | None = None,
    memory_limit: float | None = None,
    out: list[Path] | None = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    json: options.Json = False,
) -> None:
    """Solve a .pomdp or .mdp file. Ctrl-C keeps the best so far.

    Args:
        file: The problem.
        horizon: The number of steps. By default there is no end.
        discount: In place of the file's, or where it states none.
        tol: The widest gap to leave between the bounds.
        time_limit: Seconds after which to stop.
        method: For a POMDP: search, exact or qmdp. For an MDP, such as policy_iteration.
        criterion: For an MDP, 'average' asks for the long-run reward per step.
        memory_limit: For a POMDP, the most bytes that the search may hold.
        out: A file for the policy: .alpha, .pg, or else what `load_policy` reads. Repeatable.
    """
    import bayesmdp as bm

    for path in out or ():
        check_new_file(path, overwrite)
    problem = bm.read_problem(file, discount=discount)
    given: dict[str, Any] = {"method": method, "criterion": criterion, "memory_limit": memory_limit}
    given = {name: value for name, value in given.items() if value is not None}
    solution = bm.solve(problem, horizon=horizon, tol=tol, time_limit=time_limit, seed=seed, **given)
    if json:
        print_json(_as_dict(problem, solution))
    else:
        print_blocks([*problem._blocks(), *solution._blocks()])
    for path in out or ():
        solution.policy.save(path)
        warn(f"Wrote {path}")


def _as_dict(problem: Any, solution: Any) -> dict[str, Any]:
    sizes = {"states": problem.n_states, "actions": problem.n_actions, "discount": problem.discount}
    if problem.observation is None:
        fields = {name: getattr(solution, name) for name in ("value", "initial_value", "error")}
        fields["policy"] = solution.policy.table
    else:
        sizes["observations"] = problem.n_observations
        fields = {name: getattr(solution, name) for name in ("lower", "upper", "gap", "stopped")}
    return {"problem": sizes, **fields, "converged": solution.converged}
