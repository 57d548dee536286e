"""Finite-state controllers: policies that remember one node."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.policies.actor import Actor, Moment, Start
from bayesmdp.policies.fingerprints import fingerprints
from bayesmdp.policies.policy import Policy, check_fits
from bayesmdp.policies.solver_files import graph_text
from bayesmdp.problems import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Controller(Policy):
    """In `node`, take `action[node]`; on observing `o`, go to `successor[node, o]`.

    Every node has a successor for every observation, also for those that its maker thought impossible.
    A controller made for a finite `horizon` has a layer of nodes for each step, and serves only that long.
    In an MDP it observes the states, the first one included: it begins in `successor[start, first state]`.

    Args:
        action: `[node]`, by number.
        successor: `[node, o]`.
        start: The first node, 0 by default.
        horizon: The most steps that it serves. By default there is no end.
    """

    action: Ints
    successor: Ints
    start: int = 0
    horizon: int | None = None

    def __post_init__(self) -> None:
        action, successor = _indices("action", self.action, 1), _indices("successor", self.successor, 2)
        if len(successor) != len(action) or successor.max() >= len(action):
            raise InputError(
                f"successor needs a row for each of the {counted(len(action), 'node')}, "
                f"with entries from 0 to {len(action) - 1}."
            )
        start = whole_number("start", self.start, least=0, most=len(action) - 1)
        if self.horizon is not None:
            whole_number("horizon", self.horizon)
        self.__dict__.update(action=action, successor=successor, start=start)

    @classmethod
    def entered_at(
        cls, first_nodes: Ints, action: Ints, successor: Ints, horizon: int | None, states_seen: bool
    ) -> Controller:
        """The controller that begins in `first_nodes[0]`, or in an MDP in `first_nodes[first state]`."""
        if not states_seen:
            return cls(action, successor, first_nodes[0], horizon)
        return cls(np.append(action, 0), np.vstack([successor, first_nodes]), len(action), horizon)

    def bind(self, problem: Problem) -> Controller:
        check_fits(problem, max(int(self.action.max()) + 1, problem.n_actions), self.successor.shape[1])
        return self

    def controller(self, horizon: int | None) -> Controller:
        return self

    @property
    def ignores_history(self) -> bool:
        """Whether it does the same whatever is observed, as a calendar does."""
        return bool((self.successor == self.successor[:, :1]).all())

    def actor(self, start: Start) -> Actor:
        nodes = np.full(len(start.draws), self.start)
        nodes = nodes if start.first_states is None else self.successor[nodes, start.first_states]
        return _Nodes(self, nodes, self.successor.shape[1] - 1 == start.n_observations)

    def _solver_text(self, suffix: str) -> str:
        """The graph starts at node 0."""
        swapped = np.arange(len(self.action))
        swapped[[0, self.start]] = self.start, 0
        graph = self.action[swapped], swapped[self.successor[swapped]]
        return graph_text(*graph) if suffix == ".pg" else super()._solver_text(suffix)

    def minimized(self) -> Controller:
        """The same behaviour, with one node for all those that act alike whatever is observed."""
        behaviour = fingerprints(self.action[:, None])
        n_classes = 0
        # After k rounds, two nodes share a fingerprint if they act alike for the next k steps.
        while n_classes < (n_classes := len(np.unique(behaviour))):
            for _ in range(8):
                behaviour = fingerprints(np.column_stack([self.action, behaviour[self.successor]]))
        _, kept, merged = np.unique(behaviour, return_index=True, return_inverse=True)
        order = np.argsort(kept)
        kept, merged = kept[order], np.argsort(order)[merged]
        return Controller(self.action[kept], merged[self.successor[kept]], merged[self.start], self.horizon)

    def _blocks(self) -> Sequence[Block]:
        return [f"A controller with {counted(len(self.action), 'node')}."]


@dataclass
class _Nodes(Actor):
    controller: Controller
    nodes: Ints
    counts_waiting: bool

    def act(self, now: Moment) -> Ints:
        return self.controller.action[self.nodes]

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        successor = self.controller.successor
        waiting = successor[self.nodes, -1] if self.counts_waiting else self.nodes
        self.nodes = np.where(
            action < 0, waiting, successor.take(self.nodes * successor.shape[1] + observation)
        )


def _indices(name: str, supplied: Ints, ndim: int) -> Ints:
    try:
        table = np.asarray(supplied)
    except ValueError as error:
        raise InputError(f"A controller's {name} must be a rectangular table.") from error
    if table.ndim != ndim or not table.size or table.dtype.kind not in "iu" or table.min() < 0:
        axes = "[node]" if ndim == 1 else "[node, observation]"
        raise InputError(f"A controller's {name} must hold whole numbers from 0 up, with axes {axes}.")
    table = np.array(table, dtype=np.int64, order="C")
    table.flags.writeable = False
    return table
