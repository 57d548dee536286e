"""Deciding in a lake: its problems and usual rules."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.evaluation.tuning import best_rule
from bayesmdp.families.catches.prospects import NOTHING_SEEN, Groups, Prospects
from bayesmdp.families.catches.task import CatchTask
from bayesmdp.families.lake import words
from bayesmdp.families.lake.decision import LakeDecision
from bayesmdp.families.lake.rules import Patience, Stay, Threshold, best_threshold
from bayesmdp.modelling.fit import Fit
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import POMDP, Ensemble, Measure, checks
from bayesmdp.records.records import Records

# A school's problem has a state for each pair of sites, and the fourth power of their number in transitions.
_MOST_PLANNED_SITES = 30
_MOST_DENSE_STATES = 25
_STREAKS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20)


class LakeTask(CatchTask[LakeDecision]):
    decision_type = LakeDecision
    rule_types: ClassVar[Mapping[str, Any]] = {"Stay": Stay, "Threshold": Threshold, "Patience": Patience}

    @property
    def size(self) -> int:
        return len(self.family.site_names) ** 2 * len(self.family.states)

    def check_plannable(self, records: Records) -> None:
        _check_count(max(len(records.sites), len(self.family.site_names)))

    def decision_for(self, fit: Fit, decision: LakeDecision) -> LakeDecision:
        start = (
            self.family.site_names[self.ranked_sites(fit)[0]] if decision.start is None else decision.start
        )
        return dataclasses.replace(self.settled_decision(decision, fit.records), start=start)

    def first_stage(
        self, initial: Floats, transition: Floats, groups: Groups, decision: LakeDecision, **named: Any
    ) -> Ensemble:
        sites, hidden = self.family.site_names, self.family.states
        _check_count(n := len(sites))
        own, travel, draws = np.arange(n).repeat(len(hidden)), decision.travel(sites), len(transition)
        chances = self._moves(transition, decision).swapaxes(2, 3)
        columns = np.broadcast_to(
            np.arange(len(own), dtype=np.int32).reshape(n, -1), (draws, n, len(hidden), n, len(hidden))
        )
        chances = np.broadcast_to(chances, columns.shape)
        joint = sp.csr_array(
            (chances.flatten(), columns.flatten(), np.arange(0, chances.size + 1, len(hidden)))
        )
        seen = [*groups.names, *[NOTHING_SEEN] * (not decision.is_open.all())]
        what = "school at " * (self.family.moving_part == "school")
        fields = Ensemble.from_arrays(
            joint.toarray().reshape(draws, len(own), n, -1) if len(own) <= _MOST_DENSE_STATES else joint,
            np.zeros((draws, len(own), n)),
            initial=(own == self.own_state(None, decision)) * np.tile(initial, n),
            duration=1 + travel[own],
            states=[f"at {at}, {what}{state}" for at in sites for state in hidden],
            actions=sites,
            **named,
        )
        return fields.with_fields(observations=tuple(seen), known=own)

    def _moves(self, transition: Floats, decision: LakeDecision) -> Floats:
        """`[draw, own site, action, s, s']`: how the hidden state moves until the cast. Unused axes have length 1."""
        if not (travel := decision.travel(self.family.site_names)).any():
            return transition[:, None, None]
        steps, which = np.unique(travel, return_inverse=True)
        return np.stack([np.linalg.matrix_power(transition, 1 + count) for count in steps], axis=1)[:, which]

    def step_tables(
        self, transition: Floats, prospects: Prospects, decision: LakeDecision, is_open: bool
    ) -> dict[str, Any]:
        sites, (draws, n, n_hidden) = self.family.site_names, prospects.expected.shape
        own, moves, pay = (
            np.arange(n).repeat(n_hidden),
            self._moves(transition, decision),
            prospects.groups.pay,
        )

        def at_cast(table: Floats) -> Floats:
            """From `[draw, site fished, hidden state at the cast]` to the mean for `[draw, state, action]`."""
            means = np.einsum("doast,dat->dosa", moves, table * is_open)
            return np.broadcast_to(means, (draws, n, n_hidden, n)).reshape(draws, -1, n)

        seen = prospects.chances.reshape(draws, 1, len(own), -1) * is_open
        if not decision.is_open.all():
            seen, pay = (
                np.concatenate([seen, np.full((*seen.shape[:3], 1), 1.0 - is_open)], axis=3),
                np.append(pay, 0),
            )
        fish, waiting = at_cast(prospects.expected), decision.discount ** decision.travel(sites)[own]
        return {
            "reward": at_cast(prospects.unpaid) - fish * (1 - waiting) - decision.costs(sites)[own],
            "reward_variance": at_cast(prospects.unseen_variance) if self.family.counts else None,
            "observation": seen.repeat(n, axis=1),
            "observation_reward": np.tile(pay, (draws, n, 1)),
            "measures": {"fish": Measure(fish), "moves": Measure(np.tile(1 - np.eye(n)[own], (draws, 1, 1)))},
        }

    def own_state(self, site: int | None, decision: LakeDecision) -> int:
        return (
            checks.index_of("site", decision.start or 0, tuple(self.family.site_names))
            if site is None
            else site
        )

    def action_costs(self, decision: LakeDecision) -> Floats:
        return decision.costs(self.family.site_names)

    def usual_policy(self, problem: POMDP) -> Policy:
        return Threshold(0.6 / problem.n_actions)

    def baseline(self, fit: Fit, ensemble: Ensemble, decision: LakeDecision) -> Policy:
        """The best fixed site, which is worth a move from another start only if it repays the cost."""
        best = self.ranked_sites(fit)[0]
        going = Controller(np.array([best]), np.zeros((1, ensemble.n_observations), int))
        return (
            Stay()
            if best == self.own_state(None, decision)
            else best_rule([Stay(), going], ensemble, decision.horizon)
        )

    def rules(self, fit: Fit, ensemble: Ensemble, decision: LakeDecision) -> dict[str, Policy]:
        baseline, sites = self.baseline(fit, ensemble, decision), self.family.site_names
        rules = {
            f"go to {sites[baseline.action[0]]}" if isinstance(baseline, Controller) else "stay": baseline
        }
        if self.family.moving_part != "school":
            return rules
        order, cuts = (
            tuple(sites[site] for site in self.ranked_sites(fit)),
            self.fit_groups(fit, decision).cuts.tolist(),
        )
        even = best_rule(
            [Patience(n, n, cut, order) for cut in cuts for n in _STREAKS], ensemble, decision.horizon
        )
        near = [n for n in _STREAKS if even.misses / 2 <= n <= 2 * even.misses]
        uneven = [
            Patience(n, first, even.below, order)
            for n in near
            for first in _STREAKS
            if even.misses / 2 <= first <= 2 * n
        ]
        rules["count misses"] = best_rule([even, *uneven], ensemble, decision.horizon)
        return rules | {"best threshold": best_threshold(ensemble, decision.horizon)}

    def in_words(self, policy: Policy, fit: Fit, decision: LakeDecision) -> str | None:
        return words.policy_in_words(
            policy, self.family.site_names, self.own_state(None, decision), fit.settings.get("start")
        )

    def crib(self, policy: Policy, fit: Fit, decision: LakeDecision) -> dict[str, pd.DataFrame]:
        if not isinstance(policy, Threshold) and self.in_words(policy, fit, decision):
            return {}
        return words.crib(
            policy,
            self.ensemble(fit, fit.parameters(20), decision),
            self.fit_groups(fit, decision),
            decision.horizon,
        )

    def advice_sentence(self, belief: Mapping[str, float], own: int, action: int) -> str:
        sites, likeliest = self.family.site_names, max(belief, key=belief.__getitem__)
        advice = f"{'Stay at' if action == own else 'Move to'} {sites[action]}."
        if self.family.moving_part != "school":
            return (
                advice
                if len(belief) == 1
                else f"The chance that the fishing is good at all sites is {belief['high']:.0%}. {advice}"
            )
        where = f"The chance that the school is at {sites[own]}, where you are, is {belief[sites[own]]:.0%}"
        if belief[likeliest] > belief[sites[own]] + 0.005:
            where += f", and at {likeliest} {belief[likeliest]:.0%}"
        return f"{where}. {advice}"

    def why_not_replayed(self, records: Records, decision: LakeDecision) -> str | None:
        if np.any(decision.travel_steps):
            return "Moves that take time are not replayed."
        return super().why_not_replayed(records, decision)

    def recorded_reward(self, records: Records, decision: LakeDecision) -> float:
        """Moves are charged only where each step has one row: otherwise the rows are not one angler's."""
        catch, site = self.step_catches(records, decision)
        same_trip = np.diff(records.usable["trip"].cat.codes) == 0
        if (same_trip & (np.diff(records.usable["step"]) == 0)).any():
            return float(catch.mean())
        return float(catch.sum() - self.action_costs(decision)[site[:-1], site[1:]][same_trip].sum()) / len(
            catch
        )


def _check_count(sites: int) -> None:
    if sites > _MOST_PLANNED_SITES:
        raise InputError(f"Planning takes at most {_MOST_PLANNED_SITES} sites, not {sites}. Group them.")
