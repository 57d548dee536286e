"""The precautionary advice in plain words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesmdp.core.display import counted, percent, show
from bayesmdp.core.words import rough
from bayesmdp.families.stock.choice import RECENT, StockRecommendation
from bayesmdp.families.stock.management import first_year
from bayesmdp.families.stock.rules import ConstantCatch, HarvestRule
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import OPTIMAL

_LONGEST_REBUILDING = 200


class Sentences:
    def __init__(self, fit: Fit, recommendation: StockRecommendation) -> None:
        self.recommendation, self.standards = recommendation, recommendation.standards
        self.world, self.decision = self.standards.world, self.standards.world.decision
        self.first, self.measures = first_year(fit, self.decision), recommendation.comparison.measures
        self.last, self.limit = (
            self.first + self.decision.horizon - 1,
            f"{self.decision.low_depletion:.0%} of K",
        )

    def __iter__(self) -> Iterator[str]:
        """The instruction comes first."""
        if self.recommendation.keeps_limits:
            rule = self.recommendation.rule
            assert isinstance(rule, HarvestRule)
            yield from (self._instruction(rule), *self._terms(rule), *self._outcome())
        else:
            yield from self._rebuilding()
        yield from self._others()

    def _instruction(self, rule: HarvestRule) -> str:
        name, years = self.recommendation.name, rule.outlook.terms.fixed_years
        if isinstance(rule, ConstantCatch):
            return f'From {self.first}, {rule.in_words()} (the rule "{name}").'
        catch = show(float(self.measures["first_catch"][name]))
        when = str(self.first) if years == 1 else f"each year from {self.first} to {self.first + years - 1}"
        then = "each year" if years == 1 else f"set anew every {years} years"
        return f'Catch {catch} in {when}. Then, {then}, {rule.in_words()} (the rule "{name}").'

    def _terms(self, rule: HarvestRule) -> Iterator[str]:
        terms = rule.outlook.terms
        if isinstance(rule, ConstantCatch):
            return
        if not self.decision.known_biomass:
            moves = "is" if terms.smoothing == 1 else f"moves {terms.smoothing:.0%} of the way to"
            yield (
                f"The estimated biomass starts at {show(rule.outlook.present)}, and then {moves} each new value "
                f"of {self.decision.index} divided by {self.world.grid.q:.4g}."
            )
        if terms.most_rise is not None:
            change = "changes" if terms.most_cut is not None else "may be cut freely, for safety, and rises"
            yield (
                f"The catch {change} by at most {terms.most_rise:.0%} at a time, unless the estimate is below "
                f"{show(float(rule.trigger))} or the last catch was under {rough(terms.small_catch)}."
            )
            if terms.is_wary:
                yield (
                    "As the records leave the stock's size wide open, that limit holds for every rise, counted from "
                    f"at least {rough(terms.small_catch)}."
                )
        if terms.most_rate is not None:
            yield f"It is never above Fmsy, which is {100 * terms.most_rate:.3g}% of the estimate."

    def _outcome(self) -> Iterator[str]:
        own, decision = self.measures.loc[self.recommendation.name], self.decision
        start = self.first + self.standards.deadline
        grace = ", which leaves time to rebuild" if self.standards.deadline > 1 else ""
        yield (
            f"Of the rules that meet the standards it yields most: a mean of {rough(own['yield'])} a year to "
            f"{self.last}, with a chance of {percent(own['p_closure'])} of ever closing the fishery."
        )
        yield (
            f"Its chance of the Kobe plot's green quadrant in the last five years is {percent(own['p_green'])} "
            f"(at least {decision.least_green:.0%} is asked)."
        )
        yield (
            f"Its chance of being below {self.limit} is {percent(own['yearly_risk'])} in the worst year from "
            f"{start}{grace} (at most {100 * decision.most_yearly_risk:g}% is allowed)."
        )
        if decision.most_risk is not None:
            yield f"Its risk of ever being below that is {percent(own['risk'])} (at most {decision.most_risk:g})."

    def _rebuilding(self) -> Iterator[str]:
        decision, closed = self.decision, self.measures.loc[self.recommendation.name]
        yield f"No rule that allows a catch meets the standards. To rebuild fastest, catch nothing from {self.first}."
        found = {
            "p_green": f"the chance of the green quadrant in the five years to {self.last} is "
            f"{percent(closed['p_green'])}, where {decision.least_green:.0%} is asked",
            "yearly_risk": f"the chance of being below {self.limit} in {self.first + self.standards.deadline} is "
            f"{percent(closed['yearly_risk'])}, where {100 * decision.most_yearly_risk:g}% is allowed",
            "risk": f"the risk of ever being below {self.limit} is {percent(closed['risk'])}, where most_risk is "
            f"{decision.most_risk}",
        }
        if missed := self.standards.missed(self.world.under_catch(0)):
            yield f"Even so, {', and '.join(found[name] for name in missed)}."
        world = replace(self.world, decision=replace(decision, horizon=_LONGEST_REBUILDING))
        futures = world.under_catch(0)
        safe = world.below_limit(futures).mean(axis=1) <= decision.most_yearly_risk
        green = world.green(futures).mean(axis=1) >= decision.least_green
        yield (
            f"With no catch, the chance of being below {self.limit} falls to {100 * decision.most_yearly_risk:g}% "
            f"{self._when(safe)}, and that of being above Bmsy reaches {decision.least_green:.0%} {self._when(green)}."
        )

    def _when(self, reached: np.ndarray) -> str:
        if reached.any():
            return f"by {self.first + int(reached.argmax())}"
        return f"only after more than {counted(_LONGEST_REBUILDING, 'year')}"

    def _others(self) -> Iterator[str]:
        recent, optimal = self.measures.loc[RECENT], self.measures.loc[OPTIMAL]
        yield (
            f"Keeping to the recent catch of {show(float(recent['first_catch']))} would give the green quadrant a "
            f"chance of {percent(recent['p_green'])}, with a risk of {percent(recent['risk'])} of ever being below "
            f"{self.limit}."
        )
        yield (
            f'The plan "{OPTIMAL}", which keeps no standard, shows what caution costs: it yields '
            f"{rough(optimal['yield'])} a year, at a risk of {percent(optimal['risk'])}."
        )
