"""Writing a belief as the mixture of stored beliefs that gives it the lowest upper bound.

That is a packing programme: take as much as fits of beliefs that gain over the corners, and leave the rest on
the corners. It is solved by the simplex method on a few candidates at a time, which a scan of the block picks.
"""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import inline_kernel, inner_kernel, kernel
from bayesmdp.planning.pomdp.columns import BlockColumns
from bayesmdp.planning.pomdp.model import SparseRows

MOST_PARTS = 48
_CANDIDATES = 16
_SCANS = 3
_ROUNDING = 1e-13


class Shelf(NamedTuple):
    """The stored beliefs other than corners, laid out to be scanned.

    Attributes:
        mass: By state and slot, in single precision.
        point: `[k, slot]`, the belief's number.
        count: `[k]`, the slots that block `k` uses.
    """

    mass: BlockColumns
    point: Ints
    count: Ints  # type: ignore[assignment]


@inner_kernel
def _scan(
    shelf: Shelf, block: int, state: Ints, mass: Floats, price: Floats, gain: Floats, sums: Floats, out: Ints
) -> int:
    """Put in `out` the points that would gain most if they took all the room they can, and count them."""
    count, cost, crowding, inside = shelf.count[block], sums[0], sums[1], sums[2]
    for slot in range(count):
        cost[slot] = crowding[slot] = inside[slot] = 0
    for at in range(len(state)):
        row, paid, scarcity = (
            shelf.mass.entries[0, shelf.mass.first[state[at]] :],
            np.float32(price[at]),
            np.float32(min(1 / mass[at], 1e30)),
        )
        for slot in range(count):
            cost[slot] += paid * row[slot]
            inside[slot] += row[slot]
            share = scarcity * row[slot]
            crowding[slot] = share if share > crowding[slot] else crowding[slot]
    scores, found, bar = np.empty(len(out)), 0, 0.0
    for slot in range(count):
        point = shelf.point[block, slot]
        profit = gain[point] * (1 - 2e-7) - cost[slot]
        if (inside[slot] > 1 - 1e-5) & (profit > bar * crowding[slot]):
            score, at = profit / crowding[slot], min(found, len(out) - 1)
            while at and scores[at - 1] < score:
                scores[at], out[at], at = scores[at - 1], out[at - 1], at - 1
            scores[at], out[at], found = score, point, min(found + 1, len(out))
            bar = scores[-1] if found == len(out) else 0.0
    return found


@inner_kernel
def simplex(table: Floats, n_rows: int, n_columns: int, amount: Floats, price: Floats) -> int:
    """Maximise the sum of `amount[j] * table[j, n_rows]` while each row's sum of `amount * table` is at most 1.

    Fills in `amount` and the rows' `price`, spoils `table`, and returns the number of pivots.
    """
    room, outside, inside = table[n_columns], np.arange(n_columns), np.arange(n_columns, n_columns + n_rows)
    least = 0.0
    for column in range(n_columns):
        least = max(least, 1e-14 * table[column, n_rows])
    for row in range(n_rows + 1):
        room[row] = 1.0
    pivots = 0
    while pivots <= 3 * n_columns:
        entering, leaving, step = 0, -1, np.inf
        for column in range(n_columns):
            entering = column if table[column, n_rows] > table[entering, n_rows] else entering
        pivot = table[entering]
        for row in range(n_rows):
            if pivot[row] > 1e-9 and room[row] < step * pivot[row]:
                leaving, step = row, room[row] / pivot[row]
        if pivot[n_rows] <= least or leaving < 0:
            break
        scale, pivots = 1 / pivot[leaving], pivots + 1
        for column in range(n_columns + 1):
            other = table[column]
            if column != entering and other[leaving] != 0:
                factor = other[leaving] * scale
                for row in range(n_rows + 1):
                    other[row] -= factor * pivot[row]
                other[leaving] = factor
        for row in range(n_rows + 1):
            pivot[row] *= -scale
        pivot[leaving] = scale
        outside[entering], inside[leaving] = inside[leaving], outside[entering]
    amount.fill(0)
    for row in range(n_rows):
        price[row] = 0
        if inside[row] < n_columns:
            amount[inside[row]] = max(room[row], 0)
    for column in range(n_columns):
        if outside[column] >= n_columns:
            price[outside[column] - n_columns] = max(-table[column, n_rows], 0)
    return pivots


