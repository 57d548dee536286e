"""From whatever a user gives as a policy to one that is ready to act."""

from collections.abc import Iterable
from typing import Any

from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.policies.rules import BeliefRule
from bayesmdp.policies.table import TablePolicy, as_table_policy
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.problems.tables import Tables

MOST_STEPS = 10**7


def default_model(problem: Problem | Ensemble) -> Problem:
    """What a rule filters with unless it was given a model: never one draw of several."""
    if not isinstance(problem, Tables):
        raise InputError(
            f"Expected an MDP, a POMDP or an Ensemble, not a {type(problem).__name__}. The policy comes "
            "first, and a fit gives its ensemble by fit.ensemble()."
        )
    return problem.mean() if isinstance(problem, Ensemble) else problem


def bound_policy(policy: Any, model: Problem) -> Policy:
    """A policy, a solution, a table or a function, ready to act in problems shaped like `model`."""
    if isinstance(policy, type):
        raise InputError(f"{policy.__name__} is a class. Make a policy from it, as in {policy.__name__}().")
    if not isinstance(policy, Policy):
        policy = getattr(policy, "policy", policy)
    if isinstance(policy, Policy) and not (isinstance(policy, TablePolicy) and model.observations):
        return policy.bind(model)
    if model.observations is None:
        return as_table_policy(
            [policy(state) for state in model.states] if callable(policy) else policy, model
        )
    if callable(policy):
        return BeliefRule(policy).bind(model)
    raise InputError(
        "A POMDP hides its state. Its policy is a solver's policy, a rule, a Controller or a function of the "
        f"belief, not a {type(policy).__name__}."
    )


def planned_end(policy: Policy, problem: Tables, horizon: int | None) -> int | None:
    """On a shorter trip, a plan for stages takes its first steps, and any other plan its last ones."""
    return (problem.has_stages and policy.horizon) or horizon


def steps_served(policies: Iterable[Policy], horizon: int | None, problem: Tables) -> int | None:
    """The checked `horizon`, which by default is the one that the policies were planned for, or the stages'."""
    policies = list(policies)
    planned = sorted({policy.horizon for policy in policies if policy.horizon is not None})
    if problem.horizon:
        horizon = problem.steps_of(planned[0] if planned and horizon is None else horizon)
    if horizon is not None:
        horizon = whole_number("horizon", horizon, most=MOST_STEPS)
        if planned and horizon > planned[0]:
            raise InputError(
                f"A policy was made for {counted(planned[0], 'step')}, and cannot serve {horizon:,}. Solve for "
                "that horizon, or for none."
            )
        return horizon
    if len(planned) > 1:
        raise InputError(f"The policies were made for different horizons, {planned}. Give horizon=.")
    if not planned and any(isinstance(policy, BeliefPolicy) and policy.counts_down for policy in policies):
        raise InputError("A rule that uses the steps left needs a horizon.")
    return planned[0] if planned else None
