"""`simulate`: what happens on imagined trips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import Floats, Ints, interval
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.policies.beliefs import BeliefUpdater
from bayesmdp.policies.binding import bound_policy, default_model, steps_served
from bayesmdp.policies.policy import BeliefPolicy
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.trips import Trips, stacked

if TYPE_CHECKING:
    import pandas as pd

MOST_STORED = 50_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Displayed):
    """Imagined trips. Step t takes `actions[:, t]` in `states[:, t]`, and leads to `states[:, t + 1]`.

    With durations a step is a unit of time. While an action is still under way, the action and observation are -1.

    Attributes:
        states: `[trip, step + 1]`, beginning with the first state.
        actions: `[trip, step]`.
        observations: `[trip, step]`, seen after the state has moved. In an MDP they are the next states.
        rewards: `[trip, step]`, as paid and not discounted.
        draws: `[trip]`, the draw of the ensemble in which each trip ran.
        model: The problem that `beliefs` are filtered with: the policy's own, if it has the same states.
        discount: The problem's.
    """

    states: Ints
    actions: Ints
    observations: Ints
    rewards: Floats
    draws: Ints
    model: Problem
    discount: float

    @cached_property
    def beliefs(self) -> Floats | None:
        """`[trip, step + 1, s]`: the belief about each of `states`, given all seen by then. None in an MDP."""
        if self.model.observations is None:
            return None
        _check_size(self.states.size * self.model.n_states / 5, "beliefs")
        update, beliefs = BeliefUpdater(self.model), np.empty((*self.states.T.shape, self.model.n_states))
        beliefs[0] = self.model.initial
        for step, (taken, seen) in enumerate(zip(self.actions.T, self.observations.T, strict=True)):
            updated = update(beliefs[step], taken.clip(0), seen, step)
            beliefs[step + 1] = np.where(taken[:, None] < 0, beliefs[step], updated)
        return beliefs.transpose(1, 0, 2)

    @property
    def returns(self) -> Floats:
        """`[trip]`: the discounted sum of the rewards."""
        return self.rewards @ self.discount ** np.arange(self.rewards.shape[1])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each step of each trip, with names where the problem has them."""
        import pandas as pd

        model, (trip, step) = self.model, np.indices(self.actions.shape).reshape(2, -1)
        named = {
            "state": (model.states, self.states[:, :-1]),
            "action": (model.actions, self.actions),
            "next_state": (model.states, self.states[:, 1:]),
            "observation": (model.observations, self.observations),
        }
        columns = {key: pd.Index(names)[values.ravel()] for key, (names, values) in named.items() if names}
        table = pd.DataFrame({"trip": trip, "step": step, **columns, "reward": self.rewards.ravel()})
        return table[self.actions.ravel() >= 0].reset_index(drop=True)

    def _blocks(self) -> Sequence[Block]:
        (trips, steps), returns = self.actions.shape, self.returns
        summary = {
            "mean return": returns.mean(),
            "90% of trips": "{:.4g} to {:.4g}".format(*interval(returns)),
        }
        return [f"{counted(trips, 'simulated trip')} of {counted(steps, 'step')}.", summary]


def simulate(
    policy: Any,
    problem: Problem | Ensemble,
    horizon: int | None = None,
    *,
    trips: int = 1000,
    seed: Seed = None,
) -> Simulation:
    """Run `policy` on imagined trips. The same seed gives the same luck to any policy, and to any parameters.

    Args:
        policy: Anything that `evaluate` takes.
        problem: An MDP, a POMDP, or an ensemble, over whose draws the trips are spread by weight.
        horizon: The steps in a trip. By default, those that the policy was planned for.
        trips: How many, 1,000 by default. Their steps may come to 50 million.
        seed: For the luck. By default a fresh one.

    Returns:
        A `Simulation`, with each step of each trip.
    """
    model = default_model(problem)
    policy = bound_policy(policy, model)
    if (horizon := steps_served([policy], horizon, problem)) is None:
        raise InputError("simulate needs the number of steps in a trip, such as horizon=100.")
    _check_size(whole_number("trips", trips) * horizon, "steps")
    dynamics = Dynamics.of(problem)
    draws, actor = dynamics.spread(trips), policy.controller(horizon) or policy
    steps = stacked(list(Trips(actor, dynamics, draws, child_seeds(seed, 1)[0], horizon)))
    if (
        isinstance(policy, BeliefPolicy)
        and not dynamics.states_seen
        and policy.model.n_states == model.n_states
    ):
        model = policy.model
    origin, acts = dynamics.expansion.origin, dynamics.expansion.ready[steps.states]
    states = origin[np.column_stack([steps.states[:, 0], steps.next_states])]
    seen = states[:, 1:] if dynamics.states_seen else steps.observations
    actions, seen = (np.where(acts, values, -1) for values in (steps.actions, seen))
    return Simulation(states, actions, seen, steps.rewards, draws, model, problem.discount)


def _check_size(size: float, what: str) -> None:
    if size > MOST_STORED:
        raise InputError(
            f"That is too many {what} to keep. Simulate fewer trips, or use evaluate for the mean."
        )
