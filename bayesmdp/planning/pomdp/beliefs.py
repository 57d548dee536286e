"""Sparse beliefs: their successors, and keys that tell equal ones apart from the rest."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import inner_kernel
from bayesmdp.planning.pomdp.model import Model, SparseRows, entries_of, starts_of


class Branches(NamedTuple):
    """One thread's room for what follows a belief: observation `o` leaves `mass[o, :size[o]]` on `state[o]`."""

    size: Ints
    state: Ints
    mass: Floats
    predicted: Floats
    touched: Ints

    @classmethod
    def empty(cls, model: Model) -> Branches:
        shape, n_states = (model.next_block.shape[2], model.widest), len(model.block)
        return cls(
            np.zeros(shape[0], np.int64),
            np.empty(shape, np.uint32),
            np.empty(shape),
            np.zeros(n_states),
            np.empty(n_states + 1, np.uint32),
        )


def corners(model: Model) -> SparseRows:
    """For each state, the belief that is sure of it."""
    count = len(model.block)
    return SparseRows(np.arange(count + 1), np.arange(count, dtype=np.uint32), np.ones(count))


def centres(model: Model) -> SparseRows:
    """For each block, the even belief."""
    sizes = np.diff(model.block_start)
    return SparseRows(starts_of(sizes), np.arange(len(model.block), dtype=np.uint32), 1 / sizes[model.block])


def keys(beliefs: SparseRows, digits: int) -> Ints:
    """A 64-bit hash of each belief, rounded to `digits` binary places."""
    mixed = np.rint(beliefs.weight * 2.0**digits).astype(np.uint64)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed += beliefs.index
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(31)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return np.add.reduceat(mixed, beliefs.start[:-1]).view(np.int64)


@inner_kernel
def branch(model: Model, beliefs: SparseRows, row: int, action: int, floor: float, out: Branches) -> float:
    """Fill `out` with the joint chances of next state and observation, and return the expected reward.

    Next states less likely than `floor` times the likeliest are left out, and the others scaled up.
    """
    moves, sights, predicted, touched = model.moves, model.sights, out.predicted, out.touched
    offset, reward, count = action * len(predicted), 0.0, 0
    for entry in entries_of(beliefs, row):
        state, mass = beliefs.index[entry], beliefs.weight[entry]
        reward += mass * model.reward[action, state]
        for move in entries_of(moves, offset + state):
            after, chance = moves.index[move], mass * moves.weight[move]
            touched[count] = after
            count += (predicted[after] == 0) & (chance > 0)
            predicted[after] += chance
    least, total, kept = 0.0, 0.0, 0.0
    for at in range(count):
        least = max(least, floor * predicted[touched[at]])
    for at in range(count):
        total += predicted[touched[at]]
        kept += predicted[touched[at]] * (predicted[touched[at]] >= least)
    out.size.fill(0)
    for at in range(count):
        after = touched[at]
        if predicted[after] >= least:
            mass = predicted[after] * (total / kept)
            for sight in entries_of(sights, offset + after):
                seen, joint = sights.index[sight], mass * sights.weight[sight]
                out.state[seen, out.size[seen]], out.mass[seen, out.size[seen]] = after, joint
                out.size[seen] += joint > 1e-290  # Less would overflow when a belief is scaled up.
        predicted[after] = 0
    return reward
