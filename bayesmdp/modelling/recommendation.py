"""The policies that were compared, and the one to follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.modelling.fit import Parameters
from bayesmdp.policies.policy import Policy

OPTIMAL = "optimal"
MEAN_PLAN = "plan for the mean"


@dataclass(frozen=True)
class Recommendation:
    """Policies that were chosen on half of the draws, and scored on the others.

    Attributes:
        comparison: Their scores. Gains are measured from the first policy, the baseline.
        name: The one to follow.
        held_out: The draws behind `comparison`.
        gap: How far the policy `OPTIMAL` may fall short of the best that its solver sought.
        keeps_limits: False if no policy keeps the decision's limits, and this one only comes nearest.
        precautionary: Whether it is the careful course, and so stands even where the model is in doubt.
        rules: Those of the policies that were written as rules, as they were written.
    """

    comparison: Comparison
    name: str
    held_out: Parameters
    gap: float = 0.0
    keeps_limits: bool = True
    precautionary: bool = False
    rules: Mapping[str, Policy] = field(default_factory=dict)

    @property
    def policies(self) -> Mapping[str, Policy]:
        return self.comparison.policies

    @property
    def policy(self) -> Policy:
        return self.policies[self.name]

    @property
    def rule(self) -> Policy:
        """`policy`, as it was written."""
        return self.rules.get(self.name, self.policy)

    @property
    def baseline(self) -> str:
        return next(iter(self.policies))
