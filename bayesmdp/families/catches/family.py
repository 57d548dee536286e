"""All that a lake and a run share in deciding: problems from parameters, simulated records and advice."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.calls import parsed_call
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.likelihood import CatchLikelihood
from bayesmdp.families.catches.outlook import CAUGHT_OR_NOT, Groups, Outlook, count_groups
from bayesmdp.families.catches.stated_parameters import RANGES, checked_parameters
from bayesmdp.modelling.family import Parameters
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.problems import POMDP, Ensemble

if TYPE_CHECKING:
    from bayesmdp.modelling.advisor import Advisor
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.records.records import Records

# The draws that decide a fit's groups of counts, so that all its ensembles observe the same ones.
_GROUPING_DRAWS = 8
_USUAL_SHAPE = 2.0


@dataclass(frozen=True, kw_only=True, repr=False)
class CatchFamily(CatchLikelihood):
    """A problem's state is `own * len(states) + hidden`, where `own` is what the angler knows, if anything."""

    rule_types: ClassVar[Mapping[str, Callable[..., Policy]]]

    @abstractmethod
    def assembled(self, transition: Floats, outlook: Outlook, decision: Any, **named: Any) -> Ensemble:
        """The problems for `transition[draw, s, s']` of the hidden state. `named` goes to the ensemble."""

    @abstractmethod
    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        """This family with the sizes and kind of catch that `given` parameters imply, and those with defaults."""

    @abstractmethod
    def usual_policy(self, problem: POMDP) -> Policy:
        """What simulated anglers follow by default."""

    @abstractmethod
    def own_state(self, site: int | None, decision: Any) -> int:
        """`own` after fishing `site`, or at the start of a trip."""

    @abstractmethod
    def advice_sentence(self, belief: Floats, own: int, action: int) -> str:
        """The `belief[s]` about the hidden state, and the next action, in plain words."""

    def problem(self, **named: Any) -> POMDP:
        """The POMDP for stated parameters and settings, such as `p_stay=0.96, switch_cost=0.25, discount=1`."""
        family, parameters, decision = self._stated(named)
        return cast(POMDP, family._problems(parameters, decision, family.groups(parameters, decision))[0])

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
        from bayesmdp.families.catches.simulation import followed, laid_out

        if like is not None and policy is not None:
            raise InputError(
                "Records like others keep their sites, so no policy chooses them. Give one of the two."
            )
        records = None if like is None else laid_out(like)
        family, parameters, decision = self._stated(named, records)
        if records is not None:
            return family.replicate(parameters, records, seed)
        outlook = family.outlook(parameters, decision, family.groups(parameters, decision))
        problem = cast(POMDP, family._problems(parameters, decision, outlook.groups)[0])
        policy = self._named_rule(policy) if isinstance(policy, str) else policy
        policy = family.usual_policy(problem) if policy is None else policy
        return followed(
            policy, problem, outlook, parameters, decision.effort, (trips, steps), generator(seed)
        )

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

    def settled_decision(self, decision: Any, records: Records | None) -> Any:
        has_covariates = self.covariates.terms or self.covariates.groups
        return dataclasses.replace(
            decision,
            effort=decision.effort or self.typical_effort,
            covariates=decision.covariates or ({} if has_covariates else None),
        )

    def arrivals(self, parameters: Parameters, decision: CatchDecision) -> Floats:
        """`[draw, site, s]`: the fish expected to arrive in a planned step."""
        names, effort = self.site_names, decision.effort or self.typical_effort or 1.0
        rows = self.covariates.stated(decision.covariates or {}, len(names))
        patterns, _ = self.patterns(
            np.arange(len(names)), rows.assign(site=pd.Categorical(names), effort=effort)
        )
        return probabilities.rates(parameters, patterns) * self.exposure(np.array(effort))

    def groups(self, parameters: Parameters, decision: CatchDecision) -> Groups:
        if not self.counts:
            return CAUGHT_OR_NOT
        some = {name: values[:: -(-len(values) // _GROUPING_DRAWS)] for name, values in parameters.items()}
        return count_groups(self.arrivals(some, decision), some, decision.catch_groups)

    def outlook(self, parameters: Parameters, decision: CatchDecision, groups: Groups) -> Outlook:
        return Outlook.of(self.arrivals(parameters, decision), parameters, groups)

    def _problems(
        self, parameters: Parameters, decision: Any, groups: Groups, scalars: Any = None
    ) -> Ensemble:
        transition = probabilities.transition(parameters, len(self.states))
        outlook = self.outlook(parameters, decision, groups)
        return self.assembled(transition, outlook, decision, discount=decision.discount, parameters=scalars)

    def problems(self, parameters: Parameters, records: Records, decision: Any) -> Ensemble:
        decision = self.settled_decision(decision, records)
        scalars = {name: values for name, values in parameters.items() if values.ndim == 1}
        return self._problems(parameters, decision, self.groups(parameters, decision), scalars)

    def ensemble(self, fit: Fit, parameters: Parameters, decision: Any) -> Ensemble:
        return self._problems(parameters, decision, self.fit_groups(fit, decision), fit.scalars(parameters))

    def fit_groups(self, fit: Fit, decision: Any) -> Groups:
        return self.groups(fit.parameters(_GROUPING_DRAWS), decision)

    def rule(self, text: str, fit: Fit, decision: Any) -> Policy:
        return self._named_rule(text)

    def _named_rule(self, text: str) -> Policy:
        kinds = {**self.rule_types, "Random": RandomPolicy}
        name, values, named = parsed_call(text, "Threshold(0.3)")
        if (kind := kinds.get(name.capitalize())) is None:
            raise InputError(f"A {self.name} has no rule {name!r}. It has {', '.join(kinds)}.")
        try:
            return kind(*values, **named)
        except TypeError as error:
            raise InputError(f"{text!r} does not give the rule what it needs: {error}.") from None

    def advisor(self, fit: Fit, policy: Policy, decision: Any) -> Advisor:
        from bayesmdp.families.catches.advisor import CatchAdvisor

        return CatchAdvisor(self, fit, policy, decision)

    def step_catches(self, records: Records, decision: CatchDecision) -> tuple[Floats, Ints]:
        """Each usable row's catch as if at the planned effort, and its site."""
        rows = records.usable
        catch = rows["catch"].to_numpy()
        if self.counts and "effort" in rows and decision.effort:
            catch = catch * decision.effort / rows["effort"].mean()
        return catch, self.site_of(rows["site"])
