"""The best of some rules."""

from collections.abc import Sequence

import numpy as np

from bayesmdp.core.parallel import in_threads
from bayesmdp.evaluation.outcomes import trip_outcomes
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble
from bayesmdp.scoring.controllers import Question, reach_of, score_reaches

_DRAWS, _TRIPS = 32, 400


def best_rule[P: Policy](rules: Sequence[P], ensemble: Ensemble, horizon: int) -> P:
    """The first with the highest mean return: exactly for controllers, and else on trips that share their luck."""
    question, mean = Question(horizon), ensemble.mean()
    dynamics, bound = (
        question.dynamics(ensemble[:: -(-len(ensemble) // _DRAWS)]),
        [rule.bind(mean) for rule in rules],
    )
    if all(controllers := [rule.controller(horizon) for rule in bound]):
        reaches = [reach_of(controller, dynamics, question) for controller in controllers]
        means = [
            float(scores.returns @ dynamics.weights) for scores in score_reaches(reaches, dynamics, question)
        ]
    else:

        def simulated(first: int, last: int) -> list[float]:
            draws = dynamics.spread(_TRIPS)
            return [
                trip_outcomes(rule, dynamics, draws, 0, question).returns.mean() for rule in bound[first:last]
            ]

        means = [mean for part in in_threads(simulated, len(bound)) for mean in part]
    return rules[int(np.argmax(np.round(np.array(means) / (np.abs(means).max() or 1), 10)))]
