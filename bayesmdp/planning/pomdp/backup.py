"""Kernels on alpha vectors: find the best at a belief, and back beliefs up."""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import inline_kernel, inner_kernel, kernel
from bayesmdp.planning.pomdp.beliefs import Branches, branch
from bayesmdp.planning.pomdp.model import Model, Rows, with_room


class Vectors(NamedTuple):
    """Alpha vectors, a column each. Blocks share the columns, since their states are different rows.

    The first axis is the steps left in a finite plan, and has one layer in an endless plan.

    Attributes:
        values: `[layer, s, column]`.
        count: `[layer, k]`, the columns that block `k` uses.
        node: `[layer, k, column]`, the node of the policy graph that earns the vector.
        action: `[layer, k, column]`, that node's action.
        ceiling: `[layer, s]`, at least every vector's value.
    """

    values: Floats
    count: Ints  # type: ignore[assignment]
    node: Ints
    action: Ints
    ceiling: Floats

    @classmethod
    def zeros(cls, model: Model, layers: int, columns: int) -> Vectors:
        states, blocks = (layers, len(model.block)), (layers, len(model.next_block))
        node, action = np.zeros((2, *blocks, columns), np.int64)
        return cls(np.zeros((*states, columns)), np.zeros(blocks, np.int64), node, action, np.zeros(states))

    def widened(self, columns: int) -> Vectors:
        if columns <= self.values.shape[2]:
            return self
        values, node, action = (with_room(a, columns, axis=2) for a in (self.values, self.node, self.action))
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
def best_column(values: Floats, count: int, state: Ints, mass: Floats, scores: Floats) -> int:
    """The last of the first `count` columns with the highest value for `mass` on `state`, left in `scores`."""
    for column in range(count):
        scores[column] = 0.0
    whole = len(state) // 4 * 4
    for at in range(0, whole, 4):
        a, b, c, d = values[state[at]], values[state[at + 1]], values[state[at + 2]], values[state[at + 3]]
        p, q, r, s = mass[at], mass[at + 1], mass[at + 2], mass[at + 3]
        for column in range(count):
            scores[column] += p * a[column] + q * b[column] + r * c[column] + s * d[column]
    for at in range(whole, len(state)):
        a, p = values[state[at]], mass[at]
        for column in range(count):
            scores[column] += p * a[column]
    # Doubles are compared as the integers that sort alike, since only an integer maximum is vectorised.
    bits, top, best = scores.view(np.int64), np.int64(-(2**63)), 0
    for column in range(count):
        top = max(top, bits[column] ^ ((bits[column] >> 63) & (2**63 - 1)))
    top ^= (top >> 63) & (2**63 - 1)
    for column in range(count):
        best = max(best, column if bits[column] == top else 0)
    return best


@inline_kernel
def best_at(model: Model, vectors: Vectors, layer: int, beliefs: Rows, row: int, scores: Floats) -> int:
    first, last = beliefs.start[row], beliefs.start[row + 1]
    count = vectors.count[layer, model.block[beliefs.index[first]]]
    return best_column(
        vectors.values[layer], count, beliefs.index[first:last], beliefs.weight[first:last], scores
    )


@kernel
def best_columns(
    model: Model,
    vectors: Vectors,
    layer: int,
    beliefs: Rows,
    column: Ints,
    value: Floats,
    start: int,
    stop: int,
) -> int:
    """Fill in the best column and its value for each belief, and return the multiplications that took."""
    scores, work = np.empty(vectors.values.shape[2]), 0
    for row in range(start, stop):
        column[row] = best_at(model, vectors, layer, beliefs, row, scores)
        value[row] = scores[column[row]]
        count = vectors.count[layer, model.block[beliefs.index[beliefs.start[row]]]]
        work += (beliefs.start[row + 1] - beliefs.start[row] + 4) * (count + 40)
    return work


