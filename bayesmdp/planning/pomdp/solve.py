"""`solve` for a POMDP."""

from __future__ import annotations

from typing import Any

from bayesmdp.core.errors import InputError
from bayesmdp.planning.pomdp.blocks import block_tables
from bayesmdp.planning.pomdp.budget import SECOND, Budget, Stop
from bayesmdp.planning.pomdp.graph import Graph
from bayesmdp.planning.pomdp.grid import Grids
from bayesmdp.planning.pomdp.model import search_model
from bayesmdp.planning.pomdp.search import search
from bayesmdp.planning.pomdp.solution import POMDPSolution
from bayesmdp.problems import POMDP

METHODS = ("auto", "search")


def solve_pomdp(pomdp: POMDP, *, method: str = "auto", **options: Any) -> POMDPSolution:
    """A policy and bounds on the optimum. A `ConvergenceWarning` says when they stay more than `tol` apart."""
    if method not in METHODS:
        raise InputError(f"For a POMDP, method must be one of {', '.join(METHODS)}, not {method!r}.")
    budget = Budget.of(pomdp, 5 * SECOND, **options)
    with budget.clock.discounting_compilation():
        solution = plan(pomdp, budget, method)
    solution.warn_if_short()
    return solution


def plan(pomdp: POMDP, budget: Budget, method: str = "auto", **guidance: Any) -> POMDPSolution:
    model, states = search_model(pomdp)
    if method == "auto" and model.widest <= 2:
        grids = Grids(block_tables(pomdp, model, states), budget, keep_plan=True)
        stop = grids.refine()
        return solution_of(pomdp, grids.graph(), float(grids.upper[0]), stop, budget)
    return solution_of(pomdp, *search(model, budget, **guidance), budget)


def solution_of(pomdp: POMDP, graph: Graph, upper: float, stop: Stop, budget: Budget) -> POMDPSolution:
    return POMDPSolution(
        policy=graph.as_policy(pomdp),
        lower=graph.value,
        upper=max(upper, graph.value),  # Where they meet, rounding can cross them.
        tol=budget.tol,
        stopped=stop,
        horizon=budget.horizon,
    )
