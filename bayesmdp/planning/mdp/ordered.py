"""Gauss-Seidel sweeps, which carry value across a whole chain or grid at once if they run the right way."""

from __future__ import annotations

from itertools import product

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.kernels import kernel
from bayesmdp.policies.table.kernels import row_mean
from bayesmdp.problems.rows import Rows

_SAMPLED_STATES = 63


class OrderedSweeps:
    """Sweeps that raise a lower bound on the optimum in place.

    The states are read as the lines of a grid, as wide as the usual jump in state number. Each way through
    that grid is tried in turn, and the one that gained the most is then repeated.
    """

    def __init__(self, rows: Rows, discount: float) -> None:
        self._rows, self._discount = rows, discount
        self.width = _usual_jump(rows)
        ways = product((1, -1), (1, -1) if 1 < self.width < len(rows.available) / 4 else (0,))
        self._gains = {(lines, along or lines): 0.0 for lines, along in ways}
        self._count = 0

    def sweep(self, value: Floats) -> float:
        """Returns the greatest change."""
        ways, turn = list(self._gains), self._count % (8 * len(self._gains))
        way = ways[turn] if turn < len(ways) else max(ways, key=self._gains.__getitem__)
        width = self.width if len(ways) > 2 else len(value)
        gain, greatest = sweep_in_order(self._rows, 0, self._discount, value, width, *way)
        self._gains[way] = gain
        self._count += 1
        return greatest


def _usual_jump(rows: Rows) -> int:
    """The median, over some states, of the furthest step in state number that is not to a hub."""
    n_states, n_actions = rows.available.shape
    if not len(rows.columns):
        return n_states
    states = np.linspace(0, n_states - 1, _SAMPLED_STATES + 2).astype(int)[1:-1]
    reached = [
        np.unique(rows.columns[rows.starts[s * n_actions] : rows.starts[(s + 1) * n_actions]]) for s in states
    ]
    hubs = set(reached[0]) & set(reached[-1])
    jumps = [
        max((abs(int(t) - s) for t in ends[[0, -1]] if t not in hubs), default=1)
        for s, ends in zip(states, reached, strict=True)
    ]
    return max(1, int(np.median(jumps)))


@kernel
def sweep_in_order(
    rows: Rows, draw: int, discount: float, value: Floats, width: int, lines: int, along: int
) -> tuple[float, float]:
    """Returns the sum and the greatest of the changes. `lines` and `along` are directions, 1 or -1.

    Each action is repeated for as long as it stays put, so an absorbing state gets its value at once.
    """
    chances, columns, starts, reward, available = rows
    n_states, n_actions = available.shape
    n_lines, gain, greatest = (n_states + width - 1) // width, 0.0, 0.0
    for count in range(n_lines):
        begin = width * (count if lines > 0 else n_lines - 1 - count)
        end = min(begin + width, n_states)
        for offset in range(end - begin):
            state = np.uint64(begin + offset if along > 0 else end - 1 - offset)
            old, best = value[state], -np.inf
            row = np.uint64((draw * n_states + np.int64(state)) * n_actions)
            for action in range(np.uint64(n_actions)):
                start, stop = np.uint64(starts[row + action]), np.uint64(starts[row + action + np.uint64(1)])
                ahead, stay = 0.0, 0.0
                if len(columns):
                    for entry in range(start, stop):
                        ahead += chances[entry] * value[columns[entry]]
                        stay += chances[entry] if columns[entry] == state else 0.0
                else:
                    ahead, stay = (
                        row_mean(chances, columns, starts, np.int64(row + action), value),
                        chances[start + state],
                    )
                change = reward[row + action] + discount * ahead - old
                if stay > 0 and discount * stay < 1:
                    change /= 1 - discount * stay
                if available[state, action]:
                    best = max(best, change)
            value[state] = old + best
            gain, greatest = gain + abs(best), max(greatest, abs(best))
    return gain, greatest
