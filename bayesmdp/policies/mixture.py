"""A policy that is drawn from several at the start of each trip."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.policies.actor import Actor, Moment, Start, drawn
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Problem, checks


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Policy):
    """Before the first step, draw one of `plans` by `weights`, and follow it to the end.

    A limit on a mean, such as a budget, is in general best met in this way.

    Attributes:
        plans: Policies that are ready to act.
        weights: The chance of each.
    """

    plans: Sequence[Policy]
    weights: Floats

    def __post_init__(self) -> None:
        weights = checks.as_table("weights", self.weights)
        checks.check_distributions("mixture's", weights, [("plan", range(len(self.plans)))])
        self.__dict__.update(plans=tuple(self.plans), weights=weights)

    @property
    def horizon(self) -> int | None:
        return min((plan.horizon for plan in self.plans if plan.horizon), default=None)

    def bind(self, problem: Problem) -> Mixture:
        return Mixture([plan.bind(problem) for plan in self.plans], self.weights)

    def drawn(self, luck: Floats) -> Policy:
        """The plan that one trip follows."""
        return self.plans[drawn(self.weights, luck)[0]]

    def actor(self, start: Start) -> Actor:
        actors = [(plan.controller(None) or plan).actor(start) for plan in self.plans]
        return _Drawn(actors, drawn(self.weights, start.luck))

    def _blocks(self) -> Sequence[Block]:
        blocks: list[Block] = [
            f"A mixture of {counted(len(self.plans), 'plan')}, of which one is drawn at the start."
        ]
        for weight, plan in zip(self.weights, self.plans, strict=True):
            blocks += [f"With a chance of {weight:.3g}:", *plan._blocks()]
        return blocks


@dataclass
class _Drawn(Actor):
    actors: list[Actor]
    followed: Ints

    def act(self, now: Moment) -> Ints:
        return np.array([actor.act(now) for actor in self.actors])[
            self.followed, np.arange(len(self.followed))
        ]

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        for actor in self.actors:
            actor.observe(action, observation, reward)
