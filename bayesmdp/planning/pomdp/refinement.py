"""One round of growing the upper bound's stored beliefs where the leaks, times their visits, are largest."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.planning.pomdp import work
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.lower import LowerBound
from bayesmdp.planning.pomdp.model import SparseRows, starts_of, with_room
from bayesmdp.planning.pomdp.stored_beliefs import StoredBeliefs

MOST_ENTRIES_AT_ONCE = 4_000_000
_MOST_EDGES_AT_ONCE = 2000
_WAVES = 12
# The share of the gap that an action with no edges is taken to leak.
_UNPLANNED_LEAK = 0.2
# Leaks below this share of the bar are not worth a better mixture, nor a place in a new point.
_MINOR = 0.1


class Visited(NamedTuple):
    """Points or edges, with their discounted visits and the layer in which they are mostly met."""

    item: Ints
    visits: Floats
    layer: Ints

    def pick(self, which: np.ndarray | slice) -> Visited:
        return Visited(self.item[which], self.visits[which], self.layer[which])


class Refinement:
    """An edge's urgency is its leak times its visits. Those that reach the round's bar are worked on."""

    def __init__(self, stored: StoredBeliefs, lower: LowerBound, gap: float, budget: Budget) -> None:
        self.stored, self.lower, self.gap, self.budget = stored, lower, gap, budget
        # Only the shape of the bounds matters here, so one layer of a finite plan stands for all.
        self._layer = ((budget.horizon or 0) + 1) // 2
        self._floor = self._lower_at(stored.points._replace(start=stored.points.start[: stored.n_points + 1]))
        self._value_range = float(np.ptp(stored.mdp.q[-1, : len(stored.model.block)])) + 1e-300
        self._bar = np.inf

    def local_gaps(self) -> Floats:
        """`[point]`: how far apart the bounds are, before this round's changes."""
        return self.stored.mdp.q[self._layer, : self.stored.n_points].max(axis=1) - self._floor

    def run(self, pairs: Visited, action: Ints, batch: int) -> None:
        """Work on about `batch` of the visited pairs and their edges, and on what lies beyond them."""
        edges, unplanned = self._edges(pairs, action), self.stored.mdp.edges[pairs.item, action, 1] == 0
        lack = _UNPLANNED_LEAK * self.gap * pairs.visits * unplanned
        urgency = np.append(self._urgency(edges), lack[unplanned])
        rank = min(batch, len(urgency))
        self._bar = max(np.partition(urgency, -rank)[-rank], 1e-9 * urgency.max(), 1e-300)
        self._tighten(edges, self._bar)
        self.expand(pairs.pick(lack >= self._bar), action[lack >= self._bar])
        self._descend(self._edges(pairs, action), 2 * batch)
        self.stored.meter.add(work.RANKED_EDGE, len(urgency))

    def expand(self, pairs: Visited, action: Ints) -> None:
        """Give these pairs their edges."""
        model = self.stored.model
        size = 1 + int(min(MOST_ENTRIES_AT_ONCE, self.budget.memory / 500)) // (
            model.widest * model.next_block.shape[2]
        )
        for first in range(0, len(action), size):
            self.budget.check()
            some, own = pairs.pick(slice(first, first + size)), action[first : first + size]
            self.stored.expand(some.item, own)
            edges = self._edges(some, own)
            self._measure(edges.item)
            self._tighten(edges, _MINOR * self._bar)
            self.stored.back_up(some.item)

    def _edges(self, pairs: Visited, action: Ints) -> Visited:
        edges, count = self.stored.edges_of(pairs.item, action)
        layer = np.maximum(pairs.layer - 1, int(bool(self.budget.horizon)))
        return Visited(edges, np.repeat(pairs.visits, count), np.repeat(layer, count))

    def _urgency(self, edges: Visited) -> Floats:
        return edges.visits * self.stored.leak[edges.item]

    def _lower_at(self, beliefs: SparseRows) -> Floats:
        _, value, done = self.lower.best_at(beliefs, self._layer)
        self.stored.meter.add(work.KERNEL, done)
        return value

    def _measure(self, edges: Ints) -> None:
        """Estimate the leaks from the lower bound, with a little for any mixing at all."""
        mixtures = self.stored.mixtures(edges)
        beliefs, chance, blur = self.stored.blend(mixtures)
        told = np.add.reduceat(mixtures.weight * self._floor[mixtures.index], mixtures.start[:-1])
        untold = self._lower_at(beliefs) - blur * self.gap / self.budget.reach
        self.stored.leak[edges] = np.maximum(told - chance * untold, 0)

    def _tighten(self, edges: Visited, bar: float) -> None:
        edges = edges.pick(self._urgency(edges) >= bar)
        size = 1 + min(MOST_ENTRIES_AT_ONCE // self.stored.model.widest, _MOST_EDGES_AT_ONCE)
        for first in range(0, len(edges.item), size):
            self.budget.check()
            some = edges.pick(slice(first, first + size))
            self.stored.tighten(some.item, some.layer)
            self._measure(some.item)

    def _descend(self, edges: Visited, room: int) -> None:
        """Give the leakiest edges points of their own, then the leakiest edges of those, and so on."""
        for _ in range(_WAVES):
            urgency = self._urgency(edges)
            chosen = np.flatnonzero(urgency >= self._bar)
            chosen = chosen[np.argsort(-urgency[chosen], kind="stable")[: (room + 1) // 2]]
            if not len(chosen):
                return
            room -= len(chosen)
            points = self._split(edges.pick(chosen))
            while True:
                action = self.stored.mdp.q[points.layer, points.item].argmax(axis=1)
                unplanned = self.stored.mdp.edges[points.item, action, 1] == 0
                if not unplanned.any():
                    break
                self.expand(points.pick(unplanned), action[unplanned])
            edges = self._edges(points, action)

    def _split(self, edges: Visited) -> Visited:
        """Lead each edge to a point of its own, and return those that are new.

        States too unlikely to matter stay on their corners, since a point fits into more beliefs without them.
        """
        stored, old = self.stored, self.stored.n_points
        beliefs, chance, _ = stored.blend(stored.mixtures(edges.item))
        sizes = np.diff(beliefs.start)
        first, row = beliefs.start[:-1], np.repeat(np.arange(beliefs.size), sizes)
        least = _MINOR * self._bar / (edges.visits * chance * sizes) / self._value_range
        kept = beliefs.weight >= np.minimum(least, 0.02 * np.maximum.reduceat(beliefs.weight, first))[row]
        share, size = np.add.reduceat(beliefs.weight * kept, first), np.bincount(row[kept])
        trimmed = SparseRows(starts_of(size), beliefs.index[kept], (beliefs.weight / share[row])[kept])
        point = stored.store(trimmed, edges.layer)

        order = np.argsort(np.append(np.arange(beliefs.size), row[~kept]), kind="stable")
        part = np.append(point, beliefs.index[~kept]).astype(np.uint32)[order]
        weight = np.append(share * chance, (beliefs.weight * chance[row])[~kept])[order]
        stored.rewrite(edges.item, SparseRows(starts_of(sizes - size + 1), part, weight))
        self._floor = with_room(self._floor, stored.n_points)
        self._floor[point] = self._lower_at(trimmed)
        self._measure(edges.item)

        new, rows, same = np.unique(point, return_index=True, return_inverse=True)
        visits = np.bincount(same, edges.visits * chance * stored.model.discount)
        stored.meter.add(work.SPLIT)
        return Visited(new, visits, edges.layer[rows]).pick((new >= old) & (visits > 0))
