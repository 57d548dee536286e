"""Where a policy spends its time in an MDP."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.policies.table import as_table_policy
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.chain import MarkovChain, within_precision
from bayesmdp.scoring.table.criteria import checked_criterion
from bayesmdp.scoring.table.kernels import advance
from bayesmdp.scoring.table.linear import LinearSystem, identity_minus
from bayesmdp.scoring.table.value import over_horizon


def stationary_distribution(policy: Any, problem: Tables) -> Floats:
    """The long-run share of steps that a policy spends in each state.

    It exists for periodic chains too. Where there are several closed classes, each is weighted by the chance of
    reaching it from `problem.initial`.

    Args:
        policy: A table in any form that `evaluate` takes, or a solution.
        problem: An MDP or an ensemble of them.

    Returns:
        `[s]`, or `[draw, s]`.
    """
    checked_criterion(problem, None, None, None)
    problem.check_plain("A stationary distribution")
    policy = as_table_policy(getattr(policy, "policy", policy), problem)
    if policy.horizon is not None:
        raise InputError("A policy for a finite horizon has no long run. Use occupancy.")
    with within_precision():
        shares = MarkovChain.under(policy.probabilities, problem).long_run(problem.initial.ravel())
    return shares.reshape(problem.initial.shape)


def occupancy(policy: Any, problem: Tables, *, horizon: int | None = None) -> Floats:
    """The expected discounted number of steps that start in each state.

    Trips start from `problem.initial`, so the occupancy times the policy's rewards is its value. With discount 1
    and no horizon, a terminal state counts once, and any other state that recurs forever is `inf`.

    Args:
        policy: A table in any form that `evaluate` takes, or a solution.
        problem: An MDP or an ensemble of them.
        horizon: The number of steps. By default the policy's or the stages', or else no end.

    Returns:
        `[s]`, or `[draw, s]`.
    """
    policy = as_table_policy(getattr(policy, "policy", policy), problem)
    horizon = problem.steps_of(policy.horizon if horizon is None else horizon)
    for stage in problem.stages:
        stage.check_plain("Occupancy")
    criterion = checked_criterion(problem, None, horizon, None)
    if horizon is not None:
        policy = over_horizon(policy, problem, horizon)
        weights = (policy.at(step).probabilities for step in range(horizon))
        return reduce(np.add, step_distributions(weights, problem)).reshape(problem.initial.shape)
    problem.check_plain("Occupancy with no horizon")
    chain, here = MarkovChain.under(policy.probabilities, problem), problem.initial.ravel()
    with within_precision():
        if criterion == "discounted":
            visits = LinearSystem(identity_minus(chain.moves, problem.discount)).solve(here, transposed=True)
        else:
            ending = chain.long_run(here)
            stops = (chain.moves.diagonal() == 1) & (chain.reward == 0)
            visits = chain.transient_visits(here) + np.where(stops | (ending == 0), ending, np.inf)
    return np.maximum(visits, 0).reshape(problem.initial.shape)


def step_distributions(weights: Iterable[Floats], problem: Tables) -> Iterator[Floats]:
    """`[draw, s]` for each step's `weights[s, a]`: the discounted chance that the step starts in each state."""
    here = problem.initial.reshape(-1, problem.n_states).copy()
    for step, chances in enumerate(weights):
        yield here
        before, here = here, np.zeros_like(here)
        advance(problem.at(step).rows, problem.discount * chances, before, here)
