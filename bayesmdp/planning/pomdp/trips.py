"""Simulated trips, which find the beliefs that are worth backing up.

They are not `scoring.trips`, whose beliefs are dense: these span one block, and follow vectors that have no policy yet.
"""

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.parallel import in_threads
from bayesmdp.native.kernels import inline_kernel, kernel
from bayesmdp.planning.pomdp.backup import Vectors, best_at
from bayesmdp.planning.pomdp.beliefs import Branches, branch
from bayesmdp.planning.pomdp.model import ROOT, Model, SparseRows, empty_rows

# Trips take turns at these chances, in each step, of leaving the present policy for a guess.
_STRAYING = (0.0, 0.1, 0.03, 0.3, 1.0)
_AT_RANDOM = 0.25


def trip_beliefs(
    model: Model,
    vectors: Vectors,
    hopes: Floats,
    trips: int,
    steps: int,
    floor: float,
    rng: np.random.Generator,
) -> SparseRows:
    """The belief before each step of each trip, in row `trip * steps + step`.

    `hopes[layer, s, a]` are optimistic action values, and chances below `floor` times the largest are dropped.
    """
    chances, straying = rng.random((trips, steps, 5)), np.resize(np.roll(_STRAYING, rng.integers(5)), trips)

    def walk(start: int, stop: int) -> SparseRows:
        out = empty_rows((stop - start) * steps, (stop - start) * steps * model.widest)
        _walk(
            model,
            vectors,
            hopes,
            straying[start:stop],
            chances[start:stop],
            floor,
            Branches.empty(model),
            out,
        )
        return out

    return SparseRows.joined(in_threads(walk, trips, grain=1 + 20_000 // (steps * model.widest)))


@inline_kernel
def _draw(weight: Floats, first: int, last: int, chance: float) -> int:
    while first < last - 1 and chance >= weight[first]:
        chance, first = chance - weight[first], first + 1
    return first


@inline_kernel
def _hopeful_action(hopes: Floats, beliefs: SparseRows, first: int, last: int) -> int:
    best, highest = 0, -np.inf
    for action in range(hopes.shape[1]):
        total = 0.0
        for entry in range(first, last):
            total += beliefs.weight[entry] * hopes[beliefs.index[entry], action]
        if total > highest:
            best, highest = action, total
    return best


@kernel
def _walk(
    model: Model,
    vectors: Vectors,
    hopes: Floats,
    straying: Floats,
    chances: Floats,
    floor: float,
    branches: Branches,
    out: SparseRows,
) -> None:
    """A guess is a random action, the hopeful one for the belief, or the hopeful one for a state drawn from it."""
    scores, steps = np.empty(vectors.node.shape[2]), chances.shape[1]
    for trip in range(len(chances)):
        row, state = trip * steps, np.int64(ROOT)
        out.index[out.start[row]], out.weight[out.start[row]] = ROOT, 1.0
        out.start[row + 1] = out.start[row] + 1
        for step in range(steps - 1):
            row, layer, chance = trip * steps + step, max(len(hopes) - 1 - step, 0), chances[trip, step]
            first, last = out.start[row], out.start[row + 1]
            held = _draw(out.weight, first, last, chance[0])
            for entry in range(first, last):
                held = entry if out.index[entry] == state else held
            block = model.block[out.index[held]]
            if chance[1] >= straying[trip] and vectors.count[layer, block]:
                action = vectors.action[layer, block, best_at(model, vectors, layer, out, row, scores)]
            elif chance[2] < _AT_RANDOM:
                action = int(chance[2] / _AT_RANDOM * len(model.reward))
            else:
                by_state = chances[trip, -1, 0] < 0.6
                action = _hopeful_action(
                    hopes[layer], out, held if by_state else first, held + 1 if by_state else last
                )
            pair = action * len(model.block) + out.index[held]
            move = _draw(model.moves.weight, model.moves.start[pair], model.moves.start[pair + 1], chance[3])
            state = np.int64(model.moves.index[move])
            pair = action * len(model.block) + state
            sight = _draw(
                model.sights.weight, model.sights.start[pair], model.sights.start[pair + 1], chance[4]
            )
            seen, least, total, end = model.sights.index[sight], 0.0, 0.0, last
            branch(model, out, row, np.int64(action), 0.0, branches)
            for entry in range(branches.size[seen]):
                least = max(least, floor * branches.mass[seen, entry])
            out.index[last], out.weight[last] = state, 1.0
            for entry in range(branches.size[seen]):
                if branches.mass[seen, entry] >= least:
                    out.index[end], out.weight[end] = branches.state[seen, entry], branches.mass[seen, entry]
                    total, end = total + out.weight[end], end + 1
            for entry in range(last, end):
                out.weight[entry] /= total
            out.start[row + 2] = max(end, last + 1)
