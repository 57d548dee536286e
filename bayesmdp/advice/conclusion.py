"""The advice in plain words, with all that it must admit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmdp.advice.break_even import break_even
from bayesmdp.checks import hidden_state, priors
from bayesmdp.core.display import in_words, show
from bayesmdp.modelling.recommendation import MEAN_PLAN, OPTIMAL, Recommendation

if TYPE_CHECKING:
    from bayesmdp.evaluation.compare import Comparison
    from bayesmdp.evaluation.information import Information
    from bayesmdp.modelling.decision import Decision
    from bayesmdp.modelling.fit import Fit

# The gain depends on a parameter if their ranks correlate this much over the draws.
_DEPENDS = 0.3
# One that the prior holds within this share of its value varies too little to show that, and counts too.
_PINNED = 0.05
# A difference below this share of the return is none in practice.
_NEGLIGIBLE = 1e-3
# A rule that is not surely beaten does as well, if it lags by less than this share.
_CLOSE = 0.02
_PROBABLY = 0.9


@dataclass(frozen=True)
class Conclusion:
    """Its sentences, in the order of reading."""

    fit: Fit
    decision: Decision
    recommendation: Recommendation
    comparison: Comparison
    descriptions: Mapping[str, str]
    information: Information

    def __iter__(self) -> Iterator[str]:
        if shown := hidden_state.shows_hidden_state(self.fit):
            yield from (self._advice(), *self._gain(), *self._trade_off(), *self._rivals(), *self._prior())
            yield from (*self.fit.family.findings(self.fit), self._information())
        else:
            yield from (self.fit.check(hidden_state.NAME).verdict, self._advice(), *self._gain())
            yield from self._unproven_gain()
        yield from self._assumed_cost(shown)

    @property
    def _name(self) -> str:
        return self.recommendation.name

    @property
    def _baseline(self) -> str:
        return next(iter(self.recommendation.policies))

    @property
    def _negligible(self) -> float:
        return _NEGLIGIBLE * abs(float(self.comparison.table["mean"][self._name]))

    def _advice(self) -> str:
        words, named = self.descriptions.get(self._name), f'the policy "{self._name}"'
        limits = [f"{name} at most {show(float(most))}" for name, most in self.decision.limits().items()]
        advice = f"{words} ({named})." if words else f"follow {named}."
        if not self.recommendation.keeps_limits:
            return f"None of these policies keeps {in_words(limits)}. To come nearest, {advice}"
        return f"To keep {in_words(limits)}, {advice}" if limits else advice[0].upper() + advice[1:]

    def _trade_off(self) -> list[str]:
        if self._name == self._baseline:
            return []
        own, other = (self.comparison.measures.loc[name].to_dict() for name in (self._name, self._baseline))
        return self.decision.trade_off(own, other, f'"{self._baseline}"')

    def _gain(self) -> Iterator[str]:
        if self._name == self._baseline:
            return
        gain, other = self.comparison.difference(self._name, self._baseline), f'"{self._baseline}"'
        amount = f"{_rough(abs(gain.mean))} {self.decision.unit}"
        span = f"90% interval {_rough(gain.lower)} to {_rough(gain.upper)}"
        if max(abs(gain.lower), abs(gain.upper)) <= self._negligible:
            yield f"It earns the same as {other}."
        elif gain.lower > 0:
            yield f"That gains {amount} over {other} ({span})."
        elif gain.p_better >= _PROBABLY and gain.mean > 0:
            yield f"That probably gains about {amount} over {other}, but the records leave it open ({span})."
        elif gain.upper >= 0:
            yield (
                f"The records cannot tell it apart from {other}: it is the better one with a chance of "
                f"{gain.p_better:.0%}, and {'gains' if gain.mean >= 0 else 'loses'} {amount} on average ({span})."
            )
        else:
            reason = ", and leaves more for later" if self.decision.plans_without_end else ""
            yield f"That gives up {amount} to {other}{reason}."

    def _unproven_gain(self) -> Iterator[str]:
        if self.comparison.difference(OPTIMAL, self._name).mean > self._negligible:
            yield f'What "{OPTIMAL}" gains in the table assumes that there is such a thing. More records would tell.'

    def _rivals(self) -> Iterator[str]:
        """The simple rules that might serve as well, or better."""
        plans = (self._name, self._baseline, MEAN_PLAN, OPTIMAL)
        gains = {
            f'"{k}"': self.comparison.difference(self._name, k)
            for k in self.comparison.policies
            if k not in plans
        }
        ahead = [name for name, gain in gains.items() if gain.upper + gain.error < -self._negligible]
        unbeaten = [
            name
            for name, gain in gains.items()
            if name not in ahead and (gain.p_better < _PROBABLY or gain.mean <= gain.error + self._negligible)
        ]
        close = self._negligible * _CLOSE / _NEGLIGIBLE
        if alike := [name for name in unbeaten if gains[name].mean <= gains[name].error + close]:
            yield f"For all that the records can tell, {in_words(alike, most=4)} would do as well."
        if behind := [name for name in unbeaten if name not in alike]:
            yield f"It beats {in_words(behind, most=4)} on average, but not surely."
        if ahead:
            yield f"Within the horizon, {in_words(ahead, most=4)} would earn more."

    def _prior(self) -> Iterator[str]:
        decided = priors.decided_by_prior(self.fit.check(priors.SENSITIVITY).table)
        returns = self.comparison.returns
        gain = (returns.sel(policy=self._name) - returns.sel(policy=self._baseline)).to_numpy()
        if np.ptp(gain) > self._negligible:
            draws = pd.DataFrame(self.fit.scalars(self.recommendation.held_out))[decided]
            matters = draws.rank().corrwith(pd.Series(gain).rank()).abs() > _DEPENDS
            decided = list(draws.columns[matters | (draws.std() < _PINNED * draws.mean().abs())])
        if decided:
            yield (
                f"The prior, more than the records, decides {in_words(decided, most=4)}, and so this advice: "
                "gather more records, or state a prior that you believe."
            )

    def _information(self) -> str:
        perfect, error = self.information.perfect, self.information.error
        unit = "in discounted return" if self.decision.plans_without_end else self.decision.unit
        if perfect + error <= 10 * self._negligible:
            return "More records would add under 1%, even if they settled every parameter."
        if perfect <= error:
            return f"Knowing every parameter would add at most {_rough(perfect + error)} {unit}."
        return f"Knowing every parameter would add about {_rough(perfect)} {unit}, give or take {_rough(error, 1)}."

    def _assumed_cost(self, shows_hidden_state: bool) -> Iterator[str]:
        name = self.decision.cost
        if name is None or name in self.fit.settings or not np.isscalar(cost := getattr(self.decision, name)):
            return
        yield f"No {name.replace('_', ' ')} was given, so {show(float(cost))} is assumed."  # type: ignore[arg-type]
        changes = break_even(self.fit, self.decision, self.recommendation.policy, replan=shows_hidden_state)
        for change in changes:
            words = self.fit.family.in_words(change.rival, self.fit, self.decision)
            side = "Above" if change.rising else "Below"
            yield f"{side} a cost of {_rough(change.cost)} the advice would change{f': {words}' if words else ''}."
        if not changes:
            yield "No other cost would change the advice."


def _rough(value: float, digits: int = 3) -> str:
    """No more digits than a sentence can carry."""
    return show(float(f"{value:.{digits}g}"))
