"""A run of fish whose level all sites share, and an angler who fishes or waits ashore."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.family import CatchFamily
from bayesmdp.families.catches.findings import level_findings, rough
from bayesmdp.families.catches.outlook import Outlook
from bayesmdp.families.catches.words import RARE, Habits
from bayesmdp.families.run.rules import ASHORE, Ashore, Fish, Rest, best_rest
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import POMDP, Ensemble, Measure

if TYPE_CHECKING:
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.records.records import Records

_MOST_LEVELS = 8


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


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(CatchFamily):
    """Abundance is at one of some ordered levels, each with its `rate` and its chance `p_stay` of lasting a step.

    The options that it shares with `Lake` are those of `CatchOptions`.

    Attributes:
        levels: How many there are.
    """

    name, hidden_name, state_dim, least_sites = "run", "a run that comes and goes", "level", 1
    decision_type = RunDecision
    rule_types: ClassVar[Mapping[str, Any]] = {"Fish": Fish, "Stay": Fish, "Rest": Rest, "Ashore": Ashore}

    levels: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.__dict__.update(levels=whole_number("levels", self.levels, least=2, most=_MOST_LEVELS))

    @property
    def level_names(self) -> list[str]:
        middle = ["middle"] if self.levels == 3 else [f"middle {n}" for n in range(1, self.levels - 1)]
        return ["low", *middle, "high"]

    @property
    def states(self) -> list[str]:
        return self.level_names

    @property
    def moves_freely(self) -> bool:
        return True

    def levels_at_sites(self) -> Ints:
        return np.tile(np.arange(self.levels), (len(self.site_names), 1))

    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        lengths = {k: len(v) for k, v in given.items() if isinstance(v, list | tuple | np.ndarray)}
        family = dataclasses.replace(
            self,
            catches=self.catches or ("negative-binomial" if "shape" in given else "poisson"),
            levels=lengths.get("rate", self.levels),
            sites=self.sites or lengths.get("site_effect"),
        )
        rate = np.geomspace(1, 8, family.levels) / (1 if family.counts else 8)
        return family, {"p_stay": 0.95, "rate": rate} | given

    def settled_decision(self, decision: Any, records: Records | None) -> Any:
        decision = super().settled_decision(decision, records)
        if decision.effort_cost is not None:
            return decision
        mean = 0.0 if records is None else self.step_catches(records, decision)[0].mean()
        return dataclasses.replace(decision, effort_cost=float(f"{mean / 2:.2g}"))

    def assembled(self, transition: Floats, outlook: Outlook, decision: Any, **named: Any) -> Ensemble:
        sites, groups = self.site_names, outlook.groups
        if ASHORE in sites:
            raise InputError(
                f"{ASHORE!r} means not fishing, and is no site. Leave those rows' site and catch blank."
            )
        fishing = np.tile(np.arange(len(sites) + 1) < len(sites), (self.levels, 1)).astype(float)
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
            states=self.states,
            actions=[*sites, ASHORE],
            observations=[*groups.names, "nothing seen"],
            measures={"fish": Measure(after_move(outlook.expected)), "steps fished": Measure(fishing)},
            **named,
        )

    def own_state(self, site: int | None, decision: Any) -> int:
        return 0

    def usual_policy(self, problem: POMDP) -> Policy:
        return Fish()

    def rules(self, fit: Fit, ensemble: Ensemble, decision: Any) -> dict[str, Policy]:
        rest = best_rest(ensemble, self.fit_groups(fit, decision).cuts, decision.horizon)
        return {"stay": Fish(), "best rest": rest}

    def in_words(self, policy: Policy, fit: Fit, decision: Any) -> str | None:
        habits, sites = Habits.of(policy, self, fit, decision), self.site_names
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
        sites = self.site_names
        what = (
            "Stay ashore"
            if action == len(sites)
            else "Fish"
            if len(sites) == 1
            else f"Fish at {sites[action]}"
        )
        return f"The chance that the run is high is {belief[-1]:.0%}, and low {belief[0]:.0%}. {what}."

    def findings(self, fit: Fit) -> list[str]:
        parameters = fit.parameters()
        low, high, unit, sites = level_findings(self, parameters)
        low_spell, *_, high_spell = map(rough, np.median(1 / (1 - parameters["p_stay"]), axis=0))
        steps = "days" if "date" in fit.records.table else "steps"
        return [
            f"A high run lasts about {high_spell} {steps}, and a low one {low_spell}. In a high run {unit} is "
            f"{high}, against {low}.",
            *sites,
        ]

    def recorded_reward(self, records: Records, decision: Any) -> float:
        """For a step that was fished."""
        return float(self.step_catches(records, decision)[0].mean() - decision.effort_cost)
