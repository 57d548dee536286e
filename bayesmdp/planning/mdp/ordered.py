"""Work in an order that lets value cross a whole chain or grid at once."""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.problems.rows import FlatMDP
from bayesmdp.scoring.table.kernels import eliminate, follow, mean_between


def eliminated(bellman: Bellman, most_work: float) -> Floats | None:
    """The policy's exact value, if that takes no more than `most_work` multiplications.

    States that lie on no cycle follow from their successors, and the others are eliminated. That suits
    deterministic problems, chains, queues and stocks.
    """
    rows, n_states = bellman.rows, bellman.n_states
    order, ends, core = np.arange(n_states), np.zeros(n_states + 1, np.intp), n_states
    if len(rows.columns):
        core = _cycles_first(rows, bellman.policy, order, ends)
        taken, discount = bellman.packing.in_order(bellman.policy, order), 1.0
    elif n_states**3 > 3 * most_work:
        return None
    else:
        taken, discount = bellman.packing.hold(bellman.policy), bellman.discount
    ordered, scratch = np.zeros(n_states), np.empty(core + len(rows.chances) // 8 + 100_000)
    if not eliminate(taken, discount, ordered[:core], scratch, ends, float(most_work)):
        return None
    follow(taken, discount, ordered, ordered, core, n_states)
    value = np.empty(n_states)
    value[order] = ordered
    return value


def follow_downhill(bellman: Bellman, value: Floats, sweeps: int, goal: float) -> bool:
    """Sweep the policy over `value` in place, from the best states to the worst, as a good policy climbs.

    Returns whether all states were still rising together at the end. More sweeps are then of little use.
    """
    # One sort of whole numbers: the height in single precision, and below it the state.
    floor = value.min() - 1e-7 * np.abs(value).max()
    keys = (value - floor).astype(np.float32).view(np.int32).astype(np.int64)
    keys *= -(2**32)
    keys += np.arange(len(value))
    keys.sort()
    order = np.bitwise_and(keys, 2**32 - 1, out=keys)
    taken, ordered = bellman.packing.in_order(bellman.policy, order), value[order]
    for _ in range(sweeps):
        low, high = follow(taken, 1.0, ordered, ordered, 0, len(value))
        if high <= goal:
            break
    value[order] = ordered
    return high > goal and low > high / 10


def improve_both_ways(bellman: Bellman, value: Floats, slack: float) -> tuple[float, int]:
    """Back up `value` and the policy in place, from the last state and then from the first.

    Returns the greatest change on the second way, and how many actions were beaten by more than `slack`.
    """
    arguments = bellman.rows, bellman.discount, 2 * bellman.noise, slack, value, bellman.policy
    (_, changes), (change, more) = (_improve(*arguments, way) for way in (-1, 1))
    return change, changes + more


@bare_kernel
def _improve(
    rows: FlatMDP, discount: float, noise: float, slack: float, value: Floats, policy: Ints, way: int
) -> tuple[float, int]:
    """Each action is repeated for as long as it stays put, so a lazy chain is crossed as fast as any."""
    chances, columns, starts, reward, available = rows
    n_states, n_actions = available.shape
    greatest, changes = 0.0, 0
    for count in range(n_states):
        state = np.uint64(count if way > 0 else n_states - 1 - count)
        old, best, held, choice = value[state], -np.inf, 0.0, np.uint64(0)
        for action in range(np.uint64(n_actions)):
            row, ahead, stay = state * np.uint64(n_actions) + action, 0.0, 0.0
            start, stop = np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])
            if len(columns):
                for entry in range(start, stop):
                    ahead += chances[entry] * value[columns[entry]]
                    if columns[entry] == state:
                        stay = chances[entry]
            else:
                ahead, stay = mean_between(chances, columns, start, stop, value), chances[start + state]
            change = reward[row] + discount * ahead - old if available[state, action] else -np.inf
            if stay > 0 and abs(change) > noise:  # Repeating would blow up mere rounding.
                change /= 1 - discount * stay
            held = change if action == np.uint64(policy[state]) else held
            choice = np.uint64(action) if change > best else choice
            best = max(best, change)
        value[state], policy[state], greatest = old + best, choice, max(greatest, abs(best))
        changes += best > held + slack
    return greatest, changes


@bare_kernel
def _cycles_first(rows: FlatMDP, policy: Ints, order: Ints, entering: Ints) -> int:
    """Fill `order` with the states that a cycle leads to, and then the rest, each after its successors.

    Returns how many the former are. `entering[s]` starts as zeros.
    """
    n_states, n_actions = rows.available.shape
    for state in range(n_states):
        row = state * n_actions + policy[state]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            entering[rows.columns[entry]] += rows.columns[entry] != state
    core = n_states
    for state in range(n_states):
        order[core - 1] = state
        core -= entering[state] == 0
    done = n_states
    while done > core:
        done -= 1
        row = order[done] * n_actions + policy[order[done]]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            entering[rows.columns[entry]] -= 1
            if entering[rows.columns[entry]] == 0:
                core -= 1
                order[core] = rows.columns[entry]
    count = 0
    for state in range(n_states):
        if entering[state] > 0:
            order[count] = state
            count += 1
    return core
