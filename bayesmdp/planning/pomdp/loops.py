"""Evaluating a policy graph with loops. Each node's values for the states of its block lie end to end."""

from functools import partial
from itertools import count

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.native.kernels import kernel
from bayesmdp.planning.pomdp import work
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.model import Model, as_matrix, starts_of
from bayesmdp.policies.graphs import MOST_SOLVED, PATIENT, solved_values

_SWEEPS_BETWEEN_CHECKS = 8
_MOST_WORK_TO_SOLVE, _LEAST_WORK = 2e6, 0.05 * work.SECOND


def closed_graph_values(
    model: Model, nodes: Ints, block: Ints, guess: Floats, accuracy: float, budget: Budget, meter: work.Meter
) -> Floats:
    """Lower bounds within about `accuracy` of the values, from any `guess`."""
    sizes = np.diff(model.block_start)
    after = model.next_block[block, nodes[:, -1]]
    each = (2 * sizes[after][after >= 0] + 60).sum() + len(guess) * (
        15 + 8 * len(model.moves.index) / model.reward.size
    )
    values, following, first = guess, np.empty_like(guess), starts_of(sizes[block])
    tail = model.discount / (1 - model.discount)
    if model.discount > PATIENT and len(guess) <= MOST_SOLVED and each <= _MOST_WORK_TO_SOLVE:
        arrays = as_matrix(model.moves, len(model.block)), model.likelihood, model.reward, model.discount
        values = solved_values(*arrays, nodes[:, -1], nodes[:, :-1], *model.block_start[[block, block + 1]])
        _follow(model, nodes, block, first, values, following, 0, len(nodes))
        meter.add(work.SOLVED_SWEEP, each)
        return following + (following - values).min() * tail
    # The limit on work plays no part, so that more effort only goes further along the same way.
    end = meter.total + min(max(meter.total, _LEAST_WORK), 20 * budget.reach * (each + work.CALL))
    for sweep in count(1):
        step = partial(_follow, model, nodes, block, first, values, following)
        in_threads(step, len(nodes), grain=work.grain(each / len(nodes)))
        meter.add(work.KERNEL, each)
        values, following = following, values
        if sweep % _SWEEPS_BETWEEN_CHECKS == 0:
            change = values - following
            if np.ptp(change) * tail <= accuracy or meter.total > end or budget.expired:
                break
    return values + change.min() * tail


@kernel
def _follow(
    model: Model, nodes: Ints, block: Ints, first: Ints, values: Floats, out: Floats, start: int, stop: int
) -> None:
    """Set `out` to the value of each node's action followed by its successors' `values`."""
    moves, later = model.moves, np.zeros(len(model.block))
    for node in range(start, stop):
        own, action = block[node], nodes[node, -1]
        for adding in range(2):
            previous = -1
            for seen in range(nodes.shape[1] - 1):
                after = model.next_block[own, action, seen]
                if after >= 0 and (adding or after != previous):
                    low, high = np.uint64(model.block_start[after]), np.uint64(model.block_start[after + 1])
                    if adding:
                        source = np.uint64(first[nodes[node, seen]])
                        for at in range(high - low):
                            later[low + at] += model.likelihood[action, seen, low + at] * values[source + at]
                    else:
                        for state in range(low, high):
                            later[state] = 0
                    previous = after
        target, offset = np.uint64(first[node]), np.uint64(action * len(later))
        for state in range(np.uint64(model.block_start[own]), np.uint64(model.block_start[own + 1])):
            total, row = 0.0, offset + state
            for move in range(np.uint64(moves.start[row]), np.uint64(moves.start[row + np.uint64(1)])):
                total += moves.weight[move] * later[moves.index[move]]
            out[target] = model.reward[action, state] + model.discount * total
            target += np.uint64(1)
