"""A policy on one real trip."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.policies.actor import Moment, Start
from bayesmdp.policies.beliefs import BeliefUpdater
from bayesmdp.policies.binding import bound_policy, default_model, planned_end, steps_served
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.mixture import Mixture
from bayesmdp.policies.planned import TableWithMemory
from bayesmdp.problems import Ensemble, Problem, checks

_MOST_WEIGHTS_SHOWN = 12


class Agent(Displayed):
    """Follows a policy through one trip: read `action`, take it, and tell `update` what was seen.

    Args:
        policy: Anything that `evaluate` takes.
        problem: Where it acts. A rule with no model filters with this, or with an ensemble's mean.
        horizon: The trip's length. By default the plan's or the stages', or else no end.
        state: The first state of an MDP.
        seed: For a policy that acts by chance. By default a fresh one.

    Attributes:
        policy: What it follows. Of a `Mixture`, that is the plan that it drew.
        step: The time that has passed: the number of steps, or the sum of the durations.

    Examples:
        >>> agent = bm.Agent(bm.Threshold(0.3), bm.Lake().problem())
        >>> for _ in range(4):
        ...     agent.update("miss")
        >>> agent.action
        1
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
        self._world, self._problem = problem, default_model(problem)
        if (state is None) == (problem.observations is None):
            raise InputError("Give state=, the first state, for an MDP and only for an MDP.")
        self.policy, self.step = bound_policy(policy, self._problem), 0
        self._horizon, self._rng = steps_served([self.policy], horizon, problem), generator(seed)
        self._state = self._first = None if state is None else checks.index_of("state", state, problem.states)
        luck, self._luck = self._rng.random((2, 1))
        if isinstance(self.policy, Mixture):
            self.policy = self.policy.drawn(luck)
        start = Start((luck * 2**30).astype(int), None if state is None else np.array([self._state]), luck)
        self._believer, graph = self.policy.believer(start), self.policy.controller(self._horizon)
        # A graph is what was scored, so it is followed for as long as the trip keeps to it.
        self._graph = (
            graph.actor(start) if graph and graph.successor.shape[1] == problem.n_observations else None
        )
        self._actor = self._graph or self._believer or self.policy.actor(start)
        self._history: list[tuple[int, int, int]] = []
        self._possible, self._update = self._problem.initial[None], BeliefUpdater(self._problem)

    @property
    def action(self) -> int:
        """The number of the action to take now."""
        if self._horizon is not None and self.step >= self._horizon:
            raise InputError(f"The trip's {counted(self._horizon, 'step')} are over. Give a longer horizon.")
        available = self._problem.at(self.step).available[[self._some_state]]
        now = Moment(self.step, planned_end(self.policy, self._problem, self._horizon), self._luck, available)
        return int(self._actor.act(now)[0])

    @property
    def belief(self) -> Floats | None:
        """`[s]`, over the states of the policy's own model, if it has one."""
        return None if self._believer is None else self._believer.beliefs[0].copy()

    @property
    def weights(self) -> dict[Any, float]:
        """The present chance of each of an ensemble's problems, by name, given all that the agent has seen."""
        world = self._world
        if not isinstance(world, Ensemble):
            raise InputError("Only an agent in an Ensemble has weights.")
        states, joint = np.arange(world.n_states), world.weights[:, None] * world.initial
        if self._first is not None:  # A start that all the problems rule out says nothing about them.
            joint = np.outer(
                joint[:, self._first] if joint[:, self._first].any() else world.weights, states == self._first
            )
        for step, action, seen in self._history:
            stage = world.at(step)
            sums = sp.csr_array(
                (joint.ravel(), np.arange(joint.size), np.arange(len(joint) + 1) * len(states))
            )
            joint = (sums @ stage.sparse_transition[action :: world.n_actions]).toarray()
            if seen >= 0:
                joint *= (
                    states == seen if stage.observation is None else stage.observation[:, action, :, seen]
                )
            if not joint.any():
                raise InputError(
                    f"What was seen in step {step} is impossible in every problem of the ensemble."
                )
            joint /= joint.sum()
        return dict(zip(world.names, (joint.sum(axis=1) / joint.sum()).tolist(), strict=True))

    def update(
        self, observation: int | str | None, action: int | str | None = None, reward: float = np.nan
    ) -> None:
        """Take in one step.

        Args:
            observation: What was seen: in an MDP, the next state. None is a step that passed unobserved.
            action: What was done, if it was not `self.action`.
            reward: What it paid, for a policy that learns from that.
        """
        problem, advised, stage = self._problem, self.action, self._problem.at(self.step)
        taken = advised if action is None else checks.index_of("action", action, problem.actions)
        if not stage.available[self._some_state, taken]:
            raise InputError(f"The action {problem.actions[taken]!r} is not available in step {self.step}.")
        names = problem.observations or problem.states
        seen = -1 if observation is None else checks.index_of("observation", observation, names)
        if seen < 0 and self._state is not None:
            raise InputError("An MDP shows its state, so no step can pass unseen. Give the next state.")
        time = 1 if stage.duration is None else stage.duration[self._some_state, taken].item()
        if self._actor is self._graph and (taken != advised or seen < 0):
            self._depart(taken, self.step + time)
        told = np.array([taken]), np.array([seen])
        if self._believer is not None:
            self._believer.step = self.step
        for actor in {id(actor): actor for actor in (self._actor, self._believer) if actor}.values():
            actor.observe(told[0], told[1].clip(0) if actor is self._graph else told[1], np.array([reward]))
        self._history.append((self.step, taken, seen))
        if self._state is not None:
            self._state = seen
        elif self._is_bound_by_state:
            self._possible = self._update(self._possible, *told, self.step)
        self.step, self._luck = self.step + (int(time) if time % 1 == 0 else time), self._rng.random(1)

    def _depart(self, action: int, end: float) -> None:
        """Leave the graph's own way, by an `action` that ends at the time `end`."""
        if isinstance(self.policy, TableWithMemory):
            graph: Any = self._graph
            graph.nodes = self.policy.diverted(graph.nodes, action, int(end))
        elif self._believer is not None:
            self._actor = self._believer
        elif not (isinstance(self.policy, Controller) and self.policy.ignores_history):
            raise InputError(
                "This policy keeps no belief, so it cannot follow an unseen step or another action."
            )

    @property
    def _some_state(self) -> int:
        """The states that the agent may be in agree on what is available, and on how long it takes."""
        if self._state is not None:
            return self._state
        return int((self._possible[0] * ~self._problem.terminal).argmax()) if self._is_bound_by_state else 0

    @property
    def _is_bound_by_state(self) -> bool:
        return self._problem.is_restricted or self._problem.has_durations

    def _blocks(self) -> Sequence[Block]:
        heading = f"An agent after {counted(self.step, 'step')}. {self.policy!r}"
        if isinstance(self._world, Ensemble) and len(self._world) <= _MOST_WEIGHTS_SHOWN:
            return [
                heading,
                "The present weights:",
                {str(name): share for name, share in self.weights.items()},
            ]
        return [heading]
