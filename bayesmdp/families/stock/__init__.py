"""A fish stock: from yearly catches and abundance indices to harvest rules."""

from bayesmdp.families.stock.family import Stock
from bayesmdp.families.stock.projections import kobe_matrix, project
from bayesmdp.families.stock.retrospectives import Retrospective, retrospective
from bayesmdp.families.stock.rules import ConstantCatch, Escapement, HarvestRate, HarvestRule, HockeyStick
from bayesmdp.families.stock.status import kobe, trajectory

__all__ = [
    "ConstantCatch",
    "Escapement",
    "HarvestRate",
    "HarvestRule",
    "HockeyStick",
    "Retrospective",
    "Stock",
    "kobe",
    "kobe_matrix",
    "project",
    "retrospective",
    "trajectory",
]
