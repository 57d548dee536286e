"""The advice in plain words, with all that it must admit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bayesmdp.advice.break_even import break_even
from bayesmdp.advice.guidance import Guidance
from bayesmdp.advice.recommendation import NEGLIGIBLE
from bayesmdp.checks import hidden_state
from bayesmdp.core.display import in_words, show
from bayesmdp.core.words import rough
from bayesmdp.evaluation.information import Information
from bayesmdp.modelling.recommendation import MEAN_PLAN, OPTIMAL

# A rule that is not surely beaten does as well, if it lags by less than this share.
_CLOSE = 0.02
_PROBABLY = 0.9


@dataclass(frozen=True)
class Conclusion:
    """Its sentences, in the order of reading.

    Attributes:
        opening: The standing, and what the records do not show.
        instruction: What to do.
        rest: What that earns, and on what it rests.
    """

    opening: tuple[str, ...]
    instruction: str
    rest: tuple[str, ...]

    def __iter__(self) -> Iterator[str]:
        return iter((*self.opening, self.instruction, *self.rest))


def concluded(
    guidance: Guidance, descriptions: Mapping[str, str], crib: str | None, information: Information | None
) -> Conclusion:
    """`crib` is the title of the table that goes with the advice. `information` is None where a check failed."""
    fit, decision, recommendation = guidance.fit, guidance.decision, guidance.recommendation
    words, opening = _Sentences(guidance, descriptions), list(guidance.doubts)
    if hidden_state.lacks_hidden_state(fit):
        opening.append(fit.check(hidden_state.NAME).verdict)
    own = None if fit.own_task else fit.family.narrator.advice(fit, decision, recommendation)
    instruction, *rest = own or [words.instruction(crib), *words.earnings()]
    rest += [guidance.backtest.sentence] if guidance.backtest else []
    rest += fit.task.cautions(fit.records, decision)
    if guidance.standing != "withheld":
        rest += fit.family.narrator.findings(fit)
    rest += [words.information(information)] if information else []
    return Conclusion(tuple(opening), instruction, (*rest, *words.assumed_cost()))


class _Sentences:
    def __init__(self, guidance: Guidance, descriptions: Mapping[str, str]) -> None:
        self.fit, self.decision, self.recommendation = (
            guidance.fit,
            guidance.decision,
            guidance.recommendation,
        )
        self.comparison, self.descriptions = guidance.recommendation.comparison, descriptions
        self.name, self.baseline = guidance.recommendation.name, guidance.recommendation.baseline
        self.is_withheld = guidance.standing == "withheld"
        self.size = abs(float(self.comparison.scores[self.name].returns.mean()))

    def instruction(self, crib: str | None) -> str:
        words, named = self.descriptions.get(self.name), f'the policy "{self.name}"'
        limits = [f"{name} at most {show(float(most))}" for name, most in self.decision.limits().items()]
        table = ", with the table to guide you" if crib else ""
        advice = f"{words} ({named}){table}." if words else f"follow {named}{table}."
        if not self.recommendation.keeps_limits:
            return f"None of these policies keeps {in_words(limits)}. To come nearest, {advice}"
        return f"To keep {in_words(limits)}, {advice}" if limits else advice[0].upper() + advice[1:]

    def earnings(self) -> Iterator[str]:
        if self.is_withheld:
            return
        if self.name != self.baseline:
            yield self._gain()
            own, other = (self.comparison.measures.loc[name].to_dict() for name in (self.name, self.baseline))
            yield from self.decision.trade_off(own, other, f'"{self.baseline}"')
        elif OPTIMAL in self.comparison.policies:
            gain = self.comparison.difference(OPTIMAL, self.name).mean
            little = (
                "nothing to that" if gain <= NEGLIGIBLE * self.size else "under 1% to that, and not surely"
            )
            yield f"The best plan adds {little}."
        yield from (self._one_trip(), *self._alternatives())

    def _gain(self) -> str:
        gain, other = self.comparison.difference(self.name, self.baseline), f'"{self.baseline}"'
        amount = f"{rough(abs(gain.mean))} {self.decision.unit}"
        span = f"90% interval {rough(gain.lower)} to {rough(gain.upper)}"
        if max(abs(gain.lower), abs(gain.upper)) <= NEGLIGIBLE * self.size:
            return f"It earns the same as {other}."
        if gain.lower > 0:
            return f"That gains {amount} over {other} ({span})."
        if gain.p_better >= _PROBABLY and gain.mean > 0:
            return f"That probably gains about {amount} over {other}, but the records leave it open ({span})."
        if gain.upper >= 0:
            return (
                f"The records cannot tell it apart from {other}: it is the better one with a chance of "
                f"{gain.p_better:.0%}, and {'gains' if gain.mean >= 0 else 'loses'} {amount} on average ({span})."
            )
        return f"That gives up {amount} to {other}{', and leaves more for later' * self.decision.plans_without_end}."

    def _one_trip(self) -> str:
        lower, upper = self.comparison.trip_interval(self.name)
        mean = self.comparison.scores[self.name].returns.mean()
        return (
            f"Expect a return of {rough(mean)} {self.decision.unit}; with luck, good or bad, nine times in ten it "
            f"lies between {rough(lower, 2)} and {rough(upper, 2)}."
        )

    def _alternatives(self) -> Iterator[str]:
        """The simple rules that might serve as well, or better."""
        plans, negligible = (self.name, self.baseline, MEAN_PLAN, OPTIMAL), NEGLIGIBLE * self.size
        if self.name == self.baseline:
            return
        gains = {
            f'"{k}"': self.comparison.difference(self.name, k)
            for k in self.comparison.policies
            if k not in plans
        }
        ahead = [name for name, gain in gains.items() if gain.mean + gain.error < -_CLOSE * self.size]
        unbeaten = [
            name
            for name, gain in gains.items()
            if name not in ahead and (gain.p_better < _PROBABLY or gain.mean <= gain.error + negligible)
        ]
        if alike := [name for name in unbeaten if gains[name].mean <= gains[name].error + _CLOSE * self.size]:
            yield f"For all that the records can tell, {in_words(alike, most=4)} would do about as well."
        if behind := [name for name in unbeaten if name not in alike]:
            yield f"It beats {in_words(behind, most=4)} on average, but not surely."
        if ahead:
            yield f"Within the horizon, {in_words(ahead, most=4)} would earn more."

    def information(self, information: Information) -> str:
        perfect, error = information.perfect, information.error
        unit = "in discounted return" if self.decision.plans_without_end else self.decision.unit
        if perfect + error <= 0.01 * self.size:
            return "More records would add under 1%, even if they settled every parameter."
        if perfect <= error:
            return f"Knowing every parameter would add at most {rough(perfect + error)} {unit}."
        return f"Knowing every parameter would add about {rough(perfect)} {unit}, give or take {rough(error, 1)}."

    def assumed_cost(self) -> Iterator[str]:
        name = self.decision.cost
        if (
            name is None
            or name in self.fit.settings
            or not isinstance(cost := getattr(self.decision, name), float | np.floating)
        ):
            return
        yield f"No {name.replace('_', ' ')} was given, so {show(float(cost))} is assumed."
        if self.is_withheld:
            return
        changes = break_even(
            self.fit,
            self.decision,
            self.recommendation.policy,
            replan=not hidden_state.lacks_hidden_state(self.fit),
        )
        for change in changes:
            words = self.fit.task.in_words(change.rival, self.fit, self.decision)
            side = "Above" if change.rising else "Below"
            yield f"{side} a cost of {rough(change.cost)} the advice would change{f': {words}' if words else ''}."
        if not changes:
            yield (
                "No other cost would change the advice." if self.name == self.baseline else "State your own."
            )
