"""The problem that the subjects faced, and what they do in it."""

from dataclasses import asdict, dataclass

from bayesmdp.core.errors import InputError, number
from bayesmdp.families.choices.behaviour import Behaviour
from bayesmdp.families.choices.lakes import fitted_lake
from bayesmdp.families.choices.rules import mechanism
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.task import Task
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble
from bayesmdp.records.records import Records

_BEHAVIOUR_DRAWS = 1000


@dataclass(frozen=True, kw_only=True)
class ChoiceDecision(Decision):
    """The lake in which to score behaviour.

    Attributes:
        switch_cost: What a move costs, in fish.
        condition: Whose lake it is. By default one lake is fitted to all the records.
    """

    switch_cost: float = 0.0
    condition: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        number("switch_cost", self.switch_cost, least=0)


class ChoiceTask(Task[ChoiceDecision]):
    decision_type = ChoiceDecision
    # Behaviour is scored by simulation, and each draw needs many trips to stand out from luck.
    ensemble_draws = 100

    def check_plannable(self, records: Records) -> None:
        raise InputError(
            "A model of choices describes, and gives no advice. Use bm.explain, or `bayesmdp explain`."
        )

    def ensemble(self, fit: Fit, parameters: Parameters, decision: ChoiceDecision) -> Ensemble:
        """The lake, as the catches show it."""
        settings = asdict(decision)
        lake = fitted_lake(fit.records, settings.pop("condition"))
        return lake.ensemble(min(len(next(iter(parameters.values()))), lake.task.ensemble_draws), **settings)

    def behaviour(self, fit: Fit, subject: str | None = None, condition: str | None = None) -> Policy:
        rule = self.family.settled_rule
        subject, condition = (None if label is None else str(label) for label in (subject, condition))
        values = rule.values(fit.parameters(_BEHAVIOUR_DRAWS), subject, condition)
        whose = f"{subject or 'the group'}{f' in {condition}' if condition else ''}"
        mechanisms = mechanism(rule.name, values, len(rule.sites))
        return Behaviour(mechanisms, tuple(rule.sites), f"The {rule.name} rule as fitted to {whose}")
