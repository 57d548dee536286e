"""The lower bound of a plan with no end.

Backups only ever add nodes that lead to older ones. Folding closes the loops: the nodes in use are pointed at
one another, and that small graph is evaluated. It leaps ahead of the backups, and is the policy that people read.
"""

from __future__ import annotations

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.planning.pomdp.backup import Plans, follow_plans
from bayesmdp.planning.pomdp.budget import CALL, GRAIN, Budget
from bayesmdp.planning.pomdp.lower import Graph, Hints, LowerBound
from bayesmdp.planning.pomdp.model import ROOT, Model, Rows, spans, with_room
from bayesmdp.policies.graphs import reachable

_LONGEST_TRIP = 200


class EndlessLowerBound(LowerBound):
    def __init__(self, model: Model, budget: Budget, rng: np.random.Generator) -> None:
        super().__init__(model, 1, int(np.clip(2 * budget.reach, 8, _LONGEST_TRIP)), budget, rng)
        self._witnesses = self.centres
        n_actions = len(model.reward)
        self.vectors.count[0] = n_actions
        block, action = self._columns()
        repeating = Plans.empty(model, len(block))
        repeating.action[:], repeating.column[:] = action, action[:, None]
        self._add_loops(repeating, 1e-4 * self.reward_range * budget.reach, first_column=np.zeros_like(block))
        self.best = self._folded

    def improve(self, hints: Hints, gap: float) -> None:
        beliefs, step = self._explore(hints, gap, self.budget.reach)
        batches = [rows for rows in self._by_step(beliefs, step, repeat=False) if len(rows)]
        try:
            for rows in reversed(batches):
                self.budget.check()
                self._back_up(beliefs, rows, 0)
        finally:
            self.best = max(self._graph(), self.best, key=lambda graph: graph.value)
        witnesses = Rows.joined([self.centres, beliefs.take(np.concatenate(batches)), self._witnesses])
        self._keep_best_at(witnesses)
        block, _ = self._columns()
        plans = self._plans(self._witnesses, np.arange(len(block)), 0)
        self._add_loops(plans, 0.002 * gap, first_column=self.vectors.count[0, block])
        self._keep_best_at(witnesses)
        self._forget_unused_nodes()
        self.best = max(self._graph(), self.best, key=lambda graph: graph.value)
        self.trips += 1 + self.trips // 3

    def policy(self, at_least: float) -> Graph:
        return self._folded if self._folded.value >= at_least else self.best

    def _columns(self) -> tuple[Ints, Ints]:
        """The block and the column of each vector."""
        count = self.vectors.count[0]
        return np.repeat(np.arange(len(count)), count), spans(np.zeros_like(count), count)

    def _graph(self) -> Graph:
        return Graph(self.nodes, *self._at_root(0), self.vectors.node[0][self._columns()])

    def _keep_best_at(self, beliefs: Rows) -> None:
        """Drop the vectors that are best at none of `beliefs`, and note one belief for each of the others."""
        vectors, model = self.vectors, self.model
        column, _, work = self.best_at(beliefs, 0)
        block = model.block[beliefs.index[beliefs.start[:-1]]]
        first = np.unique(block * vectors.values.shape[2] + column, return_index=True)[1]
        # The beliefs start with the blocks' centres, whose vectors so become column 0.
        first = first[np.lexsort((first, block[first]))]
        vectors.count[0] = np.bincount(block[first])
        kept = np.zeros((len(model.next_block), vectors.count.max()), np.int64)
        kept[self._columns()] = column[first]
        for table, columns in (
            (vectors.values, kept[model.block]),
            (vectors.node, kept),
            (vectors.action, kept),
        ):
            table[0, :, : kept.shape[1]] = np.take_along_axis(table[0], columns, axis=1)
        vectors.ceiling[0] = vectors.values[0, :, : kept.shape[1]].max(axis=1)
        self._witnesses = beliefs.take(first)
        self.work += work + 10 * CALL

    def _add_loops(self, plans: Plans, accuracy: float, first_column: Ints) -> None:
        """Make a closed graph in which each vector follows its plan, and store it from `first_column` on."""
        model, (block, column) = self.model, self._columns()
        values = self._evaluate(plans, accuracy)
        node = np.zeros((len(model.next_block), values.shape[1]), np.int64)
        node[block, column] = np.arange(len(block))
        after = model.next_block[block, plans.action]
        successor = np.where(after >= 0, node[after, plans.column], -1)
        nodes = np.column_stack([successor, plans.action]).astype(np.int32)
        start = int(values[ROOT, : self.vectors.count[0, 0]].argmax())
        self._folded = Graph(nodes, start, float(values[ROOT, start]), np.arange(len(block)))

        place = first_column + column
        vectors = self.vectors = self.vectors.widened(place.max() + 1)
        sizes = np.diff(model.block_start)[block]
        states = spans(model.block_start[block], model.block_start[block + 1])
        vectors.values[0, states, np.repeat(place, sizes)] = values[states, np.repeat(column, sizes)]
        vectors.node[0, block, place], vectors.action[0, block, place] = (
            self.n_nodes + node[block, column],
            plans.action,
        )
        vectors.count[0, block] = place + 1
        vectors.ceiling[0] = np.max(values, axis=1, initial=-np.inf, where=self._in_use(values.shape[1]))
        self.nodes = with_room(self.nodes, self.n_nodes + len(nodes))
        self.nodes[self.n_nodes :][: len(nodes)] = nodes
        self.nodes[self.n_nodes :][: len(nodes), :-1] += self.n_nodes * (successor >= 0)
        self.n_nodes += len(nodes)

    def _in_use(self, width: int) -> Bools:
        return np.arange(width) < self.vectors.count[0, self.model.block, None]

    def _evaluate(self, plans: Plans, accuracy: float) -> Floats:
        """`[s, column]`: a lower bound on the closed graph's values, within about `accuracy`."""
        model, (block, column) = self.model, self._columns()
        values = self.vectors.values[0, :, : column.max() + 1].copy()
        values[~self._in_use(values.shape[1])] = 0
        following, in_use = values.copy(), self._in_use(values.shape[1])
        grain, tail = int(1 + GRAIN / self._work_per_vector), model.discount / (1 - model.discount)
        for sweep in range(1, 8 * int(min(self.budget.reach, 500)) + 9):
            in_threads(
                lambda *part: follow_plans(model, values, block, column, plans, following, *part),  # noqa: B023
                len(block),
                grain=grain,
            )
            values, following = following, values
            self.work += len(block) * self._work_per_vector + CALL
            if sweep % 8 == 0:
                change = (values - following)[in_use]
                if np.ptp(change) * tail <= accuracy or self.budget.expired:
                    break
        return values + change.min() * tail

    def _forget_unused_nodes(self) -> None:
        in_use = self._columns()
        kept = reachable(self.nodes[: self.n_nodes, :-1], self.vectors.node[0][in_use])
        number = np.append(np.cumsum(kept) - 1, -1)
        self.nodes = self.nodes[: self.n_nodes][kept]
        self.nodes[:, :-1] = number[self.nodes[:, :-1]]
        self.vectors.node[0][in_use] = number[self.vectors.node[0][in_use]]
        self.n_nodes = len(self.nodes)
        self.work += 100 * self.nodes.size + 10 * CALL
