"""Harvest rules: each turns this year's estimate of the biomass into a catch."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.calls import parsed_call
from bayesmdp.core.display import Block, show
from bayesmdp.core.errors import InputError, number
from bayesmdp.families.stock.grid import biomass_of, catches_of, nearest, readings_of
from bayesmdp.policies.actor import Actor, Moment, Start
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.mixture import Mixture
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble, Problem


@dataclass(frozen=True)
class Terms:
    """How a rule is applied from year to year. The defaults leave it as it is written.

    Attributes:
        smoothing: The share of the way that the estimate moves to each new reading.
        fixed_years: The years for which each catch stands.
        last_catch: The catch before the first.
        most_rise: As a share of the last catch, or None.
        most_cut: Likewise.
        small_catch: After a catch below this, those two lapse.
        limit: The limits also lapse below this biomass, for a rule with no trigger of its own.
        is_wary: Whether the limit on rises never lapses. It then counts from at least `small_catch`.
        most_rate: The cap on the catch, as a share of the estimate, or None.
    """

    smoothing: float = 1.0
    fixed_years: int = 1
    last_catch: float = 0.0
    most_rise: float | None = None
    most_cut: float | None = None
    small_catch: float = 0.0
    limit: float = 0.0
    is_wary: bool = False
    most_rate: float | None = None


@dataclass(frozen=True, eq=False)
class Assessment:
    """All that a rule knows of a stock. It comes from all the draws together, and never from one.

    Attributes:
        biomass: `[s]`, the grid.
        grown: `[s]`, what that biomass grows to in a year.
        present: The median biomass now, which is the first estimate.
        most_catch: The largest catch on offer.
        terms: How the rule is applied.
    """

    biomass: Floats
    grown: Floats
    present: float
    most_catch: float
    terms: Terms = Terms()

    @classmethod
    def of(cls, problem: Problem | Ensemble) -> Assessment:
        biomass, catches = biomass_of(problem), catches_of(problem)
        grown = (problem.sparse_transition[:: len(catches)] @ biomass).reshape(-1, len(biomass)).mean(axis=0)
        initial = problem.initial.reshape(-1, len(biomass)).mean(axis=0)
        possible = initial > 0
        present = np.interp(0.5, (initial.cumsum() - initial / 2)[possible], biomass[possible])
        return cls(biomass, grown, float(present), float(catches[-1]))


# Saved policies of format 1 may name the class so.
Outlook = Assessment


@dataclass(frozen=True, eq=False, repr=False)
class HarvestRule(Policy):
    """A rule on the estimated biomass: the latest index over the posterior median of q.

    For a rule of your own, subclass this as a frozen dataclass, and give it `wanted` and `in_words`.

    Attributes:
        outlook: What it knows of the stock, and its terms. By default it takes them from where it is used.
    """

    outlook: Assessment = field(default=None, kw_only=True)  # type: ignore[assignment]

    @abstractmethod
    def wanted(self, estimate: Floats) -> Floats:
        """The catch for each estimate of the biomass at the start of the year."""

    @abstractmethod
    def in_words(self) -> str:
        """The rule as an instruction, in lower case with no full stop."""

    @property
    def trigger(self) -> float:
        """The estimate below which the catch may change by any amount."""
        return self.outlook.terms.limit

    def catch(self, estimate: Floats, last: Floats | float | None = None) -> Floats:
        """What is wanted, within the rule's terms. The limits on change apply only after a catch `last`."""
        terms, catch = self.outlook.terms, self.wanted(estimate)
        if terms.most_rise is not None and last is not None:
            steady = np.clip(
                catch,
                last * (1 - (1 if terms.most_cut is None else terms.most_cut)),
                last * (1 + terms.most_rise),
            )
            catch = np.where((estimate >= self.trigger) & (last >= terms.small_catch), steady, catch)
            if terms.is_wary:
                catch = np.minimum(catch, np.maximum(last, terms.small_catch) * (1 + terms.most_rise))
        if terms.most_rate is not None:
            catch = np.minimum(catch, terms.most_rate * estimate)
        return np.clip(catch, 0, self.outlook.most_catch)

    def informed(self, problem: Problem | Ensemble) -> Self:
        """This rule with its outlook, which is that of `problem` unless it has one."""
        return self if self.outlook is not None else replace(self, outlook=Assessment.of(problem))

    def bind(self, problem: Problem) -> Policy:
        rule, catches, readings = self.informed(problem), catches_of(problem), readings_of(problem)
        if rule.outlook.terms != Terms():
            return _RuleWithMemory(catches, readings, rule=rule)
        if problem.observations is None:
            return _RuleTable(
                nearest(catches, rule.catch(readings)), problem.states, problem.actions, rule=rule
            )
        # The last estimate is the first year's. A node is the catch that the latest estimate calls for.
        estimates = np.append(readings, rule.outlook.present)
        action, node = np.unique(nearest(catches, rule.catch(estimates)), return_inverse=True)
        return _RuleController(action, np.tile(node[:-1], (len(action), 1)), int(node[-1]), rule=rule)

    def _blocks(self) -> Sequence[Block]:
        words = self.in_words()
        return [f"{words[0].upper()}{words[1:]}."]


