"""RockSample (Smith and Simmons 2004): a rover samples the good rocks on a square, and leaves it to the east.

`python -m benchmarks.rock_sample` times the solver to the gap that SARSOP has after 20 seconds. SARSOP's bounds are
from another machine, so the ratios are rough. Building the problem is timed for neither.
"""

import warnings

import numpy as np
import scipy.sparse as sp

import bayesmdp as bm
from benchmarks.timing import print_table, timed

# The usual instances, by the square's side: each rock's column and row.
ROCKS = {
    7: [(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)],
    11: [(0, 3), (0, 7), (1, 8), (2, 4), (3, 3), (3, 8), (4, 3), (5, 8), (6, 1), (9, 3), (9, 9)],
}
HALF_EFFICIENCY_DISTANCE = 20
SARSOP_SECONDS, SARSOP_BOUNDS = 20, {7: (20.92, 24.83), 11: (20.62, 28.47)}


def rock_sample(side, rocks=None):
    """Four moves, a noisy check of each rock, and sampling. A move off the square or a sample of no rock costs 100."""
    rocks = np.array(ROCKS[side] if rocks is None else rocks)
    shape = side, side, 2 ** len(rocks)
    end, n_actions = np.prod(shape), 5 + len(rocks)
    column, row, good = np.unravel_index(np.arange(end), shape)
    after, reward = np.full((end + 1, n_actions), end), np.zeros((end + 1, n_actions))
    looks_good = np.ones((n_actions, end + 1))

    for action, (east, north) in enumerate([(0, 1), (1, 0), (0, -1), (-1, 0)]):
        place = column + east, row + north
        inside = (np.minimum(*place) >= 0) & (np.maximum(*place) < side)
        after[:end, action] = np.where(inside, np.ravel_multi_index((*place, good), shape, "clip"), end)
        reward[:end, action] = np.where(inside, 0, 10 if east > 0 else -100)
    reward[:end, -1] = -100
    for rock, (rock_column, rock_row) in enumerate(rocks):
        distance, is_good = np.hypot(column - rock_column, row - rock_row), good >> rock & 1
        after[:end, 4 + rock] = np.arange(end)
        looks_good[4 + rock, :end] = 0.5 + (is_good - 0.5) * 2 ** (-distance / HALF_EFFICIENCY_DISTANCE)
        here = np.flatnonzero(distance == 0)
        after[here, -1], reward[here, -1] = here - (is_good[here] << rock), 20 * is_good[here] - 10

    transition = sp.csr_array((np.ones(after.size), after.ravel(), np.arange(after.size + 1)))
    initial = np.append((column == 0) & (row == side // 2), 0) / shape[2]
    return bm.POMDP(transition, np.dstack([looks_good, 1 - looks_good]), reward, 0.95, initial)


def race(side):
    problem, (lower, upper) = rock_sample(side), SARSOP_BOUNDS[side]
    seconds, ours = timed(lambda: bm.solve(problem.replace(), tol=upper - lower, time_limit=60), 2, budget=20)
    if not ours.converged or ours.lower > upper or ours.upper < lower:
        raise RuntimeError(f"SARSOP has {lower} to {upper}. {ours}")
    usual_seconds, usual = timed(lambda: bm.solve(problem.replace()), 1)
    return {
        "states": problem.n_states,
        "s to its gap": seconds,
        "ratio": SARSOP_SECONDS / seconds,
        "default s": usual_seconds,
        "default bounds": f"{usual.lower:.2f} to {usual.upper:.2f}",
        "stopped": usual.stopped,
        "SARSOP": f"{lower} to {upper}",
        "first action s": timed(lambda: usual.policy.action(problem.initial), 1)[0],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    print_table("RockSample", [race(side) for side in ROCKS])
