"""Deciding in a run: its costs, problems and usual rules."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError, number
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.outlook import Outlook
from bayesmdp.families.catches.task import CatchTask
from bayesmdp.families.catches.words import RARE, Habits
from bayesmdp.families.run.rules import ASHORE, Ashore, Fish, Rest, best_rest
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import POMDP, Ensemble, Measure

if TYPE_CHECKING:
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.records.records import Records


@dataclass(frozen=True, kw_only=True)
class RunDecision(CatchDecision):
    """The cost of going out.

    Attributes:
        effort_cost: What a step of fishing costs, in fish. By default half the records' mean catch at the
            planned effort, or nothing where there are no records.
    """

    cost = "effort_cost"

    effort_cost: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.effort_cost is not None:
            number("effort_cost", self.effort_cost, least=0)


class RunTask(CatchTask[RunDecision]):
    decision_type = RunDecision
    rule_types: ClassVar[Mapping[str, Any]] = {"Fish": Fish, "Stay": Fish, "Rest": Rest, "Ashore": Ashore}

    def settled_decision(self, decision: RunDecision, records: Records | None) -> Any:
        decision = super().settled_decision(decision, records)
        if decision.effort_cost is not None:
            return decision
        mean = 0.0 if records is None else self.step_catches(records, decision)[0].mean()
        return dataclasses.replace(decision, effort_cost=float(f"{mean / 2:.2g}"))

    def assembled(
        self, transition: Floats, outlook: Outlook, decision: RunDecision, **named: Any
    ) -> Ensemble:
        sites, groups = self.family.site_names, outlook.groups
        if ASHORE in sites:
            raise InputError(
                f"{ASHORE!r} means not fishing, and is no site. Leave those rows' site and catch blank."
            )
        fishing = np.tile(np.arange(len(sites) + 1) < len(sites), (self.family.levels, 1)).astype(float)
        observation = np.pad(outlook.chances, [(0, 0), (0, 1), (0, 0), (0, 1)])
        observation[:, -1, :, -1] = 1

        def after_move(table: Floats) -> Floats:
            """From `[draw, site, level after its move]` to the mean for `[draw, level, action]`."""
            return np.pad(transition @ table.swapaxes(1, 2), [(0, 0), (0, 0), (0, 1)])

        return Ensemble.from_arrays(
            np.repeat(transition[:, :, None], len(sites) + 1, axis=2),
            after_move(outlook.unpaid) - decision.effort_cost * fishing,
            observation=observation,
            observation_reward=np.tile(np.append(groups.pay, 0), (len(sites) + 1, 1)),
            states=self.family.states,
            actions=[*sites, ASHORE],
            observations=[*groups.names, "nothing seen"],
            measures={"fish": Measure(after_move(outlook.expected)), "steps fished": Measure(fishing)},
            **named,
        )

    def own_state(self, site: int | None, decision: RunDecision) -> int:
        return 0

    def usual_policy(self, problem: POMDP) -> Policy:
        return Fish()

    def rules(self, fit: Fit, ensemble: Ensemble, decision: RunDecision) -> dict[str, Policy]:
        rest = best_rest(ensemble, self.fit_groups(fit, decision).cuts, decision.horizon)
        return {"stay": Fish(), "best rest": rest}

    def in_words(self, policy: Policy, fit: Fit, decision: RunDecision) -> str | None:
        habits, sites = Habits.of(policy, self, fit, decision), self.family.site_names
        *shares, resting = habits.shares(len(sites) + 1)
        ashore = habits.actions == len(sites)
        if resting > 1 - RARE / 10:
            return "stay ashore"
        fish = "fish" if len(sites) == 1 else f"fish at {sites[int(np.argmax(shares))]}"
        step = "day" if "date" in fit.records.table else "step"
        leaves, returns = ashore[:, 1:] & ~ashore[:, :-1], ashore[:, :-1] & ~ashore[:, 1:]
        if resting < RARE / 10 or not leaves.any():
            return f"{fish} {'almost ' * bool(resting)}every {step}"
        if (trigger := habits.trigger(leaves)) is None:
            return None
        if not returns.any():
            return f"{fish} until {trigger}, then stay ashore"
        rests = habits.streaks(ashore)[:, :-1][returns]
        length = f"{'about ' * bool(np.ptp(rests))}{counted(int(np.median(rests)), step)}"
        return f"{fish}, and after {trigger} stay ashore for {length}"

    def advice_sentence(self, belief: Floats, own: int, action: int) -> str:
        sites = self.family.site_names
        what = (
            "Stay ashore"
            if action == len(sites)
            else "Fish"
            if len(sites) == 1
            else f"Fish at {sites[action]}"
        )
        return f"The chance that the run is high is {belief[-1]:.0%}, and low {belief[0]:.0%}. {what}."

    def recorded_reward(self, records: Records, decision: RunDecision) -> float:
        """For a step that was fished."""
        return float(self.step_catches(records, decision)[0].mean() - (decision.effort_cost or 0))
