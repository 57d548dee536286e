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
from bayesmdp.problems.blocks import Blocks
from bayesmdp.problems.rows import read_only

# An added state that acts as the first belief does, and is never entered again. It is alone in block 0.
ROOT = 0


class SparseRows(NamedTuple):
    """Sparse rows: row `i` holds `weight[j]` at `index[j]`, for `j` from `start[i]` up to `start[i + 1]`."""

    start: Ints
    index: Ints  # type: ignore[assignment]
    weight: Floats

    @classmethod
    def of(cls, matrix: sp.csr_array) -> SparseRows:
        return cls(
            matrix.indptr.astype(np.int64),
            np.require(matrix.indices, np.int32, "W").view(np.uint32),
            np.require(matrix.data, float, "W"),
        )

    @classmethod
    def joined(cls, parts: list[SparseRows]) -> SparseRows:
        lengths = np.concatenate([np.diff(part.start) for part in parts])
        index = np.concatenate([part.index[: part.start[-1]] for part in parts])
        weight = np.concatenate([part.weight[: part.start[-1]] for part in parts])
        return cls(starts_of(lengths), index, weight)

    @property
    def size(self) -> int:
        return len(self.start) - 1

    def take(self, rows: Ints) -> SparseRows:
        first, last = self.start[rows], self.start[rows + 1]
        entries = spans(first, last)
        return SparseRows(starts_of(last - first), self.index[entries], self.weight[entries])


def empty_rows(count: int, entries: int) -> SparseRows:
    return SparseRows(np.zeros(count + 1, np.int64), np.empty(entries, np.uint32), np.empty(entries))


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
        reach: Row `a * K + k` holds the states that can follow block `k`.
        reward: `[a, s]`.
        block: `[s]`.
        next_block: `[k, a, o]`, or -1 where the observation is impossible.
        widest: The most states in a block.
    """

    moves: SparseRows
    sights: SparseRows
    likelihood: Floats
    reach: SparseRows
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
    if not moves.data.all():
        moves.eliminate_zeros()
    reward = np.vstack([pomdp.expected_reward, pomdp.initial @ pomdp.expected_reward])
    is_root = np.arange(count + 1) == count
    leader, follower = Blocks.of(moves, pomdp.observation, is_root, np.ones_like(is_root))
    reached = np.flatnonzero(leader[:count] >= 0)
    states = reached[np.argsort(leader[reached], kind="stable")]
    order = np.append(count, states)
    renumbered = np.full(count + 2, -1, np.int32)
    renumbered[order] = np.arange(len(order))
    opens_block = np.diff(leader[order], prepend=-1) != 0
    block = np.append(np.cumsum(opens_block) - 1, -1)
    block_start = np.append(np.flatnonzero(opens_block), len(order))

    actions = np.arange(n_actions)[:, None]
    moves = moves[(order * n_actions + actions).ravel()]
    moves = sp.csr_array((moves.data, renumbered[moves.indices], moves.indptr), (moves.shape[0], len(order)))
    # Row `a * K + k` of this gathers the rows of `moves` for a block's states.
    ends = np.append(0, actions * len(order) + block_start[1:])
    members = sp.csr_array((np.ones(ends[-1]), np.arange(ends[-1], dtype=np.int32), ends.astype(np.int32)))
    sights, likelihood = _sights(read_only(pomdp.observation), np.append(0, states))
    model = Model(
        moves=SparseRows.of(moves),
        sights=sights,
        likelihood=likelihood,
        reach=SparseRows.of(members @ moves),
        reward=np.ascontiguousarray(reward[order].T),
        discount=float(pomdp.discount),
        block=block[:-1],
        block_start=block_start,
        next_block=block[renumbered[follower[leader[order[opens_block]]]]],
        widest=int(np.diff(block_start).max()),
    )
    return model, states


def as_matrix(rows: SparseRows, width: int) -> sp.csr_array:
    return sp.csr_array(
        (rows.weight, rows.index.view(np.int32), rows.start.astype(np.int32)), (rows.size, width)
    )


def _sights(observation: Floats, states: Ints) -> tuple[SparseRows, Floats]:
    """`Model.sights` and `Model.likelihood`, for these states."""
    n_actions, _, n_observations = observation.shape
    sights = empty_rows(
        n_actions * len(states), int(np.count_nonzero(observation)) + n_actions * n_observations
    )
    likelihood = np.empty((n_actions, n_observations, len(states)))
    _fill_sights(observation, states, sights, likelihood)
    return SparseRows(
        sights.start, sights.index[: sights.start[-1]], sights.weight[: sights.start[-1]]
    ), likelihood


@kernel
def _fill_sights(observation: Floats, states: Ints, sights: SparseRows, likelihood: Floats) -> None:
    end = 0
    for action in range(len(observation)):
        for at in range(len(states)):
            for seen in range(observation.shape[2]):
                chance = likelihood[action, seen, at] = observation[action, states[at], seen]
                if chance > 0:
                    sights.index[end], sights.weight[end], end = seen, chance, end + 1
            sights.start[action * len(states) + at + 1] = end


@inline_kernel
def entries_of(rows: SparseRows, row: int) -> range:
    # Unsigned indices spare each access a test for counting from the end.
    at = np.uint64(row)
    return range(np.uint64(rows.start[at]), np.uint64(rows.start[at + np.uint64(1)]))
