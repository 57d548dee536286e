"""Simulated trips, many side by side. Their luck is drawn apart from the policy, so that policies can share it."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel, inline_kernel
from bayesmdp.policies.actor import Actor, Moment, Start
from bayesmdp.policies.binding import planned_end
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.table import check_available
from bayesmdp.scoring.dynamics import Dynamics


class Step(NamedTuple):
    """One step of each trip, in the terms of `Dynamics`. `entries` are the columns of `chance` that were taken."""

    states: Ints
    actions: Ints
    entries: Ints
    next_states: Ints
    observations: Ints
    rewards: Floats


class Trips:
    """A trip in each of `draws`, under one bound policy. Iterating takes the steps.

    The same seed gives the same luck whatever the policy, and whatever the draws' probabilities.
    """

    def __init__(
        self, policy: Policy, dynamics: Dynamics, draws: Ints, seed: int, horizon: int | None
    ) -> None:
        self._dynamics, self._draws, self._horizon = dynamics, draws, horizon
        self._end, self._rng = planned_end(policy, dynamics.problem, horizon), np.random.default_rng(seed)
        self.states = np.empty(len(draws), int)
        _start(dynamics.initial, draws, self._rng.random(len(draws)), self.states)
        self._own_rng = self._rng.spawn(1)[0]
        self.start = Start(
            dynamics.draws[draws],
            self.states if dynamics.states_seen else None,
            self._own_rng.random(len(draws)),
            dynamics.expansion.original.n_observations,
        )
        self.actor: Actor = policy.actor(self.start)
        self._hides_waiting = not dynamics.expansion.ready.all()

    def __iter__(self) -> Iterator[Step]:
        world, size = self._dynamics, len(self._draws)
        sights = np.ones((*world.observation.shape[:3], 1)) if world.states_seen else world.observation
        numbers = _Numbers(
            world.chance, sights.ravel(), world.reward, world.observation_reward, *sights.shape[1:]
        )
        entries, width = (
            (world.first_entry, world.next_state, world.reward_column),
            world.reward.shape[1] // world.n_stages,
        )
        for step in count() if self._horizon is None else range(self._horizon):
            at, stage, luck = step % world.n_stages, world.problem.at(step), self._rng.random((3, size))
            available = stage.available[self.states] if world.problem.is_restricted else None
            actions = np.require(self.actor.act(Moment(step, self._end, luck[0], available)), int, ["C", "W"])
            if available is not None:
                check_available(stage, self.states, actions, step if world.problem.has_stages else None)
            found, rewards = np.empty((3, size), int), np.empty(size)
            place = world.view[at], world.first_chance[at], at * width
            _step(*entries, *place, numbers, self._draws, self.states, actions, luck, found, rewards)
            if stage.reward_variance is not None:
                variance = stage.reward_variance.reshape(-1, *stage.available.shape)
                rewards += np.sqrt(variance[self.start.draws, self.states, actions]) * self._own_rng.normal(
                    size=size
                )
            taken = Step(
                self.states, actions, found[0], found[1], found[1 if world.states_seen else 2], rewards
            )
            yield taken
            self.actor.observe(*self.told(taken), rewards)
            self.states = taken.next_states

    def told(self, step: Step) -> tuple[Ints, Ints]:
        """The actions and observations of a step, in the terms of the problem as it was given."""
        world = self._dynamics.expansion
        seen = world.origin[step.observations] if self._dynamics.states_seen else step.observations
        if not self._hides_waiting:
            return step.actions, seen
        is_told = world.ready[step.states] & (seen < world.original.n_observations)
        return np.where(is_told, step.actions, -1), np.where(is_told, seen, -1)


class _Numbers(NamedTuple):
    moves: Floats
    sights: Floats
    reward: Floats
    observation_reward: Floats
    n_views: int
    n_states: int
    n_observations: int


def stacked(steps: Sequence[Step]) -> Step:
    """The steps as arrays `[trip, step]`."""
    return Step(*(np.array(column).T for column in zip(*steps, strict=True)))


@inline_kernel
def _drawn(chances: Floats, first: int, last: int, luck: float) -> int:
    """The inverse of the distribution function. Rounding never picks what has no chance."""
    chosen, total = first, 0.0
    # Counting to the end is faster than a stop that the processor cannot predict.
    for item in range(np.uint64(first), np.uint64(last - 1)):
        total += chances[item]
        chosen += total <= luck
    while chances[chosen] == 0:
        chosen -= 1
    return chosen


@bare_kernel
def _start(initial: Floats, draws: Ints, luck: Floats, states: Ints) -> None:
    for trip in range(len(draws)):
        states[trip] = _drawn(initial[draws[trip]], 0, initial.shape[1], luck[trip])


@bare_kernel
def _step(
    first_entry: Ints, next_state: Ints, reward_column: Ints, view: Ints, first_chance: int, first_reward: int,
    numbers: _Numbers, draws: Ints, states: Ints, actions: Ints, luck: Floats, found: Ints, rewards: Floats,
) -> None:  # fmt: skip
    moves, sights, reward, observation_reward, n_views, n_states, n_observations = numbers
    for trip in range(len(draws)):
        draw, action = draws[trip], actions[trip]
        pair = states[trip] * len(view) + action
        taken = _drawn(
            moves[draw], first_chance + first_entry[pair], first_chance + first_entry[pair + 1], luck[1, trip]
        )
        entry = taken - first_chance
        row = ((draw * n_views + view[action]) * n_states + next_state[entry]) * n_observations
        seen = _drawn(sights, row, row + n_observations, luck[2, trip]) - row
        found[0, trip], found[1, trip], found[2, trip] = taken, next_state[entry], seen
        rewards[trip] = (
            reward[draw, first_reward + reward_column[entry]] + observation_reward[draw, view[action], seen]
        )
