"""The smoother of a POMDP: the belief about each step, in hindsight."""

from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.filtering.forward import Beliefs
from bayesmdp.filtering.history import read_history
from bayesmdp.problems import POMDP


def smooth(pomdp: POMDP, actions: Any, observations: Any, *, trip: ArrayLike | None = None) -> Beliefs:
    """The belief about the state after each step, given the whole trip. It takes what `forward_filter` does.

    Raises:
        InputError: If an observation is impossible. The message names its step.
    """
    history = read_history(pomdp, actions, observations, trip)
    return Beliefs.of(history, history.possible_chain().smoothed(), pomdp.states)
