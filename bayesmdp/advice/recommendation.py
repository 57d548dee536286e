"""From a fit to candidate policies, and the one to recommend."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmdp.checks.hidden_state import shows_hidden_state
from bayesmdp.core.errors import ConvergenceWarning, InputError
from bayesmdp.core.seeds import generator
from bayesmdp.evaluation.compare import compare
from bayesmdp.evaluation.scores import score_policies
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.family import Parameters
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import MEAN_PLAN, OPTIMAL, Recommendation
from bayesmdp.planning.solve import solve
from bayesmdp.policies.binding import bound_policy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble

# With no hidden state to follow, the first rule is given up only for an action that is this surely better.
_SURE = 0.95
_AS_NEAR = 1.02
_TOLERANCE = 1e-4


def recommend(
    fit: Fit, decision: Decision, *, seed: int, policies: Mapping[str, Policy | str] | None = None
) -> Recommendation:
    """Plan for the posterior, and set the plan beside the family's rules and the user's own `policies`."""
    task = fit.task
    own = {str(name): fit.named_policy(policy, decision) for name, policy in (policies or {}).items()}
    if (recommendation := task.recommendation(fit, decision, own, seed)) is not None:
        return recommendation
    planning, held_out = halves(fit, seed)
    ensemble = task.ensemble(fit, planning, decision)
    solved, gap = plans(ensemble, decision.planning_horizon, seed)
    candidates = together(ensemble, task.rules(fit, ensemble, decision), own, solved)

    name, keeps_limits = OPTIMAL, True
    if not shows_hidden_state(fit):
        name, policy = _best_habit(candidates, ensemble, decision)
        candidates.setdefault(name, policy)
    elif decision.limits():
        name, keeps_limits = _best_within_limits(candidates, ensemble, decision, seed)
    comparison = compare(candidates, task.ensemble(fit, held_out, decision), decision.horizon, seed=seed)
    return Recommendation(comparison, name, held_out, gap, keeps_limits)


def plans(ensemble: Ensemble, horizon: int | None, seed: int) -> tuple[dict[str, Policy], float]:
    """The plans for the mean and for the whole posterior, by name, and the gap that the solver left."""
    # The gap is reported with the value of information, and every policy is scored by what it really earns.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solution: Any = solve(ensemble, horizon=horizon, tol=tolerance(ensemble, horizon), seed=seed)
        mean_plan = getattr(solution, "mean_plan", None) or solve(ensemble.mean(), horizon=horizon)
    return {MEAN_PLAN: mean_plan.policy, OPTIMAL: solution.policy}, solution.upper - solution.lower


def together(
    ensemble: Ensemble, rules: Mapping[str, Policy], own: Mapping[str, Policy], solved: Mapping[str, Policy]
) -> dict[str, Policy]:
    """All the candidates, ready to act."""
    if taken := sorted(own.keys() & {*rules, *solved}):
        raise InputError(f"The comparison already has a policy called {taken[0]!r}. Give yours another name.")
    mean = ensemble.mean()
    return {name: bound_policy(policy, mean) for name, policy in {**rules, **own, **solved}.items()}


def tolerance(ensemble: Ensemble, horizon: int | None) -> float | None:
    """For POMDPs, a gap in proportion to the rewards, whose unit is the user's."""
    if ensemble.observation is None:
        return None
    steps = min(horizon or np.inf, 1 / (1 - ensemble.discount) if ensemble.discount < 1 else np.inf)
    return _TOLERANCE * steps * float(np.abs(ensemble.expected_reward).mean()) or None


def habits(ensemble: Ensemble) -> dict[str, Policy]:
    """The policies that repeat one action, whatever they observe."""
    successor = np.zeros((1, len(ensemble.observations or ())), dtype=int)
    return {f"always {name}": Controller(np.array([a]), successor) for a, name in enumerate(ensemble.actions)}


def halves(fit: Fit, seed: int) -> list[Parameters]:
    """Draws to choose policies on, and others to score them on."""
    parameters = fit.parameters()
    parts = np.array_split(generator(seed).permutation(fit.n_draws), 2)
    return [{k: v[half[: fit.task.ensemble_draws]] for k, v in parameters.items()} for half in parts]


def _best_habit(
    candidates: Mapping[str, Policy], ensemble: Ensemble, decision: Decision
) -> tuple[str, Policy]:
    first = next(iter(candidates))
    options = {first: candidates[first], **habits(ensemble)}
    comparison = compare(options, ensemble, horizon=decision.horizon)
    best = comparison.best()
    name = best if best != first and comparison.difference(best, first).p_better > _SURE else first
    return name, options[name]


def _best_within_limits(
    candidates: Mapping[str, Policy], ensemble: Ensemble, decision: Decision, seed: int
) -> tuple[str, bool]:
    """The best of those within the limits, or else of those that come nearest; and whether it is within them.

    Limits hold over the reported horizon, and returns are ranked over the planned one.
    """
    limits = decision.limits()
    measures = compare(candidates, ensemble, horizon=decision.horizon, seed=seed).measures[list(limits)]
    excess = (measures - list(limits.values())).clip(lower=0).sum(axis=1)
    names = list(excess.index[excess <= _AS_NEAR * excess.min()])
    scores = score_policies(
        [candidates[name] for name in names], ensemble, decision.planning_horizon, seed=seed
    )
    return names[int(np.argmax([one.returns.mean() for one in scores]))], not excess.min()
