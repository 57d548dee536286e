"""What every policy offers."""

from __future__ import annotations

from abc import ABC, abstractmethod

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Displayed
from bayesmdp.problems import POMDP, Problem


class Policy(Displayed, ABC):
    """A way to choose actions. In a POMDP it sees only past actions and observations."""

    def bind(self, problem: Problem) -> Policy:
        """This policy, ready to act in problems shaped like `problem`: a table, controller or belief policy.

        A rule that needs a model and was given none takes `problem` as its model.
        """
        return self


class BeliefPolicy(Policy):
    """A policy that filters with its own model, and acts on the belief.

    The model shares its actions and observations with the problem acted in, but its states may differ.
    """

    model: POMDP

    @abstractmethod
    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        """An action for each row of `beliefs[n, s]`. `steps_left` counts this step, and is None for no end."""
