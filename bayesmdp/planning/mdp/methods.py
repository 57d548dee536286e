"""The textbook methods. Each says which values to back up next, given the latest backup."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.parallel import in_threads
from bayesmdp.planning.mdp.bellman import Bellman, follow
from bayesmdp.policies.table.criteria import thread_grain

# The latest backup, and the span of the changes at which the caller will be content.
type Step = Callable[[Bellman, float], Floats]

POLICY_SWEEPS = 20


def value_iteration(bellman: Bellman, goal: float) -> Floats:
    return bellman.backed_up


def policy_iteration(bellman: Bellman, goal: float) -> Floats:
    from bayesmdp.policies.table.chain import within_precision
    from bayesmdp.policies.table.linear import LinearSystem, identity_minus

    taken = np.arange(bellman.n_states) * bellman.q.shape[1] + bellman.policy
    system = identity_minus(bellman.rows.matrix[taken], bellman.discount)
    with within_precision():
        return LinearSystem(system).solve(bellman.rows.reward[taken])


def modified_policy_iteration(bellman: Bellman, goal: float) -> Floats:
    value, spare = bellman.backed_up.copy(), np.empty(bellman.n_states)
    for _ in range(POLICY_SWEEPS):
        span = follow_policy(bellman, value, spare)
        value, spare = spare, value
        if span < goal / 2:
            break
    return value


def follow_policy(bellman: Bellman, value: Floats, result: Floats) -> float:
    """Fill `result` with one step of the present policy before `value`, and return the span of the changes."""
    rows = bellman.rows
    parts = in_threads(
        lambda *states: follow(rows, 0, bellman.discount, bellman.policy, value, result, *states),
        len(value),
        grain=thread_grain(rows, len(value)) * bellman.q.shape[1],
    )
    return max(high for _, high in parts) - min(low for low, _ in parts)


# Q-value iteration takes the steps of value iteration, but computes and keeps every entry of q.
STEPS: dict[str, Step] = {
    "value_iteration": value_iteration,
    "q_value_iteration": value_iteration,
    "policy_iteration": policy_iteration,
    "modified_policy_iteration": modified_policy_iteration,
}
