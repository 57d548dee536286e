"""A policy in action: on many trips side by side, or on one real trip. It is told only what it may see."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.policies.beliefs import BeliefUpdater, first_beliefs
from bayesmdp.policies.binding import bound_policy, default_model, steps_served
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import POMDP, Ensemble, Problem, checks


class Actor(ABC):
    """One policy's memory of several trips. In an MDP, the observation is the state."""

    @abstractmethod
    def act(self, steps_left: int | None, luck: Floats) -> Ints:
        """An action for each trip. `luck[trip]` is uniform, for policies that act by chance."""

    @abstractmethod
    def observe(self, actions: Ints, observations: Ints) -> None:
        """Take in what followed the actions."""


def start_actor(policy: Policy, trips: int, first_states: Ints | None) -> Actor:
    """The actor of a bound policy. `first_states` is None where the state is hidden."""
    if isinstance(policy, Controller):
        return _ControllerActor(policy, trips, first_states)
    if isinstance(policy, BeliefPolicy):
        return BeliefActor(policy, trips, first_states)
    if isinstance(policy, RandomPolicy):
        return _RandomActor(np.asarray(policy.probabilities))
    assert isinstance(policy, TablePolicy) and first_states is not None
    return _TableActor(policy, first_states)


class _ControllerActor(Actor):
    def __init__(self, controller: Controller, trips: int, first_states: Ints | None) -> None:
        self.controller, self.nodes = controller, np.full(trips, controller.start)
        if first_states is not None:
            self.nodes = controller.successor[self.nodes, first_states]

    def act(self, steps_left: int | None, luck: Floats) -> Ints:
        return self.controller.action[self.nodes]

    def observe(self, actions: Ints, observations: Ints) -> None:
        successor = self.controller.successor
        self.nodes = successor.take(self.nodes * successor.shape[1] + observations)


class BeliefActor(Actor):
    def __init__(self, policy: BeliefPolicy, trips: int, first_states: Ints | None) -> None:
        self.policy, self._update = policy, BeliefUpdater(policy.model)
        self.beliefs = first_beliefs(policy.model, trips, first_states)

    def act(self, steps_left: int | None, luck: Floats) -> Ints:
        return self.policy.choose(self.beliefs, steps_left if self.policy.timed else None)

    def observe(self, actions: Ints, observations: Ints) -> None:
        self.beliefs = self._update(self.beliefs, actions, observations)


class _RandomActor(Actor):
    def __init__(self, chances: Floats) -> None:
        self.chances = chances

    def act(self, steps_left: int | None, luck: Floats) -> Ints:
        return _drawn(self.chances, luck)

    def observe(self, actions: Ints, observations: Ints) -> None:
        """Chance has no memory."""


class _TableActor(Actor):
    def __init__(self, policy: TablePolicy, states: Ints) -> None:
        self.policy, self.states = policy, states

    def act(self, steps_left: int | None, luck: Floats) -> Ints:
        table = self.policy.table
        if self.policy.is_stochastic:
            return _drawn(table[self.states], luck)
        return (table[-steps_left] if self.policy.horizon and steps_left else table)[self.states]

    def observe(self, actions: Ints, observations: Ints) -> None:
        self.states = observations


def _drawn(chances: Floats, luck: Floats) -> Ints:
    totals = chances.cumsum(axis=-1)
    return (totals[..., :-1] <= (luck * totals[..., -1])[:, None]).sum(axis=1)


class Agent(Displayed):
    """Follows a policy through one trip: read `action`, take it, and tell `update` what was seen.

    Args:
        policy: Anything that `evaluate` takes.
        problem: Where it acts. A rule with no model filters with this, or with an ensemble's mean.
        horizon: The trip's length, for a policy that changes towards the end.
        state: The first state of an MDP.
        seed: For a policy that acts by chance.

    Attributes:
        step: The number of steps taken.
    """

    def __init__(
        self,
        policy: Any,
        problem: Problem | Ensemble,
        horizon: int | None = None,
        *,
        state: int | str | None = None,
        seed: Seed = None,
    ) -> None:
        self._problem = default_model(problem)
        if (state is None) != isinstance(self._problem, POMDP):
            raise InputError("Give state=, the first state, for an MDP and only for an MDP.")
        self.policy, self.step = bound_policy(policy, self._problem), 0
        self._horizon, self._rng = steps_served([self.policy], horizon), generator(seed)
        first = None if state is None else np.array([checks.index_of("state", state, problem.states)])
        self._believer = BeliefActor(self.policy, 1, first) if isinstance(self.policy, BeliefPolicy) else None
        controller = self.policy.controller(self._horizon)
        on_beliefs = self._believer if controller is None else None
        self._actor = on_beliefs or start_actor(controller or self.policy, 1, first)
        self._luck = self._rng.random(1)

    @property
    def action(self) -> int:
        """The number of the action to take now."""
        steps_left = None if self._horizon is None else self._horizon - self.step
        if steps_left is not None and steps_left < 1:
            raise InputError(
                f"The trip's {counted(self.step + steps_left, 'step')} are over. Give a longer horizon."
            )
        return int(self._actor.act(steps_left, self._luck)[0])

    @property
    def belief(self) -> Floats | None:
        """`[s]`, over the states of the policy's own model, if it has one."""
        return None if self._believer is None else self._believer.beliefs[0].copy()

    def update(self, observation: int | str | None, action: int | str | None = None) -> None:
        """Take in one step.

        Args:
            observation: What was seen: in an MDP, the next state. None is a step that passed unobserved.
            action: What was done, if it was not `self.action`.
        """
        problem, advised = self._problem, self.action
        taken = np.array([advised if action is None else checks.index_of("action", action, problem.actions)])
        names = problem.observations or problem.states
        seen = np.array([-1 if observation is None else checks.index_of("observation", observation, names)])
        lost = isinstance(self._actor, _ControllerActor) and taken[0] != advised
        if lost or (observation is None and not isinstance(self._actor, _RandomActor)):
            if self._believer is None:
                raise InputError(
                    "This policy keeps no belief, so it cannot follow an unseen step or another action."
                )
            self._actor = self._believer
        for actor in {self._actor, self._believer}:
            if actor is not None:
                actor.observe(taken, seen)
        self.step, self._luck = self.step + 1, self._rng.random(1)

    def _blocks(self) -> Sequence[Block]:
        return [f"An agent after {counted(self.step, 'step')}. {self.policy!r}"]