class Manager:
    """A rule in use, in many futures side by side. It remembers its estimate and its last catch."""

    def __init__(self, rule: HarvestRule, count: int = 1) -> None:
        self.rule, self.terms, self.year = rule, rule.outlook.terms, 0
        self.estimate, self.last = np.full(count, rule.outlook.present), np.full(count, self.terms.last_catch)

    def read(self, reading: Floats) -> None:
        self.estimate = self.estimate + self.terms.smoothing * (reading - self.estimate)

    def set_catch(self) -> Floats:
        if not self.year % self.terms.fixed_years:
            self.last = self.rule.catch(self.estimate, self.last)
        self.year += 1
        return self.last


@dataclass(frozen=True, eq=False, repr=False)
class BoundRule(Policy):
    """A harvest rule as it acts on one grid. On another, it keeps its meaning and not its numbering."""

    rule: HarvestRule = field(kw_only=True)

    def bind(self, problem: Any) -> Any:
        return self.rule.bind(problem)

    def _blocks(self) -> Sequence[Block]:
        return self.rule._blocks()


@dataclass(frozen=True, eq=False, repr=False)
class _RuleController(BoundRule, Controller):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class _RuleTable(BoundRule, TablePolicy):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class _RuleMixture(BoundRule, Mixture):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class _RuleWithMemory(BoundRule):
    catches: Floats
    readings: Floats

    def actor(self, start: Start) -> Actor:
        manager = Manager(self.rule, len(start.draws))
        if start.first_states is not None:
            manager.read(self.readings[start.first_states])
        return _ManagerOnGrid(manager, self.catches, self.readings)


@dataclass
class _ManagerOnGrid(Actor):
    manager: Manager
    catches: Floats
    readings: Floats

    def act(self, now: Moment) -> Ints:
        """One of the two nearest catches, so that the mean is the one that was set."""
        place = np.interp(self.manager.set_catch(), self.catches, np.arange(len(self.catches)))
        return (place + now.luck).astype(int).clip(max=len(self.catches) - 1)

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        self.manager.read(self.readings[observation])


