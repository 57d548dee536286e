"""One policy for a whole posterior of POMDPs, which goes on learning the parameters while it acts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import whole_number
from bayesmdp.planning.pomdp.budget import SECOND, Budget
from bayesmdp.planning.pomdp.solution import POMDPSolution
from bayesmdp.planning.pomdp.solve import plan
from bayesmdp.planning.posterior.pomdp_groups import joint_problem, similar_groups
from bayesmdp.policies.scoring import score_controllers
from bayesmdp.problems import POMDP, Ensemble


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PosteriorSolution(POMDPSolution):
    groups: Ints
    weights: Floats
    mean_plan: POMDPSolution
    learns: bool

    def _blocks(self) -> Sequence[Block]:
        return [*super()._blocks(), f"The bounds refer to {counted(len(self.weights), 'representative')}."]


def solve_pomdp_ensemble(
    ensemble: Ensemble, *, representatives: int | None = None, **options: Any
) -> PosteriorSolution:
    budget = Budget.of(ensemble, 0.4 * SECOND, **options)
    most = (
        int(np.clip(256 // ensemble.n_states, 4, 16))
        if representatives is None
        else whole_number("representatives", representatives)
    )
    groups = similar_groups(ensemble, most, budget.seed)
    weights = np.bincount(groups) / len(groups)
    problems = [
        cast(POMDP, ensemble[np.flatnonzero(groups == group)].mean()) for group in range(len(weights))
    ]
    joint = joint_problem(problems, weights)
    mean_plan = plan(cast(POMDP, ensemble.mean()), budget)
    learning = plan(joint, budget)
    graphs = [solution.policy.controller() for solution in (mean_plan, learning)]
    fixed, learnt = (scores.returns.mean() for scores in score_controllers(graphs, ensemble, budget.horizon))
    if fixed > learnt:
        lower = float(score_controllers(graphs[:1], joint, budget.horizon)[0].returns[0])
        learning = replace(learning, policy=replace(mean_plan.policy, model=joint), lower=lower)
    return PosteriorSolution(
        **vars(learning), groups=groups, weights=weights, mean_plan=mean_plan, learns=learnt >= fixed
    )
