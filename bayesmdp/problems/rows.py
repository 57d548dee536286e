"""The one flat form in which kernels read an MDP, whether it is dense or sparse, single or an ensemble."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.problems.checks import Table

_NO_COLUMNS = np.empty(0, np.uint32)


class FlatMDP(NamedTuple):
    """Read-only views of a problem, with row `(draw * S + s) * A + a`.

    Attributes:
        chances: Row `i` has the probabilities `chances[starts[i]:starts[i + 1]]`.
        columns: The next state of each of `chances`. Empty where every row lists every state.
        starts: Unsigned like `columns`, which spares kernels the test for a negative index.
        reward: The expected reward of each row.
        available: `[s, a]`.
    """

    chances: Floats
    columns: np.ndarray
    starts: np.ndarray
    reward: Floats
    available: Bools

    @classmethod
    def of(cls, transition: Table, reward: Floats, available: Bools) -> FlatMDP:
        if isinstance(transition, np.ndarray):
            starts = np.arange(0, transition.size + 1, transition.shape[-1], dtype=np.uint32)
            moves = transition.reshape(-1), _NO_COLUMNS, starts
        else:
            columns, starts = (_unsigned(array) for array in (transition.indices, transition.indptr))
            moves = transition.data, columns, starts
        return cls(*map(read_only, (*moves, reward.reshape(-1), available)))

    def draw(self, which: int) -> FlatMDP:
        """The rows of one draw of an ensemble."""
        count = self.available.size
        starts = self.starts[which * count : (which + 1) * count + 1]
        entries, own_starts = slice(starts[0], starts[-1]), read_only(starts - starts[0])
        reward = self.reward[which * count : (which + 1) * count]
        return FlatMDP(self.chances[entries], self.columns[entries], own_starts, reward, self.available)

    @property
    def matrix(self) -> Table:
        """The transition with these rows, and a column for each next state."""
        shape = len(self.reward), len(self.available)
        if not len(self.columns):
            return self.chances.reshape(shape)
        return sp.csr_array((self.chances, self.columns.view(np.int32), self.starts.view(np.int32)), shape)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view of the one type that kernels are compiled for."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def _unsigned(array: np.ndarray) -> np.ndarray:
    return array.astype(np.int32, copy=False).view(np.uint32)
