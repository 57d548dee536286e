"""`compare`: several policies on the same draws."""

from collections.abc import Mapping
from typing import Any

from bayesmdp.core.arrays import DEFAULT_PROB, interval
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.evaluation.scores import checked_question, score_bound
from bayesmdp.policies.binding import bound_policy, default_model
from bayesmdp.problems import Ensemble, Problem


def compare(
    policies: Mapping[str, Any],
    ensemble: Ensemble | Problem,
    horizon: int | None = None,
    *,
    seed: Seed = 0,
    prob: float = DEFAULT_PROB,
    tol: float | None = None,
    criterion: str | None = None,
    model: Problem | Ensemble | None = None,
) -> Comparison:
    """Each policy's expected return on each draw, and what follows for choosing among them.

    Args:
        policies: By name, anything that `evaluate` takes.
        ensemble: The draws. A single problem counts as one draw.
        horizon: The number of steps. By default those that the policies were planned for, or else no end.
        seed: For policies that have to be simulated, which share their luck. By default 0.
        prob: The share of the draws inside each interval, 0.9 by default.
        tol: The error allowed where beliefs are merged or trips simulated. By default at most 0.1% of the return.
        criterion: "average" for the long-run reward per step.
        model: What rules with no model of their own filter with. By default the ensemble's mean.

    Returns:
        A `Comparison`, whose `table` has a row for each policy.

    Examples:
        >>> poor, rich = (bm.MDP([[[1.0], [1.0]]], [[1, pay]]) for pay in (0, 4))
        >>> comparison = bm.compare({"safe": [0], "bold": [1]}, bm.Ensemble([poor, rich]), horizon=10)
        >>> comparison.table["mean"].to_dict(), comparison.difference("bold", "safe").p_better
        ({'safe': 10.0, 'bold': 20.0}, 0.5)
    """
    if not isinstance(policies, Mapping) or not policies:
        raise InputError(
            'compare needs policies by name, such as {"stay": bm.Stay(), "0.3": bm.Threshold(0.3)}.'
        )
    if len({str(name) for name in policies}) < len(policies):
        raise InputError(f"The policies' names must differ as text, but they are {list(policies)}.")
    interval([0], prob)  # A bad prob is refused before the work.
    mean, bound = default_model(ensemble), {}
    model = mean if model is None else default_model(model)
    for name, policy in policies.items():
        try:
            bound[str(name)] = bound_policy(policy, model).bind(mean)
        except InputError as error:
            raise InputError(f"Policy {name!r}: {error}") from error
    question, seed = checked_question(list(bound.values()), ensemble, horizon, criterion), stated_seed(seed)
    scores = score_bound(list(bound.values()), ensemble, question, tol, seed)
    return Comparison(bound, dict(zip(bound, scores, strict=True)), ensemble, question, prob, seed)
