"""A POMDP in the form that the search works on: sparse, with its states sorted into blocks.

A block is a set of states that the agent may confuse. Actions and observations always reveal the block, so a
belief or an alpha vector only ever spans one. Blocks are found from the probabilities alone.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import inline_kernel, kernel
from bayesmdp.problems import POMDP, Ensemble

# An added state that acts as the first belief does, and is never entered again. It is alone in block 0.
ROOT = 0


class Rows(NamedTuple):
    """Sparse rows: row `i` holds `weight[j]` at `index[j]`, for `j` from `start[i]` up to `start[i + 1]`."""

    start: Ints
    index: Ints  # type: ignore[assignment]
    weight: Floats

    @classmethod
    def of(cls, matrix: sp.csr_array) -> Rows:
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.copy())

    @classmethod
    def joined(cls, parts: list[Rows]) -> Rows:
        lengths = np.concatenate([np.diff(part.start) for part in parts])
        index = np.concatenate([part.index[: part.start[-1]] for part in parts])
        weight = np.concatenate([part.weight[: part.start[-1]] for part in parts])
        return cls(starts_of(lengths), index, weight)

    @property
    def size(self) -> int:
        return len(self.start) - 1

    def take(self, rows: Ints) -> Rows:
        first, last = self.start[rows], self.start[rows + 1]
        entries = spans(first, last)
        return Rows(starts_of(last - first), self.index[entries], self.weight[entries])


def starts_of(lengths: Ints) -> Ints:
    start = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=start[1:])
    return start


def spans(first: Ints, last: Ints) -> Ints:
    """The numbers from each `first` up to its `last`, end to end."""
    start = starts_of(last - first)
    return np.arange(start[-1]) + np.repeat(first - start[:-1], last - first)


def with_room(array: np.ndarray, size: int, axis: int = 0) -> np.ndarray:
    """`array`, or a copy padded with zeros so that `axis` holds at least `size` items."""
    if size <= array.shape[axis]:
        return array
    shape = list(array.shape)
    shape[axis] = (size * 3 // 2) | 8  # Never a large power of two, whose rows would collide in the cache.
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


class Model(NamedTuple):
    """The reachable states, renumbered so that block `k` runs from `block_start[k]` up to the next start.

    Attributes:
        moves: Row `a * S + s` holds the next states.
        sights: Row `a * S + s'` holds the observations.
        likelihood: `[a, o, s']`, the same chances as a dense table.
        reach: Row `k * A + a` holds the states that can follow block `k`.
        reward: `[a, s]`.
        block: `[s]`.
        next_block: `[k, a, o]`, or -1 where the observation is impossible.
        widest: The most states in a block.
    """

    moves: Rows
    sights: Rows
    likelihood: Floats
    reach: Rows
    reward: Floats
    discount: float
    block: Ints
    block_start: Ints
    next_block: Ints
    widest: int


def first_moves(problem: POMDP | Ensemble) -> sp.csr_array:
    """Row `draw * A + a` holds the next states after the first belief."""
    initial, actions = problem.initial.reshape(-1, problem.n_states), np.arange(problem.n_actions)
    draw, state = (index[:, None] for index in np.nonzero(initial))
    rows, pairs = draw * len(actions) + actions, (draw * problem.n_states + state) * len(actions) + actions
    shape = len(initial) * len(actions), initial.size * len(actions)
    chances = initial[draw, state].repeat(len(actions))
    return sp.csr_array((chances, (rows.ravel(), pairs.ravel())), shape) @ problem.sparse_transition


def search_model(pomdp: POMDP) -> tuple[Model, Ints]:
    """The model, and the problem's own number for each of its states after the root."""
    n_actions, count = pomdp.n_actions, pomdp.n_states
    moves = sp.vstack([pomdp.sparse_transition, first_moves(pomdp)], format="csr")
    moves.eliminate_zeros()
    reward = np.vstack([pomdp.expected_reward, pomdp.initial @ pomdp.expected_reward])
    sights = sp.csr_array(pomdp.observation.reshape(-1, pomdp.n_observations))

    follower = np.empty((count + 1, n_actions, pomdp.n_observations), np.int32)
    leader = _block_leaders(Rows.of(moves), Rows.of(sights), follower)
    reached = np.flatnonzero(leader[:count] >= 0)
    states = reached[np.argsort(leader[reached], kind="stable")]
    order = np.append(count, states)
    renumbered = np.full(count + 2, -1)
    renumbered[order] = np.arange(len(order))
    opens_block = np.diff(leader[order], prepend=-1) != 0
    block = np.append(np.cumsum(opens_block) - 1, -1)
    block_start = np.append(np.flatnonzero(opens_block), len(order))

    actions = np.arange(n_actions)[:, None]
    moves = moves[(order * n_actions + actions).ravel()]
    moves = sp.csr_array((moves.data, renumbered[moves.indices], moves.indptr), (moves.shape[0], len(order)))
    rows = (block[:-1] * n_actions + actions).ravel()
    model = Model(
        moves=Rows.of(moves),
        sights=Rows.of(sights[(actions * count + np.append(0, states)).ravel()]),
        likelihood=pomdp.observation[:, np.append(0, states)].transpose(0, 2, 1).copy(),
        reach=Rows.of(sp.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))) @ moves),
        reward=np.ascontiguousarray(reward[order].T),
        discount=float(pomdp.discount),
        block=block[:-1],
        block_start=block_start,
        next_block=block[renumbered[follower[leader[order[opens_block]]]]],
        widest=int(np.diff(block_start).max()),
    )
    return model, states


def as_matrix(rows: Rows, width: int) -> sp.csr_array:
    return sp.csr_array((rows.weight, rows.index.astype(np.int64), rows.start), (rows.size, width))


@inline_kernel
def _leader_of(leader: Ints, state: int) -> int:
    while leader[state] != state:
        leader[state] = leader[leader[state]]
        state = leader[state]
    return state


@kernel
def _block_leaders(moves: Rows, sights: Rows, follower: Ints) -> Ints:
    """Unite states that can follow one block under one action and observation, until no more unite.

    The root is the last state here. Returns the leader of each state's block, or -1 for a state out of
    reach, and leaves in `follower[leader, a, o]` one state that can follow, or -1.
    """
    root, n_actions = len(follower) - 1, follower.shape[1]
    leader, found = np.full(root + 1, -1), np.full(root + 1, root)
    leader[root], n_found, united = root, 1, True
    while united:
        united, at = False, 0
        follower.fill(-1)
        while at < n_found:
            state, at = found[at], at + 1
            for action in range(n_actions):
                own, row = _leader_of(leader, state), state * n_actions + action
                for move in range(moves.start[row], moves.start[row + 1]):
                    after = np.int64(moves.index[move])
                    if leader[after] < 0:
                        leader[after], found[n_found], n_found = after, after, n_found + 1
                    seen = action * root + after
                    for sight in range(sights.start[seen], sights.start[seen + 1]):
                        other = np.int64(follower[own, action, sights.index[sight]])
                        if other < 0:
                            follower[own, action, sights.index[sight]] = after
                        elif leader[other] != leader[after]:
                            one, two = _leader_of(leader, other), _leader_of(leader, after)
                            leader[max(one, two)] = min(one, two)
                            united |= one != two
    for at in range(n_found):
        leader[found[at]] = _leader_of(leader, found[at])
    return leader