@inline_kernel
def _hope(model: Model, ceiling: Floats, known: Floats, beliefs: Rows, row: int, action: int) -> float:
    """The most that `action` could earn at a belief. `known[a, s]` remembers it for each state, or is nan."""
    total = 0.0
    for entry in range(beliefs.start[row], beliefs.start[row + 1]):
        state = beliefs.index[entry]
        if np.isnan(known[action, state]):
            pair, later = action * len(ceiling) + state, 0.0
            for move in range(model.moves.start[pair], model.moves.start[pair + 1]):
                later += model.moves.weight[move] * ceiling[model.moves.index[move]]
            known[action, state] = model.reward[action, state] + model.discount * later
        total += beliefs.weight[entry] * known[action, state]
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
    beliefs: Rows,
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
    values, n_actions, work = vectors.values[layer], len(model.reward), 0
    scores, hope, known = np.empty(values.shape[1]), np.empty(n_actions), np.full(model.reward.shape, np.nan)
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
                + 20 * (beliefs.start[row + 1] - beliefs.start[row]) * len(model.moves.index) // known.size
            )
            for seen in range(len(chosen)):
                chosen[seen], size = 0, branches.size[seen]
                if size:
                    state, mass = branches.state[seen, :size], branches.mass[seen, :size]
                    large, count = (
                        _move_forward(state, mass, floor),
                        vectors.count[layer, model.block[state[0]]],
                    )
                    chosen[seen] = best_column(values, count, state[:large], mass[:large], scores)
                    for entry in range(size):
                        total += model.discount * mass[entry] * values[state[entry], chosen[seen]]
                    work += (large + 4) * (count + 40) + 50 * size
            if total > plans.value[at]:
                plans.value[at], plans.action[at] = total, action
                for seen in range(len(chosen)):
                    plans.column[at, seen] = chosen[seen]
    return work


@inner_kernel
def _plan_vector(
    model: Model, values: Floats, block: int, action: int, column: Ints, later: Floats, out: Floats
) -> None:
    """Set `out[s]`, for the states of `block`, to the value of `action` followed by `values[:, column[o]]`."""
    moves, sights, reach = model.moves, model.sights, model.reach
    offset, pair = action * len(values), block * len(model.reward) + action
    for at in range(reach.start[pair], reach.start[pair + 1]):
        after, total = reach.index[at], 0.0
        for sight in range(sights.start[offset + after], sights.start[offset + after + 1]):
            total += sights.weight[sight] * values[after, column[sights.index[sight]]]
        later[after] = total
    for state in range(model.block_start[block], model.block_start[block + 1]):
        total = 0.0
        for move in range(moves.start[offset + state], moves.start[offset + state + 1]):
            total += moves.weight[move] * later[moves.index[move]]
        out[state] = model.reward[action, state] + model.discount * total


@kernel
def admit(
    model: Model,
    vectors: Vectors,
    layer: int,
    beliefs: Rows,
    rows: Ints,
    plans: Plans,
    margin: float,
    graph: Ints,
    n_nodes: int,
) -> int:
    """Give a vector and a node to each plan that gains over `margin` at its belief; return the count of nodes.

    A row of `graph` is a node's successor for each observation (-1 where impossible), and then its action.
    """
    source, n_states = max(layer - 1, 0), len(model.block)
    scores, later, vector = np.empty(vectors.values.shape[2]), np.empty(n_states), np.empty(n_states)
    for at in range(len(rows)):
        block, action = model.block[beliefs.index[beliefs.start[rows[at]]]], plans.action[at]
        column = vectors.count[layer, block]
        if (
            column
            and plans.value[at] <= scores[best_at(model, vectors, layer, beliefs, rows[at], scores)] + margin
        ):
            continue
        _plan_vector(model, vectors.values[source], block, action, plans.column[at], later, vector)
        for state in range(model.block_start[block], model.block_start[block + 1]):
            vectors.values[layer, state, column] = vector[state]
            if not column or vector[state] > vectors.ceiling[layer, state]:
                vectors.ceiling[layer, state] = vector[state]
        for seen in range(graph.shape[1] - 1):
            after = model.next_block[block, action, seen]
            graph[n_nodes, seen] = vectors.node[source, after, plans.column[at, seen]] if after >= 0 else -1
        graph[n_nodes, -1] = vectors.action[layer, block, column] = action
        vectors.node[layer, block, column], n_nodes = n_nodes, n_nodes + 1
        vectors.count[layer, block] += 1
    return n_nodes
