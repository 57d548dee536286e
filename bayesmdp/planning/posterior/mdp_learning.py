"""A policy that learns which draw of an MDP ensemble it is in, from the states that it sees."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.errors import ConvergenceWarning
from bayesmdp.planning.posterior.pomdp import solve_pomdp_ensemble
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.planned import PlannedController
from bayesmdp.problems import Ensemble
from bayesmdp.problems.ensemble import each_stage
from bayesmdp.problems.restating import in_stages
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
    size = len(ensemble) * len(ensemble.stages) * ensemble.n_actions * ensemble.n_states**2
    some, discount = ensemble[:: 1 + size // _MOST_OBSERVATION_ENTRIES], ensemble.discount
    hidden = each_stage(some, _showing_states)
    if hidden.has_stages:
        stages = [hidden.at(step - 1) for step in range(len(hidden.stages) + (not hidden.repeat))]
        hidden = in_stages(stages, hidden.repeat)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solution = solve_pomdp_ensemble(
            hidden, horizon=horizon and horizon + 1, tol=tol * discount, **options
        )
    policy = PlannedController.of(solution.policy, horizon)
    value = float(score_controllers([policy], ensemble, horizon)[0].returns @ ensemble.weights)
    return Learner(policy, value, solution.lower / discount, solution.upper / discount, len(solution.weights))


def _showing_states(stage: Any) -> Ensemble:
    """POMDPs with a last state to start from."""
    n_draws, (n_states, n_actions), draws = len(stage), stage.available.shape, np.arange(len(stage))[:, None]
    pairs = draws * stage.available.size + np.arange(stage.available.size)
    rows = np.hstack([pairs, np.repeat(pairs.size + draws, n_actions, axis=1)])
    moves = sp.vstack([stage.sparse_transition, sp.csr_array(stage.initial)], format="csr")[rows.ravel()]
    moves.resize(rows.size, n_states + 1)
    shown, first = np.eye(n_states)[np.arange(n_states + 1) % n_states], np.ones((1, n_actions), bool)
    return stage.paying(
        np.append(stage.expected_reward, np.zeros(n_draws))[rows].reshape(n_draws, n_states + 1, n_actions),
        transition=moves,
        observation=np.tile(shown, (n_draws, n_actions, 1, 1)),
        observations=stage.states,
        available=np.vstack([stage.available, first]),
        duration=None if stage.duration is None else np.vstack([stage.duration, first]),
        initial=np.tile(np.eye(n_states + 1)[-1], (n_draws, 1)),
        states=range(n_states + 1),
        measures={},
    )
