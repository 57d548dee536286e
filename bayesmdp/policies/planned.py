"""Controllers that know enough of the plan which they came from for an agent to depart from them."""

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


@dataclass(frozen=True, eq=False, repr=False)
class TableWithMemory(Controller):
    """A table for an MDP that also remembers what a limit needs, such as whether the stock has collapsed.

    A node is an action, with the memory before it and the time at which it ends, in the `shape` `[time, memory, a]`.
    """

    shape: tuple[int, int, int] = (1, 1, 1)

    def diverted(self, nodes: Ints, action: int, end: int) -> Ints:
        """In place of `nodes`, those of another action, which ends at the time `end`."""
        memory = np.unravel_index(nodes, self.shape)[1]
        return np.ravel_multi_index(
            (np.array([min(end, self.shape[0] - 1)]), memory, np.array([action])), self.shape
        )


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
