"""Deciding in a lake: its costs, problems and usual rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, number
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.outlook import Outlook
from bayesmdp.families.catches.task import CatchTask
from bayesmdp.families.catches.words import RARE, Habits
from bayesmdp.families.lake.rules import Stay, Threshold, best_threshold
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import POMDP, Ensemble, Measure, checks

if TYPE_CHECKING:
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.records.records import Records

_USUAL_SWITCH_COST = 0.25
# A problem has a state for each pair of sites, and its transition the fourth power of their number in entries.
_MOST_PLANNED_SITES = 30
_MOST_DENSE_SITES = 5
_MOST_ENTRIES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class LakeDecision(CatchDecision):
    """The costs of moving, in fish.

    Attributes:
        switch_cost: Paid for any move. By default 0.25, or nothing where there are travel costs.
        travel_costs: `[from site, to site]`, paid on top of that.
        start: The site where a trip starts. By default the first.
    """

    cost = "switch_cost"

    switch_cost: float | None = None
    travel_costs: Any = None
    start: str | int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        cost, travel = self.switch_cost, self.travel_costs
        if travel is None and isinstance(cost, list | tuple | np.ndarray):
            cost, travel = None, cost
        if travel is not None:
            travel = np.asarray(checks.as_table("travel_costs", travel))
            if travel.ndim != 2 or not (travel >= 0).all() or travel.diagonal().any():
                raise InputError(
                    "travel_costs must be a table [from site, to site] of costs, with 0 for staying."
                )
        cost = _USUAL_SWITCH_COST * (travel is None) if cost is None else number("switch_cost", cost, least=0)
        self.__dict__.update(switch_cost=cost, travel_costs=None if travel is None else travel.tolist())

    def costs(self, sites: list[str]) -> Floats:
        """`[from site, to site]`."""
        travel = np.zeros((len(sites),) * 2) if self.travel_costs is None else np.array(self.travel_costs)
        checks.check_finite("travel_costs", travel, [("from site", tuple(sites)), ("to site", tuple(sites))])
        return travel + np.where(np.eye(len(sites)), 0.0, self.switch_cost or 0.0)


class LakeTask(CatchTask[LakeDecision]):
    decision_type = LakeDecision
    rule_types: ClassVar[Mapping[str, Any]] = {"Stay": Stay, "Threshold": Threshold}

    @cached_property
    def ensemble_draws(self) -> int:  # type: ignore[override]
        return int(np.clip(_MOST_ENTRIES // len(self.family.states) ** 4, 20, 1000))

    def assembled(
        self, transition: Floats, outlook: Outlook, decision: LakeDecision, **named: Any
    ) -> Ensemble:
        sites, n = self.family.site_names, len(self.family.site_names)
        if n > _MOST_PLANNED_SITES:
            raise InputError(f"Planning takes at most {_MOST_PLANNED_SITES} sites, not {n}. Group them.")
        own, school = np.divmod(np.arange(n * n), n)

        def after_move(table: Floats) -> Floats:
            """From `[draw, site fished, school after its move]` to the mean for `[draw, state, action]`."""
            return (transition @ table.swapaxes(1, 2))[:, school]

        return Ensemble.from_arrays(
            _joint_transition(transition),
            after_move(outlook.unpaid) - decision.costs(sites)[own],
            observation=outlook.chances[:, np.tile(own, (n, 1)), school],
            observation_reward=np.tile(outlook.groups.pay, (n, 1)),
            initial=(own == self.own_state(None, decision)) / n,
            known=own,
            states=[f"at {at}, school at {there}" for at in sites for there in sites],
            actions=sites,
            observations=outlook.groups.names,
            measures={"fish": Measure(after_move(outlook.expected)), "moves": Measure(1 - np.eye(n)[own])},
            **named,
        )

    def own_state(self, site: int | None, decision: LakeDecision) -> int:
        return (
            checks.index_of("site", decision.start, tuple(self.family.site_names)) if site is None else site
        )

    def usual_policy(self, problem: POMDP) -> Policy:
        return Threshold(0.6 / problem.n_actions)

    def rules(self, fit: Fit, ensemble: Ensemble, decision: LakeDecision) -> dict[str, Policy]:
        return {"stay": Stay(), "best threshold": best_threshold(ensemble, decision.horizon)}

    def in_words(self, policy: Policy, fit: Fit, decision: LakeDecision) -> str | None:
        habits, sites = Habits.of(policy, self, fit, decision), self.family.site_names
        shares, moves = habits.shares(len(sites)), np.diff(habits.actions) != 0
        if shares.max() > 1 - RARE / 2 or not moves.any():
            usual = "stay at" if shares.argmax() == self.own_state(None, decision) else "go to"
            return f"{usual} {sites[shares.argmax()]}, and {'hardly ever' if moves.any() else 'never'} move"
        if (trigger := habits.trigger(moves)) is None:
            return "move at almost every step" if moves.mean() > 1 - RARE else None
        favourites = [sites[site] for site in np.argsort(-shares) if shares[site] > 0.5 / len(sites)]
        mostly = (
            f", and fish mostly at {in_words(favourites, most=4)}" if len(favourites) < len(sites) else ""
        )
        return f"move after {trigger}{mostly}"

    def advice_sentence(self, belief: Floats, own: int, action: int) -> str:
        sites, likeliest = self.family.site_names, int(belief.argmax())
        where = f"The chance that the school is at {sites[own]}, where you are, is {belief[own]:.0%}"
        if belief[likeliest] > belief[own] + 0.005:
            where += f", and at {sites[likeliest]} {belief[likeliest]:.0%}"
        return f"{where}. {'Stay at' if action == own else 'Move to'} {sites[action]}."

    def recorded_reward(self, records: Records, decision: LakeDecision) -> float:
        """Moves are charged only where each step has one row: otherwise the rows are not one angler's."""
        catch, site = self.step_catches(records, decision)
        same_trip = np.diff(records.usable["trip"].cat.codes) == 0
        if (same_trip & (np.diff(records.usable["step"]) == 0)).any():
            return float(catch.mean())
        return float(
            catch.sum() - decision.costs(self.family.site_names)[site[:-1], site[1:]][same_trip].sum()
        ) / len(catch)


def _joint_transition(school: Floats) -> Any:
    """From the school's `[draw, s, s']` to that of (own site, school), in which action `i` leads to site `i`."""
    draws, n, _ = school.shape
    shape = (draws, n, n, n, n)
    chances = np.broadcast_to(school[:, None, :, None, :], shape)
    columns = np.broadcast_to(np.arange(n * n, dtype=np.int32).reshape(n, n), shape)
    joint = sp.csr_array((chances.flatten(), columns.flatten(), np.arange(0, chances.size + 1, n)))
    return joint.toarray().reshape(draws, n * n, n, n * n) if n <= _MOST_DENSE_SITES else joint
