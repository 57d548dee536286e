"""The lower bound: a policy graph that grows by backups, with an alpha vector for each node in use."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.planning.pomdp.backup import Plans, Vectors, admit, back_up, best_columns
from bayesmdp.planning.pomdp.beliefs import Branches, centres, keys
from bayesmdp.planning.pomdp.budget import CALL, GRAIN, Budget
from bayesmdp.planning.pomdp.graph import Graph
from bayesmdp.planning.pomdp.model import ROOT, Model, Rows, with_room
from bayesmdp.planning.pomdp.trips import trip_beliefs


class Hints(NamedTuple):
    """From the upper bound: `hopes[layer, s, a]`, and beliefs that its policy meets, with the step of each."""

    hopes: Floats
    beliefs: Rows
    step: Ints


class LowerBound(ABC):
    """What finite and endless plans share. `best` is replaced whole, so it is sound whenever work stops."""

    best: Graph

    def __init__(self, model: Model, layers: int, steps: int, budget: Budget) -> None:
        self.model, self.steps, self.budget, self.rng = (
            model,
            steps,
            budget,
            np.random.default_rng(budget.seed),
        )
        self.rounds = self._belief_bytes = 0
        self.vectors = Vectors.zeros(model, layers, len(model.reward))
        self.nodes = np.zeros((8, model.next_block.shape[2] + 1), np.int32)
        self.n_nodes, self.trips, self.work = 0, 3, 0.0
        self.centres = centres(model)
        self.reward_range = budget.span
        self.floor = self.margin = 0.0
        self._work_per_backup = 0.0

    @abstractmethod
    def improve(self, hints: Hints, gap: float) -> None:
        """One round of backups, larger than the last."""

    def policy(self, at_least: float) -> Graph:
        """The tidiest graph that earns `at_least`, or else the best."""
        return self.best

    @property
    def nbytes(self) -> int:
        return (
            sum(array.nbytes for array in (*self.vectors, self.nodes, self.best.nodes)) + self._belief_bytes
        )

    def best_at(self, beliefs: Rows, layer: int) -> tuple[Ints, Floats, int]:
        """The best column at each belief, its value, and the work that took."""
        column, value = np.empty(beliefs.size, np.int64), np.empty(beliefs.size)
        each = (beliefs.start[-1] / max(beliefs.size, 1) + 4) * (self.vectors.values.shape[2] / 2 + 40)
        work = in_threads(
            lambda *part: best_columns(self.model, self.vectors, layer, beliefs, column, value, *part),
            beliefs.size,
            grain=int(1 + GRAIN / each),
        )
        return column, value, sum(work)

    def _explore(self, hints: Hints, gap: float) -> tuple[Rows, Ints]:
        """Beliefs to back up, and the step of each."""
        reach = self.budget.reach
        self.rounds += 1
        self.margin = 0.002 * gap / reach
        self.floor = min(1e-3, 0.1 * gap / (reach * self.reward_range))
        met = trip_beliefs(
            self.model, self.vectors, hints.hopes, self.trips, self.steps, self.floor, self.rng
        )
        self.work += 500 * met.start[-1] + 5000 * met.size + 20 * CALL
        # A round holds several copies of its beliefs.
        self._belief_bytes = 4 * sum(array.nbytes for array in (*met, *hints.beliefs))
        step = np.append(np.tile(np.arange(self.steps), self.trips), np.minimum(hints.step, self.steps - 1))
        return Rows.joined([met, hints.beliefs]), step

    def _by_step(self, beliefs: Rows, step: Ints, *, repeat: bool) -> list[Ints]:
        """The rows of distinct beliefs for each step. With `repeat`, a belief can be in several steps."""
        order = np.argsort(step, kind="stable")
        distinct = np.sort(np.unique((keys(beliefs, 30) + repeat * step)[order], return_index=True)[1])
        rows = order[distinct]
        return [rows[a:b] for a, b in pairwise(np.searchsorted(step[rows], np.arange(self.steps + 1)))]

    def _plans(self, beliefs: Rows, rows: Ints, layer: int) -> Plans:
        model, plans = self.model, Plans.empty(self.model, len(rows))

        def plan(start: int, stop: int) -> int:
            room = Branches.empty(model)
            return back_up(model, self.vectors, layer, beliefs, rows, self.floor, room, plans, start, stop)

        work = sum(in_threads(plan, len(rows), grain=int(1 + GRAIN / (self._work_per_backup + 1))))
        self._work_per_backup = work / len(rows)
        self.work += 1.5 * work + 4 * CALL
        return plans

    def _back_up(self, beliefs: Rows, rows: Ints, layer: int) -> None:
        """Add to `layer` the vectors that one more step of planning gives at these beliefs."""
        plans = self._plans(beliefs, rows, max(layer - 1, 0))
        self.vectors = self.vectors.widened(
            (self.vectors.count[layer] + self._per_block(beliefs, rows)).max()
        )
        self.nodes = with_room(self.nodes, self.n_nodes + len(rows))
        before = self.n_nodes
        self.n_nodes = admit(
            self.model, self.vectors, layer, beliefs, rows, plans, self.margin, self.nodes, before
        )
        self.work += (self.n_nodes - before) * self._work_per_vector

    def _per_block(self, beliefs: Rows, rows: Ints) -> Ints:
        blocks = self.model.block[beliefs.index[beliefs.start[rows]]]
        return np.bincount(blocks, minlength=len(self.model.next_block))

    @property
    def _work_per_vector(self) -> float:
        model = self.model
        return 400 + 15 * (len(model.moves.index) + len(model.sights.index)) / (
            model.reach.size - len(model.reward)
        )

    def _at_root(self, layer: int) -> tuple[int, float]:
        values = self.vectors.values[layer, ROOT, : self.vectors.count[layer, 0]]
        return int(self.vectors.node[layer, 0, values.argmax()]), float(values.max())


class FiniteLowerBound(LowerBound):
    """Each round plans afresh from the last step to the first, at the beliefs that the last plan meets."""

    def __init__(self, model: Model, budget: Budget) -> None:
        horizon = cast(int, budget.horizon)
        super().__init__(model, horizon + 1, horizon, budget)
        self.vectors.count[0] = 1
        self.best = self._repeating_one_action()

    def _repeating_one_action(self) -> Graph:
        """A plan to fall back on if the first round is cut short, with the least that it can earn."""
        worst = self.model.reward.min(axis=1)
        nodes = np.repeat(np.arange(-1, self.steps - 1, dtype=np.int32)[:, None], self.nodes.shape[1], axis=1)
        nodes[:, -1] = worst.argmax()
        value = worst.max() * np.sum(self.model.discount ** np.arange(self.steps))
        return Graph(nodes, self.steps - 1, float(value), np.arange(self.steps), np.arange(self.steps + 1))

    def improve(self, hints: Hints, gap: float) -> None:
        beliefs, step = self._explore(hints, gap)
        batches = self._by_step(beliefs, step, repeat=True)
        centre_rows = beliefs.size + np.arange(self.centres.size)
        beliefs = Rows.joined([beliefs, self.centres])
        columns = 1 + max(int(self._per_block(beliefs, rows).max()) for rows in batches)
        if columns > self.vectors.values.shape[2]:
            # Widening would copy a plan that is about to be dropped.
            self.vectors = Vectors.zeros(self.model, self.steps + 1, columns | 8)
        self.vectors.count[0], self.vectors.count[1:], self.n_nodes, layers = 1, 0, 0, [0]
        for layer in range(1, self.steps + 1):
            self.budget.check()
            self._back_up(beliefs, np.append(centre_rows, batches[-layer]), layer)
            layers.append(self.n_nodes)
        start, value = self._at_root(self.steps)
        if value >= self.best.value:
            nodes = self.nodes[: self.n_nodes].copy()
            self.best = Graph(nodes, start, value, np.arange(self.n_nodes), np.array(layers))
        self.trips *= 2
