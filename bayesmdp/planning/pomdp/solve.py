"""`solve` for a POMDP."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.errors import InputError
from bayesmdp.planning.pomdp.blocks import block_tables
from bayesmdp.planning.pomdp.budget import Budget, Stop
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.grid import Grids
from bayesmdp.planning.pomdp.model import search_model, spans, starts_of
from bayesmdp.planning.pomdp.plain_form import PlainForm
from bayesmdp.planning.pomdp.qmdp import qmdp
from bayesmdp.planning.pomdp.solution import POMDPSolution
from bayesmdp.planning.pomdp.work import SECOND
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.problems import POMDP

METHODS = ("auto", "search", "exact", "qmdp")
# With more states than this, a policy keeps the vectors that the solver knew, since finding them again is slow.
_MANY_STATES = 200


def solve_pomdp(pomdp: POMDP, *, method: str = "auto", **options: Any) -> POMDPSolution:
    """A policy and bounds on the optimum. A `ConvergenceWarning` says when they stay more than `tol` apart.

    Args:
        pomdp: The problem.
        method: "auto" takes a grid where beliefs span two states, and else the point-based "search". "exact"
            solves a small problem for every belief, by default a thousand times as closely. "qmdp" is a quick baseline.
        options: `horizon`; `terminal_value`; `tol`, the gap to reach; `time_limit` in seconds, which lifts the
            limit on work; `effort`, which multiplies that limit of some five seconds; `memory_limit` in bytes,
            by default 2e9; and `seed`.
    """
    if method not in METHODS:
        raise InputError(f"For a POMDP, method must be one of {', '.join(METHODS)}, not {method!r}.")
    budget = Budget.of(pomdp, 5 * SECOND, 1e-6 if method == "exact" else 1e-3, **options)
    if method in ("exact", "qmdp"):
        pomdp.check_plain(f'method="{method}"')
    if method in ("exact", "qmdp") and budget.total:
        raise InputError(f'method="{method}" needs a horizon or a discount below 1.')
    if method == "qmdp" and pomdp.is_restricted:
        raise InputError('method="qmdp" needs every action to be available. Leave out the method.')
    with budget.clock.discounting_compilation():
        if method == "qmdp":
            return solution_of(*qmdp(pomdp, budget), "method", budget)
        solution = (
            _exactly(pomdp, budget) if method == "exact" else plan(pomdp, budget, grid=method == "auto")
        )
    solution.warn_if_short()
    return solution


def plan(pomdp: POMDP, budget: Budget, *, grid: bool = True, **guidance: float) -> POMDPSolution:
    """Solve on a `grid` where that suits, and else by `search`, which describes the `guidance`."""
    form = PlainForm.of(pomdp, budget)
    graph, upper, stop, solved = bounded(form, budget, grid=grid, **guidance)
    return _solution(
        graph.as_policy(pomdp, solved if form.problem is pomdp else None), graph, upper, stop, form, budget
    )


def bounded(
    form: PlainForm, budget: Budget, *, grid: bool, **guidance: Any
) -> tuple[PolicyGraph, float, Stop, Any]:
    """The best graph, an upper bound, why the work stopped, and the sparse vectors of a large plan."""
    model, states = search_model(form.problem)
    if grid and model.widest <= 2 and not budget.total and form.step is None:
        grids = Grids(block_tables(form.problem, model, states), budget, budget.horizon or 1)
        stop = grids.refine()
        return grids.graph(), float(grids.upper[0]), stop, None
    from bayesmdp.planning.pomdp.search import search

    graph, upper, stop = search(form, model, states, budget, **guidance)
    if graph.vectors is None or len(states) <= _MANY_STATES or budget.total:
        return graph, upper, stop, None
    block, values = graph.vectors
    first, last = model.block_start[block], model.block_start[block + 1]
    solved = sp.csr_array(
        (values, np.append(form.problem.n_states, states)[spans(first, last)], starts_of(last - first))
    )
    return graph, upper, stop, solved


def _exactly(pomdp: POMDP, budget: Budget) -> POMDPSolution:
    from bayesmdp.planning.pomdp.exact import exact

    form = PlainForm.of(pomdp, budget)
    graph, upper = exact(form.problem, budget)
    return _solution(graph.as_policy(pomdp), graph, upper, "method", form, budget)


def _solution(
    policy: AlphaPolicy, graph: PolicyGraph, upper: float, stop: Stop, form: PlainForm, budget: Budget
) -> POMDPSolution:
    lower, upper = graph.value + form.offset - form.rounding, upper + form.offset + form.rounding
    return solution_of(policy, lower, upper, stop, budget)


def solution_of(policy: AlphaPolicy, lower: float, upper: float, stop: Stop, budget: Budget) -> POMDPSolution:
    """`stop` is the reason to give if the bounds have not met."""
    return POMDPSolution(
        policy=policy,
        lower=lower,
        upper=max(upper, lower),  # Where they meet, rounding can cross them.
        tol=budget.promised,
        stopped=budget.outcome(upper - lower, stop),
        horizon=budget.horizon,
    )
