"""From a fit to candidate policies, and the one to recommend."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bayesmdp.core.errors import ConvergenceWarning, InputError
from bayesmdp.core.seeds import generator
from bayesmdp.evaluation.compare import compare
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.evaluation.scores import score_policies
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.family import Parameters
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import MEAN_PLAN, OPTIMAL, Recommendation
from bayesmdp.planning.solve import solve
from bayesmdp.policies.binding import bound_policy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.problems import Ensemble

# A simple rule may give up this share of the plan's gain.
_SMALL = 0.01
# A difference below this share of the return is none in practice.
NEGLIGIBLE = 1e-3
_CHOOSING_DRAWS = 256
_AS_NEAR = 1.02
_LIGHT_EFFORT = 0.2
_TOLERANCE, _STAGED_SLACK = 1e-4, 200


def best_candidate(
    fit: Fit, decision: Decision, *, seed: int, policies: Mapping[str, Policy | str] | None = None
) -> Recommendation:
    """Plan for the posterior, and set the plan beside the family's rules and the user's own `policies`."""
    task = fit.task
    own = {str(name): fit.named_policy(policy, decision) for name, policy in (policies or {}).items()}
    if (recommendation := task.recommendation(fit, decision, own, seed)) is not None:
        return recommendation
    planning, held_out = halves(fit, seed, task.draws_for(fit, decision))
    ensemble = task.ensemble(fit, planning, decision)
    solved, gap = plans(ensemble, decision.planning_horizon, seed)
    some = ensemble[:_CHOOSING_DRAWS]
    rules = task.rules(fit, ensemble, decision)
    if not rules:
        name, baseline = _best_without_a_plan(own, some, decision, seed)
        rules, own = {name: baseline}, {k: policy for k, policy in own.items() if k != name}
    candidates = together(ensemble, rules, own, solved)

    name, keeps_limits = OPTIMAL, True
    if decision.limits():
        name, keeps_limits = _best_within_limits(candidates, ensemble, decision, seed)
    elif not decision.plans_without_end:
        choices = {name: candidates[name] for name in (*rules, OPTIMAL)}
        name = simplest_that_serves(quick_comparison(choices, some, decision, seed), rules)
    comparison = quick_comparison(candidates, task.ensemble(fit, held_out, decision), decision, seed)
    return Recommendation(comparison, name, held_out, gap, keeps_limits, rules={**rules, **own})


def made_again(advice: Recommendation, fit: Fit, decision: Decision, *, seed: int) -> Recommendation:
    """The same kind of policy as `advice` for another fit, beside its baseline alone."""
    planning, held_out = halves(fit, seed, fit.task.draws_for(fit, decision))
    ensemble = fit.task.ensemble(fit, planning, decision)
    rules = fit.task.rules(fit, ensemble, decision)
    name = baseline = next(iter(rules))
    if advice.name != advice.baseline:
        name = advice.name if advice.name in rules else OPTIMAL
    solved = (
        plans(ensemble, decision.planning_horizon, seed, effort=_LIGHT_EFFORT)[0] if name == OPTIMAL else {}
    )
    candidates = together(ensemble, rules, {}, solved)
    pair = {baseline: candidates[baseline], name: candidates[name]}
    return Recommendation(
        quick_comparison(pair, fit.task.ensemble(fit, held_out, decision), decision, seed), name, held_out
    )


def quick_comparison(
    policies: Mapping[str, Policy], ensemble: Ensemble, decision: Decision, seed: int
) -> Comparison:
    """Rules on beliefs are slow to score through stages, so there a larger error is borne. The table gives it."""
    tol = ensemble.has_stages and (size := tolerance(ensemble, decision.horizon)) and _STAGED_SLACK * size
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return compare(policies, ensemble, decision.horizon, seed=seed, tol=tol or None)


def simplest_that_serves(comparison: Comparison, rules: Iterable[str]) -> str:
    """The first of `rules` that earns all but 1% of the plan's gain over the baseline, or else the plan."""
    baseline, *others = rules
    gain, size = comparison.difference(OPTIMAL, baseline), abs(comparison.scores[OPTIMAL].returns.mean())
    if gain.mean <= gain.error + (NEGLIGIBLE if gain.lower > 0 else _SMALL) * size:
        return baseline
    lags = {name: comparison.difference(OPTIMAL, name) for name in others}
    return next((name for name, lag in lags.items() if lag.mean <= _SMALL * gain.mean + lag.error), OPTIMAL)


def plans(
    ensemble: Ensemble, horizon: int | None, seed: int, **options: Any
) -> tuple[dict[str, Policy], float]:
    """The plans for the mean and for the whole posterior, by name, and the gap that the solver left."""
    # The gap is reported with the value of information, and every policy is scored by what it really earns.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solution: Any = solve(
            ensemble, horizon=horizon, tol=tolerance(ensemble, horizon), seed=seed, **options
        )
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
    if ensemble.observations is None:
        return None
    steps = min(horizon or np.inf, 1 / (1 - ensemble.discount) if ensemble.discount < 1 else np.inf)
    size = np.mean([np.abs(stage.expected_reward).mean() for stage in ensemble.stages])
    return _TOLERANCE * steps * float(size) or None


def habits(ensemble: Ensemble) -> dict[str, Policy]:
    """The policies that repeat one action, whatever they observe, where it is always on offer."""
    successor = np.zeros((1, len(ensemble.observations or ensemble.states)), dtype=int)
    offered = np.vstack([stage.available for stage in ensemble.stages])
    return {
        f"always {name}": Controller(np.array([action]), successor)
        for action, name in enumerate(ensemble.actions)
        if offered[:, action].all()
    }


def halves(fit: Fit, seed: int, most: int | None = None) -> list[Parameters]:
    """Draws to choose policies on, and others to score them on."""
    parameters = fit.parameters()
    parts = np.array_split(generator(seed).permutation(fit.n_draws), 2)
    return [{k: v[half[: most or fit.task.ensemble_draws]] for k, v in parameters.items()} for half in parts]


def _best_without_a_plan(
    own: Mapping[str, Policy], ensemble: Ensemble, decision: Decision, seed: int
) -> tuple[str, Policy]:
    """The baseline of a task that has no rules: the best of the user's policies and the habits."""
    options = {**own, **{name: habit for name, habit in habits(ensemble).items() if name not in own}}
    options = options or {"at random": RandomPolicy()}
    name = compare(options, ensemble, decision.horizon, seed=seed).best()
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
