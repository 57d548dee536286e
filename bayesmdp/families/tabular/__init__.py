"""An unknown MDP, inferred from a log of its steps."""

from bayesmdp.families.tabular.family import Tabular

__all__ = ["Tabular"]
