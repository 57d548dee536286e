"""An explanation's sentences: which rule, which threshold, and what it costs."""

import numpy as np

from bayesmdp.core.display import counted, in_words
from bayesmdp.families.choices.costs import OPTIMUM, THEIRS, BehaviourCosts
from bayesmdp.families.choices.narrator import estimate, threshold_in_words
from bayesmdp.families.choices.ranking import Ranking
from bayesmdp.families.choices.rules import persistence

# What knowing the school's last site adds to the chance of a catch. Below this, there may be no school to follow.
_LEAST_GAP = 0.05


def verdict(ranking: Ranking, idea: str | None) -> list[str]:
    """`idea` is what subjects do under the best rule."""
    best, held_out = ranking.best, f"held-out {ranking.held_out}"
    if not ranking.habit["clearly_worse"]:
        return [
            "The records cannot tell which rule they follow.",
            f"No rule forecasts {held_out} clearly better than repeating the last choice, whatever was caught.",
            f"What follows takes the {best} rule, and may describe only that habit.",
        ]
    if ranking.tied:
        lead = f"The {best} rule fits best, but the records cannot tell it from {in_words(ranking.tied)}."
    else:
        lead = f"The {best} rule fits best: it forecasts {held_out} clearly better than any other."
    sentences = [lead, *([f"Under it, subjects {idea}."] if idea else [])]
    if ranking.tied and (worse := ranking.table.index[ranking.table["clearly_worse"]].tolist()):
        sentences.append(f"It forecasts {held_out} clearly better than {in_words(worse)}.")
    if ranking.unit != "stretch":
        wins = ranking.by_unit[ranking.table.index].idxmax(axis=1).value_counts()
        shares = [f"{wins.get(best, 0)} of the {counted(len(ranking.by_unit), ranking.unit)}"]
        shares += [f"{name} in {count}" for name, count in wins.items() if name != best]
        sentences.append(f"It is ahead in {in_words(shares)}.")
    return sentences


def loss_in_words(costs: BehaviourCosts, condition: str | None, rule: str, switch_cost: float) -> str:
    comparison = costs.comparison
    means, moves = comparison.table["mean"], comparison.measures["moves"]
    moving = f"a move costs {switch_cost:g}" if switch_cost else "moves are free"
    return _opened(
        condition,
        f"behaviour under the {rule} rule loses {estimate(costs.loss, '.1f')} fish in {comparison.horizon} steps "
        f"against the optimum, if {moving}: it earns {means[THEIRS]:.1f} with {moves[THEIRS]:.1f} moves, and the "
        f"optimum {means[OPTIMUM]:.1f} with {moves[OPTIMUM]:.1f}.",
    )


def threshold_and_cost(costs: BehaviourCosts, n_sites: int) -> list[str]:
    acted_on, cost = costs.acted_on, costs.switch_cost
    gap = (costs.lake["p_high"] - costs.lake["p_low"]) * persistence(costs.lake["p_stay"], n_sites)
    if np.quantile(np.abs(gap), 0.05) < _LEAST_GAP:
        return ["The catches show no clear school, so a belief about it and a threshold mean little."]
    staying = (
        f"The belief rule has them act as if the school stays with chance {estimate(acted_on['p_stay'])}, where the "
        f"catches show {estimate(costs.lake['p_stay'])}."
    )
    moving, exists = threshold_in_words(acted_on, n_sites), np.isfinite(cost)
    if exists.mean() > 0.5:
        amount = estimate(cost[exists]) if len(cost) > 1 else f"about {cost[0]:.2g}"
        doubt = ", if any would" * bool(exists.mean() < 0.95)
        excuse = f"A switch cost of {amount} fish would make that threshold optimal{doubt}."
    elif min(np.median(acted_on["p_stay"]), np.median(costs.lake["p_stay"])) <= 1 / n_sites:
        excuse = "No switch cost can make a threshold optimal where the school is expected to leave."
    elif np.median(acted_on["threshold"]) <= 0:
        excuse = "So they have no threshold that a switch cost would make optimal."
    else:
        excuse = (
            "No switch cost would make that optimal: they move more readily than even free moves warrant."
        )
    return [staying, _opened(None, f"{moving}."), excuse]


def _opened(condition: str | None, clause: str) -> str:
    return f"In {condition}, {clause}" if condition else clause[0].upper() + clause[1:]
