"""Value iteration over all beliefs at once, by incremental pruning. The number of vectors can explode."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.pruning import greatest_gain, pruned
from bayesmdp.planning.pomdp.work import CALL
from bayesmdp.policies.graphs import node_values
from bayesmdp.problems import POMDP

_ROUNDING = 1e-14


class _Stage(NamedTuple):
    """Vectors that lie at most `loss` below those before pruning, each with its graph row and a belief that it wins."""

    vectors: Floats
    nodes: Ints
    witnesses: Floats
    loss: float


class _Backups:
    def __init__(self, pomdp: POMDP, budget: Budget) -> None:
        self.pomdp, self.budget, self.work = pomdp, budget, 0.0
        self.moves = [pomdp.sparse_transition[action :: pomdp.n_actions] for action in range(pomdp.n_actions)]
        prunings = (2 * pomdp.n_observations + 1) * budget.reach
        self.margin = max(
            0.1 * budget.tol / prunings, _ROUNDING * budget.reach * np.abs(pomdp.expected_reward).max()
        )

    def after(self, vectors: Floats) -> _Stage:
        stages = [self._starting_with(action, vectors) for action in range(self.pomdp.n_actions)]
        united, nodes, _, losses = zip(*stages, strict=True)
        return self._pruned(np.vstack(united), np.vstack(nodes), max(losses))

    def _starting_with(self, action: int, vectors: Floats) -> _Stage:
        total = _Stage(self.pomdp.expected_reward[None, :, action], np.array([[action]]), np.empty(0), 0.0)
        for likelihood in self.pomdp.observation[action].T[::-1]:
            projected = self.pomdp.discount * (self.moves[action] @ (vectors * likelihood).T).T
            part = self._pruned(projected, np.arange(len(vectors))[:, None], 0.0)
            self._check(len(total.vectors) * part.vectors.size, len(total.vectors))
            old, new = np.indices((len(total.vectors), len(part.vectors))).reshape(2, -1)
            nodes = np.hstack([part.nodes[new], total.nodes[old]])
            total = self._pruned(total.vectors[old] + part.vectors[new], nodes, total.loss + part.loss)
        return total

    def _pruned(self, vectors: Floats, nodes: Ints, loss: float) -> _Stage:
        kept, witnesses, lost = pruned(vectors, self.margin)
        self.work += 60 * vectors.size * (len(kept) + 10) + CALL
        return _Stage(vectors[kept], nodes[kept], witnesses, loss + lost)

    def _check(self, numbers: int, rivals: int) -> None:
        """Refuse to prune vectors with this many `numbers` in all, if that would pass a limit."""
        if (
            self.work + 60 * numbers * rivals > self.budget.work
            or 64 * numbers > self.budget.memory
            or self.budget.expired
        ):
            raise InputError(
                'This problem is too large for method="exact" within the limits on work, time and memory. '
                "Raise tol or effort, or use the default method, which stops with bounds."
            )


def exact(pomdp: POMDP, budget: Budget) -> tuple[PolicyGraph, float]:
    """A graph that is within `tol` of the best at every belief, and an upper bound at the first."""
    backups = _Backups(pomdp, budget)
    return _endless(backups) if budget.horizon is None else _finite(backups, budget.horizon)


def _finite(backups: _Backups, horizon: int) -> tuple[PolicyGraph, float]:
    pomdp, loss = backups.pomdp, 0.0
    vectors, nodes, layers = np.zeros((1, pomdp.n_states)), [], [0, 0]
    for _ in range(horizon):
        stage = backups.after(vectors)
        stage.nodes[:, :-1] += layers[-2]
        nodes.append(stage.nodes)
        layers.append(layers[-1] + len(stage.nodes))
        vectors, loss = stage.vectors, stage.loss + pomdp.discount * loss
    values = vectors @ pomdp.initial
    start, value = layers[-2] + int(values.argmax()), float(values.max())
    return PolicyGraph(
        np.vstack(nodes), start, value, np.arange(layers[-1]), np.array(layers[1:])
    ), value + loss


def _endless(backups: _Backups) -> tuple[PolicyGraph, float]:
    pomdp, tail = backups.pomdp, backups.budget.reach - 1
    stage = backups.after(np.zeros((1, pomdp.n_states)))
    span = np.inf
    while span > max(0.5 * backups.budget.tol / (1 + tail), 4 * backups.margin):
        before, stage = stage, backups.after(stage.vectors)
        rise = greatest_gain(stage.vectors, before.vectors) + stage.loss
        # The span contracts, until rounding holds it up.
        span = min(rise + greatest_gain(before.vectors, stage.vectors), (1 + pomdp.discount) / 2 * span)
    # Each older vector is replaced by the newer one that wins its belief, which closes the graph.
    newer = (before.witnesses @ stage.vectors.T).argmax(axis=1)
    stage.nodes[:, :-1] = newer[stage.nodes[:, :-1]]
    values = node_values(pomdp, stage.nodes[:, -1], stage.nodes[:, :-1], None) @ pomdp.initial
    upper = float((stage.vectors @ pomdp.initial).max()) + stage.loss + tail * rise
    return PolicyGraph(stage.nodes, int(values.argmax()), float(values.max()), np.arange(len(values))), upper
