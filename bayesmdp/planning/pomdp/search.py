"""The anytime search: rounds of the lower and the upper bound, until they meet or a limit is reached."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.core.progress import progress
from bayesmdp.planning.pomdp.budget import Budget, OutOfTime, Stop
from bayesmdp.planning.pomdp.endless import EndlessLowerBound
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.lower import FiniteLowerBound, LowerBound
from bayesmdp.planning.pomdp.model import ROOT, Model, as_matrix
from bayesmdp.planning.pomdp.plain_form import PlainForm
from bayesmdp.planning.pomdp.qmdp import seen_state_values
from bayesmdp.planning.pomdp.staged import StagedLowerBound, seen_state_values_by_step
from bayesmdp.planning.pomdp.upper import UpperBound

_LEAST_SHARE = 0.25
# Past this many probabilities times steps, the MDP solver repays being loaded.
_MOST_TO_SWEEP = 2e7


class _Gains:
    """What one bound has gained for its work."""

    def __init__(self) -> None:
        self._work, self._value = [-1.0, 0.0], [-np.inf, -1e300]

    def note(self, work: float, value: float) -> None:
        self._work.append(work)
        self._value.append(value)

    @property
    def rate(self) -> float:
        """The gain for a unit of work, over about the latest half of it."""
        then = bisect_left(self._work, self._work[-1] / 2) - 1
        return (self._value[-1] - self._value[then]) / (self._work[-1] - self._work[then])


def search(
    form: PlainForm,
    model: Model,
    states: Ints,
    budget: Budget,
    lower_share: float = _LEAST_SHARE,
    ceiling: float = np.inf,
) -> tuple[PolicyGraph, float, Stop]:
    """The best policy found, an upper bound on all policies, and why the search stopped.

    The next round goes to the bound that has lately gained faster, as long as each has its share of the work.
    `lower_share` is the least for the lower bound, and `ceiling` an upper bound that is known already.
    `model` and `states` come from `search_model`.
    """
    lower, upper = _first_bounds(form, model, states, budget, ceiling)
    graph = lower.best
    rise, fall = _Gains(), _Gains()
    stop: Stop | None = None
    with progress("Solving") as bar:
        try:
            while not stop:
                gap = min(max(upper.value - lower.best.value, budget.tol), lower.reward_range * budget.reach)
                share = lower.meter.total / (lower.meter.total + upper.meter.total + 1)
                if (
                    not lower.rounds
                    or share <= lower_share
                    or (share < 1 - _LEAST_SHARE and rise.rate > fall.rate)
                ):
                    lower.improve(upper.hints(lower.trips * lower.steps // 2), gap)
                    rise.note(lower.meter.total, lower.best.value)
                else:
                    upper.refine(lower, gap)
                    fall.note(upper.meter.total, -upper.value)
                graph = _to_report(graph, lower, upper.value, budget)
                stop = _reason_to_stop(lower, upper, budget)
                bar.set_postfix_str(f"value from {lower.best.value:.6g} to {upper.value:.6g}", refresh=False)
                bar.update()
        except OutOfTime:
            stop = "time_limit"
        except KeyboardInterrupt:
            stop = "interrupt"
    return _to_report(graph, lower, upper.value, budget), upper.value, stop


def _to_report(before: PolicyGraph, lower: LowerBound, upper: float, budget: Budget) -> PolicyGraph:
    """A tidy graph that is about as good as the best. It never earns less than one that was chosen `before`."""
    gap = upper - lower.best.value
    graph = lower.policy(upper - (budget.tol if gap <= budget.tol else 1.02 * gap))
    return graph if graph.value >= before.value else before


def _first_bounds(
    form: PlainForm, model: Model, states: Ints, budget: Budget, ceiling: float
) -> tuple[LowerBound, UpperBound]:
    if form.step is not None:
        budget, step = replace(budget, horizon=None), np.append(0, form.step[states])
        upper = UpperBound(model, seen_state_values_by_step(model, step), budget, ceiling)
        return StagedLowerBound(model, budget, step), upper
    if budget.total:
        from bayesmdp.planning.pomdp.total import TotalLowerBound, seen_state_totals

        q, steps = seen_state_totals(model)
        return TotalLowerBound(form.problem, model, budget, steps), UpperBound(model, q, budget, ceiling)
    moves, accuracy, guess = as_matrix(model.moves, len(model.block)), 1e-3 * budget.span, None
    if budget.horizon is None and moves.nnz * budget.reach > _MOST_TO_SWEEP:
        from bayesmdp.planning.mdp.attempt import Attempt
        from bayesmdp.planning.mdp.discounted import solve_discounted

        attempt = Attempt(accuracy / 4, 100, budget.seconds_left)
        guess = np.append(
            0, solve_discounted(form.problem.rows, model.discount, "auto", attempt).value.ravel()[states]
        )
        guess[ROOT] = (model.reward[:, ROOT] + model.discount * (moves[:: len(guess)] @ guess)).max()
    q = seen_state_values(moves, model.reward, model.discount, accuracy, budget, guess)
    upper = UpperBound(model, q, budget, ceiling)
    return (EndlessLowerBound if budget.horizon is None else FiniteLowerBound)(model, budget), upper


def _reason_to_stop(lower: LowerBound, upper: UpperBound, budget: Budget) -> Stop | None:
    if budget.met(lower.best.value, upper.value):
        return "tol"
    budget.check()
    # A round grows the arrays, and holds the old and the new for a moment.
    if 3 * (lower.nbytes + upper.nbytes) > budget.memory:
        return "memory_limit"
    return "work_limit" if lower.meter.total + upper.meter.total > budget.work else None
