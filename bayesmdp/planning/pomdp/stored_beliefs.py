"""The upper bound's points and edges, and the ways in which they grow. Every change keeps the bound sound."""

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.planning.pomdp import relaxation, work
from bayesmdp.planning.pomdp.beliefs import Branches, corners, keys
from bayesmdp.planning.pomdp.columns import BlockColumns
from bayesmdp.planning.pomdp.mixtures import MOST_PARTS, Shelf, lowest_mixtures
from bayesmdp.planning.pomdp.model import Model, SparseRows, empty_rows, spans, starts_of, with_room
from bayesmdp.planning.pomdp.relaxation import Relaxation

# Beliefs that agree to this many binary places are one point.
_DIGITS = 42


class StoredBeliefs:
    """Arrays have spare room: only the first `n_points`, `n_edges` and `n_entries` count."""

    def __init__(self, model: Model, q: Floats) -> None:
        layers, n_states, n_actions = q.shape
        self.model, self.meter = model, work.Meter()
        self.n_points, self.n_edges, self.n_entries = n_states, 0, 0
        self.points = corners(model)
        edges, entries = np.zeros((n_states, n_actions + 1, 2), np.int32), np.zeros((0, 2), np.int64)
        self.mdp = Relaxation(q, np.zeros(q.shape[1:]), edges, entries, np.zeros(0, np.uint32), np.zeros(0))
        blocks = len(model.next_block)
        self.shelf = Shelf(
            BlockColumns.zeros(model, 1, 1, np.float32),
            np.zeros((blocks, 8), np.uint32),
            np.zeros(blocks, np.int64),
        )
        self.gain, self._corner = np.zeros((layers, n_states)), q.max(axis=2)
        self._numbers: dict[int, int] = {}
        self.leak = np.zeros(0)  # For each edge, as `Refinement` last estimated it.
        self._branches = Branches.empty(model)

    @property
    def nbytes(self) -> int:
        return sum(
            a.nbytes
            for a in (*self.mdp, *self.points, *self.shelf.mass, self.shelf.point, self.gain, self.leak)
        ) + 100 * len(self._numbers)

    def edges_of(self, point: Ints, action: Ints) -> tuple[Ints, Ints]:
        """The edges of these pairs, end to end, and how many each pair has."""
        first, last = self.mdp.edges[point, action].T
        return spans(first, last), last - first

    def mixtures(self, edges: Ints) -> SparseRows:
        first, last = self.mdp.entries[edges].T
        entries = spans(first, last)
        self.meter.add(work.GATHERED_PART, len(entries))
        return SparseRows(starts_of(last - first), self.mdp.part[entries], self.mdp.weight[entries])

    def blend(self, mixtures: SparseRows) -> tuple[SparseRows, Floats, Floats]:
        """The belief that each mixture stands for, its chance, and the variance of its parts."""
        read = int((self.points.start[mixtures.index + 1] - self.points.start[mixtures.index]).sum())
        out, (chance, blur) = empty_rows(mixtures.size, read), np.empty((2, mixtures.size))
        relaxation.blend(self.points, mixtures, len(self.model.block), out, chance, blur)
        self.meter.add(work.BLENDED_ENTRY, read)
        return SparseRows(out.start, out.index[: out.start[-1]], out.weight[: out.start[-1]]), chance, blur

    def expand(self, point: Ints, action: Ints) -> None:
        """Give these pairs their edges, as mixtures of corners."""
        most = len(point) * self.model.next_block.shape[2]
        out, reward, count = (
            empty_rows(most, most * self.model.widest),
            np.empty(len(point)),
            np.empty_like(point),
        )
        relaxation.successors(self.model, self.points, point, action, self._branches, reward, count, out)
        start = self._add_edges(out._replace(start=out.start[: count.sum() + 1])) + starts_of(count)
        self.mdp.reward[point, action] = reward
        self.mdp.edges[point, action, 0], self.mdp.edges[point, action, 1] = start[:-1], start[1:]
        self.meter.add(work.EXPANDED_ENTRY, out.start[count.sum()])

    def tighten(self, edges: Ints, layer: Ints) -> None:
        """Find the mixtures that give these edges their lowest values, each in its `layer`."""
        before = self.mixtures(edges)
        targets, chance, _ = self.blend(before)
        fixed = self.points, self.shelf, self.model.block, self.gain, layer, targets, chance, before

        def solve(start: int, stop: int) -> tuple[SparseRows, int]:
            out = empty_rows(
                stop - start, targets.start[stop] - targets.start[start] + (stop - start) * MOST_PARTS
            )
            return out, lowest_mixtures(*fixed, out, start)

        each = (targets.start[-1] / len(edges) + 10) * (self.shelf.point.shape[1] + 1000)
        parts = in_threads(solve, len(edges), grain=work.grain(each))
        self.rewrite(edges, SparseRows.joined([out for out, _ in parts]))
        self.meter.add(work.MIXTURES, sum(done for _, done in parts))

    def rewrite(self, edges: Ints, mixtures: SparseRows) -> None:
        first, size = self.n_entries, mixtures.start[-1]
        self.n_entries += size
        mdp = self.mdp = self.mdp._replace(
            part=with_room(self.mdp.part, self.n_entries), weight=with_room(self.mdp.weight, self.n_entries)
        )
        mdp.part[first : self.n_entries], mdp.weight[first : self.n_entries] = (
            mixtures.index[:size],
            mixtures.weight[:size],
        )
        mdp.entries[edges, 0], mdp.entries[edges, 1] = first + mixtures.start[:-1], first + mixtures.start[1:]

    def _add_edges(self, mixtures: SparseRows) -> int:
        first, self.n_edges = self.n_edges, self.n_edges + mixtures.size
        self.mdp = self.mdp._replace(entries=with_room(self.mdp.entries, self.n_edges))
        self.leak = with_room(self.leak, self.n_edges)
        self.rewrite(np.arange(first, self.n_edges), mixtures)
        return first

    def store(self, beliefs: SparseRows, layer: Ints) -> Ints:
        """The point for each belief. Those that are new are valued by their lowest mixture in their `layer`."""
        old, numbers, point = self.n_points, self._numbers, beliefs.index[beliefs.start[:-1]].astype(np.int64)
        is_mixed, n_corners = np.diff(beliefs.start) > 1, len(self.model.block)
        mixed = keys(beliefs, _DIGITS)[is_mixed].tolist()
        point[is_mixed] = [numbers.setdefault(key, n_corners + len(numbers)) for key in mixed]
        new, rows = np.unique(point, return_index=True)
        new, rows = new[new >= old], rows[new >= old]
        if len(new):
            beliefs = beliefs.take(rows)
            self._append(beliefs)
            edges = self._add_edges(beliefs) + np.arange(len(new))
            self.mdp.edges[new, -1, 0], self.mdp.edges[new, -1, 1] = edges, edges + 1
            self.tighten(edges, layer[rows])
            self.mdp.q[:, new] = np.inf
            self.mdp.q[: int(len(self.gain) > 1), new] = 0
            self.back_up(new)
            self._shelve(beliefs, new)
        self.meter.add(work.NEW_POINT, len(point))
        return point

    def _append(self, beliefs: SparseRows) -> None:
        old, end = self.n_points, self.points.start[self.n_points]
        self.n_points = count = old + beliefs.size
        start, index, weight = map(
            with_room, self.points, (count + 1, *[end + beliefs.start[-1]] * 2), strict=True
        )
        start[old : count + 1] = end + beliefs.start
        index[end : start[count]], weight[end : start[count]] = beliefs.index, beliefs.weight
        self.points, self.gain, mdp = (
            SparseRows(start, index, weight),
            with_room(self.gain, count, axis=1),
            self.mdp,
        )
        self.mdp = mdp._replace(
            q=with_room(mdp.q, count, axis=1),
            reward=with_room(mdp.reward, count),
            edges=with_room(mdp.edges, count),
        )

    def _shelve(self, beliefs: SparseRows, point: Ints) -> None:
        mass, points, count = self.shelf
        block = self.model.block[beliefs.index[beliefs.start[:-1]]]
        after, slot = count + np.bincount(block, minlength=len(count)), np.empty_like(block)
        slot[np.argsort(block, kind="stable")] = spans(count, after)
        mass = mass.widened(self.model, after)
        self.shelf = Shelf(mass, with_room(points, int(after.max()), axis=1), after)
        self.shelf.point[block, slot] = point
        mass.entries[0, mass.first[beliefs.index] + slot.repeat(np.diff(beliefs.start))] = beliefs.weight

    def sweep(self, points: Ints, wanted: Bools | None = None) -> float:
        """Back up `points` in order, all actions or those `wanted[i, a]`, and return the largest fall in value."""
        wanted = np.ones((len(points), len(self.model.reward)), bool) if wanted is None else wanted
        fall, read = relaxation.sweep(self.mdp, self.model.discount, points, wanted)
        self.meter.add(work.SWEEP, read * work.per_mixed_entry(wanted.shape[1]))
        return fall

    def back_up(self, points: Ints) -> None:
        self.sweep(points)
        relaxation.update_gains(self.mdp, self.points, points, self._corner, self.gain)

    def tidy(self) -> None:
        """Measure the gains from the corners' present values, and drop entries that were replaced."""
        self._corner = self.mdp.q[:, : len(self.model.block)].max(axis=2)
        relaxation.update_gains(self.mdp, self.points, np.arange(self.n_points), self._corner, self.gain)
        if self.n_entries > 1.5 * np.diff(self.mdp.entries[: self.n_edges]).sum():
            edges = np.arange(self.n_edges)
            mixtures, self.n_entries = self.mixtures(edges), 0
            self.rewrite(edges, mixtures)
