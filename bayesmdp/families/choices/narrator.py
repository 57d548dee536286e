"""A fitted rule in words."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import counted, in_words, percent
from bayesmdp.families.choices.pooling import Levels
from bayesmdp.families.choices.rules import HABIT, threshold
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.narrator import Narrator
from bayesmdp.records.records import Records

IDEAS = {
    "belief": "track the chance that the school is at each site",
    "delta": "keep a running average of each site's catches",
    "trace": "follow a fading memory of catches, which misses do not change",
    "win-stay": "react to the last cast alone",
    HABIT: "repeat their last choice, whatever they catch",
}
_SURE = 0.95


def estimate(draws: Floats, form: str | None = None) -> str:
    """The median and its 90% interval, by default with the decimals that the interval's width calls for."""
    lower, upper = interval(draws)
    form = form or f".{int(np.clip(1.3 - np.log10(upper - lower + 1e-9), 0, 4))}f"
    return f"{np.median(draws):z{form}} ({lower:z{form}} to {upper:z{form}})"


def threshold_in_words(values: Mapping[str, Any], n_sites: int) -> str:
    """When the belief rule moves, as a clause."""
    level, side = threshold(values, n_sites), "below"
    if np.median(values["p_stay"]) < 1 / n_sites:
        side = "above"
    never = np.mean(np.where(values["p_stay"] < 1 / n_sites, level >= 1, level <= 0))
    if never > _SURE:
        return "no belief makes moving likelier than not"
    if never > 0.5:
        return f"probably ({percent(never)}) no belief makes moving likelier than not"
    belief = estimate(level.clip(0, 1), ".2f")
    clause = f"moving is likelier than not when the belief in their own site is {side} {belief}"
    return clause if never < 1 - _SURE else f"{clause}, though there may ({percent(never)}) be no such belief"


class ChoiceNarrator(Narrator[Any]):
    centre = "median"
    meanings: ClassVar[Mapping[str, str]] = {  # type: ignore[misc]
        "sharpness": "log odds for a unit of belief or value",
        "stickiness": "log odds added to the last site",
        "p_stay": "the chance that the school stays, as they act on it",
        "learning_rate": "the share of a surprise that a value takes in",
        "weight": "log odds added to a site by a catch",
        "decay": "the share of a trace left after a cast",
        "after_catch": "log odds of staying after a catch",
        "after_miss": "log odds of staying after a miss",
        "threshold": "the belief in their own site at even odds of moving",
        "p_high": "the chance of a catch at the school, as they act on it",
        "p_low": "the chance of a catch elsewhere, as they act on it",
        "lapse": "the share of choices made at random",
        "bias": "log odds added to the second site",
        "subject_sd": "how much subjects differ: in log odds, the log of sharpness, or the probit of a chance",
        "response_sd": "how much a subject's own response to a condition differs, on the same scales",
    }

    def choices(self, records: Records) -> list[str]:
        if self.family.is_own:
            return []
        casts, rule, sentences = self.family.casts(records), self.family.settled_rule, []
        levels, subjects = Levels.of(casts), counted(len(casts.subjects), "subject")
        if levels.subjects:
            sentences.append(f"The {subjects} are partly pooled, and estimates are for the typical one.")
        if levels.repeated:
            repeated = np.count_nonzero(np.bincount(casts.cells[:, 0]) > 1)
            rest = "" if repeated == len(casts.subjects) else ", and between subjects for the rest"
            sentences.append(
                f"Conditions are contrasted within the {repeated} recorded in more than one{rest}."
            )
        elif levels.conditions and levels.subjects:
            sentences.append("No subject was recorded in two conditions, so contrasts are between subjects.")
        elif levels.conditions:
            sentences.append(
                "The contrasts take all trips as one subject's, and do not carry over to others."
            )
        if rule.fixed:
            stated = [
                in_words([f"{name} {by[one]:.3g}" for name, by in rule.fixed.items()])
                + f" in {one}" * levels.conditions
                for one in rule.conditions
            ]
            sentences.append(f"The belief rule filters with {'; '.join(stated)}.")
        return sentences

    def findings(self, fit: Fit) -> list[str]:
        return [] if self.family.is_own else [*self._habits(fit.parameters()), *self.contrasts(fit)]

    def _habits(self, draws: Mapping[str, Floats]) -> list[str]:
        rule = self.family.settled_rule
        if rule.name == "win-stay":
            caught, missed = (
                estimate(1 / (1 + (len(rule.sites) - 1) * np.exp(-draws[name])), ".0%")
                for name in ("after_catch", "after_miss")
            )
            return [f"They stay after {caught} of catches, and after {missed} of misses."]
        change, sign = ("gains", 1) if np.median(draws["stickiness"]) > 0 else ("loses", -1)
        stickiness = (
            f"Whatever was caught, the last site {change} {estimate(sign * draws['stickiness'])} in log odds."
        )
        if rule.name == "trace":
            weight, decay = estimate(draws["weight"]), estimate(draws["decay"], ".0%")
            return [
                f"A catch adds {weight} to a site's log odds, and each later cast leaves {decay} of that.",
                stickiness,
            ]
        if rule.name == "delta":
            rate = estimate(draws["learning_rate"], ".0%")
            return [f"Each cast moves the site's value {rate} of the way to its result.", stickiness]
        if rule.name == HABIT:
            return [stickiness]
        moving = threshold_in_words(rule.values(draws), len(rule.sites))
        return [f"They act as if the school stays with chance {estimate(draws['p_stay'])}, and {moving}."]

    def contrasts(self, fit: Fit) -> list[str]:
        rule, draws, sentences = self.family.settled_rule, fit.parameters(), []
        # The first condition against each other one. The table of estimates has every pair.
        for at, (first, second) in enumerate(
            list(combinations(rule.conditions, 2))[: len(rule.conditions) - 1]
        ):
            gaps = {name: draws[f"{name}_contrast"][:, at] for name in rule.priors}
            signs = {name: np.sign(interval(gap)).sum() / 2 for name, gap in gaps.items()}
            changes = [
                f"{name} is {'higher' if sign > 0 else 'lower'} by {estimate(sign * gaps[name])}"
                for name, sign in signs.items()
                if sign
            ]
            if unclear := [name for name, sign in signs.items() if not sign]:
                changes.append(f"{in_words(unclear)} show{'s' * (len(unclear) == 1)} no clear difference")
            sentences.append(f"In {second} against {first}, {'; '.join(changes)}.")
        return sentences
