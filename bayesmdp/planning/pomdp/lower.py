"""The lower bound: a policy graph that grows by backups, with an alpha vector for each node in use."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.planning.pomdp import work
from bayesmdp.planning.pomdp.backup import Plans, Vectors, admit, back_up, best_columns
from bayesmdp.planning.pomdp.beliefs import Branches, centres, keys
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.model import ROOT, Model, SparseRows, with_room
from bayesmdp.planning.pomdp.trips import trip_beliefs


class Hints(NamedTuple):
    """From the upper bound: `hopes[layer, s, a]`, and beliefs that its policy meets, with the step of each."""

    hopes: Floats
    beliefs: SparseRows
    step: Ints


class LowerBound(ABC):
    """What finite and endless plans share. `best` is replaced whole, so it is sound whenever work stops."""

    best: PolicyGraph

    def __init__(self, model: Model, layers: int, steps: int, budget: Budget) -> None:
        self.model, self.steps, self.budget, self.rng = (
            model,
            steps,
            budget,
            np.random.default_rng(budget.seed),
        )
        self.rounds = self._belief_bytes = 0
        self.vectors = Vectors.zeros(model, layers, 1)
        self.nodes = np.zeros((8, model.next_block.shape[2] + 1), np.int32)
        self.n_nodes, self.trips, self.meter = 0, 3, work.Meter()
        self.centres = centres(model)
        self.reward_range = budget.span
        self.floor = self.margin = 0.0
        self._work_per_backup = 0.0

    @abstractmethod
    def improve(self, hints: Hints, gap: float) -> None:
        """One round of backups, larger than the last."""

    def policy(self, at_least: float) -> PolicyGraph:
        """The tidiest graph that earns `at_least`, or else the best."""
        return self.best

    @property
    def nbytes(self) -> int:
        return (
            sum(
                array.nbytes
                for array in (*self.vectors.values, *self.vectors[1:], self.nodes, self.best.nodes)
            )
            + self._belief_bytes
        )

    def best_at(self, beliefs: SparseRows, layer: int) -> tuple[Ints, Floats, int]:
        """The best column at each belief, its value, and the work that took."""
        column, value = np.empty(beliefs.size, np.int64), np.empty(beliefs.size)
        each = (beliefs.start[-1] / max(beliefs.size, 1) + 4) * (self.vectors.count[layer].max() / 2 + 40)
        done = in_threads(
            lambda *part: best_columns(self.model, self.vectors, layer, beliefs, column, value, *part),
            beliefs.size,
            grain=work.grain(each),
        )
        return column, value, sum(done)

    def _explore(self, hints: Hints, gap: float) -> tuple[SparseRows, Ints]:
        """Beliefs to back up, and the step of each."""
        reach = self.budget.reach
        self.rounds += 1
        self.margin = 0.002 * gap / reach
        self.floor = min(1e-3, 0.1 * gap / (reach * self.reward_range))
        met = trip_beliefs(
            self.model, self.vectors, hints.hopes, self.trips, self.steps, self.floor, self.rng
        )
        self.meter.add(work.TRIP_ENTRY, met.start[-1])
        self.meter.add(work.TRIP_STEP, met.size)
        # A round holds several copies of its beliefs.
        self._belief_bytes = 4 * sum(array.nbytes for array in (*met, *hints.beliefs))
        step = np.append(np.tile(np.arange(self.steps), self.trips), np.minimum(hints.step, self.steps - 1))
        return SparseRows.joined([met, hints.beliefs]), step

    def _by_step(self, beliefs: SparseRows, step: Ints, *, repeat: bool) -> list[Ints]:
        """The rows of distinct beliefs for each step. With `repeat`, a belief can be in several steps."""
        order = np.argsort(step, kind="stable")
        distinct = np.sort(np.unique((keys(beliefs, 30) + repeat * step)[order], return_index=True)[1])
        rows = order[distinct]
        return [rows[a:b] for a, b in pairwise(np.searchsorted(step[rows], np.arange(self.steps + 1)))]

    def _plans(self, beliefs: SparseRows, rows: Ints, layer: int) -> Plans:
        model, plans = self.model, Plans.empty(self.model, len(rows))

        def plan(start: int, stop: int) -> int:
            room = Branches.empty(model)
            return back_up(model, self.vectors, layer, beliefs, rows, self.floor, room, plans, start, stop)

        done = sum(in_threads(plan, len(rows), grain=work.grain(self._work_per_backup)))
        self._work_per_backup = done / len(rows)
        self.meter.add(work.BACKUPS, done)
        return plans

    def _back_up(self, beliefs: SparseRows, rows: Ints, layer: int) -> None:
        """Add to `layer` the vectors that one more step of planning gives at these beliefs."""
        plans = self._plans(beliefs, rows, max(layer - 1, 0))
        self.vectors = self.vectors.widened(
            self.model, self.vectors.count[layer] + self._per_block(beliefs, rows)
        )
        self.nodes = with_room(self.nodes, self.n_nodes + len(rows))
        before = self.n_nodes
        self.n_nodes = admit(
            self.model, self.vectors, layer, beliefs, rows, plans, self.margin, self.nodes, before
        )
        model, added = self.model, self.n_nodes - before
        terms = (len(model.moves.index) + len(model.sights.index)) / (model.reach.size - len(model.reward))
        self.meter.add(work.NEW_VECTOR, added)
        self.meter.add(work.VECTOR_TERM, added * terms)

    def _start_afresh(self, needed: Ints) -> None:
        """Drop all vectors and nodes, and make room for `needed[k]` columns. Widening would copy them."""
        if (needed > self.vectors.values.room).any():
            room = np.maximum(self.vectors.values.room, np.where(needed > 8, needed | 8, needed))
            self.vectors = Vectors.zeros(self.model, len(self.vectors.count), room)
        self.vectors.count[:], self.n_nodes = 0, 0

    def _per_block(self, beliefs: SparseRows, rows: Ints) -> Ints:
        blocks = self.model.block[beliefs.index[beliefs.start[rows]]]
        return np.bincount(blocks, minlength=len(self.model.next_block))

    def _at_root(self, layer: int) -> tuple[int, float]:
        values = self.vectors.values.entries[layer, self.vectors.values.first[ROOT] :][
            : self.vectors.count[layer, 0]
        ]
        return int(self.vectors.node[layer, 0, values.argmax()]), float(values.max())


class FiniteLowerBound(LowerBound):
    """Each round plans afresh from the last step to the first, at the beliefs that the last plan meets."""

    def __init__(self, model: Model, budget: Budget) -> None:
        horizon = cast(int, budget.horizon)
        super().__init__(model, horizon + 1, horizon, budget)
        self.vectors.count[0] = 1
        self.best = self._repeating_one_action()

    def _repeating_one_action(self) -> PolicyGraph:
        """A plan to fall back on if the first round is cut short, with the least that it can earn."""
        worst = self.model.reward.min(axis=1)
        nodes = np.repeat(np.arange(-1, self.steps - 1, dtype=np.int32)[:, None], self.nodes.shape[1], axis=1)
        nodes[:, -1] = worst.argmax()
        value = worst.max() * np.sum(self.model.discount ** np.arange(self.steps))
        return PolicyGraph(
            nodes, self.steps - 1, float(value), np.arange(self.steps), np.arange(self.steps + 1)
        )

    def improve(self, hints: Hints, gap: float) -> None:
        beliefs, step = self._explore(hints, gap)
        batches = self._by_step(beliefs, step, repeat=True)
        centre_rows = beliefs.size + np.arange(self.centres.size)
        beliefs = SparseRows.joined([beliefs, self.centres])
        self._start_afresh(1 + np.max([self._per_block(beliefs, rows) for rows in batches], axis=0))
        self.vectors.count[0], layers = 1, [0]
        for layer in range(1, self.steps + 1):
            self.budget.check()
            self._back_up(beliefs, np.append(centre_rows, batches[-layer]), layer)
            layers.append(self.n_nodes)
        start, value = self._at_root(self.steps)
        if value >= self.best.value:
            nodes = self.nodes[: self.n_nodes].copy()
            self.best = PolicyGraph(nodes, start, value, np.arange(self.n_nodes), np.array(layers))
        self.trips *= 2
