"""Tables with a row for each state, in which every block has as many columns as it needs."""

from typing import Any, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.native.kernels import kernel
from bayesmdp.planning.pomdp.model import Model, starts_of


class BlockColumns(NamedTuple):
    """Column `c` of state `s` is `entries[layer, first[s] + c]`, and block `k` has `room[k]` columns."""

    entries: np.ndarray
    first: Ints
    room: Ints

    @classmethod
    def zeros(
        cls, model: Model, layers: int, room: Ints | int, kind: Any = float, spare: float = 0
    ) -> BlockColumns:
        """`spare` is a further share of entries, for blocks to grow into."""
        room = np.resize(room, len(model.next_block))
        first = starts_of(room[model.block])
        return cls(np.zeros((layers, int(first[-1] * (1 + spare))), kind), first[:-1], room)

    def widened(self, model: Model, needed: Ints) -> BlockColumns:
        """With at least `needed[k]` columns. A block that grows moves to the end, or all to a larger table."""
        if not (grows := needed > self.room).any():
            return self
        # Never a large power of two, whose rows would collide in the cache.
        room, states = np.where(grows, (needed * 3 // 2) | 8, self.room), np.flatnonzero(grows[model.block])
        end = (self.first[model.block_start[1:] - 1] + self.room).max()
        places = end + starts_of(room[model.block[states]])
        if places[-1] <= self.entries.shape[1]:
            wider = BlockColumns(self.entries, self.first.copy(), room)
            wider.first[states] = places[:-1]
        else:
            spare = 0.0 if grows[1:].all() else 0.5
            wider = self.zeros(model, len(self.entries), room, self.entries.dtype, spare)
            states = np.arange(len(self.first))
        _copy_rows(self, wider, states, model.block)
        return wider


@kernel
def _copy_rows(source: BlockColumns, target: BlockColumns, states: Ints, block: Ints) -> None:
    for layer in range(len(source.entries)):
        for state in states:
            old, new = np.uint64(source.first[state]), np.uint64(target.first[state])
            for column in range(np.uint64(source.room[block[state]])):
                target.entries[layer, new + column] = source.entries[layer, old + column]