@inline_kernel
def _fill_column(
    points: SparseRows, point: int, place: Ints, mass: Floats, gain: float, column: Floats
) -> float:
    """Write a point in units of the target, scaled so that 1 just fits. Returns that scale, or 0 if none fits."""
    crowding = 0.0
    for row in range(len(mass)):
        column[row] = 0
    for entry in range(points.start[point], points.start[point + 1]):
        row = place[points.index[entry]]
        if row < 0:
            return 0.0
        column[row] = points.weight[entry] / mass[row]
        crowding = max(crowding, column[row])
    column[len(mass)] = gain
    for row in range(len(mass) + 1):
        column[row] /= crowding
    return 1 / crowding


@inline_kernel
def _write_mixture(
    points: SparseRows,
    parts: Ints,
    amount: Floats,
    place: Ints,
    state: Ints,
    mass: Floats,
    total: float,
    out: SparseRows,
    end: int,
) -> int:
    """Append the parts, and the corners that make up the rest. Sound however inexact the simplex was."""
    used, shrink = np.zeros(len(mass)), 1.0
    for at in range(len(parts)):
        for entry in range(points.start[parts[at]], points.start[parts[at] + 1]):
            used[place[points.index[entry]]] += amount[at] * points.weight[entry]
    for row in range(len(mass)):
        shrink = mass[row] / used[row] if shrink * used[row] > mass[row] else shrink
    for at in range(len(parts)):
        out.index[end], out.weight[end], end = parts[at], amount[at] * shrink * total, end + 1
    for row in range(len(mass)):
        rest = mass[row] - shrink * used[row]
        if rest > _ROUNDING * mass[row]:
            out.index[end], out.weight[end], end = state[row], rest * total, end + 1
    return end


@kernel
def lowest_mixtures(
    points: SparseRows,
    shelf: Shelf,
    block: Ints,
    gain: Floats,
    layer: Ints,
    targets: SparseRows,
    total: Floats,
    before: SparseRows,
    out: SparseRows,
    start: int,
) -> int:
    """Write to `out` a mixture of points for each of `targets` from `start` on, scaled to its `total`.

    `before` holds their present mixtures, and `gain[layer, point]` how far a point lies below the corners.
    Points are numbered after the corners, which have their states' numbers. Returns the work done.
    """
    place, sums = np.full(len(block), -1), np.empty((3, shelf.point.shape[1]), np.float32)
    parts, scale, amount = np.empty(MOST_PARTS, np.int64), np.empty(MOST_PARTS), np.empty(MOST_PARTS)
    work = 0
    for at in range(start, start + len(out.start) - 1):
        first, last, gains = targets.start[at], targets.start[at + 1], gain[layer[at]]
        state, mass, size = targets.index[first:last], targets.weight[first:last], last - first
        table, price, count = np.empty((MOST_PARTS + 1, size + 1)), np.zeros(size), 0
        for row in range(size):
            place[state[row]] = row
        for entry in range(before.start[at], before.start[at + 1]):
            if before.index[entry] >= len(block) and count < MOST_PARTS:
                parts[count], count = before.index[entry], count + 1
        for scan in range(_SCANS):
            found, own = 0, block[state[0]]
            if (scan or not count) and count < MOST_PARTS:
                found = _scan(shelf, own, state, mass, price, gains, sums, parts[count : count + _CANDIDATES])
                work += (2 * size + 10) * (shelf.count[own] + 40)
            if not found and (scan or not count):
                break
            columns = np.int64(0)
            for part in range(count + found):
                parts[columns] = parts[part]
                scale[columns] = _fill_column(
                    points, parts[part], place, mass, gains[parts[part]], table[columns]
                )
                columns += scale[columns] > 0
            work += (
                (size + 20) * columns * (40 + 2 * simplex(table, size, columns, amount, price))
                if columns
                else 0
            )
            count = 0
            for part in range(columns):
                if amount[part] > 0:
                    parts[count], amount[count], count = parts[part], amount[part] * scale[part], count + 1
            for row in range(size):
                price[row] = min(price[row] / mass[row], 1e30)
        end = out.start[at - start]
        out.start[at - start + 1] = _write_mixture(
            points, parts[:count], amount, place, state, mass, total[at], out, end
        )
        for row in range(size):
            place[state[row]] = -1
        work += 3000
    return work
