"""Blocks: the sets of states that an agent may confuse. Its actions and observations always reveal the block."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.native.kernels import inline_kernel, kernel


class Blocks(NamedTuple):
    """Each block goes by one of its states, its leader.

    Attributes:
        leader: `[s]`, that of the state's block, or -1 for a state that is out of reach or left out.
        follower: `[leader, a, o]`, a state of the next block, or -1 where the observation is impossible.
    """

    leader: Ints
    follower: Ints

    @classmethod
    def of(cls, transition: sp.csr_array, observation: Floats, first: Bools, counted: Bools) -> Blocks:
        """The blocks of the `counted` states that can be reached, if a trip starts in any of the states `first`.

        Last states that are never entered need no rows in `observation`.
        """
        (n_actions, _, n_observations), n_states = observation.shape, len(first)
        starts = np.flatnonzero(first & counted)
        leader, follower = np.full(n_states, -1), np.empty((n_states, n_actions, n_observations), np.int32)
        leader[starts] = starts[:1]
        moves = (np.require(part, np.int32, "W") for part in (transition.indptr, transition.indices))
        _unite(
            *moves,
            np.ascontiguousarray(observation > 0),
            counted.copy(),
            np.resize(starts, n_states),
            len(starts),
            leader,
            follower,
        )
        return cls(leader, follower)


def check_known(problem: Any) -> None:
    """Refuse a POMDP whose `available` or `duration` differs within a block, in any draw and stage."""
    stages, size, pairs = problem.stages, problem.n_states, problem.n_states * problem.n_actions
    count, rows, columns = len(stages), [], []
    for at, stage in enumerate(stages):
        moves = stage.sparse_transition.tocoo()
        pair, time = moves.row % pairs, np.ones(pairs) if stage.duration is None else stage.duration.ravel()
        after = at + time.astype(int)[pair]
        kept = stage.available.ravel()[pair] & (after < (problem.horizon or np.inf))
        rows.append(at * pairs + pair[kept])
        columns.append((after % count * size + moves.col)[kept])
    places = np.concatenate(rows), np.concatenate(columns)
    moves = sp.csr_array((np.ones(len(places[0])), places), (count * pairs, count * size))
    shown = [stage.observation.reshape(-1, *stage.observation.shape[-3:]).max(axis=0) for stage in stages]
    # A state of one stage is seen as the stage before has it, unless the action took longer.
    seen = np.concatenate(
        [sum(shown) if problem.has_durations else shown[at - 1] for at in range(count)], axis=1
    )
    first = np.pad(problem.initial.reshape(-1, size).any(axis=0), (0, (count - 1) * size))
    leader = Blocks.of(moves, seen, first, np.tile(~problem.terminal, count)).leader
    for name in ("available", "duration"):
        own = [getattr(stage, name) for stage in stages]
        table = np.vstack([np.ones((size, problem.n_actions)) if each is None else each for each in own])
        if (unlike := (table != table[leader]).any(axis=1) & (leader >= 0)).any():
            at, state = divmod(int(unlike.argmax()), size)
            one, other = problem.states[leader[unlike.argmax()] % size], problem.states[state]
            raise InputError(
                f"{name} differs between the states {one!r} and {other!r}{f' in stage {at}' * (count > 1)}, which "
                "the agent cannot always tell apart. Make it equal in them, or let initial= and the observations "
                "show which of them holds."
            )


@inline_kernel
def _leader_of(leader: Ints, state: int) -> int:
    while leader[state] != state:
        leader[state] = leader[leader[state]]
        state = leader[state]
    return state


@kernel
def _unite(
    first_move: Ints, next_state: Ints, can_see: Bools,
    counted: Bools, found: Ints, n_found: int, leader: Ints, follower: Ints,
) -> None:  # fmt: skip
    """Unite states that can follow one block under one action and observation, until no more unite."""
    (n_actions, _, n_observations), united = can_see.shape, True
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
                    for seen in range(n_observations):
                        if not can_see[action, after, seen]:
                            continue
                        other = np.int64(follower[own, action, seen])
                        if other < 0:
                            follower[own, action, seen] = after
                        elif leader[other] != leader[after]:
                            one, two = _leader_of(leader, other), _leader_of(leader, after)
                            leader[max(one, two)] = min(one, two)
                            united |= one != two
    for at in range(n_found):
        leader[found[at]] = _leader_of(leader, found[at])
