"""A run's rules of thumb. Each fishes the site with the best mean catch, unless it is given another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.families.catches.prospects import groups_below
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import ModelRule
from bayesmdp.problems import POMDP, Problem, checks

ASHORE = "ashore"
_MOST_STEPS = 10_000


@dataclass(frozen=True, repr=False)
class Fish(Policy):
    """Fish in every step.

    Args:
        site: Where. By default the site with the best mean catch.
    """

    site: str | int | None = None

    def bind(self, problem: Problem) -> Controller:
        return _always(_site(self.site, problem), problem)

    def _blocks(self) -> Sequence[Block]:
        return ["Always fish."]


@dataclass(frozen=True, repr=False)
class Ashore(Policy):
    """Never fish."""

    def bind(self, problem: Problem) -> Controller:
        return _always(_ashore(problem), problem)

    def _blocks(self) -> Sequence[Block]:
        return ["Stay ashore."]


@dataclass(frozen=True, repr=False)
class Rest(Policy):
    """After `streak` catches in a row under `below`, stay ashore for `steps`, and then try again.

    Args:
        below: In fish. It must start one of the problem's groups of catches, which `catch_groups` can set.
        steps: How long to stay ashore.
        streak: How many poor catches in a row it takes.
        site: Where to fish. By default the site with the best mean catch.
    """

    below: int
    steps: int
    streak: int = 1
    site: str | int | None = None

    def __post_init__(self) -> None:
        whole_number("below", self.below)
        whole_number("steps", self.steps, most=_MOST_STEPS)
        whole_number("streak", self.streak, most=_MOST_STEPS)

    def bind(self, problem: Problem) -> Controller:
        site, under = _site(self.site, problem), groups_below(self.below, problem, "Rest")
        nodes = np.arange(self.streak + self.steps)
        fishing = nodes < self.streak
        onward = (under == 1) | ~fishing[:, None]
        successor = np.where(onward, (nodes[:, None] + 1) % len(nodes), 0)
        return Controller(np.where(fishing, site, _ashore(problem)), successor)

    def _blocks(self) -> Sequence[Block]:
        catches = "a catch" if self.streak == 1 else f"{self.streak} catches in a row"
        return [f"After {catches} under {self.below}, stay ashore for {counted(self.steps, 'step')}."]


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(ModelRule):
    """Fish the best site whenever its expected catch in the next step is above `threshold`.

    Args:
        threshold: In fish. One somewhat below the cost of fishing allows for what a step ashore fails to show.
        model: The run to filter and forecast with. By default the one fished in, or an ensemble's mean.
    """

    threshold: float
    model: POMDP = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        number("The threshold", self.threshold, least=0)

    def bind(self, problem: Problem) -> Policy:
        _ashore(problem)
        return super().bind(problem)

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        return self.choose_at(beliefs, 0, None)

    def choose_at(self, beliefs: Floats, step: int, horizon: int | None) -> Ints:
        expected = beliefs @ self.model.at(step).measures["fish"].values
        return np.where(
            expected.max(axis=1) > self.threshold, expected.argmax(axis=1), self.model.n_actions - 1
        )

    def _blocks(self) -> Sequence[Block]:
        return [f"Fish whenever the expected catch is above {self.threshold:.3g}."]


def _ashore(problem: Problem) -> int:
    if not problem.observations or problem.actions[-1] != ASHORE:
        raise InputError(
            f"This rule is for a run, whose last action is {ASHORE!r}. This is no run: {problem!r}"
        )
    return problem.n_actions - 1


def _site(site: str | int | None, problem: Problem) -> int:
    sites = _ashore(problem)
    if site is None:
        means = np.sum([problem.initial @ stage.expected_reward for stage in problem.stages], axis=0)
        return int(means[:sites].argmax())
    return checks.index_of("site", site, problem.actions[:sites])


def _always(action: int, problem: Problem) -> Controller:
    return Controller(np.array([action]), np.zeros((1, len(problem.observations or ())), int))
