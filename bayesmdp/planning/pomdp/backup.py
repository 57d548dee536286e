"""Kernels on alpha vectors: find the best at a belief, and back beliefs up."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import inline_kernel, inner_kernel, kernel
from bayesmdp.planning.pomdp.beliefs import Branches, branch
from bayesmdp.planning.pomdp.columns import BlockColumns
from bayesmdp.planning.pomdp.model import Model, SparseRows, entries_of, with_room

# For more pairs of state and action, clearing a table of them takes longer than it saves.
_MOST_REMEMBERED = 100_000


class Vectors(NamedTuple):
    """Alpha vectors, a column each. The layers are the steps left in a finite plan, and an endless plan has one.

    Attributes:
        values: By layer, state and column.
        count: `[layer, k]`, the columns that block `k` uses.
        node: `[layer, k, column]`, the node of the policy graph that earns the vector.
        action: `[layer, k, column]`, that node's action.
        ceiling: `[layer, s]`, at least every vector's value.
    """

    values: BlockColumns
    count: Ints  # type: ignore[assignment]
    node: Ints
    action: Ints
    ceiling: Floats

    @classmethod
    def zeros(cls, model: Model, layers: int, room: Ints | int) -> Vectors:
        values, count = (
            BlockColumns.zeros(model, layers, room),
            np.zeros((layers, len(model.next_block)), np.int64),
        )
        node, action = np.zeros((2, *count.shape, values.room.max()), np.int64)
        return cls(values, count, node, action, np.zeros((layers, len(model.block))))

    def widened(self, model: Model, needed: Ints) -> Vectors:
        """With at least `needed[k]` columns."""
        if (values := self.values.widened(model, needed)) is self.values:
            return self
        node, action = (
            with_room(table, int(values.room.max()), axis=2) for table in (self.node, self.action)
        )
        return Vectors(values, self.count, node, action, self.ceiling)


class Plans(NamedTuple):
    """For each of some beliefs: take `action`, then follow `column[belief, o]`, to earn about `value`."""

    action: Ints
    column: Ints
    value: Floats

    @classmethod
    def empty(cls, model: Model, count: int) -> Plans:
        column = np.zeros((count, model.next_block.shape[2]), np.uint32)
        return cls(np.zeros(count, np.int64), column, np.zeros(count))


@inner_kernel
def best_column(values: Floats, first: Ints, count: int, state: Ints, mass: Floats, scores: Floats) -> int:
    """The last of the first `count` columns with the highest value for `mass` on `state`, left in `scores`."""
    for column in range(count):
        scores[column] = 0.0
    whole = len(state) // 4 * 4
    for at in range(0, whole, 4):
        a, b = np.uint64(first[state[at]]), np.uint64(first[state[at + 1]])
        c, d = np.uint64(first[state[at + 2]]), np.uint64(first[state[at + 3]])
        p, q, r, s = mass[at], mass[at + 1], mass[at + 2], mass[at + 3]
        for i in range(np.uint64(count)):
            scores[i] += p * values[a + i] + q * values[b + i] + r * values[c + i] + s * values[d + i]
    for at in range(whole, len(state)):
        a, p = np.uint64(first[state[at]]), mass[at]
        for i in range(np.uint64(count)):
            scores[i] += p * values[a + i]
    # Doubles are compared as the integers that sort alike, since only an integer maximum is vectorised.
    bits, top, best = scores.view(np.int64), np.int64(-(2**63)), 0
    for column in range(count):
        top = max(top, bits[column] ^ ((bits[column] >> 63) & (2**63 - 1)))
    top ^= (top >> 63) & (2**63 - 1)
    for column in range(count):
        best = max(best, column if bits[column] == top else 0)
    return best


@inline_kernel
def best_at(model: Model, vectors: Vectors, layer: int, beliefs: SparseRows, row: int, scores: Floats) -> int:
    first, last = beliefs.start[row], beliefs.start[row + 1]
    count = vectors.count[layer, model.block[beliefs.index[first]]]
    state, mass = beliefs.index[first:last], beliefs.weight[first:last]
    return best_column(vectors.values.entries[layer], vectors.values.first, count, state, mass, scores)


@kernel
def best_columns(
    model: Model,
    vectors: Vectors,
    layer: int,
    beliefs: SparseRows,
    column: Ints,
    value: Floats,
    start: int,
    stop: int,
) -> int:
    """Fill in the best column and its value for each belief, and return the multiplications that took."""
    scores, work = np.empty(vectors.node.shape[2]), 0
    for row in range(start, stop):
        column[row] = best_at(model, vectors, layer, beliefs, row, scores)
        value[row] = scores[column[row]]
        count = vectors.count[layer, model.block[beliefs.index[beliefs.start[row]]]]
        work += (beliefs.start[row + 1] - beliefs.start[row] + 4) * (count + 40)
    return work


@inline_kernel
def _hope(model: Model, ceiling: Floats, known: Floats, beliefs: SparseRows, row: int, action: int) -> float:
    """The most that `action` could earn at a belief. `known[a * S + s]` remembers it or is nan, if it has room."""
    total = 0.0
    for entry in entries_of(beliefs, row):
        state = beliefs.index[entry]
        pair = np.uint64(action * len(ceiling) + state)
        most = known[pair] if len(known) else np.nan
        if np.isnan(most):
            later = 0.0
            for move in entries_of(model.moves, pair):
                later += model.moves.weight[move] * ceiling[model.moves.index[move]]
            most = model.reward[action, state] + model.discount * later
            if len(known):
                known[pair] = most
        total += beliefs.weight[entry] * most
    return total


@inline_kernel
def _move_forward(state: Ints, mass: Floats, floor: float) -> int:
    """Put first the entries that hold at least `floor` times the largest, and count them."""
    least, count = 0.0, 0
    for at in range(len(mass)):
        least = max(least, floor * mass[at])
    for at in range(len(mass)):
        if mass[at] >= least:
            state[at], state[count] = state[count], state[at]
            mass[at], mass[count] = mass[count], mass[at]
            count += 1
    return count


@kernel
def back_up(
    model: Model,
    vectors: Vectors,
    layer: int,
    beliefs: SparseRows,
    rows: Ints,
    floor: float,
    branches: Branches,
    plans: Plans,
    start: int,
    stop: int,
) -> int:
    """Find each belief's best action and the best vector of `layer` after each observation; return the work.

    The search overlooks chances below `floor` times the largest. An impossible observation gets column 0.
    """
    values, first, n_actions, work = vectors.values.entries[layer], vectors.values.first, len(model.reward), 0
    scores, hope = np.empty(vectors.node.shape[2]), np.empty(n_actions)
    known = np.full(model.reward.size * (model.reward.size <= _MOST_REMEMBERED), np.nan)
    chosen = np.empty(len(branches.size), np.int64)
    for at in range(start, stop):
        row, plans.value[at] = rows[at], -np.inf
        for action in range(n_actions):
            hope[action] = _hope(model, vectors.ceiling[layer], known, beliefs, row, action)
        for _ in range(n_actions):
            action = 0
            for other in range(n_actions):
                action = other if hope[other] > hope[action] else action
            if hope[action] <= plans.value[at]:
                break
            hope[action], total = -np.inf, branch(model, beliefs, row, np.int64(action), floor, branches)
            work += (
                600
                + 20
                * (beliefs.start[row + 1] - beliefs.start[row])
                * len(model.moves.index)
                // model.reward.size
            )
            for seen in range(len(chosen)):
                chosen[seen], size = 0, branches.size[seen]
                if size:
                    state, mass = branches.state[seen, :size], branches.mass[seen, :size]
                    large, count = (
                        _move_forward(state, mass, floor),
                        vectors.count[layer, model.block[state[0]]],
                    )
                    chosen[seen] = best_column(values, first, count, state[:large], mass[:large], scores)
                    for entry in range(size):
                        total += (
                            model.discount
                            * mass[entry]
                            * values[np.uint64(first[state[entry]] + chosen[seen])]
                        )
                    work += (large + 4) * (count + 40) + 50 * size
            if total > plans.value[at]:
                plans.value[at], plans.action[at] = total, action
                for seen in range(len(chosen)):
                    plans.column[at, seen] = chosen[seen]
    return work


@inner_kernel
def _plan_vector(
    model: Model,
    values: Floats,
    first: Ints,
    block: int,
    action: int,
    column: Ints,
    later: Floats,
    out: Floats,
) -> None:
    """Set `out[s]`, for the states of `block`, to the value of `action` followed by the vectors `column[o]`."""
    moves, sights, reach = model.moves, model.sights, model.reach
    offset, pair = action * len(first), action * len(model.next_block) + block
    for at in entries_of(reach, pair):
        after, total = reach.index[at], 0.0
        for sight in entries_of(sights, offset + after):
            total += sights.weight[sight] * values[np.uint64(first[after] + column[sights.index[sight]])]
        later[after] = total
    for state in range(model.block_start[block], model.block_start[block + 1]):
        total = 0.0
        for move in entries_of(moves, offset + state):
            total += moves.weight[move] * later[moves.index[move]]
        out[state] = model.reward[action, state] + model.discount * total


@kernel
def admit(
    model: Model,
    vectors: Vectors,
    layer: int,
    beliefs: SparseRows,
    rows: Ints,
    plans: Plans,
    margin: float,
    graph: Ints,
    n_nodes: int,
) -> int:
    """Give a vector and a node to each plan that gains over `margin` at its belief; return the count of nodes.

    A row of `graph` is a node's successor for each observation (-1 where impossible), and then its action.
    """
    source, n_states, (values, first, _) = max(layer - 1, 0), len(model.block), vectors.values
    scores, later, vector = np.empty(vectors.node.shape[2]), np.empty(n_states), np.empty(n_states)
    for at in range(len(rows)):
        block, action = model.block[beliefs.index[beliefs.start[rows[at]]]], plans.action[at]
        column = vectors.count[layer, block]
        if (
            column
            and plans.value[at] <= scores[best_at(model, vectors, layer, beliefs, rows[at], scores)] + margin
        ):
            continue
        _plan_vector(model, values[source], first, block, action, plans.column[at], later, vector)
        for state in range(model.block_start[block], model.block_start[block + 1]):
            values[layer, first[state] + column] = vector[state]
            if not column or vector[state] > vectors.ceiling[layer, state]:
                vectors.ceiling[layer, state] = vector[state]
        for seen in range(graph.shape[1] - 1):
            after = model.next_block[block, action, seen]
            graph[n_nodes, seen] = vectors.node[source, after, plans.column[at, seen]] if after >= 0 else -1
        graph[n_nodes, -1] = vectors.action[layer, block, column] = action
        vectors.node[layer, block, column], n_nodes = n_nodes, n_nodes + 1
        vectors.count[layer, block] += 1
    return n_nodes


@kernel
def keep_columns(model: Model, vectors: Vectors, kept: Ints) -> None:
    """Leave each block of an endless plan just its columns `kept[k, :count[k]]`, in that order."""
    values, row = vectors.values.entries[0], np.empty(kept.shape[1])
    for state in range(len(model.block)):
        block, first, highest = model.block[state], vectors.values.first[state], -np.inf
        for column in range(vectors.count[0, block]):
            row[column] = values[np.uint64(first + kept[block, column])]
            highest = max(highest, row[column])
        for column in range(vectors.count[0, block]):
            values[np.uint64(first + column)] = row[column]
        vectors.ceiling[0, state] = highest
