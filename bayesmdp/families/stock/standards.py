"""The standards that advice must meet, and the measures of a policy's futures."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.families.stock.futures import Futures, World
from bayesmdp.families.stock.rules import Assessment

_GREEN_YEARS = 5
# A catch under this share of MSY counts as a closure.
_CLOSED = 0.01


@dataclass(frozen=True, eq=False)
class Standards:
    """Years count from 0, the first whose catch is advised."""

    world: World
    assessment: Assessment

    @cached_property
    def grace(self) -> float:
        """Twice the time that a closure needs to bring the yearly risk within bounds, up to the last reported year.

        It is not rounded, so that the advice does not jump when the posterior moves a little.
        """
        decision = self.world.decision
        excess = self.world.below_limit(self.world.under_catch(0)).mean(axis=1) - decision.most_yearly_risk
        if not (year := int(np.argmax(excess <= 0))):
            needed = math.inf if excess[0] > 0 else 0.0
        else:
            needed = year + excess[year] / (excess[year - 1] - excess[year])
        return max(min(2 * needed, decision.horizon - 1), 1)

    @property
    def deadline(self) -> int:
        """The first year in which the yearly risk must be within bounds."""
        return math.ceil(self.grace)

    def measures(self, futures: Futures) -> dict[str, Floats]:
        """`[future]` for each."""
        below, quota = self.world.below_limit(futures), futures.quota
        worst = self.deadline + below[self.deadline :].mean(axis=1).argmax()
        return {
            "yield": futures.catch.mean(axis=0),
            "risk": below[1:].any(axis=0),
            "catch_change": np.abs(np.diff(quota, axis=0)).sum(axis=0) / max(len(quota) - 1, 1),
            "p_green": self.world.green(futures)[-_GREEN_YEARS:].mean(axis=0),
            "yearly_risk": below[worst],
            "p_closure": (quota < _CLOSED * np.median(self.world.points["msy"])).any(axis=0),
            "first_catch": quota[0],
        }

    def missed(self, futures: Futures, spare: float = 0.0) -> list[str]:
        """The measures that miss their standard, when each must clear it by `spare` standard errors."""
        decision, below = self.world.decision, self.world.below_limit(futures)
        yearly = below.mean(axis=1)
        at_grace = np.interp(self.grace, np.arange(len(yearly)), yearly)
        chances = {
            "p_green": (1 - self.world.green(futures)[-_GREEN_YEARS:].mean(), 1 - decision.least_green),
            "yearly_risk": (max(at_grace, yearly[self.deadline :].max()), decision.most_yearly_risk),
            "risk": (below[1:].any(axis=0).mean(), 1 if decision.most_risk is None else decision.most_risk),
        }
        return [
            name
            for name, (chance, most) in chances.items()
            if chance > most - spare * math.sqrt(most * (1 - most) / below.shape[1])
        ]
