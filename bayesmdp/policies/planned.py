"""A controller that keeps the plan which it came from, so that an agent can depart from it."""

from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.policies.actor import Moment, Start
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import BeliefActor


@dataclass(frozen=True, eq=False, repr=False)
class PlannedController(Controller):
    """In an MDP, the `plan` is for a POMDP with an added first step, which only shows the first state."""

    plan: AlphaPolicy | None = None

    @classmethod
    def of(cls, plan: AlphaPolicy, horizon: int | None) -> PlannedController:
        graph = plan.controller()
        assert graph
        return cls(graph.action, graph.successor, graph.start, horizon, plan)

    def believer(self, start: Start) -> BeliefActor | None:
        kind = BeliefActor if start.first_states is None else _AfterFirstState
        return None if self.plan is None else kind(self.plan, start)


class _AfterFirstState(BeliefActor):
    """The plan is one step ahead."""

    def __init__(self, plan: AlphaPolicy, start: Start) -> None:
        super().__init__(plan, start._replace(first_states=None))
        self.beliefs = self._update(self.beliefs, 0 * start.draws, np.asarray(start.first_states))

    def act(self, now: Moment) -> Ints:
        self.step = now.step
        return self.policy.choose_at(self.beliefs, now.step + 1, now.horizon and now.horizon + 1)

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        self.beliefs = self._update(self.beliefs, action, observation, self.step + 1)
