"""A recorded trip as a world: what any action would really have shown and earned."""

from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.modelling.decision import Decision


@dataclass(frozen=True)
class Replay:
    """It holds only what was recorded. Nothing is filled in from a model.

    Attributes:
        decision: The settings under which a plan meets this trip's days and efforts.
        observations: `[step, action]`.
        rewards: `[step, previous action, action]`, discounted.
        start: What counts as the previous action in the first step.
    """

    decision: Decision
    observations: Ints
    rewards: Floats
    start: int = 0

    def earned(self, actions: Ints) -> Floats:
        """`[step]`: the rewards of these actions."""
        return self.rewards[np.arange(len(actions)), np.append(self.start, actions[:-1]), actions]

    def best_in_hindsight(self) -> Ints:
        """`[step]`: the actions of someone who knew every catch beforehand."""
        value, choices = np.zeros(self.rewards.shape[2]), []
        for reward in self.rewards[::-1]:
            choices.append((reward + value).argmax(axis=1))
            value = (reward + value).max(axis=1)
        actions = [self.start]
        for choice in reversed(choices):
            actions.append(choice[actions[-1]])
        return np.array(actions[1:])
