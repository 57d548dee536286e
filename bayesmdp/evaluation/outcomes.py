"""What simulated trips add up to, without keeping their steps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.policies.policy import Policy
from bayesmdp.scoring.controllers import Question
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.trips import Trips

_TAIL = 1e-5
MOST_SIMULATED_STEPS = 20_000


class Outcomes(NamedTuple):
    """Each holds `[trip]`.

    Attributes:
        draws: The draw that the trip ran in.
        paid: The return as it was paid.
        returns: That with each reward at its mean given the state and action, which varies less.
        turnover: `paid` with each reward at its size.
        measures: As in `Scores`.
    """

    draws: Ints
    paid: Floats
    returns: Floats
    turnover: Floats
    measures: dict[str, Floats]

    @classmethod
    def joined(cls, parts: Sequence[Outcomes]) -> Outcomes:
        draws, paid, returns, turnover = map(np.concatenate, zip(*(part[:-1] for part in parts), strict=True))
        measures = {
            name: np.concatenate([part.measures[name] for part in parts]) for name in parts[0].measures
        }
        return cls(draws, paid, returns, turnover, measures)

    def less(self, other: Outcomes) -> Outcomes:
        """The differences from `other`, trip by trip, in `returns` and `measures`."""
        measures = {name: values - other.measures[name] for name, values in self.measures.items()}
        return self._replace(returns=self.returns - other.returns, measures=measures)


def simulated_steps(question: Question, discount: float) -> int:
    """The longest trip that is simulated."""
    if (question.horizon or 0) > MOST_SIMULATED_STEPS:
        raise InputError(
            f"These trips have to be simulated, which goes up to horizon={MOST_SIMULATED_STEPS:,}. "
            "Give a shorter horizon: the return of a long trip grows in proportion to it."
        )
    return question.horizon or int(min(replace(question, tail=_TAIL).steps(discount), MOST_SIMULATED_STEPS))


def trip_outcomes(policy: Policy, dynamics: Dynamics, draws: Ints, seed: int, question: Question) -> Outcomes:
    """Simulate a trip in each of `draws`. With no horizon, trips run until nothing more can be earned."""
    problem, kinds = dynamics.problem, question.measure_kinds(dynamics)
    steps = simulated_steps(question, problem.discount)
    paid, returns, turnover, *sums = np.zeros((3 + len(kinds), len(draws)))
    measures = dict(zip(kinds, sums, strict=True))
    weight, last_actions, rows = 1.0, None, draws * dynamics.expected_reward.shape[1]
    for time, step in enumerate(islice(Trips(policy, dynamics, draws, seed, question.horizon), steps)):
        pairs = (
            rows
            + (time % dynamics.n_stages * problem.n_states + step.states) * problem.n_actions
            + step.actions
        )
        paid += weight * step.rewards
        turnover += weight * np.abs(step.rewards)
        returns += weight * dynamics.expected_reward.take(pairs)
        for name, total in measures.items():
            values = dynamics.measures[name]
            if kinds[name] == "ever":
                total += (1 - total) * values[draws, step.next_states]
            elif kinds[name] != "change":
                total += values.take(pairs) / (steps if kinds[name] == "mean" else 1)
            elif last_actions is not None:
                total += np.abs(values[draws, step.actions] - values[draws, last_actions]) / (steps - 1)
        weight, last_actions = weight * problem.discount, step.actions
        if question.horizon is None and (weight <= 1.01 * _TAIL or problem.terminal[step.next_states].all()):
            break
    else:
        if question.horizon is None:
            raise InputError(f"Simulated trips had not ended after {steps:,} steps. Give a horizon.")
    return Outcomes(draws, paid, returns, turnover, measures)
