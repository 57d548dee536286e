"""Decision problems as checked, frozen data."""

from bayesmdp.problems.ensemble import Ensemble, Problem
from bayesmdp.problems.mdp import MDP
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.pomdp import POMDP
from bayesmdp.problems.stages import Stages

__all__ = ["MDP", "POMDP", "Ensemble", "Measure", "Problem", "Stages"]
