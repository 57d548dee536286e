"""What POMDP solvers return: alpha vectors, and the policy graph that earns them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.graphs import highest_solved, node_values, reachable
from bayesmdp.policies.policy import BeliefPolicy, check_fits
from bayesmdp.policies.solver_files import alpha_text, graph_text
from bayesmdp.policies.streaks import streak_rule
from bayesmdp.problems import POMDP, Problem, checks

_MOST_SCORES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class AlphaPolicy(BeliefPolicy):
    """Take the action of the vector with the highest value at the belief.

    Each vector is a node of a policy graph, and holds what following the graph from there earns in each state.
    Acting on the belief earns at least as much as following the graph, which needs no belief at all.

    Attributes:
        model: The POMDP that was solved, which may have stages. Beliefs are over its states.
        actions: `[node]`.
        successor: `[node, o]`, or None for vectors that have no graph, as QMDP's. Where durations meet a horizon or
            stages, a last column leads on through the steps of waiting.
        start: The node for the model's first belief.
        layers: With a horizon, the nodes for `k` steps left run from `layers[k - 1]` up to `layers[k]`.
        stated_vectors: `[node, s]`, where there is no graph to compute them from.
        solved_vectors: Sparse `[node, s]`: what the solver knew of a large plan, for the states that each node serves.
            A further column holds the value at the model's first belief.
    """

    model: POMDP
    actions: Ints
    successor: Ints | None = None
    start: int = 0
    layers: Ints | None = None
    stated_vectors: Floats | None = None
    solved_vectors: Any = None

    def __post_init__(self) -> None:
        if getattr(self.model, "observations", None) is None or (self.successor is None) == (
            self.stated_vectors is None
        ):
            raise InputError("An AlphaPolicy needs a POMDP, and either successor or stated_vectors.")
        alone = np.zeros((np.size(self.actions), self.model.n_observations), int)
        graph = Controller(self.actions, alone if self.successor is None else self.successor, self.start)
        waits = self.model.has_durations and (self.layers is not None or self.model.has_stages)
        check_fits(
            self.model,
            max(int(graph.action.max()) + 1, self.model.n_actions),
            graph.successor.shape[1] - waits,
        )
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
        elif self.successor is not None and self.model.discount == 1 and not self.model.terminal.any():
            raise InputError("With discount 1 and no terminal state, a policy graph needs layers.")

    @property
    def horizon(self) -> int | None:
        return None if self.layers is None else len(self.layers) - 1

    @cached_property
    def vectors(self) -> Floats:
        """`[node, s]`: the alpha vectors. For stages that repeat with no end, they hold one stage after another."""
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

    def best_nodes(self, beliefs: Floats, steps_left: int | None = None, step: int = 0) -> Ints:
        """For each row of `beliefs[n, s]`, the node whose vector is highest there."""
        return self._highest(beliefs, steps_left, step)[0]

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        return self.actions[self.best_nodes(beliefs, steps_left)]

    def choose_at(self, beliefs: Floats, step: int, horizon: int | None) -> Ints:
        end = self.horizon if self.model.has_stages else self.horizon and (horizon or self.horizon)
        return self.actions[self.best_nodes(beliefs, end and end - step, step)]

    def action(self, belief: ArrayLike, steps_left: int | None = None, *, step: int = 0) -> int:
        """The number of the action to take.

        Args:
            belief: `[s]`.
            steps_left: With a horizon, the steps left, this one included. By default those after `step`.
            step: The time since the start, which says which stage holds. By default 0.

        Returns:
            The action's position in `model.actions`.
        """
        return int(self.actions[self._at(belief, steps_left, step)[0][0]])

    def value(self, belief: ArrayLike, steps_left: int | None = None, *, step: int = 0) -> float:
        """What the policy is worth at a belief.

        Args:
            belief: `[s]`.
            steps_left: With a horizon, the steps left, this one included. By default those after `step`.
            step: The time since the start, which says which stage holds. By default 0.

        Returns:
            The highest vector there. The policy earns at least that, if it has a graph.
        """
        return float(self._at(belief, steps_left, step)[1][0])

    def bind(self, problem: Problem) -> AlphaPolicy:
        """In a problem with the same states and another first belief, it starts from that belief."""
        super().bind(problem)
        if problem.states != self.model.states or np.allclose(problem.initial, self.model.initial, 0, 1e-12):
            return self
        start = int(self.best_nodes(problem.initial[None])[0])
        solved = None if self.solved_vectors is None else self.solved_vectors[:, : problem.n_states]
        return replace(
            self, model=self.model.replace(initial=problem.initial), start=start, solved_vectors=solved
        )

    def _at(self, belief: ArrayLike, steps_left: int | None, step: int) -> tuple[Ints, Floats]:
        step = whole_number("step", step, least=0, most=(self.horizon or 2**62) - 1)
        left = self.horizon - step if self.horizon and steps_left is None else steps_left
        return self._highest(self._checked(belief)[None], left, step)

    def _highest(self, beliefs: Floats, steps_left: int | None, step: int) -> tuple[Ints, Floats]:
        if (solved := self.solved_vectors) is not None:
            is_first = (np.abs(beliefs - self.model.initial).sum(axis=1) < 1e-12) & (
                solved.shape[1] > beliefs.shape[1]
            )
            shares = np.column_stack([beliefs * ~is_first[:, None], is_first])[:, : solved.shape[1]]
            if found := highest_solved(solved, shares):
                return found
        nodes, size = self.nodes(steps_left), self.model.n_states
        first = step * size % self.vectors.shape[1]
        vectors, count = (
            self.vectors[nodes, first : first + size].T,
            1 + _MOST_SCORES_AT_ONCE // (nodes.stop - nodes.start),
        )
        scores = (part @ vectors for part in np.split(beliefs, range(count, len(beliefs), count)))
        best, values = zip(*((part.argmax(axis=1), part.max(axis=1)) for part in scores), strict=True)
        return nodes.start + np.concatenate(best), np.concatenate(values)

    def controller(self, horizon: int | None = None) -> Controller | None:
        """The part of the graph that can be reached from the model's first belief."""
        if self.successor is None:
            return None
        start, steps = self.start, self.horizon and (horizon or self.horizon)
        if steps != self.horizon and not self.model.has_stages:
            start = int(self.best_nodes(self.model.initial[None], steps)[0])
        kept = reachable(self.successor, np.array([start]))
        number = np.cumsum(kept) - 1
        return Controller(self.actions[kept], number[self.successor[kept]], number[start], steps)

    def in_words(self) -> str | None:
        """The policy as a rule that counts one observation in a row, if it is of that kind."""
        rule = streak_rule(self)
        return None if rule is None else str(rule)

    def _solver_text(self, suffix: str) -> str:
        """With a horizon, the vectors are those of the first step, and successors count among the next step's."""
        self.model.check_plain("A file for pomdp-solve")
        nodes = self.nodes()
        if suffix == ".alpha":
            return alpha_text(self.actions[nodes], self.vectors[nodes])
        if self.successor is None or self.horizon == 1:
            return graph_text(
                self.actions[nodes], np.full((nodes.stop - nodes.start, self.model.n_observations), "-")
            )
        following = self.nodes(self.horizon and self.horizon - 1)
        return graph_text(self.actions[nodes], self.successor[nodes] - following.start)

    def _checked(self, belief: ArrayLike) -> Floats:
        table = checks.as_table("belief", belief)
        checks.check_distributions("belief's", table, [("state", self.model.states)])
        return table

    def _blocks(self) -> Sequence[Block]:
        steps = "" if self.horizon is None else f" for {counted(self.horizon, 'step')}"
        return [f"A policy of {counted(len(self.actions), 'alpha vector')}{steps}."]


def _checked_layers(supplied: ArrayLike, n_nodes: int) -> Ints:
    layers = np.array(supplied)
    shaped = layers.ndim == 1 and len(layers) > 1 and layers.dtype.kind in "iu"
    if not shaped or layers[0] != 0 or layers[-1] != n_nodes or (layers[1:] <= layers[:-1]).any():
        raise InputError(f"layers must be whole numbers that rise from 0 to the number of nodes, {n_nodes}.")
    checks.freeze(layers)
    return layers
