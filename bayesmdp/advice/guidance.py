"""`recommend`: the policy to follow, once checks, rivals and a backtest have had their say."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

from bayesmdp.advice.backtest import Backtest, backtest_if_possible
from bayesmdp.advice.recommendation import best_candidate
from bayesmdp.advice.standing import Standing, standing_of, with_priors_judged
from bayesmdp.checks.suite import check
from bayesmdp.core.display import Block, Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.core.progress import announced
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import Recommendation
from bayesmdp.policies.policy import Policy

_MOST_STEPS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Guidance(Displayed):
    """A recommendation, and how far it can be trusted.

    Attributes:
        fit: With its checks and settings.
        decision: The costs, discount and horizon, as they were used.
        recommendation: The policies compared, and the one to follow.
        standing: "sound", "unchecked", "doubtful" or "withheld".
        doubts: The reasons for any standing but "sound".
        backtest: The replay on later trips, where the records allow one.
    """

    fit: Fit
    decision: Decision
    recommendation: Recommendation
    standing: Standing
    doubts: Sequence[str]
    backtest: Backtest | None

    @property
    def policy(self) -> Policy:
        return self.recommendation.policy

    def _blocks(self) -> Sequence[Block]:
        return [
            *self.doubts,
            f'Follow "{self.recommendation.name}" ({self.standing}).',
            *self.policy._blocks(),
        ]


def check_horizon(settings: Mapping[str, Any]) -> None:
    """Plans are made and scored step by step, so the wait grows with the horizon."""
    if isinstance(horizon := settings.get("horizon"), int | float) and horizon > _MOST_STEPS:
        raise InputError(
            f"Advice is planned for at most {_MOST_STEPS:,} steps, not {horizon:,}. A longer trip calls for the same "
            "rule, and `bm.compare` scores that over any horizon."
        )


def recommend(
    fit: Fit,
    *,
    policies: Mapping[str, Policy | str] | None = None,
    thorough: bool = False,
    seed: Seed = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Guidance:
    """The policy that `analyze` recommends, without its words and the value of information.

    Args:
        fit: The posterior.
        policies: Your own by name, to compare with the usual ones.
        thorough: Add the checks that need more fits.
        seed: By default the fit's.
        executor: Where to run rival models and the backtest. By default here.
        settings: Any field of the family's `Decision`, such as `switch_cost=0.25`.

    Returns:
        The `policy`, with its `standing`.
    """
    seed = fit.seed if seed is None else stated_seed(seed)
    fit = replace(fit, settings={**fit.settings, **settings})
    check_horizon(fit.settings)
    decision = fit.decision()
    policies = {name: fit.named_policy(policy, decision) for name, policy in (policies or {}).items()}
    if fit.asked is not None and fit.rivals is None:
        fit = replace(fit, rivals=fit.asked.rivals(fit.records, seed=fit.seed, executor=executor))
    # A chain that was not chosen among rivals may carry the weaker checks of an earlier release.
    if thorough or not fit.checks or (isinstance(fit.family, ChainFamily) and fit.asked is None):
        with announced("Checking the model"):
            fresh = check(fit, thorough=thorough, seed=seed, executor=executor)
        fit = replace(fit, checks=tuple({one.name: one for one in (*fit.checks, *fresh)}.values()))
    with announced("Planning"):
        recommendation = best_candidate(fit, decision, seed=seed, policies=policies)
    fit = with_priors_judged(fit, recommendation)
    backtest = backtest_if_possible(fit, decision, recommendation, seed=seed, executor=executor)
    standing, doubts = standing_of(fit, decision, recommendation, backtest)
    if standing == "withheld":
        recommendation = replace(recommendation, name=recommendation.baseline)
    return Guidance(fit, decision, recommendation, standing, doubts, backtest)
