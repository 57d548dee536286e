"""The default method for large discounted MDPs, which watches how the problem behaves."""

from __future__ import annotations

import math

from bayesmdp.core.arrays import Floats
from bayesmdp.planning.mdp import ordered
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.planning.mdp.methods import exact_value
from bayesmdp.planning.mdp.run import Run

_WINDOW = 3
_MOST_POLICY_SWEEPS = 300
_SWEEPS_IN_A_ROUND = 24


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
        self._spans: list[float] = []

    def __call__(self, bellman: Bellman, goal: float) -> None:
        self._spans.append(bellman.span)
        stalls = len(self._spans) > _WINDOW and bellman.span > self._spans[-1 - _WINDOW] / 3
        self._mixes = self._mixes and not stalls and self._follow(bellman, goal)
        if self._mixes:
            return
        if not len(bellman.rows.columns):
            bellman.back_up(exact_value(bellman))
        elif self._is_cheap and (value := ordered.value_if_cheap(bellman)) is not None:
            # Few changes may be a front that moves by one state an iteration.
            if bellman.changes < bellman.n_states / 50 and len(self._spans) > 1:
                ordered.improve_both_ways(bellman, value)
            bellman.back_up(value)
        else:
            self._is_cheap = False
            bellman.back_up(self._rounds(bellman, goal))

    def _follow(self, bellman: Bellman, goal: float) -> bool:
        """Sweep the present policy and back up, unless the sweeps do little better than the discount."""
        value, followed = bellman.value.copy(), bellman.backed_up.copy()
        bellman.packing.hold(bellman.policy)
        # A policy that is still changing in many states is not worth evaluating closely.
        share = bellman.changes / bellman.n_states
        target = max(goal / 2, bellman.span * min(0.2, share))
        spans, slow = [bellman.span], (0.97 * bellman.discount) ** _WINDOW
        while len(spans) == 1 or (
            target < spans[-1] and len(spans) < _MOST_POLICY_SWEEPS and not self._run.is_late
        ):
            value, followed = followed, value
            spans.append(bellman.packing.follow(value, followed))
            if len(spans) > _WINDOW + 2 and spans[-1] > max(slow * spans[-1 - _WINDOW], 2 * target):
                return False
        bellman.back_up(value, followed)
        return True

    def _rounds(self, bellman: Bellman, goal: float) -> Floats:
        """Raise a lower bound on the optimum, for about as long as a sparse factorisation of a grid takes."""
        rounds = 6 + int(math.sqrt(bellman.n_states) / 8)
        if self._diffuses:
            value, rounds = exact_value(bellman), rounds // 4
        else:
            value = bellman.backed_up + bellman.low * bellman.discount / (1 - bellman.discount)
        change = bellman.span
        for _ in range(rounds):
            stalls = ordered.follow_downhill(bellman, value, _SWEEPS_IN_A_ROUND, max(goal / 4, change / 1000))
            change = ordered.improve_both_ways(bellman, value)
            if change <= goal or self._run.is_late:
                return value
            if stalls and bellman.discount > 0.97:
                break
        self._diffuses = True
        return value
