"""The advice in plain words, with all that it must admit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmdp.core.display import in_words, show
from bayesmdp.families.break_even import break_even
from bayesmdp.families.checks import hidden_state, priors
from bayesmdp.families.recommendation import MEAN_PLAN, OPTIMAL, Recommendation

if TYPE_CHECKING:
    from bayesmdp.evaluation.compare import Comparison
    from bayesmdp.evaluation.information import Information
    from bayesmdp.families.decision import Decision
    from bayesmdp.families.fit import Fit

# The gain depends on a parameter if their ranks correlate this much over the draws.
_DEPENDS = 0.3
# A difference below this share of the return is none in practice.
_NEGLIGIBLE = 1e-3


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
            yield from self.fit.family.findings(self.fit)
        else:
            yield self.fit.check(hidden_state.NAME).verdict
        yield from self._advice()
        if shown:
            yield from (*self._rivals(), *self._prior(), *self._information())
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

    def _advice(self) -> Iterator[str]:
        words = self.descriptions.get(self._name)
        limits = [f"{name} at most {show(float(most))}" for name, most in self.decision.limits().items()]
        within = f"With {in_words(limits)}, the" if limits else "The"
        yield f'{within} policy to follow is "{self._name}"{f": {words}" if words else ""}.'
        if self._name == self._baseline:
            return
        gain = self.comparison.difference(self._name, self._baseline)
        span = f"90% interval {_rough(gain.lower)} to {_rough(gain.upper)}"
        if max(abs(gain.lower), abs(gain.upper)) <= self._negligible:
            yield f'It earns the same as "{self._baseline}".'
        elif gain.lower <= 0 <= gain.upper:
            yield (
                f'The records cannot tell it apart from "{self._baseline}": the difference is {_rough(gain.mean)} '
                f"{self.decision.unit} ({span}), and it is the better one with a chance of {gain.p_better:.0%}."
            )
        elif gain.mean > 0:
            yield f'That gains {_rough(gain.mean)} {self.decision.unit} over "{self._baseline}" ({span}).'
        else:
            reason = ", and leaves more for later" if self.decision.plans_without_end else ""
            yield f'That gives up {_rough(-gain.mean)} {self.decision.unit} to "{self._baseline}"{reason}.'

    def _rivals(self) -> Iterator[str]:
        """The simple rules that would serve as well, or better."""
        others = [
            k for k in self.comparison.policies if k not in (self._name, self._baseline, MEAN_PLAN, OPTIMAL)
        ]
        gains = {f'"{name}"': self.comparison.difference(self._name, name) for name in others}
        alike = [
            k for k, gain in gains.items() if gain.lower - gain.error <= self._negligible and gain.upper >= 0
        ]
        if alike:
            yield f"The records cannot tell it apart from {in_words(alike, most=4)}."

    def _prior(self) -> Iterator[str]:
        decided = priors.decided_by_prior(self.fit.check(priors.SENSITIVITY).table)
        returns = self.comparison.returns
        gain = (returns.sel(policy=self._name) - returns.sel(policy=self._baseline)).to_numpy()
        if np.ptp(gain) > self._negligible:
            draws = pd.DataFrame(self.fit.scalars(self.recommendation.held_out))[decided]
            decided = list(draws.columns[draws.rank().corrwith(pd.Series(gain).rank()).abs() > _DEPENDS])
        if decided:
            yield (
                f"The prior, more than the records, decides {in_words(decided, most=4)}, and so this advice: "
                "gather more records, or state a prior that you believe."
            )

    def _information(self) -> Iterator[str]:
        perfect, error = self.information.perfect, self.information.error
        span = " in discounted return" if self.decision.plans_without_end else f" {self.decision.unit}"
        if perfect + error <= 10 * self._negligible:
            yield "More records would add little: under 1%, even if they settled every parameter."
        elif perfect <= error:
            yield f"Knowing every parameter would add at most {_rough(perfect + error)}{span}."
        else:
            yield f"Knowing every parameter would add about {_rough(perfect)}{span}, give or take {_rough(error)}."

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


def _rough(value: float) -> str:
    """Three significant digits, which is all that a sentence can carry."""
    return show(float(f"{value:.3g}"))
