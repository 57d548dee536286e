"""A policy that learns which draw of an MDP ensemble it is in, from the states that it sees."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Ints
from bayesmdp.core.errors import ConvergenceWarning
from bayesmdp.planning.posterior.pomdp import solve_pomdp_ensemble
from bayesmdp.policies.controller import Controller
from bayesmdp.problems import Ensemble
from bayesmdp.scoring.controllers import score_controllers

MOST_STATES = 100
_MOST_OBSERVATION_ENTRIES = 10**7


class Learner(NamedTuple):
    """`value` is the mean return over all draws. The bounds refer to the representatives."""

    policy: Controller
    value: float
    lower: float
    upper: float
    representatives: int


def best_learner(ensemble: Ensemble, horizon: int | None, tol: float, **options: Any) -> Learner:
    """Solve the POMDP that hides the draw and shows the state. An added first step shows the first state."""
    every = 1 + len(ensemble) * ensemble.n_actions * ensemble.n_states**2 // _MOST_OBSERVATION_ENTRIES
    available, discount = ensemble.available, ensemble.discount
    stand_in = np.where(available, np.arange(ensemble.n_actions), available.argmax(axis=1)[:, None])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solution = solve_pomdp_ensemble(
            _showing_states(ensemble[::every], stand_in),
            horizon=horizon and horizon + 1,
            tol=tol * discount,
            **options,
        )
    graph = solution.policy.controller()
    assert graph is not None
    policy = _with_available_actions(graph, stand_in, horizon)
    value = float(score_controllers([policy], ensemble, horizon)[0].returns.mean())
    return Learner(policy, value, solution.lower / discount, solution.upper / discount, len(solution.weights))


def _showing_states(ensemble: Ensemble, stand_in: Ints) -> Ensemble:
    """POMDPs with a last state to start from. Action `a` in state `s` does what `stand_in[s, a]` does."""
    n_draws, (n_states, n_actions) = len(ensemble), stand_in.shape
    pairs = (np.arange(n_states)[:, None] * n_actions + stand_in).ravel()
    draws = np.arange(n_draws)[:, None]
    rows = np.hstack(
        [draws * stand_in.size + pairs, np.repeat(n_draws * stand_in.size + draws, n_actions, axis=1)]
    )
    moves = sp.vstack([ensemble.sparse_transition, sp.csr_array(ensemble.initial)], format="csr")[
        rows.ravel()
    ]
    moves.resize(rows.size, n_states + 1)
    reward = np.append(ensemble.expected_reward, np.zeros(n_draws))[rows]
    shown = np.eye(n_states)[np.arange(n_states + 1) % n_states]
    return Ensemble.from_arrays(
        moves,
        reward.reshape(n_draws, n_states + 1, n_actions),
        observation=np.broadcast_to(shown, (n_actions, *shown.shape)),
        discount=ensemble.discount,
        initial=n_states,
        known=np.arange(n_states + 1),
    )


def _with_available_actions(graph: Controller, stand_in: Ints, horizon: int | None) -> Controller:
    """A node is split where the state in which it is entered needs another action to stand in for its own."""
    n_states, n_actions = stand_in.shape
    entered = graph.successor * n_actions + stand_in[np.arange(n_states), graph.action[graph.successor]]
    kinds, number = np.unique(np.append(entered, graph.start * n_actions), return_inverse=True)
    node, action = np.divmod(kinds, n_actions)
    return Controller(action, number[:-1].reshape(entered.shape)[node], number[-1], horizon)
