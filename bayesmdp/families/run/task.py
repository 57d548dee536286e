"""Deciding in a run: its costs, problems and usual rules."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError, number
from bayesmdp.evaluation.tuning import best_rule
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.prospects import NOTHING_SEEN, Groups, Prospects
from bayesmdp.families.catches.task import CatchTask
from bayesmdp.families.run import words
from bayesmdp.families.run.rules import ASHORE, Ashore, Fish, Forecast, Rest
from bayesmdp.modelling.fit import Fit
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import Calendar
from bayesmdp.problems import POMDP, Ensemble, Measure
from bayesmdp.records.records import Records

_RESTS, _STREAKS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 28, 42), (1, 2, 3, 4, 6, 8)
# The thresholds that are tried, as shares of the cost.
_BOLDNESS = (1, 0.9, 0.8, 0.65)


@dataclass(frozen=True, kw_only=True)
class RunDecision(CatchDecision):
    """The cost of going out. The other settings are those of `CatchDecision`.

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
    rule_types: ClassVar[Mapping[str, Any]] = {
        "Fish": Fish,
        "Stay": Fish,
        "Rest": Rest,
        "Ashore": Ashore,
        "Forecast": Forecast,
    }

    @property
    def size(self) -> int:
        return (len(self.family.site_names) + 1) * len(self.family.states)

    def settled_decision(self, decision: RunDecision, records: Records | None) -> Any:
        decision = super().settled_decision(decision, records)
        if decision.effort_cost is not None:
            return decision
        mean = 0.0 if records is None else self.step_catches(records, decision)[0].mean()
        return dataclasses.replace(decision, effort_cost=float(f"{mean / 2:.2g}"))

    def first_stage(
        self, initial: Floats, transition: Floats, groups: Groups, decision: RunDecision, **named: Any
    ) -> Ensemble:
        if ASHORE in (sites := self.family.site_names):
            raise InputError(
                f"{ASHORE!r} means not fishing, and is no site. Leave those rows' site and catch blank."
            )
        moves = np.repeat(transition[:, :, None], len(sites) + 1, axis=2)
        names = {"states": self.family.states, "actions": [*sites, ASHORE]}
        first = Ensemble.from_arrays(moves, np.zeros(moves.shape[:3]), initial=initial, **names, **named)
        return first.with_fields(observations=(*groups.names, NOTHING_SEEN))

    def step_tables(
        self, transition: Floats, prospects: Prospects, decision: RunDecision, is_open: bool
    ) -> dict[str, Any]:
        draws, n_sites, n_states, n_groups = prospects.chances.shape
        seen = np.zeros((draws, n_sites + 1, n_states, n_groups + 1))
        fished = slice(n_sites * int(is_open))
        seen[:, fished, :, :-1], seen[:, fished.stop :, :, -1] = prospects.chances[:, fished], 1
        fishing, unpaid, fish, variance = np.zeros((4, draws, n_states, n_sites + 1))
        fishing[..., fished] = 1
        for mean, table in (
            (unpaid, prospects.unpaid),
            (fish, prospects.expected),
            (variance, prospects.unseen_variance),
        ):
            mean[..., fished] = transition @ table[:, fished].swapaxes(1, 2)
        return {
            "reward": unpaid - (decision.effort_cost or 0) * fishing,
            "reward_variance": variance if self.family.counts else None,
            "observation": seen,
            "observation_reward": np.tile(np.append(prospects.groups.pay, 0), (draws, n_sites + 1, 1)),
            "measures": {"fish": Measure(fish), "steps fished": Measure(fishing)},
        }

    def own_state(self, site: int | None, decision: RunDecision) -> int:
        return 0

    def action_costs(self, decision: RunDecision) -> Floats:
        count = len(self.family.site_names) + 1
        return np.tile((np.arange(count) < count - 1) * (decision.effort_cost or 0.0), (count, 1))

    def usual_policy(self, problem: POMDP) -> Policy:
        return Fish()

    def baseline(self, fit: Fit, ensemble: Ensemble, decision: RunDecision) -> Policy:
        """The best that can be done without looking at the catches."""
        belief, means = ensemble.initial, []
        for step in range(decision.horizon if ensemble.has_stages else min(decision.horizon, 1000)):
            means.append(np.einsum("ds,dsa->a", belief, ensemble.at(step).expected_reward))
            belief = np.einsum("ds,dst->dt", belief, ensemble.at(0).transition[:, :, 0])
        order = np.array([ensemble.n_actions - 1, *self.ranked_sites(fit)])
        ranked = np.round(np.array(means)[:, order] / (np.abs(means).max() or 1), 9)
        if self.has_seasons(decision):
            return Calendar(order[ranked.argmax(axis=1)].tolist())
        best = int(order[ranked.sum(axis=0).argmax()])
        return Ashore() if best == order[0] else Fish(best)

    def rules(self, fit: Fit, ensemble: Ensemble, decision: RunDecision) -> dict[str, Policy]:
        baseline, always, site = (
            self.baseline(fit, ensemble, decision),
            f"fish every {decision.step_name}",
            self.ranked_sites(fit)[0],
        )
        name = {Calendar: "best calendar", Ashore: "stay ashore"}.get(type(baseline), always)
        rules = {name: baseline} | ({} if name == always else {always: Fish(site)})
        if len(self.family.states) == 1:
            return rules
        if not ensemble.has_stages:
            cuts = self.fit_groups(fit, decision).cuts.tolist()
            rests = [
                Rest(cut, steps, streak, site) for cut in cuts for steps in _RESTS for streak in _STREAKS
            ]
            rules["best rest"] = best_rule(rests, ensemble, decision.horizon)
        forecasts = [Forecast(float(f"{share * (decision.effort_cost or 0):.2g}")) for share in _BOLDNESS]
        return rules | {"follow the forecast": best_rule(forecasts, ensemble, decision.horizon)}

    def in_words(self, policy: Policy, fit: Fit, decision: RunDecision) -> str | None:
        return words.policy_in_words(policy, self.family.site_names, decision)

    def crib(self, policy: Policy, fit: Fit, decision: RunDecision) -> dict[str, pd.DataFrame]:
        if not isinstance(policy, Forecast) and self.in_words(policy, fit, decision):
            return {}
        return words.crib(policy, self.ensemble(fit, fit.parameters(20), decision), decision)

    def advice_sentence(self, belief: Mapping[str, float], own: int, action: int) -> str:
        sites = self.family.site_names
        what = (
            "Stay ashore"
            if action == len(sites)
            else "Fish"
            if len(sites) == 1
            else f"Fish at {sites[action]}"
        )
        if len(belief) == 1:
            return f"{what}."
        return (
            f"The chance that the run is high is {belief['high']:.0%}, and low {belief['low']:.0%}. {what}."
        )

    def recorded_reward(self, records: Records, decision: RunDecision) -> float:
        """For a step that was fished."""
        return float(self.step_catches(records, decision)[0].mean() - (decision.effort_cost or 0))
