"""Whole paths of a POMDP's hidden state, given what was done and seen."""

from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.seeds import Seed
from bayesmdp.filtering import decoding
from bayesmdp.filtering.history import read_history
from bayesmdp.problems import POMDP


def likeliest_path(pomdp: POMDP, actions: Any, observations: Any, *, trip: ArrayLike | None = None) -> Any:
    """The likeliest whole path of the hidden state, by Viterbi's algorithm.

    Args:
        pomdp: The problem. Each trip starts from its initial belief.
        actions: A name or number for each step, or a list of trips that may differ in length.
        observations: The same for what was seen. None, NaN or -1 marks a step that passed unobserved.
        trip: A label for each step, where flat lists hold several trips. By default they hold one.

    Returns:
        `[t]`, the number of the state after each step. Several trips give `[trip][t]`.

    Raises:
        InputError: If an observation is impossible. The message names its step.
    """
    history = read_history(pomdp, actions, observations, trip)
    return history.as_input(decoding.likeliest(history.possible_chain())[0])


def sample_paths(
    pomdp: POMDP,
    actions: Any,
    observations: Any,
    paths: int = 100,
    *,
    trip: ArrayLike | None = None,
    seed: Seed = None,
) -> Any:
    """Paths of the hidden state, drawn from their posterior.

    Args:
        pomdp: The problem. Each trip starts from its initial belief.
        actions: A name or number for each step, or a list of trips that may differ in length.
        observations: The same for what was seen. None, NaN or -1 marks a step that passed unobserved.
        paths: How many to draw.
        trip: A label for each step, where flat lists hold several trips. By default they hold one.
        seed: By default a fresh one.

    Returns:
        `[path, t]`, the number of the state after each step. Trips of equal length give `[path, trip, t]`, and
        unequal ones a list with `[path, t]` for each.

    Raises:
        InputError: If an observation is impossible. The message names its step.
    """
    history = read_history(pomdp, actions, observations, trip)
    return history.as_input(decoding.sampled(history.possible_chain(), paths, seed)[0], axis=1)
