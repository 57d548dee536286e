"""What a policy does, read off simulated trips, so that any policy can be put in words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.evaluation.simulate import simulate
from bayesmdp.families.catches.outlook import Groups
from bayesmdp.policies.policy import Policy

if TYPE_CHECKING:
    from bayesmdp.families.catches.task import CatchTask
    from bayesmdp.modelling.fit import Fit

_TRIPS, _DRAWS = 200, 20
# A plan changes its ways as the end nears, so only this share of each trip describes it.
_STEADY_SHARE = 0.75
# Words may pass over what a policy does less often than this.
RARE = 0.1


@dataclass(frozen=True)
class Habits:
    """A policy's simulated trips.

    Attributes:
        actions: `[trip, step]`.
        observations: `[trip, step]`.
        groups: The catches that the observations stand for.
    """

    actions: Ints
    observations: Ints
    groups: Groups

    @classmethod
    def of(cls, policy: Policy, task: CatchTask[Any], fit: Fit, decision: Any) -> Habits:
        ensemble = task.ensemble(fit, fit.parameters(_DRAWS), decision)
        horizon = min(policy.horizon or decision.horizon, decision.horizon)
        trips = simulate(policy, ensemble, horizon=horizon, trips=_TRIPS, seed=0)
        steady = slice(int(np.ceil(_STEADY_SHARE * horizon)))
        return cls(trips.actions[:, steady], trips.observations[:, steady], task.fit_groups(fit, decision))

    def shares(self, n_actions: int) -> Floats:
        return np.bincount(self.actions.ravel(), minlength=n_actions) / self.actions.size

    def trigger(self, leaves: Bools) -> str | None:
        """Such as "5 misses in a row": what comes before the steps `leaves[trip, step - 1]`, if words can say."""
        last = self.observations[:, :-1][leaves]
        if len(self.groups.cuts) == 1 and last.mean() > 1 - RARE:
            return "a catch" if self.groups.cuts[0] == 1 else f"a catch of {self.groups.cuts[0]} or more"
        worst = int(np.quantile(last, 1 - RARE, method="lower"))
        if worst >= len(self.groups.cuts):
            return None
        streaks = self.streaks(self.observations <= worst)[:, :-1][leaves]
        low, usual, high = np.quantile(streaks[streaks > 0], [RARE, 0.5, 1 - RARE], method="nearest")
        cut = self.groups.cuts[worst]
        one, many = ("miss", "misses") if cut == 1 else (f"catch under {cut}", f"catches under {cut}")
        if high == 1:
            return f"a {one}"
        if low == high:
            return f"{low} {many} in a row"
        if high - low == 1 or high - low > usual:
            return f"{low} {'or' if high - low == 1 else 'to'} {high} {many} in a row"
        return f"about {usual} {many} in a row"

    def streaks(self, holds: Bools) -> Ints:
        """`[trip, step]`: for how many steps in a row `holds` has been true, under the present action."""
        streaks = holds.astype(int)
        for step in range(1, holds.shape[1]):
            same = self.actions[:, step] == self.actions[:, step - 1]
            streaks[:, step] += streaks[:, step - 1] * (same & holds[:, step])
        return streaks
