"""Kernels that bound a POMDP with narrow blocks on a regular grid of beliefs, the same in each block.

The upper bound interpolates between grid points. The lower bound is a policy graph with a node for each point.
Node 0 is the root, and point `i` of block `k` is node `1 + (k - 1) * N + i`.
"""

from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel, inline_kernel, inner_kernel, kernel
from bayesmdp.planning.pomdp.blocks import BlockTables


class Lattice(NamedTuple):
    """The beliefs in multiples of `1 / resolution`.

    Attributes:
        points: `[i, s]`.
        rank: `[s, c]`. A point's number is the sum of these, where `c` multiples lie on state `s` and after.
        states: `range(S)`. A tuple's length is part of its type, so the loops over states are unrolled.
    """

    resolution: int
    points: Floats
    rank: Ints
    states: tuple[int, ...]


def lattice_size(width: int, resolution: int) -> int:
    return comb(resolution + width - 1, width - 1)


@lru_cache(4)
def lattice(width: int, resolution: int) -> Lattice:
    rank = np.ones((width, resolution + 1), np.int64)
    rank[:, 0] = rank[0] = 0
    rank[-1] = np.arange(resolution + 1)
    for state in range(width - 2, 0, -1):
        rank[state] = np.cumsum(rank[state + 1])
    rest = np.arange(lattice_size(width, resolution))
    tails = np.zeros((len(rest), width + 1))
    tails[:, 0] = resolution
    for state in range(1, width):
        tails[:, state] = tail = np.searchsorted(rank[state], rest, "right") - 1
        rest -= rank[state, tail]
    return Lattice(resolution, (tails[:, :-1] - tails[:, 1:]) / resolution, rank, tuple(range(width)))


class Plan(NamedTuple):
    """`action[layer, node]` and `successor[layer, slot, o]`. With one layer, only the last step's is kept.

    Move `g` from point `i` has slot `first_slot[g] + i`.
    """

    action: Ints
    successor: Ints
    first_slot: Ints

    @classmethod
    def empty(cls, tables: BlockTables, n_points: int, layers: int) -> Plan:
        (n_blocks, n_actions), (n_moves, n_observations) = tables.move.shape, tables.target.shape
        moves = np.arange(n_moves + 1)
        first_slot = np.minimum(moves, n_actions) + np.maximum(moves - n_actions, 0) * n_points
        action = np.zeros((layers, 1 + (n_blocks - 1) * n_points), np.uint32)
        return cls(action, np.zeros((layers, first_slot[-1], n_observations), np.uint32), first_slot)


class Cells(NamedTuple):
    """`[slot, o, :]`: the joint chance `landing[s']`, and the same as a mixture of the corners of its cell."""

    landing: Floats
    vertex: Ints
    weight: Floats


@inner_kernel
def locate(tables: BlockTables, draw: int, grid: Lattice, first_slot: Ints, cells: Cells) -> None:
    landing, vertex, weight = cells
    width, joint = len(grid.states), tables.joint[draw]
    tail, excess = np.empty(width, np.int64), np.empty(width)
    for move in range(len(joint)):
        for slot in range(first_slot[move], first_slot[move + 1]):
            for seen in range(joint.shape[1]):
                chance = 0.0
                for after in range(width - 1, -1, -1):
                    mass = 0.0
                    for state in range(width):
                        mass += grid.points[slot - first_slot[move], state] * joint[move, seen, state, after]
                    landing[slot, seen, after], chance = mass, chance + mass
                    excess[after] = chance
                node = 1 + (max(tables.target[move, seen], 1) - 1) * len(grid.points)
                for after in range(1, width):
                    place = excess[after] / chance * grid.resolution if chance > 1e-290 else 0.0
                    tail[after] = min(int(place), grid.resolution - 1)
                    excess[after], node = place - tail[after], node + grid.rank[after, tail[after]]
                # Freudenthal's triangulation: round the tails up one by one, the largest excess first.
                left = 1.0
                for corner in range(width - 1):
                    pick = 1
                    for after in range(2, width):
                        pick = after if excess[after] > excess[pick] else pick
                    vertex[slot, seen, corner], weight[slot, seen, corner] = (
                        node,
                        chance * (left - excess[pick]),
                    )
                    node += grid.rank[pick, tail[pick] + 1] - grid.rank[pick, tail[pick]]
                    left, excess[pick] = excess[pick], -1.0
                vertex[slot, seen, width - 1], weight[slot, seen, width - 1] = node, chance * left


@bare_kernel
def back_up(
    tables: BlockTables,
    draw: int,
    grid: Lattice,
    cells: Cells,
    first_slot: Ints,
    upper: Floats,
    ahead: Floats,
) -> tuple[float, float]:
    """Take `upper[node]` one step further. Returns the least and greatest change."""
    width, reward, least, most, node = len(grid.states), tables.reward[draw], np.inf, -np.inf, 0
    for slot in range(len(ahead)):
        total = 0.0
        for seen in range(cells.vertex.shape[1]):
            for corner in range(width):
                total += cells.weight[slot, seen, corner] * upper[cells.vertex[slot, seen, corner]]
        ahead[slot] = tables.discount * total
    for block in range(len(reward)):
        for point in range(len(grid.points) if block else 1):
            value = _best_action(tables, reward, grid, first_slot, ahead, block, point)[1]
            change, upper[node], node = value - upper[node], value, node + 1
            least, most = change if change < least else least, change if change > most else most
    return least, most


