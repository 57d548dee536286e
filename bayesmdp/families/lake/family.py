"""A school that moves between sites, and an angler who follows it by the catches."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, number
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.family import CatchFamily
from bayesmdp.families.catches.findings import level_findings, rough
from bayesmdp.families.catches.outlook import Outlook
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


@dataclass(frozen=True, kw_only=True, repr=False)
class Lake(CatchFamily):
    """A school sits at one site, stays with chance `p_stay` in a step, and raises the catch where it is.

    Caught-or-not records have the chances `p_high` at the school and `p_low` elsewhere. Counts have a `rate` for
    each of the two. The options that it shares with `Run` are those of `CatchOptions`.

    Attributes:
        movement: "even", for one `p_stay` and moves to any other site alike, or "matrix".
    """

    name, hidden_name, state_dim, least_sites = "lake", "a school", "site", 2
    decision_type = LakeDecision
    rule_types: ClassVar[Mapping[str, Any]] = {"Stay": Stay, "Threshold": Threshold}

    movement: str = "even"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.movement, str) or self.movement not in ("even", "matrix"):
            raise InputError(f'movement must be "even" or "matrix", not {self.movement!r}.')

    @property
    def states(self) -> list[str]:
        return self.site_names

    @property
    def level_names(self) -> list[str]:
        return ["low", "high"]

    @property
    def moves_freely(self) -> bool:
        return self.movement == "matrix"

    @property
    def has_chances(self) -> bool:
        return not self.counts

    @property
    def ensemble_draws(self) -> int:  # type: ignore[override]
        return int(np.clip(_MOST_ENTRIES // len(self.states) ** 4, 20, 1000))

    def levels_at_sites(self) -> Ints:
        return np.eye(len(self.states), dtype=int)

    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        implied = (
            "negative-binomial" if "shape" in given else "poisson" if "rate" in given else "caught-or-not"
        )
        by_site = [decision.travel_costs, *map(given.get, ("site_effect", "movement", "p_stay"))]
        sites = self.sites or next(
            (len(one) for one in by_site if isinstance(one, list | tuple | np.ndarray)), None
        )
        family = dataclasses.replace(self, catches=self.catches or implied, sites=sites)
        usual: dict[str, Any] = {"rate": [1, 3]} if family.counts else {"p_high": 0.3, "p_low": 0.1}
        return family, {"p_stay": 0.96} | usual | given

    def assembled(self, transition: Floats, outlook: Outlook, decision: Any, **named: Any) -> Ensemble:
        sites, n = self.site_names, len(self.site_names)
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

    def own_state(self, site: int | None, decision: Any) -> int:
        return checks.index_of("site", decision.start, tuple(self.site_names)) if site is None else site

    def usual_policy(self, problem: POMDP) -> Policy:
        return Threshold(0.6 / problem.n_actions)

    def rules(self, fit: Fit, ensemble: Ensemble, decision: Any) -> dict[str, Policy]:
        return {"stay": Stay(), "best threshold": best_threshold(ensemble, decision.horizon)}

    def in_words(self, policy: Policy, fit: Fit, decision: Any) -> str | None:
        habits, sites = Habits.of(policy, self, fit, decision), self.site_names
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
        sites, likeliest = self.site_names, int(belief.argmax())
        where = f"The chance that the school is at {sites[own]}, where you are, is {belief[own]:.0%}"
        if belief[likeliest] > belief[own] + 0.005:
            where += f", and at {sites[likeliest]} {belief[likeliest]:.0%}"
        return f"{where}. {'Stay at' if action == own else 'Move to'} {sites[action]}."

    def findings(self, fit: Fit) -> list[str]:
        parameters = fit.parameters()
        stay = probabilities.transition(parameters, len(self.states)).diagonal(axis1=1, axis2=2).mean(axis=1)
        low, high, unit, sites = level_findings(self, parameters)
        steps = "days" if "date" in fit.records.table else "steps"
        return [
            f"The school stays about {rough(np.median(1 / (1 - stay)))} {steps} at a site, where {unit} is "
            f"{high}, against {low} elsewhere.",
            *sites,
        ]

    def recorded_reward(self, records: Records, decision: Any) -> float:
        """Moves are charged only where each step has one row: otherwise the rows are not one angler's."""
        catch, site = self.step_catches(records, decision)
        same_trip = np.diff(records.usable["trip"].cat.codes) == 0
        if (same_trip & (np.diff(records.usable["step"]) == 0)).any():
            return float(catch.mean())
        return float(
            catch.sum() - decision.costs(self.site_names)[site[:-1], site[1:]][same_trip].sum()
        ) / len(catch)


def _joint_transition(school: Floats) -> Any:
    """From the school's `[draw, s, s']` to that of (own site, school), in which action `i` leads to site `i`."""
    draws, n, _ = school.shape
    shape = (draws, n, n, n, n)
    chances = np.broadcast_to(school[:, None, :, None, :], shape)
    columns = np.broadcast_to(np.arange(n * n, dtype=np.int32).reshape(n, n), shape)
    joint = sp.csr_array((chances.flatten(), columns.flatten(), np.arange(0, chances.size + 1, n)))
    return joint.toarray().reshape(draws, n * n, n, n * n) if n <= _MOST_DENSE_SITES else joint
