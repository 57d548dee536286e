"""Kernels that bound a POMDP with narrow blocks on a regular grid of beliefs, the same in each block.

The upper bound interpolates between grid points. The lower bound is a policy graph with a node for each point.
Node 0 is the root, and point `i` of block `k` is node `1 + (k - 1) * N + i`.
"""

from __future__ import annotations

from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.kernels import inline_kernel, kernel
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


@kernel
def locate(
    tables: BlockTables,
    draw: int,
    grid: Lattice,
    first_slot: Ints,
    landing: Floats,
    vertex: Ints,
    weight: Floats,
) -> None:
    """For each slot and observation, the joint chance `landing[s']` as a mixture of the corners of its cell."""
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


@inline_kernel
def _look_ahead(
    width: int,
    landing: Floats,
    vertex: Ints,
    weight: Floats,
    upper: Floats,
    vectors: Floats,
    successor: Ints,
    ahead: Floats,
) -> None:
    """Set `ahead[slot]` to both bounds on what follows, and `successor` to the best corner of each cell."""
    for slot in range(len(landing)):
        hoped = earned = 0.0
        for seen in range(landing.shape[1]):
            best, highest = vertex[slot, seen, 0], -np.inf
            for corner in range(width):
                node, value = vertex[slot, seen, corner], 0.0
                hoped += weight[slot, seen, corner] * upper[node]
                for state in range(width):
                    value += landing[slot, seen, state] * vectors[node, state]
                best = node if value > highest else best
                highest = value if value > highest else highest
            successor[slot, seen], earned = best, earned + highest
        ahead[slot, 0], ahead[slot, 1] = hoped, earned


@kernel
def improve(
    tables: BlockTables,
    draw: int,
    grid: Lattice,
    landing: Floats,
    vertex: Ints,
    weight: Floats,
    upper: Floats,
    vectors: Floats,
    plan: Plan,
    layer: int,
    ahead: Floats,
) -> tuple[float, float]:
    """Back up `upper[node]`, and plan `layer` greedily on `vectors`. Returns the least and greatest change."""
    width, reward, least, most, node = len(grid.states), tables.reward[draw], np.inf, -np.inf, 0
    _look_ahead(width, landing, vertex, weight, upper, vectors, plan.successor[layer], ahead)
    for block in range(len(reward)):
        for point in range(len(grid.points) if block else 1):
            hoped, earned, best = -np.inf, -np.inf, 0
            for action in range(reward.shape[1]):
                slot, now = np.uint64(plan.first_slot[tables.move[block, action]] + point), 0.0
                for state in range(width):
                    now += grid.points[point, state] * reward[block, action, state]
                hope, value = now + tables.discount * ahead[slot, 0], now + tables.discount * ahead[slot, 1]
                best = action if value > earned else best
                hoped, earned = hope if hope > hoped else hoped, value if value > earned else earned
            least, most = min(least, hoped - upper[node]), max(most, hoped - upper[node])
            upper[node], plan.action[layer, node], node = hoped, best, node + 1
    return least, most


@kernel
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
            slot = np.uint64(plan.first_slot[tables.move[block, action]] + point)
            for state in range(width):
                value = reward[block, action, state] + tables.discount * later[slot, state]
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
    tol: float,
    most_steps: int,
    plan: Plan,
    out: Floats,
) -> None:
    """Set `out[draw]` to the lower and upper bound at the root, the steps taken, and those that were planned.

    Once a step changes all values alike, the rest of the horizon follows by extrapolation. The upper bound
    settles first; from then on the plan repeats, and is only evaluated.
    """
    width, n_nodes, (_, n_slots, n_observations) = (
        len(grid.states),
        plan.action.shape[1],
        plan.successor.shape,
    )
    shape = n_slots, n_observations, width
    landing, vertex, weight = np.empty(shape), np.empty(shape, np.uint32), np.empty(shape)
    ahead, later = np.empty((n_slots, 2)), np.empty((n_slots, width))
    for draw in draws:
        locate(tables, draw, grid, plan.first_slot, landing, vertex, weight)
        upper, vectors = np.zeros(n_nodes), np.zeros((n_nodes, width))
        planning, layer, accuracy = True, 0, 0.0
        for step in range(1, most_steps + 1):
            tail = _steps_after(tables.discount, horizon - step)
            if planning:
                layer = min(step, len(plan.action)) - 1
                least, most = improve(
                    tables, draw, grid, landing, vertex, weight, upper, vectors, plan, layer, ahead
                )
                out[draw, 1], out[draw, 3] = upper[0] + tail * most, step
                planning = (most - least) * tail > accuracy
            least, most = follow(tables, draw, grid, vectors, plan, layer, later)
            out[draw, 0], out[draw, 2] = vectors[0, 0] + tail * least, step
            if planning:
                accuracy = max(0.1 * tol, 0.1 * (upper[0] - vectors[0, 0]), 1e-13 * abs(upper[0]) * tail)
            elif (most - least) * tail <= accuracy:
                break
