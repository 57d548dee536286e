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
_ROUGHNESS = 0.2
# Elimination is cheap if it takes no more multiplications than this many whole backups.
_CHEAP = 20


class Adaptive:
    """Three ways forward, each taken only when those before it fail.

    1. Where states mix fast, the span of the changes collapses under a few sweeps of the present policy.
    2. Where the policy has few or short-range cycles, its exact value is cheap.
    3. Where value has to travel or diffuse, as on a grid or in a queue, Krylov steps carry it.

    Every choice depends on the numbers alone, and not on the clock or the threads.
    """

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._mixes, self._is_cheap, self._roughness = True, True, 1.0

    def __call__(self, bellman: Bellman, goal: float) -> None:
        self._mixes = self._mixes and not self._stalls() and self._follow(bellman, goal)
        if self._mixes:
            return
        rows = bellman.rows
        if not len(rows.columns):
            value = exact_value(bellman)
        elif (
            self._is_cheap and (cheap := ordered.eliminated(bellman, _CHEAP * len(rows.chances))) is not None
        ):
            value = cheap
        else:
            self._is_cheap = False
            bellman.back_up(self._rough_iterations(bellman, goal))
            return
        if self._moves_a_front(bellman):
            ordered.improve_both_ways(bellman, value, goal)
        bellman.back_up(value)

    def _moves_a_front(self, bellman: Bellman) -> bool:
        """Whether the policy's changes are few or late, and yet do not die out. They may creep by a state at a time."""
        history = self._attempt.history
        is_slow = bellman.changes < bellman.n_states / 50 or len(history) > 8
        return is_slow and len(history) > 1 and 0 < bellman.changes > history[-2][2] / 3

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
        side, discount, evaluation = (
            int(math.sqrt(bellman.n_states)),
            bellman.discount,
            RoughEvaluation(bellman),
        )
        value = bellman.backed_up
        value += bellman.low * discount / (1 - discount)
        bellman.noise = step_rounding(bellman.rows) * max(value.max(), -value.min())
        change, changes = ordered.improve_both_ways(bellman, value, goal)[0], bellman.n_states
        share = self._roughness = self._roughness * _ROUGHNESS
        for _ in range(30 + side // 4):
            if change <= goal or self._attempt.is_late:
                break
            if changes > bellman.n_states / 1000:
                evaluation.reorder()
            if not evaluation.correct(value, max(share, 0.2 * goal / change, 1e-7), 50 + side // 2):
                value = exact_value(bellman)
            change, changes = ordered.improve_both_ways(bellman, value, goal)
            share = min(self._roughness, 10 * changes / bellman.n_states)
        return value
