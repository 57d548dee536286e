"""Total reward: discount 1 and no horizon, for problems in which trips end.

Backups use a discount just below 1. Each folded graph is then scored exactly without it.
"""

from contextlib import suppress

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.planning.mdp.solve import solve_mdp
from bayesmdp.planning.pomdp.budget import CALL, Budget
from bayesmdp.planning.pomdp.endless import EndlessLowerBound
from bayesmdp.planning.pomdp.graph import Graph
from bayesmdp.planning.pomdp.model import Model, as_matrix
from bayesmdp.problems import MDP, POMDP
from bayesmdp.scoring.controllers import score_controllers


def seen_state_totals(model: Model) -> Floats:
    """`[1, s, a]`: upper bounds on the action values of an agent that sees the state."""
    by_state = np.arange(model.reward.size).reshape(model.reward.shape).T.ravel()
    try:
        solution = solve_mdp(MDP(as_matrix(model.moves, len(model.block))[by_state], model.reward.T))
    except InputError as reason:
        raise InputError(
            "This POMDP's total reward has no bound. Give a horizon, or a discount below 1."
        ) from reason
    return solution.q[None] + solution.error


class TotalLowerBound(EndlessLowerBound):
    def __init__(self, pomdp: POMDP, model: Model, budget: Budget) -> None:
        self._pomdp, self._discounted = pomdp, pomdp.replace(discount=budget.planning_discount)
        super().__init__(model._replace(discount=budget.planning_discount), budget)

    def _latest(self) -> Graph:
        return self._folded

    def _closed(self, nodes: Ints, start: int, value: float) -> Graph:
        graph = super()._closed(nodes, start, -np.inf)
        controller = graph.as_policy(self._discounted).controller()
        assert controller
        self.work += 200 * CALL + 3000 * self.model.widest * controller.successor.size
        with suppress(InputError):  # A graph that loses for ever.
            scores = score_controllers([controller], self._pomdp, None)[0]
            return graph._replace(value=float(scores.returns[0]) - scores.error)
        return graph
