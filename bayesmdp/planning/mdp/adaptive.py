"""The default method for large discounted MDPs, which watches how the problem behaves."""

import math

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.planning.mdp import ordered
from bayesmdp.planning.mdp.attempt import Attempt
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.planning.mdp.krylov import RoughEvaluation
from bayesmdp.planning.mdp.methods import exact_value
from bayesmdp.scoring.table.criteria import step_rounding

_WINDOW = 3
_SWEEPS_IN_A_ROUND = 24
# At most this share of a policy's residual is left by a rough evaluation, and less each time that they fail.
_ROUGHNESS = 0.1
# Elimination is cheap if it takes no more multiplications than this many backups, with what Python adds to each.
_CHEAP = 4


class Adaptive:
    """Four ways forward, each taken only when those before it fail.

    1. Where states mix fast, the span of the changes collapses under a few sweeps of the present policy.
    2. Where the policy has few or short-range cycles, its exact value is cheap.
    3. Where all paths lead to a goal, sweeps outwards from it carry the value.
    4. Where value circles or diffuses, as in a queue, Krylov steps find it.

    Every choice depends on the numbers alone, and not on the clock or the threads.
    """

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._mixes, self._is_cheap, self._drains, self._roughness = True, True, True, 1.0

    def __call__(self, bellman: Bellman, goal: float) -> None:
        rows = bellman.rows
        is_random = len(rows.chances) > len(rows.reward)
        self._mixes = self._mixes and is_random and not self._stalls() and self._follow(bellman, goal)
        if self._mixes:
            return
        if not len(rows.columns):
            value = exact_value(bellman)
        elif (
            self._is_cheap
            and (cheap := ordered.eliminated(bellman, _CHEAP * (len(rows.chances) + 250_000))) is not None
        ):
            value = cheap
        else:
            self._is_cheap = False
            bellman.back_up(self._rough_iterations(bellman, goal))
            return
        if self._moves_a_front(bellman) or (bellman.changes and not is_random):
            ordered.improve_both_ways(bellman, value, goal)
        bellman.back_up(value)

    def _moves_a_front(self, bellman: Bellman) -> bool:
        """Whether the policy still changes late, or steadily in a few states. It may creep by a state at a time."""
        changes = [line[2] for line in self._attempt.history]
        is_steady = len(changes) > 2 and 0.75 * max(changes[-3:-1]) <= changes[-1] < bellman.n_states / 50
        # With many actions, passes that read them all cost more than the backups that they save.
        return changes[-1] > 0 and ((is_steady and bellman.q.shape[1] <= 16) or len(changes) > 8)

    def _stalls(self) -> bool:
        """Whether neither the error nor the policy's changes have fallen much of late."""
        if len(history := self._attempt.history) <= _WINDOW + 1:
            return False
        (_, error_before, changes_before), (_, error, changes) = history[-1 - _WINDOW], history[-1]
        return error > error_before / 3 and changes >= 0.75 * changes_before

    def _follow(self, bellman: Bellman, goal: float) -> bool:
        """Sweep the present policy and back up, unless the sweeps do little better than the discount."""
        value, followed = np.empty(bellman.n_states), bellman.backed_up.copy()
        bellman.packing.hold(bellman.policy)
        # A policy that is still changing in many states is not worth evaluating closely.
        target = max(goal, bellman.span * min(0.2, bellman.changes / bellman.n_states))
        spans, slow = [bellman.span], min(bellman.discount**3, 0.99) ** _WINDOW
        for count in range(_SWEEPS_IN_A_ROUND * (1 if bellman.changes else 10)):
            value, followed = followed, value
            spans.append(bellman.packing.follow(value, followed))
            if spans[-1] <= target or self._attempt.is_late:
                break
            if count % 8 == 4 and spans[-1] > slow * spans[-1 - _WINDOW]:
                # A few sticky states may hold up the span of a passing policy that mixes well elsewhere.
                mixed = np.std(followed - value) < 0.6 * np.std(bellman.backed_up - bellman.value)
                if not (mixed and bellman.changes):
                    return False
        bellman.back_up(value, followed)
        return True

    def _rough_iterations(self, bellman: Bellman, goal: float) -> Floats:
        """Policy iteration that evaluates a policy the more closely, the fewer of its actions changed."""
        side, discount, value = int(math.sqrt(bellman.n_states)), bellman.discount, bellman.backed_up
        value += bellman.low * discount / (1 - discount)
        bellman.noise = step_rounding(bellman.rows) * max(value.max(), -value.min())
        change, changes = ordered.improve_both_ways(bellman, value, goal)[0], bellman.n_states
        if self._drains and _is_absorbed(bellman, int(value.argmax())):
            if (change := self._downhill(bellman, value, change, goal, 6 + side // 8)) <= goal:
                return value
            self._drains = False
        evaluation = RoughEvaluation(bellman)
        share = self._roughness = self._roughness * _ROUGHNESS
        for _ in range(30 + side // 4):
            if change <= goal or self._attempt.is_late:
                break
            if changes > bellman.n_states / 1000:
                evaluation.reorder()
            if not evaluation.correct(value, max(share, 0.2 * goal / change, 1e-7), 50 + side // 2):
                value = value if self._attempt.is_late else exact_value(bellman)
            change, changes = ordered.improve_both_ways(bellman, value, goal)
            share = min(self._roughness, 10 * changes / bellman.n_states)
        return value

    def _downhill(self, bellman: Bellman, value: Floats, change: float, goal: float, rounds: int) -> float:
        """Raise the lower bound `value` outwards from the best state, and return the last change."""
        for count in range(rounds):
            if change <= goal or self._attempt.is_late:
                break
            if ordered.follow_downhill(
                bellman, value, _SWEEPS_IN_A_ROUND + 2 * count, max(goal / 4, change / 1000)
            ):
                return math.inf
            change = ordered.improve_both_ways(bellman, value, goal)[0]
        return change


def _is_absorbed(bellman: Bellman, state: int) -> bool:
    rows, row = bellman.rows, state * bellman.q.shape[1] + bellman.policy[state]
    return bool((rows.columns[rows.starts[row] : rows.starts[row + 1]] == state).all())
