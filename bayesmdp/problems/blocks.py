"""Blocks: the sets of states that an agent may confuse. Its actions and observations always reveal the block."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.native.kernels import inline_kernel, kernel


class Blocks(NamedTuple):
    """Each block goes by one of its states, its leader.

    Attributes:
        leader: `[s]`, that of the state's block, or -1 for a state that is out of reach or left out.
        following: `[leader, a, o]`, the next block, or -1 where the observation is impossible.
    """

    leader: Ints
    following: Ints

    @classmethod
    def of(cls, transition: sp.csr_array, observation: Floats, first: Bools, counted: Bools) -> Blocks:
        """The blocks of the `counted` states that can be reached, if a trip starts in any of the states `first`."""
        n_actions, n_states, n_observations = observation.shape
        sights = sp.csr_array(observation.reshape(-1, n_observations))
        starts = np.flatnonzero(first & counted)
        leader, follower = np.full(n_states, -1), np.empty((n_states, n_actions, n_observations), np.int32)
        leader[starts] = starts[:1]
        rows = (part.astype(int) for table in (transition, sights) for part in (table.indptr, table.indices))
        _unite(*rows, counted.copy(), np.resize(starts, n_states), len(starts), leader, follower)
        return cls(leader, np.append(leader, -1).astype(np.int32)[follower])

    def first_unlike(self, table: np.ndarray) -> int | None:
        """A state whose row of `table[s, ...]` differs from its leader's, if there is one."""
        unlike = (table != table[self.leader]).reshape(len(table), -1).any(axis=1) & (self.leader >= 0)
        return int(unlike.argmax()) if unlike.any() else None


@inline_kernel
def _leader_of(leader: Ints, state: int) -> int:
    while leader[state] != state:
        leader[state] = leader[leader[state]]
        state = leader[state]
    return state


@kernel
def _unite(
    first_move: Ints, next_state: Ints, first_sight: Ints, sight: Ints,
    counted: Bools, found: Ints, n_found: int, leader: Ints, follower: Ints,
) -> None:  # fmt: skip
    """Unite states that can follow one block under one action and observation, until no more unite."""
    n_states, n_actions, _ = follower.shape
    united = True
    while united:
        united, at = False, 0
        follower.fill(-1)
        while at < n_found:
            state, at = found[at], at + 1
            for action in range(n_actions):
                own, row = _leader_of(leader, state), state * n_actions + action
                for move in range(first_move[row], first_move[row + 1]):
                    after = next_state[move]
                    if not counted[after]:
                        continue
                    if leader[after] < 0:
                        leader[after], found[n_found], n_found = after, after, n_found + 1
                    seen = action * n_states + after
                    for entry in range(first_sight[seen], first_sight[seen + 1]):
                        other = np.int64(follower[own, action, sight[entry]])
                        if other < 0:
                            follower[own, action, sight[entry]] = after
                        elif leader[other] != leader[after]:
                            one, two = _leader_of(leader, other), _leader_of(leader, after)
                            leader[max(one, two)] = min(one, two)
                            united |= one != two
    for at in range(n_found):
        leader[found[at]] = _leader_of(leader, found[at])
