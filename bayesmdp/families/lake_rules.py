"""The lake's rules of thumb, for any number of sites."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block
from bayesmdp.core.errors import InputError, number
from bayesmdp.evaluation.scores import score_policies
from bayesmdp.policies.binding import default_model
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import ModelRule
from bayesmdp.problems import POMDP, Ensemble, Problem

# Beliefs this close count as equal, so that rounding decides nothing.
_TIE = 1e-12


class _LakeRule(ModelRule):
    def bind(self, problem: Problem) -> Policy:
        _check_lake(problem, type(self).__name__)
        bound = super().bind(problem)
        assert isinstance(bound, _LakeRule)
        _check_lake(bound.model, type(self).__name__)
        return bound

    def _split(self, beliefs: Floats) -> tuple[Ints, Floats]:
        """The angler's own site `[n]`, and the belief about the school's `[n, site]`."""
        n_sites = self.model.n_actions
        own = beliefs.argmax(axis=1) // n_sites
        return own, beliefs.reshape(-1, n_sites).take(np.arange(len(own)) * n_sites + own, axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class Stay(_LakeRule):
    """Never move."""

    model: POMDP = None  # type: ignore[assignment]

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        return self._split(beliefs)[0]

    def controller(self, horizon: int | None) -> Controller:
        return Controller(
            self.choose(self.model.initial[None]), np.zeros((1, self.model.n_observations), int)
        )

    def _blocks(self) -> Sequence[Block]:
        return ["Never move."]


@dataclass(frozen=True, eq=False, repr=False)
class Threshold(_LakeRule):
    """Move to the likeliest other site when the belief that the school is at your own falls below `threshold`.

    Args:
        threshold: From 0, which never moves, to 1. The belief is the one after the last cast.
        model: The lake to filter with. By default the one fished in, or an ensemble's mean.
    """

    threshold: float
    model: POMDP = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        number("The threshold", self.threshold, least=0, most=1)

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        actions, school = self._split(beliefs)
        leaving = np.flatnonzero(school[np.arange(len(actions)), actions] < self.threshold - _TIE)
        others = school[leaving] - _TIE * np.arange(school.shape[1])
        others[np.arange(len(leaving)), actions[leaving]] = -1
        actions[leaving] = others.argmax(axis=1)
        return actions

    def _blocks(self) -> Sequence[Block]:
        return [f"Move when the chance that the school is at your site falls below {self.threshold:.3g}."]


def best_threshold(lake: Ensemble | POMDP, horizon: int | None = 100) -> Threshold:
    """The threshold with the highest mean return, bound to the lake or to the ensemble's mean."""
    model = default_model(lake)
    assert isinstance(model, POMDP)
    grid = np.linspace(0, 0.6, 13)
    means = [s.returns.mean() for s in score_policies([Threshold(t) for t in grid], lake, horizon, tol=0.05)]
    return Threshold(float(grid[np.argmax(means)]), model)


def _check_lake(problem: Problem, rule: str) -> None:
    n_sites = problem.n_actions
    if isinstance(problem, POMDP) and problem.n_states == n_sites**2:
        rows, next_states = problem.sparse_transition.nonzero()
        if np.array_equal(rows % n_sites, next_states // n_sites):
            if np.count_nonzero(problem.initial.reshape(n_sites, n_sites).sum(axis=1)) > 1:
                raise InputError(
                    f"{rule} must know its own site. Give the lake an initial belief at one site."
                )
            return
    raise InputError(
        f"{rule} is a rule for a lake: a POMDP whose state is own_site * n_sites + school_site, and whose "
        f"action i fishes site i. This is no lake: {problem!r} Use a BeliefRule or a table instead."
    )
