"""How far a recommendation can be trusted, from its checks, its rivals and its backtest."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from bayesmdp.advice.backtest import Backtest
from bayesmdp.advice.recommendation import NEGLIGIBLE
from bayesmdp.checks import forecasts, hidden_state, priors
from bayesmdp.core.display import in_words
from bayesmdp.core.draws import labelled_scalars
from bayesmdp.core.words import rough
from bayesmdp.evaluation.compare import compare
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import Recommendation

type Standing = Literal["sound", "unchecked", "doubtful", "withheld"]

# The gain depends on a parameter if their ranks correlate this much over the draws.
_DEPENDS = 0.3
# One that the prior holds within this share of its value varies too little to show that, and counts too.
_PINNED = 0.05
_SURE = 0.95
# A rival within this many standard errors, or log units, of the chosen model may well be the truer one.
_CLOSE_ERRORS, _CLOSE_SCORE = 2, 4
_RIVAL_DRAWS = 32
# Under a rival, advice holds if it loses less than this share of the baseline's return.
_SMALL = 0.01


def standing_of(
    fit: Fit, decision: Decision, recommendation: Recommendation, backtest: Backtest | None
) -> tuple[Standing, list[str]]:
    """The standing, and the sentences with which it opens the conclusion."""
    failed = [check for check in fit.checks if not check.passed]
    doubts = [check.verdict for check in failed]
    is_baseline = recommendation.name == recommendation.baseline
    has_forecasts = fit.family.forecaster is not None or any(c.name in forecasts.MEANINGS for c in fit.checks)
    if recommendation.precautionary:
        opening = "This advice is doubtful, and the precautionary rule is still the one to follow."
        return ("doubtful", [opening, *doubts]) if failed else ("sound", [])
    if not has_forecasts:
        return "unchecked", [
            "This advice is unchecked: the model gives no forecasts to set against records.",
            *doubts,
        ]
    if backtest is not None and backtest.contradicts and not is_baseline:
        loss = f"Replayed on later trips, the model's advice lost {rough(-backtest.gain)} a trip against the baseline."
        return "withheld", ["The model's advice is withheld.", loss, *doubts]
    if not failed:
        return "sound", []
    if all(check.name != hidden_state.NAME for check in failed):
        if backtest is not None and backtest.paid and not is_baseline:
            return "doubtful", [
                *_doubted(doubts),
                "The advice is given all the same, because it paid on trips that the fit did not see.",
            ]
        if _holds_under_rivals(fit, decision, recommendation):
            return "doubtful", [
                *_doubted(doubts),
                "The advice is given all the same, because it holds under the rival models too.",
            ]
        doubts.append("Neither rival models nor a replay bear the advice out, so keep to the baseline.")
    return "withheld", ["The model's advice is withheld.", *doubts]


def _doubted(doubts: list[str]) -> list[str]:
    return ["This advice is doubtful, as the model fails a check.", *doubts]


def _holds_under_rivals(fit: Fit, decision: Decision, recommendation: Recommendation) -> bool:
    """Under each close rival, or else the runner-up, it earns what that rival's own baseline does."""
    rivals = fit.rivals or fit.family.rivals(fit.records, seed=fit.seed)
    others = (
        [] if rivals is None else [n for n in rivals.table.index if n in rivals.fits and n != rivals.chosen]
    )
    if not others:
        return False
    table = rivals.table.loc[others]
    close = table.index[table["shortfall"] <= np.maximum(_CLOSE_ERRORS * table["error"], _CLOSE_SCORE)]
    for name in close if len(close) else others[:1]:
        rival = rivals.fits[name]
        ensemble = rival.task.ensemble(rival, rival.parameters(_RIVAL_DRAWS), decision)
        policies = {
            "baseline": rival.task.baseline(rival, ensemble, decision),
            "advice": recommendation.policy,
        }
        baseline, advice = (
            s.returns.mean() for s in compare(policies, ensemble, decision.horizon).scores.values()
        )
        if advice < baseline - _SMALL * abs(baseline):
            return False
    return True


def with_priors_judged(fit: Fit, recommendation: Recommendation) -> Fit:
    """A prior that decides a parameter fails its check only if the advice depends on that parameter."""
    return replace(
        fit,
        checks=tuple(
            _judged(check, fit, recommendation) if check.name == priors.SENSITIVITY else check
            for check in fit.checks
        ),
    )


def _judged(check: Check, fit: Fit, recommendation: Recommendation) -> Check:
    if check.table is None or not (decided := priors.decided_by_prior(check.table)):
        return check
    scores, deciding = recommendation.comparison.scores, []
    returns = scores[recommendation.name].returns
    gain = returns - scores[recommendation.baseline].returns
    scalars = labelled_scalars(fit.idata, recommendation.held_out)
    draws = pd.DataFrame({name: scalars[name] for name in decided if name in scalars})
    if np.ptp(gain) > NEGLIGIBLE * abs(returns.mean()):
        is_open = np.mean(gain > 0) < _SURE or recommendation.precautionary or len(draws) != len(gain)
        sways = draws.rank().corrwith(pd.Series(gain).rank()).abs() > _DEPENDS
        is_fought = check.table["pull"].abs().reindex(draws.columns) > priors.MOST_PULL
        deciding = list(
            draws.columns[(sways & (is_open | is_fought)) | (draws.std() < _PINNED * draws.mean().abs())]
        )
    if deciding:
        verdict = (
            f"The prior, more than the records, decides {in_words(deciding, most=4)}, and so this advice: "
            "gather more records, or state a prior that you believe."
        )
    else:
        verdict = f"The prior does much to decide {in_words(decided, most=6)}, but the advice does not hang on that."
    return replace(check, passed=not deciding, verdict=verdict)
