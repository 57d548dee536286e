"""A hidden chain and its observations, in the one form that the filter, smoother and paths read."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.filtering.chances import condition, dot, to_logs, to_plain
from bayesmdp.native.kernels import bare_kernel

NO_MOVE = -1

_NUMBERS_PER_THREAD = 50_000


class Matrices(NamedTuple):
    """Sparse matrices, one below the other. Row `m * S + s` has the entries `starts[row] : starts[row + 1]`."""

    starts: Ints
    columns: Ints
    entries: Floats


@dataclass(frozen=True)
class HiddenChain:
    """In each step the state moves and is then observed. Probabilities are stored as chances.py says.

    Attributes:
        initial: `[draw, s]`, the distribution that a trip's first move starts from.
        arrivals: Each kind of move, with a row for each next state. Its entries are `[draw, entry]`.
        departures: The same, with a row for each earlier state.
        emission: `[draw, k, s]`, the chance of each distinct observation, divided by `exp(log_scale)`.
        log_scale: `[draw, k]`.
        new_trip: `[t]`, whether a trip starts here.
        move: `[t]`, the kind of move, or `NO_MOVE`.
        index: `[t]`, the row of `emission`.
    """

    initial: Floats
    arrivals: Matrices
    departures: Matrices
    emission: Floats
    log_scale: Floats
    new_trip: Bools
    move: Ints
    index: Ints

    @cached_property
    def forward(self) -> tuple[Floats, Floats, Floats]:
        """The chances `[draw, t, s]` before and after each observation, and the observation's own `[draw, t]`."""
        return self._sweep(self.initial, self.arrivals, self.new_trip, self.move, self.index)

    @cached_property
    def log_predictive(self) -> Floats:
        """`[draw, t]`: -inf from an impossible observation to the end of its trip."""
        return to_logs(self.forward[2]) + self.log_scale[:, self.index]

    @cached_property
    def impossible_step(self) -> int | None:
        """The first step whose observation is impossible, in any draw."""
        impossible = (self.forward[2] == 0).any(axis=0)
        return int(impossible.argmax()) if impossible.any() else None

    def require_possible(self) -> None:
        if self.impossible_step is not None:
            raise InputError(f"No hidden state can give the observation at step {self.impossible_step}.")

    def smoothed(self) -> Floats:
        """The chances `[draw, t, s]` given the whole trip. The backward pass is the filter, run in reverse."""
        ends_trip = np.roll(self.new_trip, -1)
        next_move = np.where(ends_trip, NO_MOVE, np.roll(self.move, -1))
        steps = (np.flip(values).copy() for values in (ends_trip, next_move, self.index))
        ahead, smoothed, _ = self._sweep(np.ones_like(self.initial), self.departures, *steps)
        _combine(self.forward[1], ahead, smoothed)
        return smoothed

    def as_beliefs(self, chances: Floats) -> Floats:
        """Plain probabilities, in place. They are NaN where impossible observations leave none."""
        beliefs = to_plain(chances)
        if self.impossible_step is not None:
            beliefs[~beliefs.any(axis=-1)] = np.nan
        return beliefs

    def _sweep(
        self, first: Floats, matrices: Matrices, *steps: Ints | Bools
    ) -> tuple[Floats, Floats, Floats]:
        shape = (len(first), len(self.move), first.shape[1])
        results = np.empty(shape), np.empty(shape), np.empty(shape[:2])

        def filter_part(start: int, stop: int) -> None:
            _filter(start, stop, first, *matrices, self.emission, *steps, *results, np.empty((3, shape[2])))

        in_threads(filter_part, len(first), grain=_NUMBERS_PER_THREAD // max(shape[1] * shape[2], 1))
        return results


@bare_kernel
def _filter(
    first_draw: int,
    end_draw: int,
    initial: Floats,
    starts: Ints,
    columns: Ints,
    entries: Floats,
    emission: Floats,
    new_trip: Bools,
    move: Ints,
    index: Ints,
    forecast: Floats,
    filtered: Floats,
    predictive: Floats,
    scratch: Floats,
) -> None:
    n = initial.shape[1]
    belief, moved, seen = scratch[0], scratch[1], scratch[2]
    for draw in range(first_draw, end_draw):
        own_entries = entries[draw]
        for step in range(len(move)):
            if new_trip[step]:
                for state in range(n):
                    belief[state] = initial[draw, state]
            for state in range(n):
                row, chance = move[step] * n + state, belief[state]
                if row >= 0:
                    chance = dot(belief, columns, own_entries, starts[row], starts[row + 1])
                forecast[draw, step, state] = moved[state] = chance
                seen[state] = emission[draw, index[step], state]
            predictive[draw, step] = condition(moved, seen, belief)
            for state in range(n):
                filtered[draw, step, state] = belief[state]


@bare_kernel
def _combine(filtered: Floats, reversed_ahead: Floats, out: Floats) -> None:
    draws, steps, _ = filtered.shape
    for draw in range(draws):
        for step in range(steps):
            condition(filtered[draw, step], reversed_ahead[draw, steps - 1 - step], out[draw, step])
