"""What the fitted behaviour loses against the optimum, and the cost of a move that would excuse its threshold."""

import warnings
from dataclasses import asdict, dataclass

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import ConvergenceWarning
from bayesmdp.evaluation.compare import compare
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.families.choices.lakes import LAKE_PARAMETERS, fitted_lake
from bayesmdp.families.choices.rules import threshold
from bayesmdp.families.choices.task import ChoiceDecision
from bayesmdp.families.lake.rules import best_threshold
from bayesmdp.modelling.fit import Fit
from bayesmdp.planning.solve import solve

THEIRS, OPTIMUM = "fitted behaviour", "optimum"
_DRAWS, _HALVINGS, _MOST_SWEEPS = 400, 6, 3000
_GRID = np.linspace(0, 1, 401)


@dataclass(frozen=True)
class BehaviourCosts:
    """The typical subject in one condition's lake.

    Attributes:
        comparison: Of the "fitted behaviour" and the "optimum".
        lake: Draws of the lake's `p_stay`, `p_high` and `p_low`.
        acted_on: Draws of the belief rule's parameters, with its `threshold`.
        switch_cost: For each draw, the cost of a move at which that threshold is the best one, or NaN if there is
            none. With over two sites it is a single number, for the median threshold.
    """

    comparison: Comparison
    lake: dict[str, Floats]
    acted_on: dict[str, Floats]
    switch_cost: Floats

    @property
    def loss(self) -> Floats:
        """`[draw]`"""
        return self.comparison.scores[OPTIMUM].returns - self.comparison.scores[THEIRS].returns


def costs_of(fit: Fit, belief: Fit, seed: int, decision: ChoiceDecision) -> BehaviourCosts:
    """`fit` gives the behaviour, and `belief` the threshold."""
    ensemble, condition = fit.ensemble(**asdict(decision)), decision.condition
    with warnings.catch_warnings(
        action="ignore", category=ConvergenceWarning
    ):  # `tol` only asks for all the work.
        optimum = solve(ensemble, horizon=decision.horizon).policy
        policies = {THEIRS: fit.policy(condition=condition), OPTIMUM: optimum}
        comparison = compare(policies, ensemble, decision.horizon, seed=seed, tol=5e-4 * decision.horizon)

    rule, lake = belief.family.settled_rule, fitted_lake(fit.records, condition)
    n_sites, drawn = len(rule.sites), lake.parameters(_DRAWS)
    chances = {name: drawn[name] for name in LAKE_PARAMETERS}
    acted_on = rule.values(belief.parameters(), condition=condition)
    acted_on["threshold"] = threshold(acted_on, n_sites)
    some = np.linspace(0, belief.n_draws - 1, len(drawn["p_stay"])).astype(int)
    level = acted_on["threshold"][some]
    # A threshold means nothing where the school is likelier to have left than to have stayed.
    lingers = np.minimum(acted_on["p_stay"][some], chances["p_stay"]) > 1 / n_sites
    has_cost = lingers & (level > 0) & (level <= 1 / n_sites)
    if n_sites == 2:
        cost = np.full(len(level), np.nan)
        cost[has_cost] = indifferent_cost(level[has_cost], *(values[has_cost] for values in chances.values()))
    else:
        cost = np.array(
            [_searched_cost(lake, np.median(level), decision.horizon) if has_cost.mean() > 0.5 else np.nan]
        )
    return BehaviourCosts(comparison, chances, acted_on, cost)


def indifferent_cost(level: Floats, p_stay: Floats, p_high: Floats, p_low: Floats) -> Floats:
    """For each lake of two sites: the cost at which, on a long trip, staying and moving are level at that belief.

    Relative value iteration on a grid of beliefs, with the cost set anew in each sweep to keep them level.
    """
    there = (1 - p_stay)[:, None] + (2 * p_stay - 1)[:, None] * _GRID
    caught = p_low[:, None] + (p_high - p_low)[:, None] * there
    beliefs = there * p_high[:, None] / caught, there * (1 - p_high[:, None]) / (1 - caught), level[:, None]
    places = [belief * (len(_GRID) - 1) for belief in beliefs]
    below = [place.astype(int).clip(0, len(_GRID) - 2) for place in places]
    shares = [place - cell for place, cell in zip(places, below, strict=True)]
    below = [cell + len(_GRID) * np.arange(len(level))[:, None] for cell in below]

    def read(values: Floats, which: int) -> Floats:
        lower = values.take(below[which])
        return lower + shares[which] * (values.take(below[which] + 1) - lower)

    staying, cost = caught, np.zeros((len(level), 1))
    for _ in range(_MOST_SWEEPS):
        cost, earlier = read(staying[:, ::-1] - staying, 2), cost
        if np.abs(cost - earlier).max(initial=0) < 1e-5:
            break
        value = np.maximum(staying, staying[:, ::-1] - cost)
        staying = caught * (1 + read(value, 0)) + (1 - caught) * read(value, 1)
    return cost[:, 0]


def _searched_cost(lake: Fit, level: float, horizon: int) -> float:
    """Halve the range of costs, up to one at which no move can pay, by the best threshold at each."""
    p_stay, p_high, p_low = (np.median(lake.parameters()[name]) for name in LAKE_PARAMETERS)
    low, high = 0.0, (p_high - p_low) * min(1 / (1 - p_stay), horizon)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        best = best_threshold(lake.ensemble(16, switch_cost=middle), horizon).threshold
        low, high = (middle, high) if best > level else (low, middle)
    return (low + high) / 2
