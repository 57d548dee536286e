"""Total reward: discount 1 and no horizon, for problems in which trips end.

Backups use a discount so near 1 that it hardly acts within a trip. Each folded graph is then scored exactly without it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.planning.mdp.solve import solve_mdp
from bayesmdp.planning.pomdp import work
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.endless import EndlessLowerBound
from bayesmdp.planning.pomdp.graph import PolicyGraph
from bayesmdp.planning.pomdp.model import Model, as_matrix
from bayesmdp.problems import MDP, POMDP
from bayesmdp.scoring.controllers import score_controllers
from bayesmdp.scoring.table.chain import MarkovChain

# The discount acts over this many times the longest trip.
_PATIENCE = 300


def seen_state_totals(model: Model) -> tuple[Floats, float]:
    """For an agent that sees the state: upper bounds on its action values `[1, s, a]`, and its longest trip."""
    by_state = np.arange(model.reward.size).reshape(model.reward.shape).T.ravel()
    mdp = MDP(as_matrix(model.moves, len(model.block))[by_state], model.reward.T)
    try:
        solution = solve_mdp(mdp)
    except InputError as reason:
        raise InputError(
            "This POMDP's total reward has no bound. Give a horizon, or a discount below 1."
        ) from reason
    steps = MarkovChain.under(solution.policy.probabilities, mdp).longest_passage
    # The bound's sums need a number where a dead end costs for ever.
    return np.nan_to_num(
        solution.q[None] + solution.error, neginf=-(_PATIENCE**2) * steps * np.ptp(model.reward)
    ), steps


class TotalLowerBound(EndlessLowerBound):
    def __init__(self, pomdp: POMDP, model: Model, budget: Budget, steps: float) -> None:
        self._pomdp, reach = pomdp, min(max(budget.reach, _PATIENCE * steps), 1e10)
        super().__init__(model._replace(discount=1 - 1 / reach), replace(budget, reach=reach))

    def _closed(self, nodes: Ints, start: int, value: float) -> PolicyGraph:
        graph = super()._closed(nodes, start, -np.inf)
        controller = graph.as_policy(self._pomdp).controller()
        assert controller
        self.meter.add(work.SCORED_EDGE, self.model.widest * controller.successor.size)
        with suppress(InputError):  # A graph that loses for ever.
            scores = score_controllers([controller], self._pomdp, None)[0]
            return graph._replace(value=float(scores.returns[0]) - scores.error)
        return graph
