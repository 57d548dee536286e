"""The default method for large discounted MDPs, which watches how the problem behaves."""

import math

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.planning.mdp import ordered
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.planning.mdp.methods import exact_value
from bayesmdp.planning.mdp.run import Run

_WINDOW = 3
_SWEEPS_IN_A_ROUND = 24
# Sweeps are left to finish the job if the discount alone promises that this many will.
_SHORT_JOB = 2500
# Elimination is cheap if it takes no more multiplications than this many whole backups.
_CHEAP = 20


class Adaptive:
    """Four ways forward, each taken only when those before it fail.

    1. Where states mix fast, the span of the changes collapses under a few sweeps of the present policy.
    2. Where the policy has few or short-range cycles, its exact value is cheap.
    3. Where value has to travel, as on a grid, sweeps in the right order carry it.
    4. Where it only diffuses, a general linear solver finds it.

    Every choice depends on the numbers alone, and not on the clock or the threads.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._mixes, self._is_cheap, self._diffuses = True, True, False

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
            bellman.back_up(self._rounds(bellman, goal))
            return
        # Few changes may be a front that moves by one state an iteration.
        if self._run.iterations > 1 and (bellman.changes < bellman.n_states / 50 or self._run.iterations > 8):
            ordered.improve_both_ways(bellman, value)
        bellman.back_up(value)

    def _stalls(self) -> bool:
        """Whether neither the error nor the policy's changes have fallen much of late."""
        if len(history := self._run.history) <= _WINDOW + 1:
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
            if spans[-1] <= target or self._run.is_late:
                break
            if count % 8 == 4 and spans[-1] > slow * spans[-1 - _WINDOW]:
                # A few sticky states may hold up the span of a passing policy that mixes well elsewhere.
                mixed = np.std(followed - value) < 0.6 * np.std(bellman.backed_up - bellman.value)
                if not (mixed and bellman.changes):
                    return False
        bellman.back_up(value, followed)
        return True

    def _rounds(self, bellman: Bellman, goal: float) -> Floats:
        """Raise a lower bound on the optimum, for about as long as a sparse factorisation of a grid takes."""
        rounds, discount = 6 + int(math.sqrt(bellman.n_states) / 8), bellman.discount
        if self._diffuses:
            value, rounds = exact_value(bellman), rounds // 4
        else:
            value = bellman.backed_up + bellman.low * discount / (1 - discount)
        change, sweeps = bellman.span, _SWEEPS_IN_A_ROUND
        is_short = discount**_SHORT_JOB * change < goal
        for _ in range(2 * _SHORT_JOB // sweeps if is_short else rounds):
            stalls = ordered.follow_downhill(bellman, value, sweeps, max(goal / 4, change / 1000))
            change = ordered.improve_both_ways(bellman, value)
            if change <= goal or self._run.is_late:
                return value
            if stalls and not is_short:
                break
            sweeps += _SWEEPS_IN_A_ROUND if stalls else 2
        self._diffuses = True
        return value
