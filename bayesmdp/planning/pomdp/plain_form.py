"""Any POMDP as one that the solvers take: no stages, no durations, every action available, and rewards near zero."""

from typing import Any, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.problems.ensemble import each_stage
from bayesmdp.problems.expansions import Expansion, unrolled
from bayesmdp.problems.restating import restated

# Rewards that lie further from zero than this many times their range would lose their differences to rounding.
_FAR = 100
_ROUNDING = 4 * np.finfo(float).eps


class PlainForm(NamedTuple):
    """A problem whose policy graphs are those of the original.

    Attributes:
        step: `[s]`, where stages were unrolled to a horizon.
        offset: What every policy earns more in the original.
        rounding: The most by which that may be off.
    """

    problem: Any
    step: Ints | None = None
    offset: float = 0.0
    rounding: float = 0.0

    @classmethod
    def of(cls, pomdp: Any, budget: Budget) -> PlainForm:
        level, step = np.mean(pomdp.reward_range), None
        if budget.total or pomdp.has_durations or abs(level) <= _FAR * np.ptp(pomdp.reward_range):
            level = 0.0
        else:
            pomdp = each_stage(
                pomdp, lambda stage: stage.paying((stage.expected_reward - level) * stage.available)
            )
        if pomdp.has_stages and not pomdp.has_durations and len(set(map(id, pomdp.stages))) == 1:
            pomdp = pomdp.at(0)
        plain = (Expansion.in_steps if budget.horizon else Expansion.endless)(pomdp).problem
        if plain.has_stages:
            stages = [plain.at(step) for step in range(budget.horizon or 0)]
            step = np.arange(len(stages) + 1).repeat(plain.n_states)
            plain = unrolled((*stages, _over(stages[-1])), len(stages))
        if plain.is_restricted:
            plain = _penalised(plain, budget.reach * (budget.span + 2 * np.abs(plain.reward_range).max()))
            step = None if step is None else np.append(step, step[-1])
        steps = (
            np.sum(pomdp.discount ** np.arange(budget.horizon)) if budget.horizon and level else budget.reach
        )
        return cls(plain, step, float(level * steps), float(_ROUNDING * abs(level) * steps))


def is_plain(problem: Any) -> bool:
    """Whether `PlainForm` would leave it as it is."""
    is_near_zero = abs(np.mean(problem.reward_range)) <= _FAR * np.ptp(problem.reward_range)
    return bool(is_near_zero) and not (problem.is_timed or problem.is_restricted)


def _over(stage: Any) -> Any:
    """A stage in which nothing more happens."""
    states = np.arange(stage.n_states)
    return restated(stage, states, lambda s, a, to: to, np.zeros(len(states), bool), states)


def _penalised(pomdp: Any, penalty: float) -> Any:
    """An action that is not available ends the trip, and costs more than any trip can earn."""
    size = pomdp.n_states
    acts, origin = np.vstack([pomdp.available, np.zeros(pomdp.n_actions, bool)]), np.arange(size + 1) % size
    goes_on = np.arange(size + 1) < size
    plain = restated(pomdp.paying(), origin, lambda s, a, to: to, acts, np.full(size + 1, size), goes_on)
    return plain.paying(plain.reward - penalty * (~acts & goes_on[:, None]))
