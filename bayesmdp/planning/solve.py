"""`solve` and `solve_each`: pick the solver for the kind of problem."""

from typing import Any

from bayesmdp.core.errors import InputError
from bayesmdp.problems import MDP, POMDP, Ensemble


def solve(problem: MDP | POMDP | Ensemble, **options: Any) -> Any:
    if isinstance(problem, MDP):
        from bayesmdp.planning.mdp.solve import solve_mdp

        return solve_mdp(problem, **options)
    if isinstance(problem, POMDP):
        from bayesmdp.planning.pomdp.solve import solve_pomdp

        return solve_pomdp(problem, **options)
    if not isinstance(problem, Ensemble):
        raise InputError("solve needs an MDP, a POMDP or an Ensemble.")
    if problem.observation is None:
        from bayesmdp.planning.posterior.mdp import solve_mdp_ensemble

        return solve_mdp_ensemble(problem, **options)
    from bayesmdp.planning.posterior.pomdp import solve_pomdp_ensemble

    return solve_pomdp_ensemble(problem, **options)


def solve_each(ensemble: Ensemble, **options: Any) -> Any:
    if ensemble.observation is None:
        from bayesmdp.planning.mdp.each import solve_each_mdp

        return solve_each_mdp(ensemble, **options)
    from bayesmdp.planning.pomdp.each import solve_each_pomdp

    return solve_each_pomdp(ensemble, **options)
