"""One policy for a whole posterior of POMDPs, which goes on learning the parameters while it acts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import whole_number
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.planning.pomdp.each import bound_each, suits_grid
from bayesmdp.planning.pomdp.model import search_model
from bayesmdp.planning.pomdp.plain_form import is_plain
from bayesmdp.planning.pomdp.solution import POMDPSolution
from bayesmdp.planning.pomdp.solve import plan, solution_of
from bayesmdp.planning.pomdp.work import SECOND
from bayesmdp.planning.posterior.pomdp_groups import similar_groups
from bayesmdp.policies.controller import Controller
from bayesmdp.problems import POMDP, Ensemble
from bayesmdp.problems.restating import joined
from bayesmdp.scoring.controllers import score_controllers

_REPRESENTATIVES = 16
_MOST_REPRESENTATIVES = 1000
# By default there are fewer representatives where all their stages would hold more transitions than this.
_MOST_ENTRIES = 2_000_000
# With more than this, the search's own upper bound falls too slowly to repay its work.
_FEW = 4
# Two policies are compared on ever more draws, until the difference is this many standard errors. One that
# still hides after the last doubling is too small to matter.
_DECISIVE, _DOUBLINGS = 4, 1
_FEWEST_SCORED = 32
_CHEAP_SCORING = 3e8
_TIME_CONSTANTS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PosteriorSolution(POMDPSolution):
    """One policy for all draws. `lower` and `upper` refer to `policy.model`, in which a representative holds.

    Its state `i * S + s` is state `s` under representative `i`, the mean of a group of similar draws.

    Attributes:
        groups: `[draw]`, the representative of each draw.
        weights: `[i]`, the weight of the draws that each stands for.
        mean_plan: The solution for the ensemble's mean.
        learns: False if the plan for the mean did as well on the draws, and so is the policy.
    """

    groups: Ints
    weights: Floats
    mean_plan: POMDPSolution
    learns: bool

    def _blocks(self) -> Sequence[Block]:
        scope = f"the {counted(len(self.groups), 'draw')}"
        if len(self.weights) < len(self.groups):
            scope = f"{counted(len(self.weights), 'representative')} of {scope}"
        kind = (
            "learns which holds as it acts"
            if self.learns
            else "is the plan for the mean: learning gained nothing"
        )
        bounds, *rest = super()._blocks()
        return [
            bounds,
            f"These bounds refer to {scope}. The policy {kind}.",
            *rest,
        ]


def solve_pomdp_ensemble(
    ensemble: Ensemble, *, representatives: int | None = None, **options: Any
) -> PosteriorSolution:
    """The best single policy found for the draws. It is kept only if it beats the plan for their mean on them.

    At most `representatives` stand for the draws, and `solve_pomdp` lists the other options. Stopping short
    shows in the result, and also warns if you gave a `tol`.
    """
    mean = cast(POMDP, ensemble.mean())
    budget = Budget.of(
        ensemble, np.clip(0.05 * mean.at(0).observation.size ** 0.5, 0.2, 1) * SECOND, **options
    )
    with budget.clock.discounting_compilation():
        if representatives is None:
            size = len(mean.stages) * mean.at(0).sparse_transition.nnz
            representatives = int(np.clip(_MOST_ENTRIES // size, 1, _REPRESENTATIVES))
        most = whole_number("representatives", representatives, most=_MOST_REPRESENTATIVES)
        groups = similar_groups(ensemble, most, budget.seed)
        means = ensemble.group_means(groups)
        joint, weights, ceiling = joined(means), means.weights, _informed_value(means, budget)

        for_mean = Budget.of(mean, 0, **options)
        for_mean = replace(for_mean, work=budget.work / 2, seconds=budget.seconds / 4, clock=budget.clock)
        mean_plan = plan(mean, for_mean, lower_share=0.8)
        if mean_plan.stopped == "interrupt":
            raise KeyboardInterrupt
        best = plan(joint, budget, lower_share=0.5 if len(weights) <= _FEW else 1, ceiling=ceiling)

    fixed, learning = (cast(Controller, solution.policy.controller()) for solution in (mean_plan, best))
    if not (learns := _does_better(learning, fixed, ensemble, budget)):
        on_joint = score_controllers([fixed], joint, budget.horizon)[0]
        policy, lower = (
            replace(mean_plan.policy, model=best.policy.model, solved_vectors=None),
            on_joint.returns[0] - on_joint.error,
        )
        best = solution_of(
            policy, float(lower), best.upper, "method" if best.converged else best.stopped, budget
        )
    if options.get("tol") is not None:
        best.warn_if_short()
    return PosteriorSolution(**vars(best), groups=groups, weights=weights, mean_plan=mean_plan, learns=learns)


def _informed_value(ensemble: Ensemble, budget: Budget) -> float:
    """An upper bound from being told the representative, where grids give one cheaply."""
    each = replace(budget, work=0.2 * min(budget.affordable, SECOND))
    share = replace(each, work=each.work / len(ensemble))
    if not (is_plain(ensemble) and suits_grid(search_model(ensemble.mean())[0], share)):
        return np.inf
    return float(ensemble.weights @ bound_each(ensemble, each, upper_only=True).upper)


def _does_better(policy: Controller, rival: Controller, ensemble: Ensemble, budget: Budget) -> bool:
    """Whether `policy` has the higher mean return on the draws."""
    horizon = budget.horizon if budget.horizon or budget.total else int(_TIME_CONSTANTS * budget.reach)
    per_node = (
        ensemble.n_states
        * (policy.successor.shape[1] + 4)
        * (1 if budget.horizon else horizon or budget.reach)
    )
    least_gain = 1e-9 * budget.span * budget.reach
    if ensemble.is_weighted:
        own, other = score_controllers([policy, rival], ensemble, budget.horizon)
        return bool((own.returns - other.returns) @ ensemble.weights > least_gain)
    count = max(int(_CHEAP_SCORING / (per_node * (len(policy.action) + len(rival.action)))), _FEWEST_SCORED)
    order, gain = np.random.default_rng(budget.seed).permutation(len(ensemble)), np.zeros(0)
    for _ in range(1 + _DOUBLINGS):
        own, other = score_controllers([policy, rival], ensemble[order[len(gain) : count]], horizon)
        gain, count = np.append(gain, own.returns - other.returns), 2 * count
        if len(gain) == len(order) or abs(gain.mean()) >= _DECISIVE * gain.std() / np.sqrt(len(gain)):
            break
    return bool(gain.mean() > least_gain)
