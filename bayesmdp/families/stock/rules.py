"""Harvest rules: each turns this year's estimate of the biomass into a catch."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.calls import parsed_call
from bayesmdp.core.display import Block, show
from bayesmdp.core.errors import InputError, number
from bayesmdp.families.stock.grid import nearest
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble, Problem


@dataclass(frozen=True, eq=False)
class Outlook:
    """All that a rule knows of a stock. It comes from the mean over draws, and never from one draw.

    Attributes:
        biomass: `[s]`, the grid.
        grown: `[s]`, what that biomass grows to in a year.
        present: The median biomass now, which stands in for the first year's index.
        most_catch: The largest catch on offer.
    """

    biomass: Floats
    grown: Floats
    present: float
    most_catch: float

    @classmethod
    def of(cls, problem: Problem | Ensemble) -> Outlook:
        biomass, catches = amounts(problem.states), amounts(problem.actions)
        grown = (problem.sparse_transition[:: len(catches)] @ biomass).reshape(-1, len(biomass)).mean(axis=0)
        initial = problem.initial.reshape(-1, len(biomass)).mean(axis=0)
        possible = initial > 0
        present = np.interp(0.5, (initial.cumsum() - initial / 2)[possible], biomass[possible])
        return cls(biomass, grown, float(present), float(catches[-1]))


@dataclass(frozen=True, eq=False, repr=False)
class HarvestRule(Policy):
    """A rule on the estimated biomass: the latest index over the posterior median of q.

    For a rule of your own, subclass this as a frozen dataclass, and give it `wanted` and `in_words`.
    """

    outlook: Outlook = field(default=None, kw_only=True)  # type: ignore[assignment]

    @abstractmethod
    def wanted(self, estimate: Floats) -> Floats:
        """The catch for each estimate of the biomass at the start of the year."""

    @abstractmethod
    def in_words(self) -> str:
        """The rule as an instruction, in lower case with no full stop."""

    def catch(self, estimate: Floats) -> Floats:
        """What is wanted, within the catches on offer."""
        return np.clip(self.wanted(estimate), 0, self.outlook.most_catch)

    def informed(self, problem: Problem | Ensemble) -> Self:
        """This rule with its outlook, which is that of `problem` unless it has one."""
        return self if self.outlook is not None else replace(self, outlook=Outlook.of(problem))

    def bind(self, problem: Problem) -> Policy:
        rule, catches = self.informed(problem), amounts(problem.actions)
        if problem.observations is None:
            table = nearest(catches, rule.catch(amounts(problem.states)))
            return _RuleTable(table, problem.states, problem.actions, rule=rule)
        # The last estimate is the first year's. A node is the catch that the latest estimate calls for.
        estimates = np.append(amounts(problem.observations), rule.outlook.present)
        action, node = np.unique(nearest(catches, rule.catch(estimates)), return_inverse=True)
        return _RuleController(action, np.tile(node[:-1], (len(action), 1)), int(node[-1]), rule=rule)

    def _blocks(self) -> Sequence[Block]:
        words = self.in_words()
        return [f"{words[0].upper()}{words[1:]}."]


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
class ConstantCatch(HarvestRule):
    """Catch the same `amount` every year, whatever the index says."""

    amount: float

    def __post_init__(self) -> None:
        number("The catch", self.amount, least=0)

    def wanted(self, estimate: Floats) -> Floats:
        return np.full(np.shape(estimate), float(self.amount))

    def bind(self, problem: Problem) -> Policy:
        # Other rules make up for a rounded catch in the next year. This one would carry the error for ever.
        catches = amounts(problem.actions)
        if abs((offered := catches[nearest(catches, self.amount)]) - self.amount) > 1e-3 * self.amount:
            raise InputError(
                f"A catch of {self.amount:g} is not on the grid, whose nearest is {offered:g}. "
                f"Add it with the setting catches = [{self.amount:g}]."
            )
        return super().bind(problem)

    def in_words(self) -> str:
        return f"catch {show(float(self.amount))} every year"


@dataclass(frozen=True, eq=False, repr=False)
class HarvestRate(HarvestRule):
    """Catch the share `rate` of the estimated biomass."""

    rate: float

    def __post_init__(self) -> None:
        number("The harvest rate", self.rate, least=0, most=2)

    def wanted(self, estimate: Floats) -> Floats:
        return self.rate * estimate

    def in_words(self) -> str:
        return f"catch {self.rate:.1%} of the estimated biomass"


@dataclass(frozen=True, eq=False, repr=False)
class Escapement(HarvestRule):
    """Catch all that the estimated biomass will grow to, but for `level`."""

    level: float

    def __post_init__(self) -> None:
        number("The escapement", self.level, least=0)

    def wanted(self, estimate: Floats) -> Floats:
        return np.interp(estimate, self.outlook.biomass, self.outlook.grown) - self.level

    def in_words(self) -> str:
        return f"leave an estimated biomass of {show(float(self.level))}, and catch the rest"


@dataclass(frozen=True, eq=False, repr=False)
class HockeyStick(HarvestRule):
    """Catch the share `rate` above the estimated biomass `upper`, falling evenly to no share at `lower`."""

    rate: float
    lower: float
    upper: float

    def __post_init__(self) -> None:
        number("The harvest rate", self.rate, least=0, most=2)
        if not number("lower", self.lower, least=0) < number("upper", self.upper):
            raise InputError(
                f"A hockey stick's lower biomass, {self.lower:g}, must be below its upper, {self.upper:g}."
            )

    def wanted(self, estimate: Floats) -> Floats:
        return self.rate * estimate * np.clip((estimate - self.lower) / (self.upper - self.lower), 0, 1)

    def in_words(self) -> str:
        return (
            f"catch {self.rate:.1%} of the estimated biomass when it is above {show(float(self.upper))}, "
            f"and a share that falls to nothing at {show(float(self.lower))}"
        )


def amounts(names: Sequence[object]) -> Floats:
    """The biomasses, catches or readings that a stock's states, actions or observations are named by."""
    try:
        values = np.array(names, float)
    except ValueError:
        values = np.empty(0)
    if isinstance(names, range) or not len(values) or values[0] != 0 or (np.diff(values) <= 0).any():
        raise InputError(
            "A harvest rule needs a stock's problem, from Stock.problem or a stock fit's ensemble."
        )
    return values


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
