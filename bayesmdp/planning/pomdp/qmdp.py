"""QMDP: act as if the state would be seen from the next step on. Its values start the search's upper bound."""

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.problems import POMDP

_MOST_SWEEPS = 20_000


def seen_state_values(
    moves: sp.csr_array,
    reward: Floats,
    discount: float,
    accuracy: float,
    budget: Budget,
    guess: Floats | None = None,
) -> Floats:
    """`[layer, s, a]`: upper bounds on the action values of an agent that sees the state.

    `moves` has row `a * S + s`, and `reward` is `[a, s]`. Layers are the steps left, or there is one.
    """

    def backed_up(value: Floats) -> Floats:
        return reward + discount * (moves @ value).reshape(reward.shape)

    if budget.horizon is not None:
        q = np.zeros((budget.horizon + 1, *reward.T.shape))
        for layer in range(budget.horizon):
            q[layer + 1] = backed_up(q[layer].max(axis=1)).T
        return q
    value = np.zeros(reward.shape[1]) if guess is None else guess
    for _ in range(_MOST_SWEEPS):
        change = backed_up(value).max(axis=0) - value
        value += change
        if np.ptp(change) * budget.reach <= accuracy or budget.expired:
            break
    return np.ascontiguousarray(backed_up(value + change.max() * discount / (1 - discount)).T[None])


def qmdp(pomdp: POMDP, budget: Budget) -> tuple[AlphaPolicy, float, float]:
    """The policy, what even the worst actions earn, and the QMDP value."""
    pairs = np.arange(pomdp.n_states * pomdp.n_actions).reshape(pomdp.n_states, -1)
    moves, reward = pomdp.sparse_transition[pairs.T.ravel()], pomdp.expected_reward.T
    best, worst = (
        seen_state_values(moves, r, pomdp.discount, 1e-3 * budget.tol, budget) for r in (reward, -reward)
    )
    vectors = best[int(budget.horizon is not None) :].transpose(0, 2, 1)
    policy = AlphaPolicy(
        pomdp,
        np.tile(np.arange(pomdp.n_actions), len(vectors)),
        layers=None if budget.horizon is None else pomdp.n_actions * np.arange(len(best)),
        stated_vectors=vectors.reshape(-1, pomdp.n_states),
    )
    return policy, -float((pomdp.initial @ worst[-1]).max()), policy.value(pomdp.initial)
