"""The policy graphs that solvers build, and how one becomes a policy."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.fingerprints import fingerprints
from bayesmdp.policies.graphs import reachable
from bayesmdp.problems import POMDP

# Merging the nodes of a larger endless graph takes long, and nobody reads it.
_MOST_NODES_TO_MERGE = 5000


class PolicyGraph(NamedTuple):
    """A policy that earns at least `value` from node `start`.

    A row of `nodes` is a successor for each observation (-1 where impossible), and then the action.
    `in_use` are the nodes that are best at some belief, and `layers` is as in `AlphaPolicy`. If the solver keeps
    them, `vectors` holds the block of each node in use, and their values for the blocks' states, end to end.
    """

    nodes: Ints
    start: int
    value: float
    in_use: Ints
    layers: Ints | None = None
    vectors: tuple[Ints, Floats] | None = None

    def as_policy(self, pomdp: POMDP, solved: sp.csr_array | None = None) -> AlphaPolicy:
        """Without unused nodes and repeats. An impossible observation is taken for one that is possible.

        `solved` has a row of values for each node in use.
        """
        waits = pomdp.has_durations and (self.layers is not None or pomdp.has_stages)
        kept = reachable(self.nodes[:, :-1], np.append(self.in_use, self.start))
        count = np.append(0, np.cumsum(kept))
        action, successor, start = self.nodes[kept, -1], self.nodes[kept, :-1], int(count[self.start])
        successor = count[np.where(successor < 0, successor.max(axis=1, keepdims=True).clip(0), successor)]
        successor = successor[:, : pomdp.n_observations + waits]
        if self.layers is not None:
            return _merged_by_layer(pomdp, action, successor, start, count[self.layers])
        if solved is not None:
            rows = solved.tocoo()
            solved = sp.csr_array(
                (rows.data, (count[self.in_use][rows.row], rows.col)), (len(action), solved.shape[1])
            )
        if solved is not None or len(action) > _MOST_NODES_TO_MERGE:
            return AlphaPolicy(pomdp, action, successor, start, solved_vectors=solved)
        merged = Controller(action, successor, start).minimized()
        return AlphaPolicy(pomdp, merged.action, merged.successor, merged.start)


def _merged_by_layer(pomdp: POMDP, action: Ints, successor: Ints, start: int, layers: Ints) -> AlphaPolicy:
    rows, number = np.column_stack([successor, action]), np.zeros(len(action), np.int64)
    kept, ends = [], [0]
    for first, last in pairwise(layers):
        # Nothing follows the last step, so its nodes lead to node 0.
        rows[first:last, :-1] = number[successor[first:last]] if first else 0
        _, distinct, same = np.unique(fingerprints(rows[first:last]), return_index=True, return_inverse=True)
        number[first:last] = ends[-1] + same
        kept.append(first + distinct)
        ends.append(ends[-1] + len(distinct))
    rows = rows[np.concatenate(kept)]
    return AlphaPolicy(pomdp, rows[:, -1], rows[:, :-1], number[start], np.array(ends))
