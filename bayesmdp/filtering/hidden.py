"""Filtering, smoothing and paths of a hidden Markov model that is given as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed
from bayesmdp.filtering import decoding
from bayesmdp.filtering.chain import NO_MOVE, HiddenChain, Matrices
from bayesmdp.filtering.chances import from_logs, from_plain
from bayesmdp.filtering.moves import powers
from bayesmdp.filtering.steps import NEW_TRIP, UNSEEN, checked_steps, long_gaps
from bayesmdp.problems.checks import ROW_SUM_TOLERANCE as ROW_SUM_TOLERANCE
from bayesmdp.problems.checks import as_table, check_distributions


@dataclass(frozen=True)
class Track:
    """The hidden state through time. Beliefs are NaN once a trip's observations are impossible.

    Attributes:
        forecast: `[t, s]`, given the trip's earlier observations.
        filtered: `[t, s]`, given this step's as well.
        smoothed: `[t, s]`, given the whole trip, if it was asked for.
        log_predictive: `[t]`, the log-probability of each observation given the earlier ones.
        log_likelihood: Their sum.
        impossible_step: The first step whose observation is impossible in any draw, or None.
    """

    forecast: Floats
    filtered: Floats
    smoothed: Floats | None
    log_predictive: Floats
    log_likelihood: Any
    impossible_step: int | None


def track(
    initial: ArrayLike,
    transition: ArrayLike,
    log_emission: ArrayLike,
    index: ArrayLike,
    gap: ArrayLike | None = None,
    smooth: bool = False,
    *,
    transition_index: ArrayLike | None = None,
    initial_index: ArrayLike | None = None,
) -> Track:
    """The beliefs at each step, and how well each observation was forecast.

    Any of the first three arguments may start with a draw axis, and then the results do too.

    Args:
        initial: `[s]`, the distribution at a trip's first step, or `[j, s]` with `initial_index`.
        transition: `[s, s']`, or `[k, s, s']` with `transition_index`.
        log_emission: `[row, s]`, the log-probability of each distinct observation.
        index: `[t]`, each step's row of `log_emission`, or -1 if nothing was observed.
        gap: `[t]`, the steps since the one before, or -1 where a trip starts. By default all are 1.
        smooth: Also give the beliefs in hindsight. Off by default.
        transition_index: `[t]`, the matrix of each move into that step.
        initial_index: `[t]`, the distribution that a trip starts from, read at its first step.

    Returns:
        The forecast, filtered and smoothed beliefs, and the log-likelihood.
    """
    chain, draws = _as_chain(initial, transition, log_emission, index, gap, transition_index, initial_index)
    smoothed = chain.as_beliefs(chain.smoothed())[draws] if smooth else None
    forecast, filtered = (chain.as_beliefs(chances)[draws] for chances in chain.forward[:2])
    log_predictive = chain.log_predictive[draws]
    return Track(forecast, filtered, smoothed, log_predictive, log_predictive.sum(-1), chain.impossible_step)


def likeliest_states(
    initial: ArrayLike,
    transition: ArrayLike,
    log_emission: ArrayLike,
    index: ArrayLike,
    gap: ArrayLike | None = None,
    *,
    transition_index: ArrayLike | None = None,
    initial_index: ArrayLike | None = None,
) -> Ints:
    """The likeliest path. The steps inside a gap are summed out.

    Args:
        initial: As for `track`.
        transition: As for `track`.
        log_emission: As for `track`.
        index: As for `track`.
        gap: As for `track`.
        transition_index: As for `track`.
        initial_index: As for `track`.

    Returns:
        `[t]`, after any draw axis.
    """
    chain, draws = _as_chain(initial, transition, log_emission, index, gap, transition_index, initial_index)
    return decoding.likeliest(chain)[draws]


def sample_states(
    initial: ArrayLike,
    transition: ArrayLike,
    log_emission: ArrayLike,
    index: ArrayLike,
    gap: ArrayLike | None = None,
    *,
    transition_index: ArrayLike | None = None,
    initial_index: ArrayLike | None = None,
    paths: int | None = None,
    seed: Seed = None,
) -> Ints:
    """Paths drawn from their posterior.

    Args:
        initial: As for `track`.
        transition: As for `track`.
        log_emission: As for `track`.
        index: As for `track`.
        gap: As for `track`.
        transition_index: As for `track`.
        initial_index: As for `track`.
        paths: How many to draw. By default one, with no axis of its own.
        seed: By default a fresh one.

    Returns:
        `[t]`, or `[path, t]` with `paths`, after any draw axis.
    """
    chain, draws = _as_chain(initial, transition, log_emission, index, gap, transition_index, initial_index)
    states = decoding.sampled(chain, 1 if paths is None else paths, seed)
    return states[draws, 0] if paths is None else states[draws]


def checked_distributions(name: str, values: Any, axes: list[str]) -> Floats:
    """A copy whose rows are distributions, with rounding in their sums scaled away. It may lack the first axis."""
    table = as_table(name, values)
    if table.ndim not in (len(axes) - 1, len(axes)) or not table.size:
        raise InputError(f"{name} needs shape [{', '.join(axes[1:])}], not {table.shape}.")
    check_distributions(name, table, list(zip(axes[-table.ndim :], map(range, table.shape), strict=True)))
    return table


def _as_chain(
    initial: Any,
    transition: Any,
    log_emission: Any,
    index: Any,
    gap: Any,
    transition_index: Any,
    initial_index: Any,
) -> tuple[HiddenChain, slice | int]:
    """The chain, and what picks the caller's draw axis, or its absence, from a result."""
    several_starts, several_moves = initial_index is not None, transition_index is not None
    first = checked_distributions("initial", initial, ["draw", *["start"] * several_starts, "state"])
    moves = checked_distributions(
        "transition", transition, ["draw", *["matrix"] * several_moves, "state", "next state"]
    )
    table, n = np.asarray(log_emission, np.float64), first.shape[-1]
    if moves.shape[-2:] != (n, n):
        raise InputError(
            f"initial needs shape [state] and transition [state, next state], not {first.shape} and {moves.shape}."
        )
    if table.ndim not in (2, 3) or table.shape[-1] != n or not (table < np.inf).all():
        raise InputError(
            f"log_emission needs shape [row, {n}], and log-probabilities that are not NaN or +inf."
        )
    first, moves = (
        first if several_starts else first[..., None, :],
        moves if several_moves else moves[..., None, :, :],
    )
    counts = {*first.shape[:-2], *moves.shape[:-3], *table.shape[:-2]}
    if len(counts - {1}) > 1:
        raise InputError(f"initial, transition and log_emission differ in their draws: {sorted(counts)}.")
    draws, rows, n_moves, n_starts = max(counts, default=1), table.shape[-2], moves.shape[-3], first.shape[-2]
    steps, gaps, choice = checked_steps(
        index, gap, transition_index, initial_index, (rows, n_moves, n_starts)
    )

    logs = np.zeros((draws, rows + 1, n))
    logs[:, :rows] = table
    log_scale = np.nan_to_num(np.maximum.reduce(list(np.moveaxis(logs, 2, 0))), neginf=0)
    logs -= log_scale[..., None]
    # A trip starts with a move whose rows are all its initial distribution.
    starts = from_plain(np.broadcast_to(first[..., None, :], (draws, n_starts, n, n)))
    moves = from_plain(np.broadcast_to(moves, (draws, n_moves, n, n)))
    pairs, which = long_gaps(gaps, choice)
    matrices = np.concatenate(
        [starts, moves, powers(moves, pairs)] if len(pairs) else [starts, moves], axis=1
    )
    move = np.select([gaps == NEW_TRIP, gaps == 0], [choice, NO_MOVE], n_starts + choice)
    move[gaps > 1] = n_starts + n_moves + which
    pattern = np.arange(matrices.shape[1] * n + 1) * n, np.tile(np.arange(n), matrices.shape[1] * n)
    chain = HiddenChain(
        initial=np.tile(np.eye(1, n), (draws, 1)),
        arrivals=Matrices(*pattern, matrices.swapaxes(2, 3).copy().reshape(draws, -1)),
        departures=Matrices(*pattern, matrices.copy().reshape(draws, -1)),
        emission=from_logs(logs),
        log_scale=log_scale,
        new_trip=gaps == NEW_TRIP,
        move=move,
        index=np.where(steps == UNSEEN, rows, steps),
    )
    return chain, slice(None) if counts else 0
