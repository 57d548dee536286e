"""A run's rules of thumb. Each fishes the site with the best mean catch, unless it is given another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import POMDP, Ensemble, Problem, checks
from bayesmdp.scoring.controllers import score_controllers

ASHORE = "ashore"
_MOST_STEPS = 10_000
_RESTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 28, 42)
_STREAKS = (1, 2, 3, 4, 6, 8)
_TUNING_DRAWS = 32


@dataclass(frozen=True, repr=False)
class Fish(Policy):
    """Fish in every step."""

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

    `below` must start one of the problem's groups of catches, which `catch_groups` can set.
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
        site, names = _site(self.site, problem), list(map(str, problem.observations or ()))[:-1]
        least = [0, 1] if names == ["miss", "catch"] else [int(name.split()[0]) for name in names]
        if self.below not in least:
            raise InputError(
                f"Rest cannot tell catches under {self.below} from the others: the groups are {', '.join(names)}. "
                f"Set catch_groups={sorted([*least[1:], self.below])}."
            )
        nodes = np.arange(self.streak + self.steps)
        fishing = nodes < self.streak
        onward = np.append(np.array(least) < self.below, False) | ~fishing[:, None]
        successor = np.where(onward, (nodes[:, None] + 1) % len(nodes), 0)
        return Controller(np.where(fishing, site, _ashore(problem)), successor)

    def _blocks(self) -> Sequence[Block]:
        catches = "a catch" if self.streak == 1 else f"{self.streak} catches in a row"
        return [f"After {catches} under {self.below}, stay ashore for {counted(self.steps, 'step')}."]


def best_rest(ensemble: Ensemble, cuts: Ints, horizon: int) -> Rest:
    """The best `Rest` for groups of catches that start at `cuts`, by the exact value of each on a grid."""
    rules = [Rest(int(below), steps, streak) for below in cuts for steps in _RESTS for streak in _STREAKS]
    mean, some = ensemble.mean(), ensemble[:: -(-len(ensemble) // _TUNING_DRAWS)]
    scores = score_controllers([rule.bind(mean) for rule in rules], some, horizon)
    return rules[int(np.argmax([score.returns.mean() for score in scores]))]


def _ashore(problem: Problem) -> int:
    if not isinstance(problem, POMDP) or problem.actions[-1] != ASHORE:
        raise InputError(
            f"This rule is for a run, whose last action is {ASHORE!r}. This is no run: {problem!r}"
        )
    return problem.n_actions - 1


def _site(site: str | int | None, problem: Problem) -> int:
    sites = _ashore(problem)
    if site is None:
        return int((problem.initial @ problem.expected_reward)[:sites].argmax())
    return checks.index_of("site", site, problem.actions[:sites])


def _always(action: int, problem: Problem) -> Controller:
    return Controller(np.array([action]), np.zeros((1, len(problem.observations or ())), int))
