"""The one table with the best mean return over an ensemble of MDPs, by branch and bound.

The problem is NP-hard. Small ones are solved exactly, and larger ones get a local optimum and a bound.
"""

import heapq
import math
import time
from itertools import count
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.core.errors import InputError
from bayesmdp.planning.posterior.mdp_tables import Stationary
from bayesmdp.policies.table import TablePolicy

_USUAL_WORK = 5 * 10**8
# With no more tables than this, the search is given much longer, since it is likely to end.
_FEW_TABLES = 5000
_MOST_LOCAL_STEPS = 20


class FixedTable(NamedTuple):
    """`policy` earns `lower` on average over the draws, and no table earns more than `upper`."""

    policy: TablePolicy
    lower: float
    upper: float


def best_table(tables: Stationary, first: Ints, tol: float, deadline: float) -> FixedTable:
    """Search from the table `first`. A finite `deadline` replaces the usual limit on work."""
    available = np.array([tables.ensemble.at(step).available for step in range(tables.steps)])
    are_few = np.log(available.sum(axis=2)).sum() <= math.log(_FEW_TABLES)
    most_nodes = (
        math.inf if deadline < math.inf else max(1, _USUAL_WORK * (40 if are_few else 1) // tables.cost)
    )
    lower, best = _improved_locally(tables, first, tables.value(first), deadline)
    # Each node is its parent's bound, its place in the queue, and the decisions (t, s, a) that it has fixed.
    queue: list[tuple[float, int, tuple[tuple[int, int, int], ...]]] = [(-math.inf, 0, ())]
    closed, places, nodes = lower, count(1), 0
    while queue and -queue[0][0] > lower + tol:
        if nodes >= most_nodes or (nodes and time.perf_counter() > deadline):
            break
        nodes, fixed, allowed = nodes + 1, heapq.heappop(queue)[2], available.copy()
        for step, state, action in fixed:
            allowed[step, state] = np.arange(allowed.shape[2]) == action
        if (relaxed := tables.relaxed(allowed)) is None or relaxed.upper <= lower:
            continue
        if (value := tables.value(relaxed.table)) > lower:
            lower, best = _improved_locally(tables, relaxed.table, value, deadline)
        is_open = allowed.sum(axis=2) > 1
        if relaxed.upper <= lower + tol or not is_open.any():
            closed = max(closed, relaxed.upper)
            continue
        # These losses add up to the gap between the bound and the table, so the largest is settled first.
        loss = np.where(is_open, (tables.visits(relaxed.table) * relaxed.regret).sum(axis=1), -1)
        step, state = divmod(int(loss.argmax()), loss.shape[1])
        for action in np.flatnonzero(allowed[step, state]).tolist():
            heapq.heappush(queue, (-relaxed.upper, next(places), (*fixed, (step, state, action))))
    if lower == -math.inf:
        raise InputError(
            "No table was found that has a finite value in every draw. Give a discount or a horizon."
        )
    return FixedTable(tables.policy(best), lower, float(max(lower, closed, -queue[0][0] if queue else lower)))


def _improved_locally(tables: Stationary, table: Ints, value: float, deadline: float) -> tuple[float, Ints]:
    """Move to a better neighbour for as long as there is one."""
    for _ in range(_MOST_LOCAL_STEPS):
        if value == -math.inf or time.perf_counter() > deadline:
            break
        scored = ((tables.value(other), other) for other in tables.neighbours(table))
        if (better := next((pair for pair in scored if pair[0] > value), None)) is None:
            break
        value, table = better
    return value, table
