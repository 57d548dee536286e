"""The default method for large discounted MDPs, which watches how the problem behaves."""

from __future__ import annotations

import math

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.planning.mdp.methods import follow_policy, policy_iteration
from bayesmdp.planning.mdp.ordered import OrderedSweeps
from bayesmdp.planning.mdp.run import Run

_WINDOW = 4
_MOST_POLICY_SWEEPS = 120
_FEWEST_ORDERED_SWEEPS = 8
# Plain sweeps are left to finish the job if the discount alone promises that this many will.
_SHORT_JOB = 400


class Adaptive:
    """Three ways forward, each taken only when the cheaper ones before it stall.

    1. Where states mix fast, the span of the changes collapses under a few sweeps of the present policy.
    2. Where value has to travel, as on a grid, ordered sweeps carry it.
    3. Where it only diffuses, the policy is evaluated exactly. Ordered sweeps go between the evaluations,
       for about as long as one of those takes, so neither can waste much more than half of the time.

    Every choice depends on the numbers alone, and not on the clock or the threads.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._ordered: OrderedSweeps | None = None
        self._mixes: bool | None = None
        self._evaluations = 0

    def __call__(self, bellman: Bellman, goal: float) -> Floats:
        if self._ordered is None:
            if self._run.iterations < 30 and (value := self._follow(bellman, goal)) is not None:
                return value
            self._ordered = OrderedSweeps(bellman.rows, bellman.discount)
        elif self._evaluations or bellman.span > 30 * goal:
            self._evaluations += 1
        if self._evaluations or self._mixes:
            value = policy_iteration(bellman, goal)
        else:
            value = bellman.backed_up + bellman.low * bellman.discount / (1 - bellman.discount)
        for _ in range(self._ordered_sweeps(bellman, self._ordered, goal)):
            if self._ordered.sweep(value) <= goal or self._run.is_late:
                break
        return value

    def _follow(self, bellman: Bellman, goal: float) -> Floats | None:
        """Sweeps of the present policy, or None if they do no better than the discount."""
        value, spare = bellman.backed_up.copy(), np.empty(bellman.n_states)
        # A policy that is still changing in many states is not worth evaluating closely.
        target = max(goal / 2, bellman.span * min(0.1, bellman.changes / bellman.n_states))
        spans, slow = [bellman.span], (0.96 * bellman.discount) ** _WINDOW
        while spans[-1] > target and len(spans) <= _MOST_POLICY_SWEEPS and not self._run.is_late:
            spans.append(follow_policy(bellman, value, spare))
            value, spare = spare, value
            if len(spans) > 2 * _WINDOW and spans[-1] > max(slow * spans[-1 - _WINDOW], 2 * target):
                if self._mixes is None:
                    self._mixes = bool(
                        np.std(value - spare) < slow**4 * np.std(bellman.backed_up - bellman.value)
                    )
                return None
        return value

    def _ordered_sweeps(self, bellman: Bellman, ordered: OrderedSweeps, goal: float) -> int:
        if self._mixes:
            return 0
        n_states, rows = bellman.n_states, bellman.rows
        branching = len(rows.chances) / len(rows.reward) - 1
        if not len(rows.columns):
            return 2 + n_states // (30 * bellman.q.shape[1])
        # What a sparse factorisation costs, in sweeps, on a grid of this width.
        count = _FEWEST_ORDERED_SWEEPS + int(min(ordered.width, math.sqrt(n_states)) * min(branching, 2))
        if self._evaluations:
            return max(_FEWEST_ORDERED_SWEEPS, count // 4)
        promised = math.log(goal / bellman.span) / math.log(bellman.discount)
        return max(4 * _FEWEST_ORDERED_SWEEPS, count, int(promised) if promised < _SHORT_JOB else 0)
