"""What a lake and a run offer for stated parameters: a problem, and simulated records."""

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed
from bayesmdp.families.catches.likelihood import CatchLikelihood
from bayesmdp.families.catches.stated_parameters import RANGES, checked_parameters
from bayesmdp.modelling.family import Parameters
from bayesmdp.problems import POMDP

if TYPE_CHECKING:
    from bayesmdp.records.records import Records

_USUAL_SHAPE = 2.0


@dataclass(frozen=True, kw_only=True, repr=False)
class CatchFamily(CatchLikelihood):
    figures: ClassVar[Mapping[str, str]] = {
        "The chance of each hidden state through time, given all the records, with the catches.": "plot_hidden_state"
    }

    @property
    def task(self) -> Any:
        return self.task_type(self)

    @abstractmethod
    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        """This family with the sizes and kind of catch that `given` parameters imply, and those with defaults."""

    def problem(self, **named: Any) -> POMDP:
        """The POMDP for stated parameters and settings, such as `p_stay=0.96, switch_cost=0.25, discount=1`."""
        family, parameters, decision = self._stated(named)
        return family.task.problem(parameters, decision)

    def simulate(
        self,
        *,
        seed: Seed = None,
        policy: Any = None,
        trips: int = 20,
        steps: int = 100,
        like: Any = None,
        **named: Any,
    ) -> Records:
        """Records from stated parameters.

        Args:
            policy: How the angler chooses: a policy, or a rule's text such as `"Threshold(0.3)"`.
            like: Records whose trips, steps, sites, efforts and covariates are kept, in place of a policy's.
            named: As for `problem`.
        """
        from bayesmdp.families.catches.simulation import laid_out

        if like is not None and policy is not None:
            raise InputError(
                "Records like others keep their sites, so no policy chooses them. Give one of the two."
            )
        records = None if like is None else laid_out(like)
        family, parameters, decision = self._stated(named, records)
        if records is not None:
            return family.replicate(parameters, records, seed)
        return family.task.simulated(parameters, decision, policy, (trips, steps), seed)

    def _stated(self, named: dict[str, Any], records: Records | None = None) -> tuple[Self, Parameters, Any]:
        options = {name: named.pop(name) for name in ("sites", "catches") if name in named}
        settings = {field.name for field in dataclasses.fields(self.decision_type)}
        decision = self.decision_type.from_settings({k: v for k, v in named.items() if k in settings})
        given = {name: value for name, value in named.items() if name not in settings}
        if unknown := sorted(given.keys() - RANGES.keys()):
            raise InputError(
                f"A {self.name} has no parameter or setting {unknown[0]!r}. "
                f"They are {', '.join([*RANGES, *sorted(settings)])}."
            )
        family = dataclasses.replace(self, **options)
        if records is not None and not isinstance(family.sites, list):
            family = dataclasses.replace(family, sites=family._sites_in(records))
        family, given = family.completed(given, decision)
        given = ({"shape": _USUAL_SHAPE} if family.catches == "negative-binomial" else {}) | given
        family = family if records is None else family.choose_options(records)
        return family, checked_parameters(family, given), family.settled_decision(decision, records)
