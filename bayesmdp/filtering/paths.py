"""Whole paths of a POMDP's hidden state, given what was done and seen."""

from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.seeds import Seed
from bayesmdp.filtering import decoding
from bayesmdp.filtering.history import read_history
from bayesmdp.problems import POMDP


def likeliest_path(pomdp: POMDP, actions: Any, observations: Any, *, trip: ArrayLike | None = None) -> Any:
    """`[t]`: the state after each step, on the likeliest whole path. It takes what `forward_filter` does.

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
    """`[path, t]`: the state after each step, on paths drawn from their posterior.

    Trips of equal length give `[path, trip, t]`, and unequal ones a list with `[path, t]` for each.

    Raises:
        InputError: If an observation is impossible. The message names its step.
    """
    history = read_history(pomdp, actions, observations, trip)
    return history.as_input(decoding.sampled(history.possible_chain(), paths, seed)[0], axis=1)
