"""Decision problems as checked, frozen data."""

from bayesmdp.problems.ensemble import Ensemble
from bayesmdp.problems.mdp import MDP
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.pomdp import POMDP

type Problem = MDP | POMDP

__all__ = ["MDP", "POMDP", "Ensemble", "Measure", "Problem"]