@dataclass(frozen=True, eq=False, repr=False)
class ConstantCatch(HarvestRule):
    """Catch the same `amount` every year, whatever the index says.

    Args:
        amount: The yearly catch, in the records' unit.
    """

    amount: float

    def __post_init__(self) -> None:
        number("The catch", self.amount, least=0)

    def wanted(self, estimate: Floats) -> Floats:
        return np.full(np.shape(estimate), float(self.amount))

    def catch(self, estimate: Floats, last: Floats | float | None = None) -> Floats:
        return self.wanted(estimate)

    def bind(self, problem: Problem) -> Policy:
        """Off the grid, it is the mixture of the two nearest catches whose mean is `amount`."""
        catches = catches_of(problem)
        if self.amount > catches[-1] * (1 + 1e-9):
            raise InputError(
                f"A catch of {self.amount:g} is above this grid's largest, {catches[-1]:g}. "
                f"Add it with the setting catches = [{self.amount:g}]."
            )
        place = float(np.interp(self.amount, catches, np.arange(len(catches))))
        if abs(place - round(place)) < 1e-6:
            return super().bind(problem)
        parts = tuple(ConstantCatch(float(catch)).bind(problem) for catch in catches[int(place) :][:2])
        return _RuleMixture(parts, np.array([1 - place % 1, place % 1]), rule=self.informed(problem))

    def in_words(self) -> str:
        return f"catch {show(float(self.amount))} every year"


@dataclass(frozen=True, eq=False, repr=False)
class HarvestRate(HarvestRule):
    """Catch the share `rate` of the estimated biomass.

    Args:
        rate: A share a year, from 0 to 2.
    """

    rate: float

    def __post_init__(self) -> None:
        number("The harvest rate", self.rate, least=0, most=2)

    def wanted(self, estimate: Floats) -> Floats:
        return self.rate * estimate

    def in_words(self) -> str:
        return f"catch {self.rate:.1%} of the estimated biomass"


@dataclass(frozen=True, eq=False, repr=False)
class Escapement(HarvestRule):
    """Catch all that the estimated biomass will grow to, but for `level`.

    Args:
        level: The biomass to leave, in the catches' unit.
    """

    level: float

    def __post_init__(self) -> None:
        number("The escapement", self.level, least=0)

    @property
    def trigger(self) -> float:
        return self.level

    def wanted(self, estimate: Floats) -> Floats:
        return np.interp(estimate, self.outlook.biomass, self.outlook.grown) - self.level

    def in_words(self) -> str:
        return f"leave an estimated biomass of {show(float(self.level))}, and catch the rest"


@dataclass(frozen=True, eq=False, repr=False)
class HockeyStick(HarvestRule):
    """Catch the share `rate` above the estimated biomass `upper`, falling evenly to no share at `lower`.

    Args:
        rate: A share a year, from 0 to 2.
        lower: The biomass at which the fishery closes, in the catches' unit.
        upper: The trigger, in the same unit.
    """

    rate: float
    lower: float
    upper: float

    def __post_init__(self) -> None:
        number("The harvest rate", self.rate, least=0, most=2)
        if not number("lower", self.lower, least=0) < number("upper", self.upper):
            raise InputError(
                f"A hockey stick's lower biomass, {self.lower:g}, must be below its upper, {self.upper:g}."
            )

    @property
    def trigger(self) -> float:
        return self.upper

    def wanted(self, estimate: Floats) -> Floats:
        return self.rate * estimate * np.clip((estimate - self.lower) / (self.upper - self.lower), 0, 1)

    def in_words(self) -> str:
        return (
            f"catch {self.rate:.1%} of the estimated biomass when it is above {show(float(self.upper))}, "
            f"and a share that falls to nothing at {show(float(self.lower))}"
        )


def written_rule(policy: Policy) -> HarvestRule | None:
    """The rule that `policy` is, on a grid or not."""
    return rule if isinstance(rule := getattr(policy, "rule", policy), HarvestRule) else None


def parsed_rule(text: str) -> HarvestRule:
    """The rule that a text such as "HarvestRate(0.1)" names."""
    kinds: dict[str, Any] = {
        kind.__name__: kind for kind in (ConstantCatch, HarvestRate, Escapement, HockeyStick)
    }
    try:
        name, values, named = parsed_call(text, "HarvestRate(0.1)")
        return kinds[name](*values, **named, outlook=None)
    except KeyError, TypeError:
        raise InputError(
            f"{text!r} is not a harvest rule. Write ConstantCatch(amount), HarvestRate(rate), Escapement(level) "
            "or HockeyStick(rate, lower, upper), with plain numbers."
        ) from None
