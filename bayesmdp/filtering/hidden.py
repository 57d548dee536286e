"""Filtering, smoothing and paths of a hidden Markov model that is given as plain arrays.

Every function takes `initial[s]`, the distribution at a trip's first step; `transition[s, s']`; a table
`log_emission[k, s]`; and `index[t]` and `gap[t]` as steps.py describes them. Any of the first three may
start with a draw axis, and then the results do too.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed
from bayesmdp.filtering import decoding
from bayesmdp.filtering.chain import NO_MOVE, Chain, Matrices
from bayesmdp.filtering.chances import condition, dot, from_logs, from_plain
from bayesmdp.filtering.steps import NEW_TRIP, UNSEEN, checked_steps, halves
from bayesmdp.native.kernels import kernel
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
) -> Track:
    """The beliefs at each step, and how well each observation was forecast."""
    chain, draws = _as_chain(initial, transition, log_emission, index, gap)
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
) -> Ints:
    """`[t]`: the likeliest path through the listed steps. The steps inside a gap are summed out."""
    chain, draws = _as_chain(initial, transition, log_emission, index, gap)
    return decoding.likeliest(chain)[draws]


def sample_states(
    initial: ArrayLike,
    transition: ArrayLike,
    log_emission: ArrayLike,
    index: ArrayLike,
    gap: ArrayLike | None = None,
    *,
    paths: int | None = None,
    seed: Seed = None,
) -> Ints:
    """`[t]`, or `[path, t]` if `paths` is given: paths drawn from their posterior."""
    chain, draws = _as_chain(initial, transition, log_emission, index, gap)
    states = decoding.sampled(chain, 1 if paths is None else paths, seed)
    return states[draws, 0] if paths is None else states[draws]


def checked_chain(initial: ArrayLike, transition: ArrayLike) -> tuple[Floats, Floats]:
    """Copies whose rows are distributions, with rounding in their sums scaled away."""
    first, moves = as_table("initial", initial), as_table("transition", transition)
    if first.ndim not in (1, 2) or moves.ndim not in (2, 3) or moves.shape[-2:] != first.shape[-1:] * 2:
        raise InputError(
            f"initial needs shape [state] and transition [state, next state], not {first.shape} and {moves.shape}."
        )
    for name, table, kinds in ("initial", first, ["state"]), ("transition", moves, ["state", "next state"]):
        axes = zip(["draw", *kinds][-table.ndim :], map(range, table.shape), strict=True)
        check_distributions(name, table, list(axes))
    return first, moves


def _as_chain(
    initial: ArrayLike,
    transition: ArrayLike,
    log_emission: ArrayLike,
    index: ArrayLike,
    gap: ArrayLike | None,
) -> tuple[Chain, slice | int]:
    """The chain, and what picks the caller's draw axis, or its absence, from a result."""
    first, moves = checked_chain(initial, transition)
    table, n = np.asarray(log_emission, np.float64), first.shape[-1]
    if table.ndim not in (2, 3) or table.shape[-1] != n or not (table < np.inf).all():
        raise InputError(
            f"log_emission needs shape [row, {n}], and log-probabilities that are not NaN or +inf."
        )
    counts = {*first.shape[:-1], *moves.shape[:-2], *table.shape[:-2]}
    if len(counts - {1}) > 1:
        raise InputError(f"initial, transition and log_emission differ in their draws: {sorted(counts)}.")
    draws, rows = max(counts, default=1), table.shape[-2]
    steps, gaps = checked_steps(index, gap, rows)

    logs = np.zeros((draws, rows + 1, n))
    logs[:, :rows] = table
    log_scale = np.nan_to_num(np.maximum.reduce(list(np.moveaxis(logs, 2, 0))), neginf=0)
    logs -= log_scale[..., None]
    lengths = np.union1d(1, gaps[gaps > 1])
    powers = _powers(from_plain(np.broadcast_to(moves, (draws, n, n))), lengths)
    pattern = np.arange(len(lengths) * n + 1) * n, np.tile(np.arange(n), len(lengths) * n)
    chain = Chain(
        initial=from_plain(np.broadcast_to(first, (draws, n))),
        arrivals=Matrices(*pattern, powers.swapaxes(2, 3).copy().reshape(draws, -1)),
        departures=Matrices(*pattern, powers.reshape(draws, -1)),
        emission=from_logs(logs),
        log_scale=log_scale,
        new_trip=gaps == NEW_TRIP,
        move=np.where(gaps > 0, np.searchsorted(lengths, gaps), NO_MOVE),
        index=np.where(steps == UNSEEN, rows, steps),
    )
    return chain, slice(None) if counts else 0


def _powers(transition: Floats, lengths: Ints) -> Floats:
    """`[draw, length, s, s']`, by repeated squaring."""

    @cache
    def power(length: int) -> Floats:
        return transition if length == 1 else _product(*map(power, halves(length)))

    return np.stack([power(length) for length in lengths.tolist()], axis=1)


@kernel
def _product(first: Floats, second: Floats) -> Floats:
    """Each row is scaled to sum to one, since squaring would double its rounding error."""
    draws, n, _ = first.shape
    out, columns = np.empty((draws, n, n)), np.empty(n, np.int64)
    column, row, ones = np.empty(n), np.empty(n), np.empty(n)
    for state in range(n):
        columns[state], ones[state] = state, 1.0
    for draw in range(draws):
        for source in range(n):
            for target in range(n):
                for between in range(n):
                    column[between] = second[draw, between, target]
                row[target] = dot(first[draw, source], columns, column, 0, n)
            condition(row, ones, out[draw, source])
    return out
