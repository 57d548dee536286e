"""The upper bound: solve the MDP over stored beliefs, and refine it where its policy gains most by cheating.

An edge leaks what the agent gains by being told which part of the mixture holds. The bound's excess is about
the sum of the leaks, each times the visits to its edge, so the largest terms get better mixtures or new points.
"""

from itertools import count

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.planning.pomdp import work
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.lower import Hints, LowerBound
from bayesmdp.planning.pomdp.model import ROOT, Model
from bayesmdp.planning.pomdp.refinement import MOST_ENTRIES_AT_ONCE, Refinement, Visited
from bayesmdp.planning.pomdp.relaxation import spread
from bayesmdp.planning.pomdp.stored_beliefs import StoredBeliefs

_FIRST_BATCH = 24
_GROWTH = 0.2
# Actions count as nearly best within this share of the gap at their point.
_SLACK = 0.3
# Near ties make the policy jump between rounds, so this share of the earlier visits is kept.
_MEMORY = 0.3
_MOST_PASSES = 200
_FULL_SWEEP_EVERY = 8


class UpperBound:
    """Starts from `q[layer, s, a]`, any upper bounds for states that are known, and a `ceiling` at the root."""

    def __init__(self, model: Model, q: Floats, budget: Budget, ceiling: float) -> None:
        self.model, self.budget, self.stored = model, budget, StoredBeliefs(model, q)
        self.value = min(ceiling, float(q[-1, ROOT].max()))
        self._visits = np.zeros(q.shape, np.float32)
        self._batch, self._has_all_corners, self.meter = _FIRST_BATCH, False, self.stored.meter

    @property
    def nbytes(self) -> int:
        return self.stored.nbytes + 2 * self._visits.nbytes

    def hints(self, most: int) -> Hints:
        """The `most` visited points, as guides for the lower bound."""
        visits = np.einsum("lpa->lp", self._visits)
        met = np.flatnonzero(visits) if visits.any() else np.array([ROOT])
        layer, point = np.unravel_index(
            met[np.argsort(-visits.flat[met], kind="stable")[:most]], visits.shape
        )
        # With no end, the fewer its visits, the later a point is taken to come.
        later = -2 * np.log(np.clip(visits[layer, point], 1e-30, 1))
        step = len(visits) - 1 - layer if self.budget.horizon else later.astype(np.int64)
        hopes = np.ascontiguousarray(self.stored.mdp.q[:, : len(self.model.block)])
        return Hints(hopes, self.stored.points.take(point), step)

    def refine(self, lower: LowerBound, gap: float) -> None:
        """One round of refinement, larger than the last."""
        stored, meter, start = self.stored, self.meter, self.meter.total
        refinement = Refinement(stored, lower, gap, self.budget)
        if not self._has_all_corners and self._corners_fit(start + lower.meter.total):
            state, action = np.nonzero(stored.mdp.edges[: len(self.model.block), :-1, 1] == 0)
            refinement.expand(Visited(state, np.ones(len(state)), np.zeros_like(state)), action)
            self._has_all_corners, self._visits = True, 0 * self._visits
            self._solve(gap, 5 * (meter.total - start))
            return
        self._spread(gap, refinement.local_gaps())
        before = meter.total
        refinement.run(*self._visited_pairs(), self._batch)
        refining = meter.total - before
        self._solve(gap, refining / 2)
        # While going over all the points costs far more than refining them, rounds are too small.
        self._batch += int(self._batch * (1 if meter.total - start > 3 * refining else _GROWTH))
        self._batch = min(self._batch, _FIRST_BATCH + stored.n_edges)

    def _corners_fit(self, spent: float) -> bool:
        """Whether to give all corners their edges at once, which makes this the fast informed bound."""
        model = self.model
        entries = len(model.moves.index) * len(model.sights.index) / model.reward.size
        needed = (12 + len(self._visits)) * entries * work.per_mixed_entry(len(model.reward))
        fits = entries <= min(MOST_ENTRIES_AT_ONCE, self.budget.memory / 200)
        return fits and needed <= 0.005 * work.SECOND + spent / 2

    def _visited_pairs(self) -> tuple[Visited, Ints]:
        total = self._visits.sum(axis=0, dtype=np.float64)
        point, action = np.nonzero(total)
        layer = np.arange(len(self._visits)) @ self._visits[:, point, action] / total[point, action]
        return Visited(point, total[point, action], np.ceil(layer - 1e-3).astype(np.int64)), action

    def _solve(self, gap: float, allowed: float) -> None:
        """Sweep until the values settle or the `allowed` work is spent. Most sweeps skip pairs with no visits."""
        stored, visited, end = self.stored, self._visits[0] > 0, self.meter.total + allowed
        # A finite plan needs each point after those it was made from. An endless one does best deepest first.
        order = np.arange(stored.n_points)[:: 1 if self.budget.horizon else -1].copy()
        wanted = np.ones((stored.n_points, visited.shape[1]), bool)
        wanted[: len(visited)] = visited | ~visited.any()
        wanted = wanted[order]
        for sweep in count():
            fall = stored.sweep(order, wanted if sweep % _FULL_SWEEP_EVERY else None)
            self.value = min(self.value, float(stored.mdp.q[-1, ROOT].max()))
            self.budget.check()
            if (
                self.budget.horizon
                or fall * self.budget.reach < 0.05 * gap
                or (sweep and self.meter.total > end)
            ):
                break
        stored.tidy()

    def _spread(self, gap: float, local_gaps: Floats) -> None:
        stored, before = self.stored, self._visits
        self._visits = np.zeros((len(before), stored.n_points, before.shape[2]), np.float32)
        passes = self.budget.horizon or int(min(2 * self.budget.reach, _MOST_PASSES)) + 2
        slack, least = _SLACK * np.clip(local_gaps, 0.1 * gap, gap), 0.1 / self._batch / len(before) ** 0.5
        least = min(least, 0.5 / before.shape[2])
        read = spread(stored.mdp, min(self.model.discount, 0.999), slack, least, passes, self._visits)
        self._visits[:, : before.shape[1]] += np.where(before > least, _MEMORY * before, 0)
        self.meter.add(work.SWEEP, 2 * read * work.per_mixed_entry(before.shape[2]))
        self.meter.add(work.SPREAD_PASS, passes * self._visits[0].size)
        self.meter.add(work.SPREAD_LAYER, self._visits.size)
