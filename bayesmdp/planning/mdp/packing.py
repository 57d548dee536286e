"""A policy's rows, copied side by side. Sweeps over them run several times faster than over the whole problem."""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.problems.rows import FlatMDP, read_only
from bayesmdp.scoring.table.criteria import thread_grain
from bayesmdp.scoring.table.kernels import Taken, follow


class Packing:
    """Room for the longest row of each state. The long rows of a dense problem are read where they lie."""

    def __init__(self, rows: FlatMDP, discount: float) -> None:
        self._rows, self._discount = rows, discount
        n_states, n_actions = rows.available.shape
        self._places = np.zeros(n_states + 1, np.uint32)
        if len(rows.columns):
            _make_room(rows, self._places)
        room, (starts, stops) = self._places[-1], np.empty((2, n_states), np.uint32)
        self._own = Taken(np.empty(room), np.empty(room, np.uint32), starts, stops, np.empty(n_states))
        source = self._own if room else rows
        self._taken = Taken(read_only(source.chances), read_only(source.columns), *self._own[2:])
        self._held = np.full(n_states, -1, np.int32)
        self._grain = thread_grain(rows, n_states) * n_actions

    def hold(self, policy: Ints) -> Taken:
        """Get ready to `follow` this policy. Only the rows that changed are copied."""
        if len(self._rows.columns):
            arrays = policy, self._held, self._places, self._own
            in_threads(
                lambda *states: _copy_changed(self._rows, *arrays, *states),
                len(policy),
                grain=self._grain // 4,
            )
        else:
            take(self._rows, 0, policy, self._taken)
        return self._taken

    def follow(self, value: Floats, result: Floats) -> float:
        """Fill `result` with one step of the policy that is held before `value`. Returns the span of the changes."""
        arguments = self._taken, self._discount, value, result
        parts = in_threads(lambda *states: follow(*arguments, *states), len(value), grain=self._grain)
        return max(high for _, high in parts) - min(low for low, _ in parts)

    def lend(self) -> tuple[Floats, Ints]:
        """The room for a policy's chances and columns, for another use. Whatever it held is forgotten."""
        self._held[:] = -1
        return self._own.chances, self._own.columns

    def in_order(self, policy: Ints, order: Ints) -> Taken:
        """The rows of a sparse problem, in which state `order[i]` is numbered `i`, for use with discount 1.

        The discount is in the chances, and a row is repeated for as long as it stays put.
        """
        _copy_in_order(self._rows, self._discount, policy, order, self._held, self._own)
        self._held[:] = -1
        return self._taken


@bare_kernel
def take(rows: FlatMDP, draw: int, policy: Ints, taken: Taken) -> None:
    """Point `taken`, which shares the entries of `rows`, at the policy's rows."""
    n_states, n_actions = rows.available.shape
    for state in range(n_states):
        row = (draw * n_states + state) * n_actions + policy[state]
        taken.starts[state], taken.stops[state] = rows.starts[row], rows.starts[row + 1]
        taken.reward[state] = rows.reward[row]


@bare_kernel
def _make_room(rows: FlatMDP, places: Ints) -> None:
    n_states, n_actions = rows.available.shape
    for state in range(n_states):
        longest = np.uint64(0)
        for row in range(np.uint64(state * n_actions), np.uint64((state + 1) * n_actions)):
            longest = max(longest, rows.starts[row + np.uint64(1)] - rows.starts[row])
        places[state + 1] = places[state] + longest


@bare_kernel
def _copy_changed(
    rows: FlatMDP, policy: Ints, held: Ints, places: Ints, own: Taken, first: int, last: int
) -> None:
    for state in range(np.uint64(first), np.uint64(last)):
        if held[state] != policy[state]:
            row, place = (
                np.uint64(np.int64(state) * rows.available.shape[1] + policy[state]),
                np.uint64(places[state]),
            )
            held[state], own.starts[state], own.reward[state] = policy[state], place, rows.reward[row]
            for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + np.uint64(1)])):
                own.chances[place], own.columns[place] = rows.chances[entry], rows.columns[entry]
                place += np.uint64(1)
            own.stops[state] = place


@bare_kernel
def _copy_in_order(
    rows: FlatMDP, discount: float, policy: Ints, order: Ints, number: Ints, own: Taken
) -> None:
    """`number[s]` is scratch."""
    for position in range(len(order)):
        number[np.uint64(order[position])] = position
    place = np.uint64(0)
    for position in range(len(order)):
        state, start, stay = np.uint64(order[position]), place, 0.0
        row = np.uint64(order[position] * rows.available.shape[1] + policy[state])
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + np.uint64(1)])):
            if rows.columns[entry] == state:
                stay = discount * rows.chances[entry]
            else:
                own.chances[place], own.columns[place] = (
                    discount * rows.chances[entry],
                    number[rows.columns[entry]],
                )
                place += np.uint64(1)
        own.starts[position], own.stops[position], own.reward[position] = (
            start,
            place,
            rows.reward[row] / (1 - stay),
        )
        if stay > 0:
            for entry in range(start, place):
                own.chances[entry] /= 1 - stay
