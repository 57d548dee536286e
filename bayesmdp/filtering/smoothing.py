"""The smoother of a POMDP: the belief about each step, in hindsight."""

from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.filtering.forward import Beliefs
from bayesmdp.filtering.history import read_history
from bayesmdp.problems import POMDP


def smooth(pomdp: POMDP, actions: Any, observations: Any, *, trip: ArrayLike | None = None) -> Beliefs:
    """The belief about the state after each step, given the whole trip.

    Args:
        pomdp: The problem. Each trip starts from its initial belief.
        actions: A name or number for each step, or a list of trips that may differ in length.
        observations: The same for what was seen. None, NaN or -1 marks a step that passed unobserved.
        trip: A label for each step, where flat lists hold several trips. By default they hold one.

    Returns:
        The `beliefs`, in the layout of the input, and the `log_likelihood`.

    Raises:
        InputError: If an observation is impossible. The message names its step.
    """
    history = read_history(pomdp, actions, observations, trip)
    return Beliefs.of(history, history.possible_chain().smoothed(), pomdp.states)
