"""All that a lake and a run share in deciding: problems from parameters, rules and advice."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.calls import parsed_call
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.outlook import CAUGHT_OR_NOT, Groups, Outlook, count_groups
from bayesmdp.modelling.family import Parameters
from bayesmdp.modelling.task import Task
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.problems import POMDP, Ensemble

if TYPE_CHECKING:
    from bayesmdp.modelling.advisor import Advisor
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.records.records import Records

# The draws that decide a fit's groups of counts, so that all its ensembles observe the same ones.
_GROUPING_DRAWS = 8


class CatchTask[D: CatchDecision](Task[D]):
    """A problem's state is `own * len(states) + hidden`, where `own` is what the angler knows, if anything."""

    rule_types: ClassVar[Mapping[str, Callable[..., Policy]]]

    @abstractmethod
    def assembled(self, transition: Floats, outlook: Outlook, decision: D, **named: Any) -> Ensemble:
        """The problems for `transition[draw, s, s']` of the hidden state. `named` goes to the ensemble."""

    @abstractmethod
    def usual_policy(self, problem: POMDP) -> Policy:
        """What simulated anglers follow by default."""

    @abstractmethod
    def own_state(self, site: int | None, decision: D) -> int:
        """`own` after fishing `site`, or at the start of a trip."""

    @abstractmethod
    def advice_sentence(self, belief: Floats, own: int, action: int) -> str:
        """The `belief[s]` about the hidden state, and the next action, in plain words."""

    def settled_decision(self, decision: D, records: Records | None) -> Any:
        has_covariates = self.family.covariates.terms or self.family.covariates.groups
        return dataclasses.replace(
            decision,
            effort=decision.effort or self.family.typical_effort,
            covariates=decision.covariates or ({} if has_covariates else None),
        )

    def arrivals(self, parameters: Parameters, decision: CatchDecision) -> Floats:
        """`[draw, site, s]`: the fish expected to arrive in a planned step."""
        names, effort = self.family.site_names, decision.effort or self.family.typical_effort or 1.0
        rows = self.family.covariates.stated(decision.covariates or {}, len(names))
        patterns, _ = self.family.patterns(
            np.arange(len(names)), rows.assign(site=pd.Categorical(names), effort=effort)
        )
        return probabilities.rates(parameters, patterns) * self.family.exposure(np.array(effort))

    def groups(self, parameters: Parameters, decision: CatchDecision) -> Groups:
        if not self.family.counts:
            return CAUGHT_OR_NOT
        some = {name: values[:: -(-len(values) // _GROUPING_DRAWS)] for name, values in parameters.items()}
        return count_groups(self.arrivals(some, decision), some, decision.catch_groups)

    def outlook(self, parameters: Parameters, decision: CatchDecision, groups: Groups) -> Outlook:
        return Outlook.of(self.arrivals(parameters, decision), parameters, groups)

    def _problems(self, parameters: Parameters, decision: D, groups: Groups, scalars: Any = None) -> Ensemble:
        transition = probabilities.transition(parameters, len(self.family.states))
        outlook = self.outlook(parameters, decision, groups)
        return self.assembled(transition, outlook, decision, discount=decision.discount, parameters=scalars)

    def problems(self, parameters: Parameters, records: Records, decision: D) -> Ensemble:
        decision = self.settled_decision(decision, records)
        scalars = {name: values for name, values in parameters.items() if values.ndim == 1}
        return self._problems(parameters, decision, self.groups(parameters, decision), scalars)

    def ensemble(self, fit: Fit, parameters: Parameters, decision: D) -> Ensemble:
        return self._problems(parameters, decision, self.fit_groups(fit, decision), fit.scalars(parameters))

    def fit_groups(self, fit: Fit, decision: D) -> Groups:
        return self.groups(fit.parameters(_GROUPING_DRAWS), decision)

    def rule(self, text: str, fit: Fit, decision: D) -> Policy:
        return self._named_rule(text)

    def _named_rule(self, text: str) -> Policy:
        kinds = {**self.rule_types, "Random": RandomPolicy}
        name, values, named = parsed_call(text, "Threshold(0.3)")
        if (kind := kinds.get(name.capitalize())) is None:
            raise InputError(f"A {self.family.name} has no rule {name!r}. It has {', '.join(kinds)}.")
        try:
            return kind(*values, **named)
        except TypeError as error:
            raise InputError(f"{text!r} does not give the rule what it needs: {error}.") from None

    def advisor(self, fit: Fit, policy: Policy, decision: D) -> Advisor:
        from bayesmdp.families.catches.advisor import CatchAdvisor

        return CatchAdvisor(self.family, fit, policy, decision)

    def step_catches(self, records: Records, decision: CatchDecision) -> tuple[Floats, Ints]:
        """Each usable row's catch as if at the planned effort, and its site."""
        rows = records.usable
        catch = rows["catch"].to_numpy()
        if self.family.counts and "effort" in rows and decision.effort:
            catch = catch * decision.effort / rows["effort"].mean()
        return catch, self.family.site_of(rows["site"])

    def problem(self, parameters: Parameters, decision: D) -> POMDP:
        """The problem for one stated draw."""
        return cast(POMDP, self._problems(parameters, decision, self.groups(parameters, decision))[0])

    def simulated(
        self, parameters: Parameters, decision: D, policy: Any, size: tuple[int, int], seed: Seed
    ) -> Records:
        """The records of an angler who follows `policy` for `size` trips and steps."""
        from bayesmdp.families.catches.simulation import followed

        outlook = self.outlook(parameters, decision, self.groups(parameters, decision))
        problem = self.problem(parameters, decision)
        policy = self._named_rule(policy) if isinstance(policy, str) else policy
        policy = self.usual_policy(problem) if policy is None else policy
        return followed(policy, problem, outlook, parameters, decision.effort, size, generator(seed))
