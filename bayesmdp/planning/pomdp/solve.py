"""`solve` for a POMDP."""

from typing import Any

from bayesmdp.core.errors import InputError
from bayesmdp.planning.pomdp.blocks import block_tables
from bayesmdp.planning.pomdp.budget import SECOND, Budget, Stop
from bayesmdp.planning.pomdp.grid import Grids
from bayesmdp.planning.pomdp.model import search_model
from bayesmdp.planning.pomdp.qmdp import qmdp
from bayesmdp.planning.pomdp.solution import POMDPSolution
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.problems import POMDP

METHODS = ("auto", "search", "exact", "qmdp")
_EXACT_TOL = 1e-6


def solve_pomdp(pomdp: POMDP, *, method: str = "auto", **options: Any) -> POMDPSolution:
    """A policy and bounds on the optimum. A `ConvergenceWarning` says when they stay more than `tol` apart.

    Args:
        pomdp: The problem.
        method: "auto" takes a grid where beliefs span two states, and else the point-based "search". "exact"
            solves a small problem for every belief, by default to 1e-6. "qmdp" is a quick baseline.
        options: `horizon`; `tol`, the gap to reach, by default 0.001; `time_limit` in seconds, which lifts the
            limit on work; `effort`, which multiplies that limit of some five seconds; `memory_limit` in bytes,
            by default 2e9; and `seed`.
    """
    if method not in METHODS:
        raise InputError(f"For a POMDP, method must be one of {', '.join(METHODS)}, not {method!r}.")
    if method == "exact" and options.get("tol") is None:
        options["tol"] = _EXACT_TOL
    budget = Budget.of(pomdp, 5 * SECOND, **options)
    if method in ("exact", "qmdp") and budget.total:
        raise InputError(f'method="{method}" needs a horizon or a discount below 1.')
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
    model, states = search_model(pomdp)
    if grid and model.widest <= 2 and not budget.total:
        grids = Grids(block_tables(pomdp, model, states), budget, budget.horizon or 1)
        stop = grids.refine()
        graph, upper = grids.graph(), float(grids.upper[0])
    else:
        from bayesmdp.planning.pomdp.search import search

        graph, upper, stop = search(pomdp, model, budget, **guidance)
    planned = pomdp.replace(discount=budget.planning_discount) if budget.total else pomdp
    return solution_of(graph.as_policy(planned), graph.value, upper, stop, budget)


def _exactly(pomdp: POMDP, budget: Budget) -> POMDPSolution:
    from bayesmdp.planning.pomdp.exact import exact

    graph, upper = exact(pomdp, budget)
    return solution_of(graph.as_policy(pomdp), graph.value, upper, "method", budget)


def solution_of(policy: AlphaPolicy, lower: float, upper: float, stop: Stop, budget: Budget) -> POMDPSolution:
    """`stop` is the reason to give if the bounds have not met."""
    return POMDPSolution(
        policy=policy,
        lower=lower,
        upper=max(upper, lower),  # Where they meet, rounding can cross them.
        tol=budget.tol,
        stopped="tol" if budget.met(lower, upper) else stop,
        horizon=budget.horizon,
    )
