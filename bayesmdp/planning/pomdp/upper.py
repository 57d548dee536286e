"""The upper bound: solve the MDP over stored beliefs, and refine it where its policy gains most by cheating.

An edge leaks what the agent gains by being told which part of the mixture holds. The bound's excess is about
the sum of the leaks, each times the visits to its edge, so the largest terms get better mixtures or new points.
"""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.planning.pomdp.budget import CALL, Budget
from bayesmdp.planning.pomdp.lower import Hints, LowerBound
from bayesmdp.planning.pomdp.mesh import Mesh
from bayesmdp.planning.pomdp.model import ROOT, Model, Rows, starts_of, with_room
from bayesmdp.planning.pomdp.relaxation import spread

P = lambda name, default: float(os.environ.get("P_" + name, default))
GROW, PAIR, TIGHT, BLUR, DROP, WAVES, SWEEP, QUOTA = (
    P("GROW", 0.25),
    P("PAIR", 0.2),
    P("TIGHT", 0.1),
    P("BLUR", 1),
    P("DROP", 0.1),
    P("WAVES", 12),
    P("SWEEP", 0.05),
    P("QUOTA", 2),
)

_MOST_ENTRIES_AT_ONCE = 4_000_000


class Visited(NamedTuple):
    """Points or edges, with their discounted visits and the layer in which they are mostly met."""

    item: Ints
    visits: Floats
    layer: Ints

    def pick(self, which: np.ndarray | slice) -> Visited:
        return Visited(self.item[which], self.visits[which], self.layer[which])


