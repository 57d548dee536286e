"""The precautionary choice: the written rule with the best yield among those that meet the standards."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesmdp.advice.recommendation import plans
from bayesmdp.core.arrays import DEFAULT_PROB, Floats
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.futures import Futures, World
from bayesmdp.families.stock.management import MOST_DRAWS, as_written, assessment_of, recent_catch, world_of
from bayesmdp.families.stock.rules import ConstantCatch, HarvestRule, written_rule
from bayesmdp.families.stock.standards import Standards
from bayesmdp.families.stock.tuning import tuned_rules
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import Recommendation
from bayesmdp.policies.binding import bound_policy
from bayesmdp.policies.policy import Policy
from bayesmdp.scoring.controllers import Question, Scores

RECENT, CLOSURE = "recent catch", "closure"
_PLANNING_DRAWS = 64


@dataclass(frozen=True, kw_only=True)
class StockRecommendation(Recommendation):
    """`standards` holds the futures on which the policies were scored."""

    standards: Standards


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _ContinuousComparison(Comparison):
    """Scores from the futures of `world`. Its `ensemble` is the smaller one that the plans were made for."""

    world: World

    @property
    def weights(self) -> Floats:
        return np.full(len(self.world.draws), 1 / len(self.world.draws))

    def _simulated(self, names: Sequence[str], trips: int, seed: Seed) -> Floats:
        world = replace(self.world, seed=seed)
        some = np.arange(trips) * len(world.stocks) // trips
        return np.array([_returns(world, world.under(self.policies[name]))[some] for name in names])


def usual_rules(fit: Fit, standards: Standards) -> dict[str, HarvestRule]:
    recent = ConstantCatch(recent_catch(fit, standards.world.decision))
    return {RECENT: as_written(recent, standards.assessment), **tuned_rules(standards)}


def best_rule(standards: Standards, rules: Mapping[str, HarvestRule]) -> str | None:
    """The name of the one to follow, if any meets the standards and the cap on the first catch."""
    assessment, yields = standards.assessment, {}
    cap = (assessment.terms.most_rate or 0.0) * assessment.present * (1 + 1e-9)
    for name, rule in rules.items():
        futures = standards.world.under(rule)
        is_capped = standards.world.decision.known_biomass or futures.quota[0].max() <= cap
        if name != RECENT and is_capped and futures.catch.any() and not standards.missed(futures):
            yields[name] = futures.catch.mean()
    return max(yields, key=yields.__getitem__, default=None)


def written_choice(
    fit: Fit, decision: StockDecision, own: Mapping[str, HarvestRule], seed: int
) -> tuple[Standards, dict[str, HarvestRule], str]:
    """The standards, the usual rules with the user's `own`, and the name of the one to follow."""
    standards = Standards(world_of(fit, decision, seed), assessment_of(fit, decision))
    rules = usual_rules(fit, standards)
    _check_free(own, [*rules, CLOSURE])
    rules |= {name: as_written(rule, standards.assessment) for name, rule in own.items()}
    if (chosen := best_rule(standards, rules)) is None:
        return standards, rules | {CLOSURE: ConstantCatch(0.0, outlook=standards.assessment)}, CLOSURE
    return standards, rules, chosen


def precautionary_choice(
    fit: Fit, decision: StockDecision, own: Mapping[str, Policy], seed: int
) -> StockRecommendation:
    written = {name: rule for name, policy in own.items() if (rule := written_rule(policy))}
    standards, rules, chosen = written_choice(fit, decision, written, seed)
    world, ensemble = standards.world, fit.task.ensemble(fit, fit.parameters(_PLANNING_DRAWS), decision)
    solved, gap = plans(ensemble, None, seed)
    _check_free(own.keys() - written, rules)
    _check_free(own, solved)
    others = {name: policy for name, policy in {**own, **solved}.items() if name not in written}
    policies = rules | {name: bound_policy(policy, ensemble.mean()) for name, policy in others.items()}
    scores = {name: _scores(standards, world.under(policy)) for name, policy in policies.items()}
    question = Question(decision.horizon, measures=True, spread=True)
    comparison = _ContinuousComparison(policies, scores, ensemble, question, DEFAULT_PROB, seed, world=world)
    return StockRecommendation(
        comparison,
        chosen,
        fit.parameters(MOST_DRAWS),
        gap,
        keeps_limits=chosen != CLOSURE,
        precautionary=True,
        standards=standards,
    )


def _check_free(own: Iterable[str], usual: Iterable[str]) -> None:
    if taken := sorted({*own} & {*usual}):
        raise InputError(f"The comparison already has a policy called {taken[0]!r}. Give yours another name.")


def _returns(world: World, futures: Futures) -> Floats:
    return world.decision.discount ** np.arange(len(futures.catch)) @ futures.catch


def _scores(standards: Standards, futures: Futures) -> Scores:
    world = standards.world
    returns = world.by_draw(each := _returns(world, futures))
    return Scores(
        returns,
        np.maximum(world.by_draw(each**2) - returns**2, 0),
        {name: world.by_draw(values) for name, values in standards.measures(futures).items()},
        float(returns.std() / np.sqrt(len(returns))),
        "simulation",
    )
