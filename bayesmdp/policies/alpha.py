"""What POMDP solvers return: alpha vectors, and the policy graph that earns them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.graphs import node_values, reachable
from bayesmdp.policies.policy import BeliefPolicy
from bayesmdp.problems import POMDP, checks

_MOST_SCORES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class AlphaPolicy(BeliefPolicy):
    """Take the action of the vector with the highest value at the belief.

    Each vector is a node of a policy graph, and holds what following the graph from there earns in each state.
    Acting on the belief earns at least as much as following the graph, which needs no belief at all.

    Attributes:
        model: The POMDP that was solved. Beliefs are over its states.
        actions: `[node]`.
        successor: `[node, o]`, or None for vectors that have no graph, as QMDP's.
        start: The node for the model's first belief.
        layers: With a horizon, the nodes for `k` steps left run from `layers[k - 1]` up to `layers[k]`.
        stated_vectors: `[node, s]`, where there is no graph to compute them from.
    """

    model: POMDP
    actions: Ints
    successor: Ints | None = None
    start: int = 0
    layers: Ints | None = None
    stated_vectors: Floats | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, POMDP) or (self.successor is None) == (self.stated_vectors is None):
            raise InputError("An AlphaPolicy needs a POMDP, and either successor or stated_vectors.")
        alone = np.zeros((np.size(self.actions), self.model.n_observations), int)
        graph = Controller(self.actions, alone if self.successor is None else self.successor, self.start)
        graph.bind(self.model)
        self.__dict__.update(actions=graph.action, start=graph.start)
        if self.stated_vectors is None:
            self.__dict__.update(successor=graph.successor)
        else:
            vectors = checks.as_table("stated_vectors", self.stated_vectors)
            axes = [("vector", range(len(graph.action))), ("state", self.model.states)]
            checks.check_finite("stated_vectors", vectors, axes)
            self.__dict__.update(stated_vectors=vectors)
        if self.layers is not None:
            self.__dict__.update(layers=_checked_layers(self.layers, len(graph.action)))
        elif self.successor is not None and self.model.discount == 1:
            raise InputError("With discount 1, a policy graph needs layers.")

    @property
    def horizon(self) -> int | None:
        return None if self.layers is None else len(self.layers) - 1

    @cached_property
    def vectors(self) -> Floats:
        """`[node, s]`: the alpha vectors."""
        if self.successor is None:
            return np.asarray(self.stated_vectors)
        vectors = node_values(self.model, self.actions, self.successor, self.layers)
        checks.freeze(vectors)
        return vectors

    def nodes(self, steps_left: int | None = None) -> slice:
        """The nodes that serve with `steps_left`, this step included. By default, those of the first step."""
        if self.layers is None:
            return slice(0, len(self.actions))
        planned = len(self.layers) - 1
        steps = planned if steps_left is None else whole_number("steps_left", steps_left)
        if steps > planned:
            raise InputError(
                f"This policy was planned for {counted(planned, 'step')}. Solve again with horizon={steps}."
            )
        return slice(int(self.layers[steps - 1]), int(self.layers[steps]))

    def best_nodes(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        """For each row of `beliefs[n, s]`, the node whose vector is highest there."""
        nodes = self.nodes(steps_left)
        vectors, size = self.vectors[nodes].T, 1 + _MOST_SCORES_AT_ONCE // (nodes.stop - nodes.start)
        parts = np.split(beliefs, range(size, len(beliefs), size))
        return nodes.start + np.concatenate([(part @ vectors).argmax(axis=1) for part in parts])

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        return self.actions[self.best_nodes(beliefs, steps_left)]

    def action(self, belief: ArrayLike, steps_left: int | None = None) -> int:
        """The number of the action to take at `belief[s]`."""
        return int(self.choose(self._checked(belief)[None], steps_left)[0])

    def value(self, belief: ArrayLike, steps_left: int | None = None) -> float:
        """The highest vector at `belief[s]`. The policy earns at least that, if it has a graph."""
        return float((self.vectors[self.nodes(steps_left)] @ self._checked(belief)).max())

    def controller(self, horizon: int | None = None) -> Controller | None:
        """The part of the graph that can be reached from the model's first belief."""
        if self.successor is None:
            return None
        start, steps = self.start, self.horizon and (horizon or self.horizon)
        if steps != self.horizon:
            start = int(self.best_nodes(self.model.initial[None], steps)[0])
        kept = reachable(self.successor, np.array([start]))
        number = np.cumsum(kept) - 1
        return Controller(self.actions[kept], number[self.successor[kept]], number[start], steps)

    def in_words(self) -> str | None:
        """The policy as a rule that counts one observation in a row, if it is of that kind."""
        from bayesmdp.policies.streaks import streak_rule

        rule = streak_rule(self)
        return None if rule is None else str(rule)

    def _checked(self, belief: ArrayLike) -> Floats:
        table = checks.as_table("belief", belief)
        checks.check_distributions("belief's", table, [("state", self.model.states)])
        return table

    def _blocks(self) -> Sequence[Block]:
        steps = "" if self.horizon is None else f" for {counted(self.horizon, 'step')}"
        return [f"A policy of {counted(len(self.actions), 'alpha vector')}{steps}."]


def _checked_layers(given: ArrayLike, n_nodes: int) -> Ints:
    layers = np.array(given)
    shaped = layers.ndim == 1 and len(layers) > 1 and layers.dtype.kind in "iu"
    if not shaped or layers[0] != 0 or layers[-1] != n_nodes or (layers[1:] <= layers[:-1]).any():
        raise InputError(f"layers must be whole numbers that rise from 0 to the number of nodes, {n_nodes}.")
    checks.freeze(layers)
    return layers