class UpperBound:
    """Starts from `q[layer, s, a]`, any upper bounds for states that are known."""

    def __init__(self, model: Model, q: Floats, budget: Budget) -> None:
        self.model, self.budget, self.mesh = model, budget, Mesh(model, q)
        self.value = float(q[-1, ROOT].max())
        self._finite = len(q) > 1
        self._leak, self._floor = np.zeros(0), np.zeros(0)
        self._depth = np.zeros(len(model.block), np.int64)
        self._visits = np.zeros(q.shape, np.float32)
        self._batch = 24
        self._spread()

    @property
    def work(self) -> float:
        return self.mesh.work

    @property
    def nbytes(self) -> int:
        return self.mesh.nbytes + self._leak.nbytes + self._visits.nbytes

    def hints(self, most: int) -> Hints:
        """The `most` visited points, as guides for the lower bound."""
        visits = self._visits.sum(axis=2)
        most = min(most, np.count_nonzero(visits))
        layer, point = np.unravel_index(np.argpartition(visits, -most, axis=None)[-most:], visits.shape)
        step = len(visits) - 1 - layer if self._finite else self._depth[point]
        hopes = self.mesh.mdp.q[:, : len(self.model.block)].copy()
        return Hints(hopes, self.mesh.points.take(point), step)

    def refine(self, lower: LowerBound, gap: float) -> None:
        """One round of refinement, larger than the last."""
        mesh = self.mesh
        self._lower, self._blur_cost = lower, BLUR * gap / self.budget.reach
        self._floor = self._lower_at(mesh.points._replace(start=mesh.points.start[: mesh.n_points + 1]))
        total = self._visits.sum(axis=0, dtype=np.float64)
        point, action = np.nonzero(total)
        layer = (
            np.tensordot(np.arange(len(self._visits)), self._visits[:, point, action], 1)
            / total[point, action]
        )
        pairs = Visited(point, total[point, action], np.ceil(layer - 1e-3).astype(np.int64))
        edges = self._edges(pairs, action)
        unplanned = mesh.mdp.edges[point, action, 1] == 0
        urgency = np.append(edges.visits * self._leak[edges.item], PAIR * gap * pairs.visits[unplanned])
        rank = min(self._batch, len(urgency))
        self._bar = max(np.partition(urgency, -rank)[-rank], 1e-9 * urgency.max(), 1e-300)

        chosen = unplanned & (PAIR * gap * pairs.visits >= self._bar)
        self._tighten(edges.pick(edges.visits * self._leak[edges.item] >= self._bar))
        self._expand(pairs.pick(chosen), action[chosen])
        self._descend(self._edges(pairs, action))
        self._solve(gap)
        self._spread()
        mesh.tidy()
        mesh.work += 30 * CALL + 300 * len(urgency)
        self._batch += int(GROW * self._batch)

    def _edges(self, pairs: Visited, action: Ints) -> Visited:
        edges, count = self.mesh.edges_of(pairs.item, action)
        layer = np.maximum(pairs.layer - 1, int(self._finite))
        return Visited(edges, np.repeat(pairs.visits, count), np.repeat(layer, count))

    def _lower_at(self, beliefs: Rows) -> Floats:
        # Only the shape of the lower bound matters here, so one layer of a finite plan stands for all.
        _, value, work = self._lower.best_at(beliefs, len(self._visits) // 2 - (len(self._visits) == 2))
        self.mesh.work += work + CALL
        return value

    def _measure(self, edges: Ints) -> None:
        """Estimate the leaks from the lower bound, with a little for any mixing at all."""
        mixtures = self.mesh.mixtures(edges)
        beliefs, chance, blur = self.mesh.blend(mixtures)
        told = np.add.reduceat(mixtures.weight * self._floor[mixtures.index], mixtures.start[:-1])
        self._leak = with_room(self._leak, self.mesh.n_edges)
        self._leak[edges] = np.maximum(told + chance * (self._blur_cost * blur - self._lower_at(beliefs)), 0)

    def _tighten(self, edges: Visited) -> None:
        size = 1 + min(_MOST_ENTRIES_AT_ONCE // self.model.widest, 2000)
        for first in range(0, len(edges.item), size):
            self.budget.check()
            some = edges.pick(slice(first, first + size))
            self.mesh.tighten(some.item, some.layer)
            self._measure(some.item)

    def _expand(self, pairs: Visited, action: Ints) -> None:
        size = 1 + _MOST_ENTRIES_AT_ONCE // (self.model.widest * self.model.next_block.shape[2])
        for first in range(0, len(action), size):
            self.budget.check()
            some, own = pairs.pick(slice(first, first + size)), action[first : first + size]
            self.mesh.expand(some.item, own)
            edges = self._edges(some, own)
            self._measure(edges.item)
            self._tighten(edges.pick(edges.visits * self._leak[edges.item] >= TIGHT * self._bar))
            self.mesh.back_up(some.item)

    def _descend(self, edges: Visited) -> None:
        """Give the leakiest edges points of their own, then the leakiest edges of those, and so on."""
        mesh, room = self.mesh, int(QUOTA * self._batch)
        for wave in range(int(WAVES)):
            urgency = edges.visits * self._leak[edges.item]
            chosen = np.flatnonzero(urgency >= self._bar)
            chosen = chosen[np.argsort(-urgency[chosen], kind="stable")[: (room + 1) // 2]]
            if not len(chosen):
                return
            room -= len(chosen)
            points = self._split(edges.pick(chosen))
            while True:
                action = mesh.mdp.q[points.layer, points.item].argmax(axis=1)
                unplanned = mesh.mdp.edges[points.item, action, 1] == 0
                if not unplanned.any():
                    break
                self._expand(points.pick(unplanned), action[unplanned])
            edges = self._edges(points, action)

    def _split(self, edges: Visited) -> Visited:
        """Lead each edge to a point of its own, and return those that are new.

        States too unlikely to matter stay on their corners, since a point fits into more beliefs without them.
        """
        mesh, old = self.mesh, self.mesh.n_points
        beliefs, chance, _ = mesh.blend(mesh.mixtures(edges.item))
        first, row = beliefs.start[:-1], np.repeat(np.arange(beliefs.size), np.diff(beliefs.start))
        least = DROP * self._leak[edges.item] / (chance * np.diff(beliefs.start) * self._value_range)
        least = np.minimum(
            least * self._bar / (edges.visits * self._leak[edges.item]),
            0.02 * np.maximum.reduceat(beliefs.weight, first),
        )
        kept = beliefs.weight >= least[row]
        share, size = np.add.reduceat(beliefs.weight * kept, first), np.bincount(row[kept])
        trimmed = Rows(starts_of(size), beliefs.index[kept], (beliefs.weight / share[row])[kept])
        point = mesh.store(trimmed, edges.layer)

        order = np.argsort(np.append(np.arange(beliefs.size), row[~kept]), kind="stable")
        part = np.append(point, beliefs.index[~kept]).astype(np.uint32)[order]
        weight = np.append(share * chance, (beliefs.weight * chance[row])[~kept])[order]
        mesh.rewrite(edges.item, Rows(starts_of(np.diff(beliefs.start) - size + 1), part, weight))
        self._floor, self._depth = (
            with_room(self._floor, mesh.n_points),
            with_room(self._depth, mesh.n_points),
        )
        self._floor[point] = self._lower_at(trimmed)
        self._measure(edges.item)

        new, rows = np.unique(point, return_index=True)
        visits = np.bincount(np.searchsorted(new, point), edges.visits * chance * self.model.discount)
        self._depth[old : mesh.n_points] = -np.log(np.minimum(visits[new >= old], 1) + 1e-300) * 2
        mesh.work += 8 * CALL
        return Visited(new, visits, edges.layer[rows]).pick(new >= old)

    @property
    def _value_range(self) -> float:
        return float(np.ptp(self.mesh.mdp.q[-1, : len(self.model.block)])) + 1e-300

    def _order(self) -> Ints:
        """A finite plan needs each point after those it was made from. An endless one does best deepest first."""
        points = np.arange(self.mesh.n_points)
        return points if self._finite else points[::-1].copy()

    def _solve(self, gap: float) -> None:
        order = self._order()
        for _ in range(1 if self._finite else int(2 * min(self.budget.reach, 500)) + 2):
            fall = self.mesh.sweep(order)
            self.value = float(self.mesh.mdp.q[-1, ROOT].max())
            self.budget.check()
            if fall * self.budget.reach < SWEEP * gap:
                return

    def _spread(self) -> None:
        """Follow the best policy. Earlier visits fade slowly, since near ties make it jump between rounds."""
        mesh, before = self.mesh, self._visits
        self._visits = np.zeros((len(before), mesh.n_points, before.shape[2]), np.float32)
        self._visits[:, : before.shape[1]] = np.where(before > 1e-9, P("FADE", 0.3) * before, 0)
        passes = len(before) - 1 if self._finite else int(min(self.budget.reach, 60)) + 2
        read = spread(
            mesh.mdp,
            min(self.model.discount, 0.999),
            mesh.mdp.q[-1, ROOT].argmax(),
            self._order()[::-1].copy(),
            passes,
            self._visits,
        )
        mesh.work += 1.5 * read * mesh.work_per_entry + 10 * passes * mesh.n_points * before.shape[2]
