"""Policy graphs as plain arrays: the nodes that can be reached, and what each node is worth in each state."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.native.kernels import kernel
from bayesmdp.problems import POMDP
from bayesmdp.problems.expansions import Expansion
from bayesmdp.problems.tables import once_each

# A loop is evaluated to within this share of the range of the rewards.
_ACCURACY = 1e-11
_MOST_SWEEPS = 1_000_000
_FORBIDDEN = 1e9
# Above this discount, sweeps are slower than a linear solve for up to this many values.
PATIENT, MOST_SOLVED = 0.995, 20_000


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
    world = Expansion.endless(model) if layers is None else Expansion.in_steps(model)
    plain = world.problem
    if plain.n_observations > successor.shape[1]:
        successor = np.column_stack([successor, np.arange(len(action))])
    action, successor = action.astype(np.int64), successor.astype(np.int64)
    values, tables = np.zeros((len(action), plain.n_states)), once_each(_tables)

    def step(first: int, last: int, stage: POMDP) -> Floats:
        change = -values[first:last]
        _step(*tables(stage), action[first:last], successor[first:last], values, change)
        values[first:last] += change
        return change

    if layers is not None:
        for left, (first, last) in enumerate(pairwise(layers), 1):
            step(first, last, plain.at(len(layers) - 1 - left))
    elif plain.discount == 1 or (plain.discount > PATIENT and values.size <= MOST_SOLVED):
        order = np.arange(plain.available.size).reshape(plain.available.shape).T.ravel()
        spans = np.zeros(len(action), int), np.full(len(action), plain.n_states)
        arrays = plain.sparse_transition[order], plain.observation.swapaxes(1, 2), _reward(plain).T
        # A node that never ends then gets a huge value, in place of a singular system.
        discount = min(plain.discount, 1 - 1e-13)
        values = solved_values(*arrays, discount, action, successor, *spans).reshape(values.shape)
    else:
        tail, (least, most) = plain.discount / (1 - plain.discount), plain.reward_range
        accuracy = max(_ACCURACY * (most - least), 1e-15 * tail * max(-least, most))
        for first, last in pairwise(_stages(successor)):
            for _ in range(_MOST_SWEEPS):
                change = step(first, last, plain)
                if plain.is_restricted:  # The rounding of a forbidden action's huge cost never dies down.
                    change[np.abs(change) < 1e-14 * np.abs(values[first:last])] = 0
                # Values outside the stage stand still, which counts as a change of zero.
                least, most = float(change.min()), float(change.max())
                if successor[first:last].min() < first or plain.is_restricted:
                    least, most = min(least, 0), max(most, 0)
                if most - least <= accuracy:
                    break
            values[first:last] += tail * least
    return world.folded(values).reshape(len(action), -1)


def solved_values(
    moves: sp.csr_array,
    likelihood: Floats,
    reward: Floats,
    discount: float,
    action: Ints,
    successor: Ints,
    low: Ints,
    high: Ints,
) -> Floats:
    """Each node's values for the states from its `low` up to its `high`, end to end, by one linear solve.

    `moves` has row `a * S + s`, `likelihood` is `[a, o, s']`, and `reward` is `[a, s]`.
    """
    from scipy.sparse.linalg import spsolve

    node, offset = np.arange(len(action)).repeat(high - low), np.cumsum(high - low) - high
    state = np.arange(len(node)) - offset[node]
    entries = moves[action[node] * moves.shape[1] + state].tocoo()
    chances = entries.data[:, None] * likelihood[action[node[entries.row]], :, entries.col]
    entry, seen = np.nonzero(chances)
    source = entries.row[entry]
    target = offset[successor[node[source], seen]] + entries.col[entry]
    step = sp.csc_array((chances[entry, seen], (source, target)), (len(node), len(node)))
    return np.atleast_1d(
        spsolve(sp.eye_array(len(node), format="csc") - discount * step, reward[action[node], state])
    )


def highest_solved(vectors: sp.csr_array, beliefs: Floats) -> tuple[Ints, Floats] | None:
    """The best node and its value for each belief, if each lies within the states that some node serves."""
    known = sp.csr_array((np.ones(vectors.nnz), vectors.indices, vectors.indptr), vectors.shape)
    scores = np.where(known @ beliefs.T > 1 - 1e-9, vectors @ beliefs.T, -np.inf)
    return (scores.argmax(axis=0), values) if np.isfinite(values := scores.max(axis=0)).all() else None


def _reward(stage: POMDP) -> Floats:
    """An action that is not available is worth far less than any trip."""
    return np.where(
        stage.available, stage.expected_reward, -_FORBIDDEN * (np.abs(stage.reward_range).max() or 1)
    )


def _tables(stage: POMDP) -> tuple[Any, ...]:
    sights = sp.csr_array(stage.observation.reshape(-1, stage.n_observations))
    return *_rows(stage.sparse_transition), *_rows(sights), _reward(stage), stage.discount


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
