"""The textbook methods. Each takes the latest backup one iteration further."""

from collections.abc import Callable

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.planning.mdp.ordered import eliminated

# The latest backup, and the span of the changes at which the caller will be content.
type Step = Callable[[Bellman, float], None]

POLICY_SWEEPS = 20
# Up to this many multiplications, elimination is done before a general solver has set itself up.
_MOST_TO_ELIMINATE = 2e7


def value_iteration(bellman: Bellman, goal: float) -> None:
    bellman.back_up(bellman.backed_up)


def policy_iteration(bellman: Bellman, goal: float) -> None:
    bellman.back_up(exact_value(bellman))


def modified_policy_iteration(bellman: Bellman, goal: float) -> None:
    value, followed = np.empty(bellman.n_states), bellman.backed_up
    bellman.packing.hold(bellman.policy)
    for _ in range(POLICY_SWEEPS + 1):
        value, followed = followed, value
        if bellman.packing.follow(value, followed) < goal:
            break
    bellman.back_up(value, followed)


def exact_value(bellman: Bellman) -> Floats:
    """`[s]`: the value of the present policy."""
    if (value := eliminated(bellman, _MOST_TO_ELIMINATE)) is not None:
        return value
    from bayesmdp.scoring.table.chain import within_precision
    from bayesmdp.scoring.table.linear import LinearSystem, identity_minus

    taken = np.arange(bellman.n_states) * bellman.q.shape[1] + bellman.policy
    system = identity_minus(bellman.rows.matrix[taken], bellman.discount)
    with within_precision():
        return LinearSystem(system).solve(bellman.rows.reward[taken])


# Q-value iteration takes the steps of value iteration, but computes and keeps every entry of q.
STEPS: dict[str, Step] = {
    "value_iteration": value_iteration,
    "q_value_iteration": value_iteration,
    "policy_iteration": policy_iteration,
    "modified_policy_iteration": modified_policy_iteration,
}
