"""Solving every POMDP of an ensemble for itself."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.parallel import run_jobs
from bayesmdp.planning.pomdp.blocks import block_tables
from bayesmdp.planning.pomdp.budget import Budget, Clock, Stop
from bayesmdp.planning.pomdp.grid import Grids
from bayesmdp.planning.pomdp.model import Model, search_model
from bayesmdp.planning.pomdp.plain_form import PlainForm, is_plain
from bayesmdp.planning.pomdp.solution import POMDPSolutions
from bayesmdp.planning.pomdp.solve import bounded, plan
from bayesmdp.planning.pomdp.work import SECOND
from bayesmdp.problems import POMDP, Ensemble

_WIDEST_GRID = 6
# With this much work for a draw, a search does better than a grid of three or more states.
_WORTH_A_SEARCH = 0.1 * SECOND
_LEAST_WORK = 0.007 * SECOND
_MOST_DRAWS_IN_A_JOB = 500


def solve_each_pomdp(
    ensemble: Ensemble, *, executor: Executor | None = None, **options: Any
) -> POMDPSolutions:
    """Bounds on each draw's own optimum. `solve_pomdp` lists the options; the draws share the work and the time.

    Stopping short shows in the result, and also warns if you gave a `tol`.
    """
    usual_work = max(1.5 * SECOND, _LEAST_WORK * len(ensemble))
    solutions = bound_each(ensemble, Budget.of(ensemble, usual_work, **options), executor)
    if options.get("tol") is not None:
        solutions.warn_if_short()
    return solutions


def suits_grid(model: Model, budget: Budget) -> bool:
    """Whether to bound draws of this `model`, each within `budget`, on grids rather than by searches."""
    return not budget.total and model.widest <= (2 if budget.affordable >= _WORTH_A_SEARCH else _WIDEST_GRID)


def bound_each(
    ensemble: Ensemble, budget: Budget, executor: Executor | None = None, *, upper_only: bool = False
) -> POMDPSolutions:
    """`upper_only` saves the work on good lower bounds, where that is separate."""
    count, mean = len(ensemble), cast(POMDP, ensemble.mean())
    model = search_model(mean)[0] if is_plain(ensemble) else None
    share = replace(budget, work=budget.work / count, seconds=budget.seconds_left / count, clock=Clock())
    work: Callable[[Ensemble], tuple[Floats, Floats, Stop]] = partial(_by_search, share)
    size = 1
    if model and suits_grid(model, share):
        beliefs = None if upper_only or model.widest <= 2 else _beliefs_of_mean(mean, budget)
        table_bytes = 64 * model.next_block.size * model.widest**2
        work = partial(_on_grids, share, beliefs)
        size = int(np.clip(budget.memory / 4 / table_bytes, 1, _MOST_DRAWS_IN_A_JOB))
    jobs = [ensemble[first : first + size] for first in range(0, count, size)]
    *parts, stops = zip(*run_jobs(work, jobs, executor=executor, label="Solving draws"), strict=True)
    lower, upper = map(np.hstack, parts)
    return POMDPSolutions(
        lower=lower,
        upper=np.maximum(lower, upper),
        weights=ensemble.weights,
        tol=budget.promised,
        stopped=budget.outcome(np.max(upper - lower), next((stop for stop in stops if stop != "tol"), "tol")),
        horizon=budget.horizon,
    )


def _beliefs_of_mean(mean: POMDP, budget: Budget) -> Floats:
    from bayesmdp.planning.pomdp.shared_points import met_beliefs

    with budget.clock.discounting_compilation():
        rough = plan(mean, replace(budget, work=min(budget.affordable / 20, 0.05 * SECOND)), lower_share=1)
    _unless_interrupted(rough.stopped)
    return met_beliefs(rough.policy, budget.seed)


def _on_grids(share: Budget, beliefs: Floats | None, ensemble: Ensemble) -> tuple[Floats, Floats, Stop]:
    budget, lower = (
        replace(share, seconds=share.seconds * len(ensemble), clock=Clock()),
        np.full(len(ensemble), -np.inf),
    )
    with budget.clock.discounting_compilation():
        tables = block_tables(ensemble, *search_model(cast(POMDP, ensemble.mean())))
        if beliefs is not None:
            from bayesmdp.planning.pomdp.shared_points import lower_bounds

            budget = replace(budget, work=budget.work / 2)
            lower = lower_bounds(tables, beliefs, replace(budget, seconds=share.seconds / 2))
        grids = Grids(tables, budget, layers=int(np.isinf(lower).any()))
        grids.lower[:] = lower
        stop = _unless_interrupted(grids.refine())
    return grids.lower, grids.upper, stop


def _by_search(share: Budget, ensemble: Ensemble) -> tuple[Floats, Floats, Stop]:
    form, budget = PlainForm.of(ensemble[0], share), replace(share, clock=Clock())
    with budget.clock.discounting_compilation():
        graph, upper, stop, _ = bounded(form, budget, grid=not is_plain(ensemble))
    lower, upper = graph.value + form.offset - form.rounding, upper + form.offset + form.rounding
    return np.array([lower]), np.array([upper]), _unless_interrupted(stop)


def _unless_interrupted(stop: Stop) -> Stop:
    """Ctrl-C ends the whole run, and not just the draw that caught it."""
    if stop == "interrupt":
        raise KeyboardInterrupt
    return stop
