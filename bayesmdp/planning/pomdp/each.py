"""Solving every POMDP of an ensemble for itself."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, cast

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.parallel import run_jobs
from bayesmdp.planning.pomdp.blocks import block_tables
from bayesmdp.planning.pomdp.budget import SECOND, Budget, Clock, Stop
from bayesmdp.planning.pomdp.grid import Grids
from bayesmdp.planning.pomdp.model import search_model
from bayesmdp.planning.pomdp.search import search
from bayesmdp.planning.pomdp.solution import POMDPSolutions
from bayesmdp.problems import POMDP, Ensemble

_WIDEST_GRID = 6
# With this much work for a draw, a search does better than a grid of three or more states.
_WORTH_A_SEARCH = 0.1 * SECOND
_LEAST_WORK = 0.004 * SECOND
_MOST_DRAWS_IN_A_JOB = 500


def solve_each_pomdp(
    ensemble: Ensemble, *, executor: Executor | None = None, **options: Any
) -> POMDPSolutions:
    """Bounds on each draw's own optimum. `solve_pomdp` lists the options; the draws share the work and the time.

    Stopping short shows in the result, and also warns if you gave a `tol`.
    """
    usual_work = max(4 * SECOND, _LEAST_WORK * len(ensemble))
    solutions = bound_each(ensemble, Budget.of(ensemble, usual_work, **options), executor)
    if options.get("tol") is not None:
        solutions.warn_if_short()
    return solutions


def bound_each(ensemble: Ensemble, budget: Budget, executor: Executor | None = None) -> POMDPSolutions:
    count, model = len(ensemble), search_model(cast(POMDP, ensemble.mean()))[0]
    table_bytes = 64 * model.next_block.size * model.widest**2
    size = int(np.clip(budget.memory / 4 / table_bytes, 1, _MOST_DRAWS_IN_A_JOB))
    size = size if model.widest <= _WIDEST_GRID else 1
    share = replace(budget, work=budget.work / count, seconds=budget.seconds_left / count)
    jobs = [(ensemble[first : first + size], share) for first in range(0, count, size)]
    lower, upper, stops = zip(*run_jobs(_bound, jobs, executor=executor, label="Solving draws"), strict=True)
    return POMDPSolutions(
        lower=np.concatenate(lower),
        upper=np.maximum(np.concatenate(lower), np.concatenate(upper)),
        tol=budget.tol,
        stopped=next((stop for stop in stops if stop != "tol"), "tol"),
        horizon=budget.horizon,
    )


def _bound(job: tuple[Ensemble, Budget]) -> tuple[Floats, Floats, Stop]:
    ensemble, share = job
    model, states = search_model(cast(POMDP, ensemble.mean()))
    ample = min(share.work, share.seconds * SECOND) >= _WORTH_A_SEARCH
    if model.widest <= (2 if ample else _WIDEST_GRID):
        budget = replace(share, seconds=share.seconds * len(ensemble), clock=Clock())
        with budget.clock.discounting_compilation():
            grids = Grids(block_tables(ensemble, model, states), budget, keep_plan=False)
            return grids.lower, grids.upper, grids.refine()
    lower, upper = np.empty((2, len(ensemble)))
    worst: Stop = "tol"
    for draw, pomdp in enumerate(ensemble):
        budget = replace(share, clock=Clock())
        with budget.clock.discounting_compilation():
            graph, upper[draw], stop = search(search_model(cast(POMDP, pomdp))[0], budget)
        if stop == "interrupt":
            raise KeyboardInterrupt
        lower[draw], worst = graph.value, worst if stop == "tol" else stop
    return lower, upper, worst
