"""Kernels on the upper bound's own MDP, whose states are the stored beliefs, or points.

After an action and an observation, the true belief is written as a mixture of points: an edge. The agent
commits to its next action, and is then told which of the points holds. It can only gain by that, so this MDP's
values are upper bounds. A point's last edge, after those of its actions, is the mixture of older points that
it was made from.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.kernels import inner_kernel, kernel
from bayesmdp.planning.pomdp.beliefs import Branches, branch
from bayesmdp.planning.pomdp.model import ROOT, Model, Rows


class Relaxation(NamedTuple):
    """The MDP. An action with no edges yet is valued by the point's last edge alone.

    Attributes:
        q: `[layer, point, a]`, the upper bounds. Layers are as in `Vectors`.
        reward: `[point, a]`.
        edges: `[point, a, 2]`, the first edge and the one after the last.
        entries: `[edge, 2]`, likewise.
        part: `[entry]`, a point.
        weight: `[entry]`, the chance of the edge's observation and of that point.
    """

    q: Floats
    reward: Floats
    edges: Ints
    entries: Ints
    part: Ints
    weight: Floats


@inner_kernel
def _mix(mdp: Relaxation, q: Floats, edge: int, mixed: Floats) -> int:
    """Fill `mixed[a]` with the edge's action values, and return the best action."""
    first, last, best, highest = np.uint64(mdp.entries[edge, 0]), np.uint64(mdp.entries[edge, 1]), 0, -np.inf
    for action in range(0, len(mixed), 2):
        other, one, two = min(action + 1, len(mixed) - 1), 0.0, 0.0
        for entry in range(first, last):
            one += mdp.weight[entry] * q[mdp.part[entry], action]
            two += mdp.weight[entry] * q[mdp.part[entry], other]
        mixed[action], mixed[other] = one, two
        if max(one, two) > highest:
            best, highest = action if one >= two else other, max(one, two)
    return best


@kernel
def sweep(mdp: Relaxation, discount: float, points: Ints) -> tuple[float, int]:
    """Back up `points` in order, in each layer. Returns the largest fall, and the entries read."""
    n_actions, fall, work = mdp.q.shape[2], 0.0, 0
    mixed = np.empty(n_actions)
    for layer in range(min(len(mdp.q) - 1, 1), len(mdp.q)):
        q, later = mdp.q[layer], mdp.q[max(layer - 1, 0)]
        for point in points:
            for action in range(n_actions):
                first, last, total = mdp.edges[point, action, 0], mdp.edges[point, action, 1], 0.0
                for edge in range(first, last):
                    total += mixed[_mix(mdp, later, edge, mixed)]
                    work += mdp.entries[edge, 1] - mdp.entries[edge, 0] + 3
                total = mdp.reward[point, action] + discount * total
                if first < last and total < q[point, action]:
                    fall, q[point, action] = max(fall, q[point, action] - total), total
            for edge in range(mdp.edges[point, n_actions, 0], mdp.edges[point, n_actions, 1]):
                _mix(mdp, q, edge, mixed)
                work += mdp.entries[edge, 1] - mdp.entries[edge, 0] + 3
                for action in range(n_actions):
                    q[point, action] = min(q[point, action], mixed[action])
    return fall, work


@kernel
def spread(
    mdp: Relaxation, discount: float, first_action: int, order: Ints, passes: int, visits: Floats
) -> int:
    """Add to `visits[layer, point, a]` the discounted visits of the best policy. Returns the entries read."""
    n_actions, top, work = mdp.q.shape[2], len(mdp.q) - 1, 0
    mixed, waiting, least = np.empty(n_actions), np.zeros((2, len(order), n_actions)), 1e-3 / len(order)
    waiting[top % 2, ROOT, first_action] = 1.0
    for step in range(passes):
        layer = max(top - step, 0)
        now, source = waiting[layer % 2], max(layer - 1, 0)
        later = mdp.q[source]
        for point in order:
            for action in range(n_actions):
                flow = now[point, action]
                if flow < least:
                    continue
                visits[layer, point, action] += flow
                now[point, action] = 0
                planned = mdp.edges[point, action, 0] < mdp.edges[point, action, 1]
                slot, side = (action, source % 2) if planned else (n_actions, layer % 2)
                for edge in range(mdp.edges[point, slot, 0], mdp.edges[point, slot, 1]):
                    best = action
                    if planned:
                        best = _mix(mdp, later, edge, mixed)
                    for entry in range(mdp.entries[edge, 0], mdp.entries[edge, 1]):
                        waiting[side, mdp.part[entry], best] += (
                            flow * mdp.weight[entry] * (discount if planned else 1)
                        )
                    work += mdp.entries[edge, 1] - mdp.entries[edge, 0] + 3
    return work


@kernel
def successors(
    model: Model,
    points: Rows,
    point: Ints,
    action: Ints,
    branches: Branches,
    reward: Floats,
    count: Ints,
    out: Rows,
) -> None:
    """Write the edges of each `point` and `action` as mixtures of corners, with their `count` and `reward`."""
    edge, end = 0, 0
    for at in range(len(point)):
        reward[at], count[at] = branch(model, points, point[at], action[at], 0.0, branches), 0
        for seen in range(len(branches.size)):
            for entry in range(branches.size[seen]):
                out.index[end], out.weight[end] = branches.state[seen, entry], branches.mass[seen, entry]
                end += 1
            if branches.size[seen]:
                edge, count[at] = edge + 1, count[at] + 1
                out.start[edge] = end


@kernel
def blend(points: Rows, mixtures: Rows, n_states: int, out: Rows, total: Floats, blur: Floats) -> None:
    """Write the belief that each mixture stands for, its `total` weight, and the variance of its parts."""
    mass, end = np.zeros(n_states), 0
    for at in range(len(total)):
        total[at] = blur[at] = 0
        for entry in range(mixtures.start[at], mixtures.start[at + 1]):
            total[at] += mixtures.weight[entry]
        for entry in range(mixtures.start[at], mixtures.start[at + 1]):
            point, weight = mixtures.index[entry], mixtures.weight[entry] / total[at]
            for own in range(points.start[point], points.start[point + 1]):
                state, share = points.index[own], weight * points.weight[own]
                if mass[state] == 0 and share > 0:
                    out.index[end], end = state, end + 1
                mass[state] += share
                blur[at] += share * points.weight[own]
        for entry in range(out.start[at], end):
            out.weight[entry], mass[out.index[entry]] = mass[out.index[entry]], 0
            blur[at] -= out.weight[entry] ** 2
        out.start[at + 1] = end


@kernel
def update_gains(mdp: Relaxation, points: Rows, which: Ints, corner: Floats, gain: Floats) -> None:
    """Set `gain[layer, point]` to how far each point's value lies below the values `corner[layer, s]`."""
    for layer in range(len(gain)):
        for point in which:
            value, flat = -np.inf, 0.0
            for action in range(mdp.q.shape[2]):
                value = max(value, mdp.q[layer, point, action])
            for entry in range(points.start[point], points.start[point + 1]):
                flat += points.weight[entry] * corner[layer, points.index[entry]]
            gain[layer, point] = flat - value
