"""Any policy's scores on every draw, by the most exact way that it allows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesmdp.core.errors import InputError, positive, warn_short
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.evaluation.correction import follows_a_graph, score_by_simulation
from bayesmdp.evaluation.refinement import score_by_cells
from bayesmdp.policies.binding import bound_policy, default_model, steps_served
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.mixture import Mixture
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.scoring.controllers import Question, Scores, reach_of, score_reaches
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.table.value import over_horizon, table_value

# A block of the exact kernel would hold sixteen copies of a larger MDP.
_MOST_TABLE_ENTRIES = 500_000
# That kernel extends a longer trip from its first steps.
_LONG_TRIP = 2000


def score_policies(
    policies: Sequence[Any],
    problem: Problem | Ensemble,
    horizon: int | None,
    *,
    tol: float | None = None,
    seed: Seed = 0,
    measures: bool = False,
) -> list[Scores]:
    """The lean form of `compare`, for tuning rules: each policy's returns, and its measures if asked."""
    model = default_model(problem)
    bound = [bound_policy(policy, model) for policy in policies]
    return score_bound(
        bound, problem, Question(steps_served(bound, horizon, problem), measures=measures), tol, seed
    )


def checked_question(
    policies: Sequence[Policy], problem: Problem | Ensemble, horizon: int | None, criterion: str | None
) -> Question:
    """All that `evaluate` and `compare` report, over the steps that the policies serve."""
    if criterion not in (None, "average"):
        raise InputError(
            f'criterion is "average" or left out, not {criterion!r}. The problem sets the discount.'
        )
    horizon = steps_served(policies, horizon, problem)
    if criterion and horizon:
        raise InputError(
            "The long-run average has no horizon, and needs policies that were planned for none."
        )
    return Question(horizon, criterion, measures=True, spread=True)


def score_bound(
    policies: Sequence[Policy], problem: Problem | Ensemble, question: Question, tol: float | None, seed: Seed
) -> list[Scores]:
    """The scores of bound policies. Those that must be simulated share their luck."""
    tol, luck = None if tol is None else positive("tol", tol), child_seeds(seed, 1)[0]
    if tol is not None and question.horizon is None and (span := np.ptp(problem.reward_range)):
        question = replace(
            question, tail=float(np.clip(tol * (1 - problem.discount) / (4 * span), 1e-15, 0.1))
        )
    actors = [policy.controller(question.horizon) or policy for policy in policies]
    scores = {i: _of_table(a, problem, question) for i, a in enumerate(actors) if isinstance(a, TablePolicy)}
    for position, actor in enumerate(actors):
        if isinstance(actor, Mixture):
            scores[position] = Scores.mixed(
                score_bound(actor.plans, problem, question, tol, seed), actor.weights
            )
    if len(scores) < len(actors):
        dynamics = question.dynamics(problem)
        finite = [i for i, actor in enumerate(actors) if isinstance(actor, Controller | RandomPolicy)]
        if reaches := [reach_of(actors[i], dynamics, question) for i in finite]:  # type: ignore[arg-type]
            scores |= zip(finite, score_reaches(reaches, dynamics, question), strict=True)
        for position in sorted(set(range(len(actors))) - scores.keys()):
            scores[position] = _approximated(actors[position], dynamics, question, tol, luck)
    return [scores[position] for position in range(len(actors))]


def _approximated(
    policy: Policy, dynamics: Dynamics, question: Question, tol: float | None, seed: int
) -> Scores:
    scores = (
        score_by_cells(policy, dynamics, question, tol)
        if follows_a_graph(policy, dynamics, question)
        else None
    )
    scores = scores or score_by_simulation(policy, dynamics, question, tol, seed)
    if tol is not None and scores.error > tol:
        warn_short(f"A policy's return is known only to within {scores.error:.2g}, short of tol={tol:g}.")
    return scores


def _of_table(policy: TablePolicy, problem: Problem | Ensemble, question: Question) -> Scores:
    small = len(problem.at(0).rows.chances) <= _MOST_TABLE_ENTRIES * len(problem.weights)
    if small and (question.horizon or 0) > _LONG_TRIP and not policy.by_step:
        dynamics = Dynamics.of(problem)
        return score_reaches([reach_of(policy, dynamics, question)], dynamics, question)[0]
    value = table_value(policy, problem, horizon=question.horizon, criterion=question.criterion)
    scores = Scores(value.initial_value.reshape(-1), error=value.error)
    measured = question.measures and question.horizon and problem.measures
    is_summed = question.horizon or (question.is_summed(problem.discount) and not problem.has_durations)
    if measured or (question.spread and small and is_summed):
        dynamics = Dynamics.of(problem)
        policy = over_horizon(policy, problem, question.horizon) if question.horizon else policy
        details = score_reaches([reach_of(policy, dynamics, question)], dynamics, question)[0]
        scores = replace(details, returns=scores.returns, error=scores.error)
    return scores
