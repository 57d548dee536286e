"""An MDP as a graph. Without a discount, where a policy can go and stay matters as much as the numbers."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.native.kernels import kernel
from bayesmdp.scoring.table.chain import MarkovChain


class Choices:
    """A list of choices, sorted by the state that offers them. A policy is the number of a choice for each state.

    Attributes:
        moves: `[choice, s']`.
        reward: `[choice]`.
        owner: `[choice]`, its state.
    """

    def __init__(self, moves: sp.csr_array, reward: Floats, owner: Ints) -> None:
        self.moves, self.reward, self.owner = moves, reward, owner
        self.n_states = moves.shape[1]
        self._firsts = np.searchsorted(owner, np.arange(self.n_states))

    def chain(self, policy: Ints) -> MarkovChain:
        return MarkovChain(self.moves[policy], self.reward[policy])

    def best(self, worth: Floats) -> Floats:
        """`[s]`: the greatest of `worth[choice]`."""
        return np.maximum.reduceat(worth, self._firsts)

    def near_best(self, worth: Floats, slack: float = 0.0) -> Bools:
        """`[choice]`: whether it comes within `slack` of its state's best."""
        return worth >= self.best(worth)[self.owner] - slack

    def first(self, marked: Bools) -> Ints:
        """`[s]`: the first marked choice."""
        return np.minimum.reduceat(np.where(marked, np.arange(len(marked)), len(marked) - 1), self._firsts)

    def improved(self, policy: Ints, fit: Bools, worth: Floats) -> Ints:
        """`policy`, with the best `fit` choice in each state where its own is not fit."""
        return np.where(fit[policy], policy, self.first(self.near_best(np.where(fit, worth, -np.inf))))

    def distance(self, allowed: Bools | Ints, ends: Ints) -> Floats:
        """`[s]`: the fewest `allowed` choices that may lead to one of the states `ends`, or inf."""
        return csgraph.dijkstra(self._links(allowed).T, indices=ends, min_only=True, unweighted=True)

    def towards(self, allowed: Bools, stops: Bools) -> Ints:
        """A policy of `allowed` choices that surely comes to `stops`, which every state must be able to reach.

        Of the choices that may get nearer, it takes the first of those that get nearest on average.
        """
        distance = np.minimum(self.distance(allowed, self.owner[stops]), self.n_states)
        nearest = np.minimum.reduceat(distance[self.moves.indices], self.moves.indptr[:-1])
        useful = stops | (allowed & (nearest < distance[self.owner]))
        return self.first(self.near_best(np.where(useful, -(self.moves @ distance), -np.inf), 1e-9))

    def repeatable(self, allowed: Bools) -> Bools:
        """`[choice]`: those that a policy of `allowed` choices can take again and again, forever."""
        moves, into = self.moves, self.moves.tocsc()
        loops = (np.diff(moves.indptr) == 1) & (moves.indices[moves.indptr[:-1]] == self.owner)
        kept = allowed & ~loops
        while True:
            _drop_dead_ends(into.indptr.astype(np.intp), into.indices.astype(np.intp), self.owner, kept)
            group = self.groups(kept)
            strays = group[moves.indices] != np.repeat(group[self.owner], np.diff(moves.indptr))
            leaves = kept & np.logical_or.reduceat(strays, moves.indptr[:-1])
            if not leaves.any():
                return kept | (allowed & loops)
            kept &= ~leaves

    def groups(self, allowed: Bools) -> Ints:
        """`[s]`: a number that states share if `allowed` choices lead from each to the other."""
        return csgraph.connected_components(self._links(allowed), connection="strong")[1].astype(np.intp)

    def merged(self, repeatable: Bools) -> tuple[Choices, Ints]:
        """The problem with one state for each group that `repeatable` joins, and each old state's new number.

        A choice to stop, for nothing, replaces the repeatable ones. It leads to a new last state.
        """
        group = self.groups(repeatable)
        end = group.max() + 1
        stoppers = np.append(np.unique(group[self.owner[repeatable]]), end)
        kept = self.moves[~repeatable]
        count = len(stoppers)
        moves = sp.csr_array(
            (
                np.append(np.ones(count), kept.data),
                np.append(np.full(count, end), group[kept.indices]).astype(np.int32),
                np.append(np.arange(count), kept.indptr + count).astype(np.int32),
            ),
            (count + kept.shape[0], end + 1),
        )
        moves.sum_duplicates()
        owner = np.append(stoppers, group[self.owner[~repeatable]])
        reward = np.append(np.zeros(count), self.reward[~repeatable])
        order = np.argsort(owner, kind="stable")
        return Choices(moves[order], reward[order], owner[order]), group

    def _links(self, allowed: Bools | Ints) -> sp.csr_array:
        taken = self.moves[allowed]
        starts = taken.indptr[np.searchsorted(self.owner[allowed], np.arange(self.n_states + 1))]
        links = sp.csr_array((taken.data, taken.indices, starts), (self.n_states, self.n_states))
        links.sum_duplicates()
        return links


@kernel
def _drop_dead_ends(starts: Ints, sources: Ints, owner: Ints, kept: Bools) -> None:
    """Unmark each choice that may lead to a state with no marked choice, and so on backwards.

    One pass of this spares a search for groups per state on a long chain.
    """
    n_states = len(starts) - 1
    left, dead = np.zeros(n_states, np.intp), np.zeros(n_states, np.intp)
    for choice in range(len(kept)):
        left[owner[choice]] += kept[choice]
    count = 0
    for state in range(n_states):
        dead[count] = state
        count += left[state] == 0
    while count:
        count -= 1
        state = dead[count]
        for entry in range(starts[state], starts[state + 1]):
            choice = sources[entry]
            if kept[choice]:
                kept[choice] = False
                left[owner[choice]] -= 1
                dead[count] = owner[choice]
                count += left[owner[choice]] == 0
