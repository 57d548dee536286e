"""Solving on ever finer grids. The gap falls with the square of the resolution, which tells how fine to go."""

import math
from functools import partial

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.planning.pomdp.blocks import BlockTables
from bayesmdp.planning.pomdp.budget import Budget, Stop
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.lattice import Plan, bound_draws, lattice, lattice_size
from bayesmdp.planning.pomdp.work import SECOND, grain

# Draws share these, so that many can be solved in one call.
_RESOLUTIONS = np.unique(np.rint(2 ** np.arange(0, 22, 0.125)).astype(int))
_FIRST_POINTS = 36
_MOST_GROWTH = 12
# A kernel cannot be interrupted.
_LONGEST_PASS = 3 * SECOND


class Grids:
    """The bounds on each draw. `budget` holds for each.

    With `layers` of 0 only the upper bounds are refined, and with 1 both. A single draw can keep its whole plan,
    with a layer for each step of its horizon.
    """

    def __init__(self, tables: BlockTables, budget: Budget, layers: int) -> None:
        self.tables, self.budget = tables, budget
        n_draws, n_moves, n_observations, self._width, _ = tables.joint.shape
        n_blocks, n_actions = tables.move.shape
        self.lower, self.upper = np.full(n_draws, -np.inf), np.full(n_draws, np.inf)
        self._layers = layers
        self._first_gap = (
            0.1 * np.minimum(np.ptp(tables.reward, axis=(1, 2, 3)), budget.span) * budget.reach**0.5
        )
        self._spent = np.zeros(n_draws)

        self._points = np.array([float(lattice_size(self._width, r)) for r in _RESOLUTIONS.tolist()])
        edges, nodes = (n_moves - n_actions) * n_observations * self._points, (n_blocks - 1) * self._points
        per_edge, per_node = (4 + 6 * self._width, 4 + 2 * n_actions) if layers else (4, n_actions)
        self._work_per_step = 1.5 * self._width * (per_edge * edges + 2 * per_node * nodes)
        # Tidying the kept plan's nodes takes far longer than a step, and makes copies of them.
        entries = (n_draws == 1) * layers * nodes * (n_observations + 1)
        self._work_besides = 100 * self._width * edges + 1000 * entries
        self._fits = 30 * self._width * (edges + nodes) + 60 * entries <= budget.memory

    def refine(self) -> Stop:
        """Tighten the bounds until they meet or a limit is reached, and say which."""
        first = np.count_nonzero((self._points <= _FIRST_POINTS) & self._fits) - 1
        level = np.full(len(self.lower), max(first, 0))
        stop: Stop = "tol"
        while (level >= 0).any():
            now = level[level >= 0].min()
            draws = np.flatnonzero(level == now)
            try:
                steps = self._solve(draws, now)
            except KeyboardInterrupt:
                if len(level) > 1 or np.isinf(self.upper[0]):
                    raise
                return "interrupt"
            level[draws], stop = self._next_level(draws, now, steps)
        return "tol" if self.budget.met(self.lower, self.upper).all() else stop

    def _work_left(self, draws: Ints) -> Floats:
        in_time = 0.5 * SECOND * self.budget.seconds_left / len(draws)
        return np.minimum(self.budget.work - self._spent[draws], min(in_time, _LONGEST_PASS))

    def _solve(self, draws: Ints, level: int) -> Floats:
        """One pass, which returns the steps that each draw took."""
        budget, each = self.budget, self._work_per_step[level]
        grid, out = lattice(self._width, int(_RESOLUTIONS[level])), np.empty((len(self.lower), 4))
        horizon = float(budget.horizon or math.inf)
        most_steps = int(min(horizon, max(2 * self._work_left(draws).max() / each, 100)))
        # A finer grid will be needed anyway while the gap is far above the tolerance.
        gap = np.minimum(self.upper - self.lower, self._first_gap)
        accuracy = 0.15 * np.maximum(budget.tol, gap / _MOST_GROWTH**2)
        new_plan = partial(Plan.empty, self.tables, len(grid.points), self._layers)

        def solve(start: int, stop: int) -> Plan:
            plan = new_plan()
            bound_draws(self.tables, draws[start:stop], grid, horizon, accuracy, most_steps, plan, out)
            return plan

        plan = in_threads(solve, len(draws), grain=grain(each * budget.reach))[0]
        lower, upper, steps, planned = out[draws].T
        if lower[0] >= self.lower[0]:
            self._best = plan, int(planned[0]), float(lower[0])
        self.lower[draws] = np.maximum(self.lower[draws], lower)
        self.upper[draws] = np.minimum(self.upper[draws], upper)
        self._spent[draws] += steps * each
        return steps

    def _next_level(self, draws: Ints, now: int, steps: Floats) -> tuple[Ints, Stop]:
        """The level for each draw, or -1 if it is done; and the limit that would stop it."""
        tol, gap = self.budget.tol, self.upper[draws] - self.lower[draws]
        growth = np.sqrt(np.clip(gap / (0.65 * tol + 1e-100), 0, _MOST_GROWTH**2))
        wanted = np.searchsorted(_RESOLUTIONS, _RESOLUTIONS[now] * growth)
        work = steps[:, None] * self._work_per_step + self._work_besides
        affordable = np.count_nonzero(work <= self._work_left(draws)[:, None], axis=1) - 1
        fitting = np.count_nonzero(self._fits) - 1
        level = np.minimum(wanted, np.minimum(affordable, fitting))
        worthwhile = self._points[np.maximum(level, 0)] > 1.1 * self._points[now]
        worthwhile &= ~self.budget.met(self.lower[draws], self.upper[draws])
        stop: Stop = "work_limit"
        if fitting < affordable.min():
            stop = "memory_limit"
        elif self.budget.seconds_left * SECOND < 2 * _LONGEST_PASS and self.budget.work == math.inf:
            stop = "time_limit"
        return np.where(worthwhile, level, -1), stop

    def graph(self) -> PolicyGraph:
        """The kept plan."""
        plan, planned, value = self._best
        n_nodes, move = plan.action.shape[1], self.tables.move
        block, point = np.divmod(np.arange(-1, n_nodes - 1), (n_nodes - 1) // (len(move) - 1))
        point[0], layer = 0, np.minimum(np.arange(self._layers), planned - 1)[:, None]
        action = plan.action[layer[:, 0]]
        taken = move[block + 1, action]
        successor = plan.successor[layer, plan.first_slot[taken] + point].astype(np.int64)
        successor += n_nodes * np.maximum(np.arange(self._layers) - 1, 0)[:, None, None]
        successor[self.tables.target[taken] < 0] = -1
        nodes = np.dstack([successor, action]).reshape(self._layers * n_nodes, -1)
        layers = None if self.budget.horizon is None else n_nodes * np.arange(self._layers + 1)
        return PolicyGraph(
            nodes, len(nodes) - n_nodes, value, np.flatnonzero(np.arange(len(nodes)) % n_nodes), layers
        )
