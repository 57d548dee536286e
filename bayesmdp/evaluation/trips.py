"""Simulated trips, many side by side. Their luck is drawn apart from the policy, so that policies can share it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel, inline_kernel
from bayesmdp.policies.actors import Actor, start_actor
from bayesmdp.policies.policy import Policy, check_available
from bayesmdp.scoring.dynamics import Dynamics


class Step(NamedTuple):
    """One step of each trip. `entries` are the transitions taken, as `Dynamics` numbers them."""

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
        self._dynamics, self._draws, self._steps_left = dynamics, draws, horizon
        self._rng = np.random.default_rng(seed)
        self.states = np.empty(len(draws), int)
        _start(dynamics.initial, draws, self._rng.random(len(draws)), self.states)
        self.actor: Actor = start_actor(policy, len(draws), self.states if dynamics.states_seen else None)

    def __iter__(self) -> Iterator[Step]:
        world, count = self._dynamics, len(self._draws)
        sights = np.ones((*world.observation.shape[:3], 1)) if world.states_seen else world.observation
        tables = world.first_entry, world.next_state, world.reward_column, world.view, *sights.shape[1:]
        numbers = world.chance.ravel(), sights.ravel(), world.reward, world.observation_reward
        while self._steps_left != 0:
            luck = self._rng.random((3, count))
            actions = np.require(self.actor.act(self._steps_left, luck[0]), int, ["C", "W"])
            if world.states_seen:
                check_available(world.problem, self.states, actions)
            found, rewards = np.empty((3, count), int), np.empty(count)
            _step(*tables, *numbers, self._draws, self.states, actions, luck, found, rewards)
            step = Step(
                self.states, actions, found[0], found[1], found[1 if world.states_seen else 2], rewards
            )
            yield step
            self.actor.observe(actions, step.observations)
            self.states = step.next_states
            self._steps_left = None if self._steps_left is None else self._steps_left - 1


def evenly_spread(n_draws: int, trips: int) -> Ints:
    """The draw of each trip."""
    return (2 * np.arange(trips) + 1) * n_draws // (2 * trips)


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
    first_entry: Ints, next_state: Ints, reward_column: Ints,
    view: Ints, n_views: int, n_states: int, n_observations: int,
    moves: Floats, sights: Floats, reward: Floats, observation_reward: Floats,
    draws: Ints, states: Ints, actions: Ints, luck: Floats, found: Ints, rewards: Floats,
) -> None:  # fmt: skip
    for trip in range(len(draws)):
        draw, action = draws[trip], actions[trip]
        pair, row = states[trip] * len(view) + action, draw * len(next_state)
        entry = _drawn(moves, row + first_entry[pair], row + first_entry[pair + 1], luck[1, trip]) - row
        row = ((draw * n_views + view[action]) * n_states + next_state[entry]) * n_observations
        seen = _drawn(sights, row, row + n_observations, luck[2, trip]) - row
        found[0, trip], found[1, trip], found[2, trip] = entry, next_state[entry], seen
        rewards[trip] = reward[draw, reward_column[entry]] + observation_reward[draw, view[action], seen]
