"""The lower bound of a plan with no end.

Backups only ever add nodes that lead to older ones. Folding closes the loops: the nodes in use are pointed at
one another, and that small graph is evaluated. It leaps ahead of the backups, and is the policy that people read.
"""

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.planning.pomdp import work
from bayesmdp.planning.pomdp.backup import Plans, keep_columns
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.loops import closed_graph_values
from bayesmdp.planning.pomdp.lower import Hints, LowerBound
from bayesmdp.planning.pomdp.model import Model, SparseRows, spans, with_room
from bayesmdp.policies.graphs import reachable

_LONGEST_TRIP = 200
# Folding this many values is cheap. A fold of more must repay its work with this share of the gap, or the next waits.
_FEW_VALUES, _WORTHWHILE = 100_000, 0.02


class EndlessLowerBound(LowerBound):
    def __init__(self, model: Model, budget: Budget) -> None:
        super().__init__(model, 1, int(np.clip(2 * budget.reach, 8, _LONGEST_TRIP)), budget)
        self._witnesses, self._has_planned, self._next_fold = self.centres, False, 4
        # The first plans repeat one action: in a large problem, only those whose worst reward is best.
        actions = np.argsort(-model.reward.min(axis=1), kind="stable")[
            : 1 + 3 * _FEW_VALUES // len(model.block)
        ]
        self.vectors.count[0] = len(actions)
        self.vectors = self.vectors.widened(model, self.vectors.count[0])
        block, column = self._columns()
        repeating = Plans.empty(model, len(block))
        repeating.action[:], repeating.column[:] = np.sort(actions)[column], column[:, None]
        self._fold(repeating, 1e-2 * self.reward_range * budget.reach, first_column=np.zeros_like(block))
        # Repeating one action may break what is available.
        self.best = self._folded._replace(value=-np.inf) if budget.is_restricted else self._folded

    def improve(self, hints: Hints, gap: float) -> None:
        beliefs, step = self._explore(hints, gap)
        batches = [rows for rows in self._by_step(beliefs, step, repeat=False) if len(rows)]
        try:
            for rows in reversed(batches):
                self.budget.check()
                self._back_up(beliefs, rows, 0)
        finally:
            self._note_best()
        witnesses = SparseRows.joined([self.centres, beliefs.take(np.concatenate(batches)), self._witnesses])
        self._keep_best_at(witnesses)
        block, _ = self._columns()
        is_cheap = np.diff(self.model.block_start)[block].sum() <= _FEW_VALUES
        if is_cheap or self._must_fold or self.rounds >= self._next_fold:
            plans = self._plans(self._witnesses, np.arange(len(block)), 0)
            self._fold(plans, 0.01 * gap, first_column=self.vectors.count[0, block])
            self._keep_best_at(witnesses)
            self._next_fold = (
                0 if self._folded.value > self.best.value + _WORTHWHILE * gap else 3 * self.rounds
            )
        self._forget_unused_nodes()
        self._has_planned = True
        self._note_best()
        self.trips += 1 + self.trips // 3

    def policy(self, at_least: float) -> PolicyGraph:
        return (
            self._folded
            if self._has_planned and self._folded.value >= min(at_least, self.best.value)
            else self.best
        )

    @property
    def _must_fold(self) -> bool:
        """Whether only closed graphs count. Older nodes lead back to those that repeat one action."""
        return self.budget.is_restricted or self.budget.total

    def _columns(self) -> tuple[Ints, Ints]:
        """The block and the column of each vector."""
        count = self.vectors.count[0]
        return np.repeat(np.arange(len(count)), count), spans(np.zeros_like(count), count)

    def _places(self, block: Ints, column: Ints) -> Ints:
        """Where the values of these vectors lie, end to end."""
        first, last = self.model.block_start[block], self.model.block_start[block + 1]
        return self.vectors.values.first[spans(first, last)] + column.repeat(last - first)

    def _note_best(self) -> None:
        if self._must_fold:
            if self._has_planned and self._folded.value >= self.best.value:
                self.best = self._folded
        elif (root := self._at_root(0))[1] >= self.best.value:
            block, column = self._columns()
            values = self.vectors.values.entries[0, self._places(block, column)]
            self.best = PolicyGraph(
                self.nodes, *root, self.vectors.node[0, block, column], vectors=(block, values)
            )

    def _closed(self, nodes: Ints, start: int, value: float) -> PolicyGraph:
        return PolicyGraph(nodes, start, value, np.arange(len(nodes)))

    def _keep_best_at(self, beliefs: SparseRows) -> None:
        """Drop the vectors that are best at none of `beliefs`, and note one belief for each of the others."""
        vectors, model = self.vectors, self.model
        column, _, done = self.best_at(beliefs, 0)
        block = model.block[beliefs.index[beliefs.start[:-1]]]
        first = np.unique(block * vectors.node.shape[2] + column, return_index=True)[1]
        # The beliefs start with the blocks' centres, whose vectors so become column 0.
        first = first[np.lexsort((first, block[first]))]
        vectors.count[0] = np.bincount(block[first])
        kept = np.zeros((len(model.next_block), vectors.count.max()), np.int64)
        kept[self._columns()] = column[first]
        keep_columns(model, vectors, kept)
        for table in vectors.node[0], vectors.action[0]:
            table[:, : kept.shape[1]] = np.take_along_axis(table, kept, axis=1)
        self._witnesses = beliefs.take(first)
        self.meter.add(work.KERNEL, done)
        self.meter.add(work.KEPT_VALUE, vectors.count[0] @ np.diff(model.block_start))

    def _fold(self, plans: Plans, accuracy: float, first_column: Ints) -> None:
        """Make a closed graph in which each vector follows its plan, and store it from `first_column` on."""
        model, (block, column) = self.model, self._columns()
        first_node = np.cumsum(self.vectors.count[0]) - self.vectors.count[0]
        after = model.next_block[block, plans.action]
        successor = np.where(after >= 0, first_node[after] + plans.column, -1)
        nodes = np.column_stack([successor, plans.action]).astype(np.int32)
        guess = self.vectors.values.entries[0, self._places(block, column)]
        values = closed_graph_values(model, nodes, block, guess, accuracy, self.budget, self.meter)
        # The root's nodes come first, and have one value each.
        start = int(values[: first_node[1]].argmax())
        self._folded = self._closed(nodes, start, float(values[start]))._replace(vectors=(block, values))

        place, numbers = first_column + column, self.n_nodes + np.arange(len(nodes))
        vectors = self.vectors = self.vectors.widened(model, place[first_node] + self.vectors.count[0])
        vectors.values.entries[0, self._places(block, place)] = values
        vectors.node[0, block, place], vectors.action[0, block, place] = numbers, plans.action
        vectors.count[0, block] = place + 1
        vectors.ceiling[0] = values.max()
        self.nodes = with_room(self.nodes, self.n_nodes + len(nodes))
        self.nodes[numbers] = nodes
        self.nodes[numbers, :-1] += self.n_nodes * (successor >= 0)
        self.n_nodes += len(nodes)
        self.meter.add(work.FOLDED_VALUE, len(values))

    def _forget_unused_nodes(self) -> None:
        in_use = self._columns()
        kept = reachable(self.nodes[: self.n_nodes, :-1], self.vectors.node[0][in_use])
        number = np.append(np.cumsum(kept) - 1, -1)
        self.nodes = self.nodes[: self.n_nodes][kept]
        self.nodes[:, :-1] = number[self.nodes[:, :-1]]
        self.vectors.node[0][in_use] = number[self.vectors.node[0][in_use]]
        self.n_nodes = len(self.nodes)
        self.meter.add(work.KEPT_EDGE, self.nodes.size)
