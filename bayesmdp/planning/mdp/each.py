"""Solving every MDP of an ensemble for itself."""

from typing import Any

from bayesmdp.planning.mdp.solution import MDPSolutions
from bayesmdp.planning.mdp.solve import optimum
from bayesmdp.problems import Ensemble


def solve_each_mdp(ensemble: Ensemble, **options: Any) -> MDPSolutions:
    """Each draw's own optimum, in one threaded call. `optimum` lists the options."""
    return MDPSolutions(**optimum(ensemble, **options))
