"""The anytime search: rounds of the lower and the upper bound, until they meet or a limit is reached."""

from __future__ import annotations

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.progress import progress
from bayesmdp.planning.pomdp.budget import Budget, OutOfTime, Stop
from bayesmdp.planning.pomdp.endless import EndlessLowerBound
from bayesmdp.planning.pomdp.lower import FiniteLowerBound, Graph, LowerBound
from bayesmdp.planning.pomdp.model import Model, as_matrix
from bayesmdp.planning.pomdp.upper import UpperBound


def seen_state_values(model: Model, horizon: int | None, budget: Budget) -> Floats:
    """`[layer, s, a]`: upper bounds on the action values of an agent that sees the state."""
    moves = as_matrix(model.moves, len(model.block))

    def backed_up(value: Floats) -> Floats:
        return model.reward + model.discount * (moves @ value).reshape(model.reward.shape)

    if horizon is not None:
        q = np.zeros((horizon + 1, *model.reward.T.shape))
        for layer in range(horizon):
            q[layer + 1] = backed_up(q[layer].max(axis=1)).T
        return q
    value = np.zeros(len(model.block))
    for _ in range(2000):
        change = backed_up(value).max(axis=0) - value
        if np.ptp(change) * budget.reach <= 1e-3 * np.ptp(model.reward) or budget.expired:
            break
        value += change
    ceiling = (value + change) + change.max() * model.discount / (1 - model.discount)
    return np.ascontiguousarray(backed_up(ceiling).T[None])


def search(model: Model, budget: Budget, lower_share: float = 0.5, trace=None) -> tuple[Graph, float, Stop]:
    """The best policy found, an upper bound on all policies, and why the search stopped."""
    horizon, tol, rng = budget.horizon, budget.tol, np.random.default_rng(budget.seed)
    upper = UpperBound(model, seen_state_values(model, horizon, budget), budget)
    lower: LowerBound = (
        EndlessLowerBound(model, budget, rng)
        if horizon is None
        else FiniteLowerBound(model, horizon, budget, rng)
    )
    stop: Stop = "tol"
    with progress("Solving") as bar:
        try:
            lower.improve(upper.hints(1), tol)
            while (gap := upper.value - lower.best.value) > tol:
                if trace:
                    trace(lower, upper)
                bar.set_postfix_str(f"value from {lower.best.value:.6g} to {upper.value:.6g}", refresh=False)
                bar.update()
                if lower.work + upper.work > budget.work:
                    stop = "work_limit"
                    break
                if 3 * (lower.nbytes + upper.nbytes) > budget.memory:
                    stop = "memory_limit"
                    break
                if lower.work <= lower_share * (lower.work + upper.work):
                    lower.improve(upper.hints(lower.trips * lower.steps // 2), gap)
                else:
                    upper.refine(lower, gap)
        except OutOfTime:
            stop = "time_limit"
        except KeyboardInterrupt:
            stop = "interrupt"
    if trace:
        trace(lower, upper)
    gap = upper.value - lower.best.value
    return lower.policy(upper.value - (tol if gap <= tol else 1.01 * gap)), upper.value, stop
