"""A policy in action, on many trips side by side. It is told only what it may see."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints


class Start(NamedTuple):
    """The start of some trips.

    Attributes:
        draws: `[trip]`, the draw of the ensemble in which each runs. Only a policy that stands for an uncertain
            behaviour reads it, to vary from draw to draw.
        first_states: `[trip]` in an MDP, and None where the state is hidden.
        luck: `[trip]`, uniform, for a policy that makes one choice by chance for the whole trip.
        n_observations: The problem's. A graph with one more follows that while it waits.
    """

    draws: Ints
    first_states: Ints | None
    luck: Floats
    n_observations: int | None = None


class Moment(NamedTuple):
    """The time of a choice.

    Attributes:
        step: The time since the start.
        horizon: The time at which the trips end, or None.
        luck: `[trip]`, uniform.
        available: `[trip, a]`, or None if all actions are.
    """

    step: int
    horizon: int | None
    luck: Floats
    available: Bools | None = None


class Actor(ABC):
    """One policy's memory of several trips. In an MDP, the observation is the state."""

    @abstractmethod
    def act(self, now: Moment) -> Ints:
        """An action for each trip."""

    @abstractmethod
    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        """Take in what followed. The action is -1 in a trip whose last one is still under way."""


def drawn(chances: Floats, luck: Floats) -> Ints:
    """For each of `luck`, a position along the last axis of `chances`, which need not sum to 1."""
    totals = chances.cumsum(axis=-1)
    return np.sum(totals[..., :-1] <= (luck * totals[..., -1])[:, None], axis=1)
