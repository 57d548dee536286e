"""Policy graphs as plain arrays: the nodes that can be reached, and what each node is worth in each state."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.native.kernels import kernel
from bayesmdp.problems import POMDP

# A loop is evaluated to within this share of the largest possible return.
_ACCURACY = 1e-11
_MOST_SWEEPS = 1_000_000


def reachable(successor: Ints, starts: Ints) -> Bools:
    """`[node]`: whether some observations lead to it from one of `starts`. A successor of -1 leads nowhere."""
    found = np.zeros(len(successor), bool)
    found[starts] = True
    _search(successor.astype(np.int32), found, np.resize(np.flatnonzero(found), len(found)), int(found.sum()))
    return found


@kernel
def _search(successor: Ints, found: Bools, queue: Ints, queued: int) -> None:
    at = 0
    while at < queued:
        for after in successor[queue[at]]:
            if after >= 0 and not found[after]:
                found[after], queue[queued], queued = True, after, queued + 1
        at += 1


def node_values(model: POMDP, action: Ints, successor: Ints, layers: Ints | None) -> Floats:
    """`[node, s]`: the expected return of following the graph. `layers` is as in `AlphaPolicy`."""
    values = np.zeros((len(action), model.n_states))
    sights = sp.csr_array(model.observation.reshape(-1, model.n_observations))
    tables = *_rows(model.sparse_transition), *_rows(sights), model.expected_reward.copy(), model.discount
    action, successor = action.astype(np.int64), successor.astype(np.int64)

    def step(first: int, last: int) -> Floats:
        change = -values[first:last]
        _step(*tables, action[first:last], successor[first:last], values, change)
        values[first:last] += change
        return change

    if layers is not None:
        for first, last in pairwise(layers):
            step(first, last)
        return values
    tail = model.discount / (1 - model.discount)
    accuracy = _ACCURACY * np.abs(model.expected_reward).max()
    for first, last in pairwise(_stages(successor)):
        for _ in range(_MOST_SWEEPS):
            change = step(first, last)
            # Values outside the stage stand still, which counts as a change of zero.
            least, most = float(change.min()), float(change.max())
            if successor[first:last].min() < first:
                least, most = min(least, 0), max(most, 0)
            if most - least <= accuracy:
                break
        values[first:last] += tail * least
    return values


def _stages(successor: Ints) -> list[int]:
    """Cut the nodes into runs that lead only to themselves and to earlier runs, so that few need many sweeps."""
    nodes, latest = np.arange(len(successor)), successor.max(axis=1)
    ends = np.flatnonzero(np.maximum.accumulate(latest) <= nodes) + 1
    cuts = [0]
    for first, last in pairwise([0, *ends.tolist()]):
        if first > cuts[-1] and latest[first:last].max() >= cuts[-1]:
            cuts.append(first)
    return [*cuts, len(nodes)]


def _rows(matrix: sp.csr_array) -> tuple[Ints, Ints, Floats]:
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint64), matrix.data.copy()


@kernel
def _step(
    first_move: Ints,
    next_state: Ints,
    move_chance: Floats,
    first_sight: Ints,
    observation: Ints,
    sight_chance: Floats,
    reward: Floats,
    discount: float,
    action: Ints,
    successor: Ints,
    values: Floats,
    out: Floats,
) -> None:
    """Add to `out[node, s]` the value of the node's action followed by its successors' `values`."""
    n_states, n_actions = reward.shape
    later = np.empty(n_states)
    for node in range(len(action)):
        for state in range(n_states):
            row, total = action[node] * n_states + state, 0.0
            for sight in range(first_sight[row], first_sight[row + 1]):
                total += sight_chance[sight] * values[successor[node, observation[sight]], state]
            later[state] = total
        for state in range(n_states):
            row, total = state * n_actions + action[node], 0.0
            for move in range(first_move[row], first_move[row + 1]):
                total += move_chance[move] * later[next_state[move]]
            out[node, state] += reward[state, action[node]] + discount * total
