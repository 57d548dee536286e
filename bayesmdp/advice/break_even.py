"""The costs at which the advice would change. A fixed policy's return is a straight line in the cost."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmdp.advice.recommendation import habits
from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import ConvergenceWarning
from bayesmdp.evaluation.scores import score_policies
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit
from bayesmdp.planning.solve import solve
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble

_DRAWS = 128
# A policy that leads by less than this share of the return does not count as other advice.
_NEGLIGIBLE = 1e-3
_REPLANS = 3


@dataclass(frozen=True)
class BreakEven:
    """From `cost` on, going up or down as `rising` says, `rival` earns more than the advice."""

    cost: float
    rising: bool
    rival: Policy


def break_even(fit: Fit, decision: Decision, advice: Policy, *, replan: bool) -> list[BreakEven]:
    """The nearest lower and higher costs at which `advice` is overtaken, where there are any.

    Advice that responds to the catches is set against the policies that repeat one action. With `replan`, advice
    that earns no more than those is also set against fresh plans, which find the cost where responding starts to pay.
    """
    lines = _Lines(fit, decision)
    rivals = list(habits(lines.here).values())
    own, *others = lines.of([advice, *rivals])
    margin = _NEGLIGIBLE * abs(own[0])
    is_habit = own[0] <= max(other[0] for other in others) + margin
    found = []
    for rising in (False, True):
        crossings = (
            lines.crossing(own, line, rival, rising) for line, rival in zip(others, rivals, strict=True)
        )
        nearest = min(filter(None, crossings), key=lambda one: abs(one.cost - lines.cost), default=None)
        probe = nearest.cost if nearest else None if rising else 0.0
        for _ in range(_REPLANS if replan and is_habit else 0):
            if probe is None or probe == lines.cost:
                break
            plan = lines.plan(probe)
            (line,) = lines.of([plan])
            if (line - own) @ [1, probe - lines.cost] <= margin:
                break
            nearest = lines.crossing(own, line, plan, rising) or nearest
            probe = nearest.cost if nearest else None
        found += [nearest] if nearest else []
    return found


class _Lines:
    """Each policy's mean return at the present cost, and its slope."""

    def __init__(self, fit: Fit, decision: Decision) -> None:
        self.fit, self.decision, self.parameters = (
            fit,
            decision,
            fit.parameters(min(_DRAWS, fit.task.draws_for(fit, decision) // 4)),
        )
        self.cost = float(getattr(decision, str(decision.cost)))
        self.here, self.dearer = self.ensemble(self.cost), self.ensemble(self.cost + 1)

    def ensemble(self, cost: float) -> Ensemble:
        decision = dataclasses.replace(self.decision, **{str(self.decision.cost): cost})  # type: ignore[arg-type]
        return self.fit.task.ensemble(self.fit, self.parameters, decision)

    def plan(self, cost: float) -> Policy:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return solve(self.ensemble(cost).mean(), horizon=self.decision.horizon).policy

    def of(self, policies: Sequence[Policy]) -> Floats:
        here, dearer = (
            np.array(
                [one.returns.mean() for one in score_policies(policies, ensemble, self.decision.horizon)]
            )
            for ensemble in (self.here, self.dearer)
        )
        return np.column_stack([here, dearer - here])

    def crossing(self, own: Floats, line: Floats, rival: Policy, rising: bool) -> BreakEven | None:
        lead, slope = own - line
        margin = _NEGLIGIBLE * abs(own[0])
        is_alike = abs(lead) <= margin and abs(slope) * max(self.cost, 1) <= margin
        if is_alike or abs(slope) < 1e-9 or (slope < 0) != rising or lead < -margin:
            return None
        cost = self.cost - max(lead, 0) / slope
        return BreakEven(cost, rising, rival) if cost > 0 else None
