"""What knowing the parameters would add to a recommendation."""

import warnings
from concurrent.futures import Executor

from bayesmdp.advice.guidance import Guidance
from bayesmdp.advice.recommendation import tolerance
from bayesmdp.core.errors import ConvergenceWarning
from bayesmdp.evaluation.information import Information, value_of_information
from bayesmdp.modelling.recommendation import OPTIMAL

_FEWEST_DRAWS = 16


def information_of(guidance: Guidance, *, thorough: bool, executor: Executor | None = None) -> Information:
    """It is measured from the plan `OPTIMAL`, on the draws that had no part in making that."""
    fit, decision, recommendation = guidance.fit, guidance.decision, guidance.recommendation
    # Where the decision makes the problems large, as a season does, fewer are solved.
    draws, horizon = fit.task.draws_for(fit, decision), decision.planning_horizon
    if not thorough:
        draws = max(fit.task.information_draws * draws // fit.task.ensemble_draws, _FEWEST_DRAWS)
    ensemble = fit.task.ensemble(fit, {k: v[:draws] for k, v in recommendation.held_out.items()}, decision)
    returns = (
        None if decision.plans_without_end else recommendation.comparison.scores[OPTIMAL].returns[:draws]
    )
    # Whatever the solvers leave open is in the figure's own error.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return value_of_information(
            ensemble,
            horizon,
            policy=recommendation.policies[OPTIMAL],
            returns=returns,
            gap=recommendation.gap,
            tol=tolerance(ensemble, horizon),
            seed=recommendation.comparison.seed,
            executor=executor,
        )
