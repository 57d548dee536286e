"""The Bellman backup that every method shares, and the rule that breaks ties."""

import math
from functools import cached_property

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.planning.mdp.packing import Packing
from bayesmdp.problems.rows import FlatMDP
from bayesmdp.scoring.table.criteria import OVERFLOW, step_rounding, thread_grain
from bayesmdp.scoring.table.kernels import row_worth


class Bellman:
    """The latest backup of one MDP.

    Attributes:
        value: `[s]`, the values that were backed up.
        backed_up: `[s]`, the best that one action followed by `value` earns.
        low: The least of `backed_up - value`.
        high: The greatest.
        q: `[s, a]`, exact within `margin` of the best action, and an upper bound further below.
        policy: `[s]`, a best action. It changes only for one that is better by more than rounding.
        changes: In how many states it changed.
        noise: The rounding in one backup.
    """

    def __init__(self, rows: FlatMDP, discount: float, margin: float) -> None:
        self.rows, self.discount, self.margin = rows, discount, margin
        self.n_states = len(rows.available)
        self.q = np.zeros(rows.available.shape)
        self.policy = np.zeros(self.n_states, np.intp)
        self.value, self.backed_up = np.zeros((2, self.n_states))
        self.noise = 0.0
        self._sweep(0.0, math.inf, False)

    @property
    def span(self) -> float:
        return self.high - self.low

    @cached_property
    def packing(self) -> Packing:
        return Packing(self.rows, self.discount)

    def back_up(self, value: Floats, followed: Floats | None = None) -> None:
        """Back up `value`, which is copied. `followed` is one step of `policy` before it, if that is known."""
        rise, size = move(self.value, value)
        self.noise = step_rounding(self.rows) * size
        if followed is not None:
            self.backed_up = followed
        self._sweep(self.discount, self.discount * rise + self.noise, followed is not None)

    def first_best(self, slack: float) -> Ints:
        """`[s]`: the first action that comes within `slack` of the best."""
        policy = np.empty_like(self.policy)
        first_best(self.q, self.backed_up, slack, policy)
        return policy

    def has_rivals(self, slack: float) -> bool:
        """Whether any state has an action within `slack` of the best, other than one that equals it exactly."""
        arguments, spare = (self.q, self.backed_up), np.empty_like(self.policy)
        near = first_best(*arguments, slack, spare)
        return near > self.n_states and near > first_best(*arguments, 0.0, spare)

    def _sweep(self, discount: float, rise: float, is_followed: bool) -> None:
        settings = (discount, rise, self.margin + 8 * self.noise, 2 * self.noise, is_followed)
        arrays = self.value, self.q, self.policy, self.backed_up
        parts = in_threads(
            lambda *states: sweep(self.rows, 0, *settings, *arrays, *states),
            self.n_states,
            grain=thread_grain(self.rows, self.n_states),
        )
        lows, highs, changes = zip(*parts, strict=True)
        self.low, self.high, self.changes = min(lows), max(highs), sum(changes)
        if not math.isfinite(self.span + self.noise):
            raise InputError(OVERFLOW)


@bare_kernel
def sweep(
    rows: FlatMDP,
    draw: int,
    discount: float,
    rise: float,
    margin: float,
    keep: float,
    is_followed: bool,
    value: Floats,
    q: Floats,
    policy: Ints,
    backed_up: Floats,
    first: int,
    last: int,
) -> tuple[float, float, int]:
    """Back up the states from `first` to `last`. Returns the least and greatest change, and the policy's changes.

    No entry of `q` can have risen by more than `rise` since the last sweep. An action that must therefore
    still be `margin` short of the present one is not read, which spares most of the work. If `is_followed`,
    `backed_up` already holds the present action's worth.
    """
    reward, available = rows.reward, rows.available
    n_states, n_actions = available.shape
    low, high, changes = np.inf, -np.inf, 0
    for state in range(np.uint64(first), np.uint64(last)):
        base, present = (draw * n_states + np.int64(state)) * n_actions, np.uint64(policy[state])
        held = backed_up[state]
        if not is_followed:
            row = base + np.int64(present)
            held = row_worth(rows, row, discount, value) if discount > 0 else reward[row]
            held = held if available[state, present] else -np.inf
        best, choice = held, present
        q[state, present] = -np.inf
        for action in range(np.uint64(n_actions)):
            worth = q[state, action] + rise if rise < np.inf else rise
            if not worth < best - margin:
                row = base + np.int64(action)
                worth = row_worth(rows, row, discount, value) if discount > 0 else reward[np.uint64(row)]
                worth = worth if available[state, action] else -np.inf
                choice = np.uint64(action) if worth > best else choice
                best = max(best, worth)
            q[state, action] = worth
        q[state, present] = held
        changed = best > held + keep
        policy[state] = choice if changed else present
        changes += changed
        backed_up[state] = best
        low, high = min(low, best - value[state]), max(high, best - value[state])
    return low, high, changes


@bare_kernel
def move(value: Floats, target: Floats) -> tuple[float, float]:
    """Copy `target` into `value`. Returns the greatest rise, and the largest size of an entry."""
    rise, size = -np.inf, 0.0
    for state in range(len(value)):
        rise, size = max(rise, target[state] - value[state]), max(size, abs(target[state]))
        value[state] = target[state]
    return rise, size


@bare_kernel
def first_best(q: Floats, best: Floats, slack: float, policy: Ints) -> int:
    """Ties go to the first action, in every method. Returns how many actions are within `slack` of the best."""
    count = 0
    for state in range(len(q)):
        choice = 0
        for action in range(q.shape[1] - 1, -1, -1):
            is_tied = q[state, np.uint64(action)] >= best[state] - slack
            choice, count = action if is_tied else choice, count + is_tied
        policy[state] = choice
    return count


@bare_kernel
def certify(
    low: float, high: float, size: float, rounding: float, discount: float, tol: float
) -> tuple[float, float, float]:
    """From a backup's least and greatest change: the shift onto the optimum, its error, and the slack for ties.

    The optimum lies between `backed_up + reach * low` and `backed_up + reach * high`. No shift is made if
    that holds `backed_up` itself, so that terminal states stay at exactly zero.
    """
    reach = discount / (1 - discount)
    shift = 0.0 if low <= 0 <= high else reach * (low + high) / 2
    noise = rounding * (size + abs(shift))
    error = max(reach * high - shift, shift - reach * low) + noise / (1 - discount)
    return shift, error, max(4 * noise, tol * min((1 - discount) / 4, 1e-3 * (size + abs(shift))))
