"""The task that a user states with `problem=`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from bayesmdp.core.errors import InputError
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.task import Task
from bayesmdp.problems import Ensemble

_USUAL_HORIZON = 100


@dataclass(frozen=True, kw_only=True)
class OwnDecision(Decision):
    """A setting left at None is the problem's own. Only a problem with no stages takes a horizon of 100."""

    discount: Any = None
    horizon: Any = None

    @classmethod
    def from_settings(cls, settings: Any) -> Self:
        if unknown := sorted(settings.keys() - {"discount", "horizon"}):
            raise InputError(
                f"With problem=, there is no setting {unknown[0]!r}. State it inside that function."
            )
        return cls(**settings)


class OwnTask(Task[OwnDecision]):
    decision_type = OwnDecision

    def __init__(self, family: Any, build: Callable[[dict[str, Any]], Any]) -> None:
        if not callable(build):
            raise InputError(f"problem must be a function from one draw to its MDP or POMDP, not {build!r}.")
        self.family, self.build = family, build

    def decision_for(self, fit: Fit, decision: OwnDecision) -> OwnDecision:
        one = self.ensemble(fit, fit.parameters(1), decision)
        horizon = decision.horizon or getattr(one, "horizon", None) or _USUAL_HORIZON
        return OwnDecision(discount=one.discount, horizon=horizon)

    def ensemble(self, fit: Fit, parameters: Parameters, decision: OwnDecision) -> Ensemble:
        ensemble = Ensemble.built(parameters, self.build, fit.scalars(parameters))
        return (
            ensemble
            if decision.discount in (None, ensemble.discount)
            else ensemble.replace(discount=decision.discount)
        )