@inline_kernel
def _best_action(
    tables: BlockTables,
    reward: Floats,
    grid: Lattice,
    first_slot: Ints,
    ahead: Floats,
    block: int,
    point: int,
) -> tuple[int, float]:
    best, highest = 0, -np.inf
    for action in range(reward.shape[1]):
        value = ahead[np.uint64(first_slot[tables.move[block, action]] + point)]
        for state in range(len(grid.states)):
            value += grid.points[point, state] * reward[block, action, state]
        best = action if value > highest else best
        highest = value if value > highest else highest
    return best, highest


@bare_kernel
def choose(
    tables: BlockTables,
    draw: int,
    grid: Lattice,
    cells: Cells,
    vectors: Floats,
    plan: Plan,
    layer: int,
    ahead: Floats,
) -> None:
    """Plan `layer` greedily on `vectors`. Each observation leads to the best corner of the cell that it lands in."""
    width, reward, node = len(grid.states), tables.reward[draw], 0
    for slot in range(len(ahead)):
        total = 0.0
        for seen in range(cells.vertex.shape[1]):
            best, highest = cells.vertex[slot, seen, 0], -np.inf
            for corner in range(width):
                rival, value = cells.vertex[slot, seen, corner], 0.0
                for state in range(width):
                    value += cells.landing[slot, seen, state] * vectors[rival, state]
                best = rival if value > highest else best
                highest = value if value > highest else highest
            plan.successor[layer, slot, seen], total = best, total + highest
        ahead[slot] = tables.discount * total
    for block in range(len(reward)):
        for point in range(len(grid.points) if block else 1):
            plan.action[layer, node] = _best_action(
                tables, reward, grid, plan.first_slot, ahead, block, point
            )[0]
            node += 1


@bare_kernel
def follow(
    tables: BlockTables, draw: int, grid: Lattice, vectors: Floats, plan: Plan, layer: int, later: Floats
) -> tuple[float, float]:
    """Take `vectors[node, s]` one step further under the plan. Returns the least and greatest change."""
    width, reward, joint = len(grid.states), tables.reward[draw], tables.joint[draw]
    successor, least, most, node = plan.successor[layer], np.inf, -np.inf, 0
    for move in range(len(joint)):
        for slot in range(np.uint64(plan.first_slot[move]), np.uint64(plan.first_slot[move + 1])):
            for state in range(width):
                total = 0.0
                for seen in range(joint.shape[1]):
                    for after in range(width):
                        total += joint[move, seen, state, after] * vectors[successor[slot, seen], after]
                later[slot, state] = total
    for block in range(len(reward)):
        for point in range(len(grid.points) if block else 1):
            action = plan.action[layer, node]
            taken = np.uint64(plan.first_slot[tables.move[block, action]] + point)
            for state in range(width):
                value = reward[block, action, state] + tables.discount * later[taken, state]
                change, vectors[node, state] = value - vectors[node, state], value
                least, most = change if change < least else least, change if change > most else most
            node += 1
    return least, most


@inline_kernel
def _steps_after(discount: float, count: float) -> float:
    """The sum of `discount ** k` for k from 1 to `count`."""
    return count if discount == 1 else discount * (1 - discount**count) / (1 - discount)


@kernel
def bound_draws(
    tables: BlockTables,
    draws: Ints,
    grid: Lattice,
    horizon: float,
    accuracy: Floats,
    most_steps: int,
    plan: Plan,
    out: Floats,
) -> None:
    """Set `out[draw]` to the lower and upper bound at the root, the steps taken, and those that were planned.

    Once a step changes all values alike, to `accuracy[draw]`, the rest of the horizon follows by extrapolation.
    The upper bound settles first; from then on the plan repeats. A plan of no layers gives no lower bound.
    """
    width, (layers, n_nodes), (_, n_slots, n_observations) = (
        len(grid.states),
        plan.action.shape,
        plan.successor.shape,
    )
    shape = n_slots, n_observations, width
    cells = Cells(np.empty(shape), np.empty(shape, np.uint32), np.empty(shape))
    ahead, later = np.empty(n_slots), np.empty((n_slots, width))
    for draw in draws:
        locate(tables, draw, grid, plan.first_slot, cells)
        upper, vectors = np.zeros(n_nodes), np.zeros((n_nodes, width))
        planning, settled, layer, out[draw, 0] = True, True, np.int64(0), -np.inf
        for step in range(1, most_steps + 1):
            tail, out[draw, 2] = _steps_after(tables.discount, horizon - step), step
            enough = max(accuracy[draw], 1e-14 * abs(upper[0]) * tail)
            if planning:
                least, most = back_up(tables, draw, grid, cells, plan.first_slot, upper, ahead)
                out[draw, 1], out[draw, 3] = upper[0] + tail * most, step
                layer = np.int64(min(step, layers) - 1)
                planning = (most - least) * tail > enough
                if layers:
                    choose(tables, draw, grid, cells, vectors, plan, layer, ahead)
            if layers:
                least, most = follow(tables, draw, grid, vectors, plan, layer, later)
                out[draw, 0], settled = vectors[0, 0] + tail * least, (most - least) * tail <= enough
            if settled and not planning:
                break
