"""Kernels on the upper bound's own MDP, whose states are the stored beliefs, or points.

After an action and an observation, the true belief is written as a mixture of points: an edge. The agent
commits to its next action, and is then told which of the points holds. It can only gain by that, so this MDP's
values are upper bounds. A point's last edge, after those of its actions, is the mixture of older points that
it was made from.
"""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.native.kernels import inline_kernel, inner_kernel, kernel
from bayesmdp.planning.pomdp.beliefs import Branches, branch
from bayesmdp.planning.pomdp.model import ROOT, Model, SparseRows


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


@inline_kernel
def _mix(mdp: Relaxation, q: Floats, edge: int, mixed: Floats) -> float:
    """Fill `mixed[a]` with the edge's action values, and return the highest."""
    first, last, highest = np.uint64(mdp.entries[edge, 0]), np.uint64(mdp.entries[edge, 1]), -np.inf
    final = len(mixed) - 1
    # Three sums at once share the reading of each entry.
    for action in range(0, len(mixed), 3):
        a, b, c = np.uint64(action), np.uint64(min(action + 1, final)), np.uint64(min(action + 2, final))
        one = two = three = 0.0
        for entry in range(first, last):
            point, weight = mdp.part[entry], mdp.weight[entry]
            one, two, three = (
                one + weight * q[point, a],
                two + weight * q[point, b],
                three + weight * q[point, c],
            )
        mixed[a], mixed[b], mixed[c] = one, two, three
        highest = max(highest, one, two, three)
    return highest


@kernel
def sweep(mdp: Relaxation, discount: float, points: Ints, wanted: Bools) -> tuple[float, int]:
    """Back up the `wanted[i, a]` actions of `points[i]`, in each layer. Returns the largest fall and the work."""
    n_actions, fall, work = mdp.q.shape[2], 0.0, 0
    mixed = np.empty(n_actions)
    for layer in range(min(len(mdp.q) - 1, 1), len(mdp.q)):
        q, later = mdp.q[layer], mdp.q[max(layer - 1, 0)]
        for at in range(len(points)):
            point = points[at]
            for action in range(n_actions):
                first, last, total = mdp.edges[point, action, 0], mdp.edges[point, action, 1], 0.0
                if first < last and wanted[at, action]:
                    for edge in range(first, last):
                        total += _mix(mdp, later, edge, mixed)
                        work += mdp.entries[edge, 1] - mdp.entries[edge, 0] + 3
                    total = mdp.reward[point, action] + discount * total
                    if total < q[point, action]:
                        fall, q[point, action] = max(fall, q[point, action] - total), total
            for edge in range(mdp.edges[point, n_actions, 0], mdp.edges[point, n_actions, 1]):
                _mix(mdp, q, edge, mixed)
                work += mdp.entries[edge, 1] - mdp.entries[edge, 0] + 3
                for action in range(n_actions):
                    q[point, action] = min(q[point, action], mixed[action])
    return fall, work


@inner_kernel
def _share_out(values: Floats, highest: float, slack: float, flow: float) -> None:
    """Replace action `values` by their shares of `flow`, which fall to nothing at `slack` below the highest."""
    total = 0.0
    for action in range(len(values)):
        values[action] = max(1 - (highest - values[action]) / (slack + 1e-300), 0.0) ** 2
        total += values[action]
    for action in range(len(values)):
        values[action] *= flow / total


@kernel
def spread(mdp: Relaxation, discount: float, slack: Floats, least: float, passes: int, visits: Floats) -> int:
    """Add to `visits[layer, point, a]` the discounted visits of a nearly best policy. Returns the entries read.

    It takes every action within `slack[point]` of the best, since each of those will be the best once the others
    have fallen. Flow is passed on only when it exceeds `least`, and a share of what has been passed on before.
    """
    n_points, n_actions, top, work = len(slack), mdp.q.shape[2], len(mdp.q) - 1, 0
    mixed, waiting, highest = np.empty(n_actions), np.zeros((2, n_points, n_actions)), -np.inf
    for action in range(n_actions):
        waiting[top % 2, ROOT, action] = mdp.q[top, ROOT, action]
        highest = max(highest, mdp.q[top, ROOT, action])
    _share_out(waiting[top % 2, ROOT], highest, slack[ROOT], 1.0)
    for step in range(passes):
        layer, before = max(top - step, 0), work
        now, source = waiting[layer % 2], max(layer - 1, 0)
        later, following = mdp.q[source], waiting[source % 2]
        for at in range(n_points):
            point = n_points - 1 - at if top else at
            for action in range(n_actions):
                flow = now[point, action]
                if flow < least + 0.1 * visits[layer, point, action]:
                    continue
                visits[layer, point, action] += flow
                now[point, action] = 0
                first, last = mdp.edges[point, action, 0], mdp.edges[point, action, 1]
                for edge in range(first, last):
                    start, stop, chance = (
                        np.uint64(mdp.entries[edge, 0]),
                        np.uint64(mdp.entries[edge, 1]),
                        0.0,
                    )
                    for entry in range(start, stop):
                        chance += mdp.weight[entry]
                    if chance * flow < 0.1 * least:
                        continue
                    _share_out(mixed, _mix(mdp, later, edge, mixed), chance * slack[point], discount * flow)
                    for after in range(n_actions):
                        if mixed[after] > 0:
                            for entry in range(start, stop):
                                following[mdp.part[entry], after] += mixed[after] * mdp.weight[entry]
                    work += mdp.entries[edge, 1] - mdp.entries[edge, 0] + 6
                if first == last:
                    for edge in range(mdp.edges[point, n_actions, 0], mdp.edges[point, n_actions, 1]):
                        for entry in range(mdp.entries[edge, 0], mdp.entries[edge, 1]):
                            now[mdp.part[entry], action] += flow * mdp.weight[entry]
                        work += 6
        if work == before:
            break
    return work


@kernel
def successors(
    model: Model,
    points: SparseRows,
    point: Ints,
    action: Ints,
    branches: Branches,
    reward: Floats,
    count: Ints,
    out: SparseRows,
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
def blend(
    points: SparseRows, mixtures: SparseRows, n_states: int, out: SparseRows, total: Floats, blur: Floats
) -> None:
    """Write the belief that each mixture stands for, its `total` weight, and the variance of its parts."""
    mass, end = np.zeros(n_states), 0
    for at in range(len(total)):
        chance = 0.0
        for entry in range(mixtures.start[at], mixtures.start[at + 1]):
            chance += mixtures.weight[entry]
        total[at], blur[at] = chance, 0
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
def update_gains(mdp: Relaxation, points: SparseRows, which: Ints, corner: Floats, gain: Floats) -> None:
    """Set `gain[layer, point]` to how far each point's value lies below the values `corner[layer, s]`."""
    for layer in range(len(gain)):
        for point in which:
            value, flat = -np.inf, 0.0
            for action in range(mdp.q.shape[2]):
                value = max(value, mdp.q[layer, point, action])
            for entry in range(points.start[point], points.start[point + 1]):
                flat += points.weight[entry] * corner[layer, points.index[entry]]
            gain[layer, point] = flat - value
