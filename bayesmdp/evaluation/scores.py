"""Any policy's scores on every draw, by the most exact way that it allows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayesmdp.core.errors import InputError, positive
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.evaluation.approximation import score_on_beliefs
from bayesmdp.policies.binding import bound_policy, default_model, steps_served
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.dynamics import Dynamics
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.policies.scoring import Question, Scores, reach_of, score_reaches
from bayesmdp.policies.table import TablePolicy
from bayesmdp.policies.table.value import table_value
from bayesmdp.problems import Ensemble, Problem

# The lanes of the exact kernel would hold sixteen copies of a larger MDP.
_MOST_TABLE_ENTRIES = 500_000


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
    return score_bound(bound, problem, Question(steps_served(bound, horizon), measures=measures), tol, seed)


def checked_question(policies: Sequence[Policy], horizon: int | None, criterion: str | None) -> Question:
    """All that `evaluate` and `compare` report, over the steps that the policies serve."""
    if criterion not in (None, "average"):
        raise InputError(
            f'criterion is "average" or left out, not {criterion!r}. The problem sets the discount.'
        )
    horizon = steps_served(policies, horizon)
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
    actors = [policy.controller(question.horizon) or policy for policy in policies]
    scores = {i: _of_table(a, problem, question) for i, a in enumerate(actors) if isinstance(a, TablePolicy)}
    if len(scores) < len(actors):
        dynamics = Dynamics.of(problem)
        dynamics = dynamics.seeing_states() if dynamics.states_seen else dynamics
        finite = {
            i: reach_of(a, dynamics, question)
            for i, a in enumerate(actors)
            if isinstance(a, Controller | RandomPolicy)
        }
        if finite:
            scores |= zip(finite, score_reaches(list(finite.values()), dynamics, question), strict=True)
        for position, actor in enumerate(actors):
            if position not in scores:
                if not isinstance(actor, BeliefPolicy):
                    raise InputError(
                        f"A {type(actor).__name__} has neither a controller nor a belief to act on."
                    )
                scores[position] = score_on_beliefs(actor, dynamics, question, tol, luck)
    return [scores[position] for position in range(len(actors))]


def _of_table(policy: TablePolicy, problem: Problem | Ensemble, question: Question) -> Scores:
    value = table_value(policy, problem, horizon=question.horizon, criterion=question.criterion)
    scores = Scores(value.initial_value.reshape(-1), error=value.error)
    small = len(problem.rows.chances) <= _MOST_TABLE_ENTRIES * len(scores.returns)
    measured = question.measures and question.horizon and problem.measures
    if measured or (question.spread and small and question.is_summed(problem.discount)):
        dynamics = Dynamics.of(problem)
        if policy.horizon and question.horizon:
            policy = replace(policy, table=policy.table[-question.horizon :])
        details = score_reaches([reach_of(policy, dynamics, question)], dynamics, question)[0]
        scores = replace(details, returns=scores.returns, error=scores.error)
    return scores
