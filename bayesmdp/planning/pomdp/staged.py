"""The bounds of a plan for stages to a horizon. Its states tell the step, so one layer of vectors serves all steps."""

from itertools import pairwise

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.lower import Hints, LowerBound
from bayesmdp.planning.pomdp.model import Model, SparseRows, as_matrix


def seen_state_values_by_step(model: Model, step: Ints) -> Floats:
    """`[1, s, a]`: the action values of an agent that sees the state. `step[s]` never falls."""
    by_state = np.arange(model.reward.size).reshape(model.reward.shape).T.ravel()
    moves, n_actions = as_matrix(model.moves, len(step))[by_state], len(model.reward)
    q, value = np.zeros((len(step), n_actions)), np.zeros(len(step))
    for first, last in reversed(list(pairwise(np.searchsorted(step, np.arange(step[-1] + 1))))):
        later = (moves[first * n_actions : last * n_actions] @ value).reshape(-1, n_actions)
        q[first:last] = model.reward.T[first:last] + model.discount * later
        value[first:last] = q[first:last].max(axis=1)
    return q[None]


class StagedLowerBound(LowerBound):
    """Each round plans afresh from the last step to the first, at the beliefs that the last plan meets."""

    def __init__(self, model: Model, budget: Budget, step: Ints) -> None:
        super().__init__(model, 1, int(step[-1]), budget)
        self._step, self._is_over = step, step[model.block_start[:-1]] == step[-1]
        self.best = PolicyGraph(self.nodes, 0, -np.inf, np.zeros(0, int))

    def improve(self, hints: Hints, gap: float) -> None:
        beliefs = SparseRows.joined([self.centres, self._explore(hints, gap)[0]])
        step = self._step[beliefs.index[beliefs.start[:-1]]]
        batches = self._by_step(beliefs, step, repeat=False)
        self._start_afresh(1 + self._per_block(beliefs, np.concatenate(batches)))
        self.vectors.count[0], layers = self._is_over, [0]
        for rows in reversed(batches):
            if self.best.layers is not None:  # There is no plan to fall back on before the first.
                self.budget.check()
            self._back_up(beliefs, rows, 0)
            layers.append(self.n_nodes)
        start, value = self._at_root(0)
        if value >= self.best.value:
            self.best = PolicyGraph(
                self.nodes[: self.n_nodes].copy(), start, value, np.arange(self.n_nodes), np.array(layers)
            )
        self.trips *= 2
