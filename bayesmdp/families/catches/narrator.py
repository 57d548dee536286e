"""A lake or a run in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesmdp.core.display import counted, in_words, show
from bayesmdp.core.words import rough
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.hidden_states import DYNAMICS_IN_WORDS
from bayesmdp.families.catches.options import KINDS
from bayesmdp.families.catches.seasons import is_daily, seasonal_peak
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.narrator import Narrator
from bayesmdp.records.records import Records

_SURE = 0.95
_PATH = "The chance of each hidden state through time, given all the records, with the catches."


class CatchNarrator(Narrator[Any]):
    figures: Mapping[str, Any] = {_PATH: "plot_hidden_state"}
    meanings: Mapping[str, str] = {
        "p_stay": "chance that the fish stay as they are for a step",
        "movement": "chance of each move in a step",
        "p_high": "chance of a catch when the fish are there",
        "p_low": "chance of a catch when they are not",
        "p_catch": "chance of a catch at a usual time and site",
        "rate": "mean catch for one unit of effort",
        "persistence": "share of a high or low level that is left after a step",
        "level_sd": "spread of the log of the drifting level",
        "shape": "evenness of the catches: the lower, the patchier",
        "day_sd": "spread of good and bad days, as a share of the mean",
        "trip_effect_sd": "spread of the log rate between trips",
        "site_effect": "log of the site's lasting advantage",
        "effect": "change in the log rate for one unit of the covariate",
        "group_sd": "spread of the log rate between groups",
    }

    def __init__(self, family: Any) -> None:
        super().__init__(family)
        if not family.has_hidden_state and not family.trip_effects:
            self.figures = {caption: plot for caption, plot in self.figures.items() if caption != _PATH}

    @property
    def hidden_name(self) -> str:
        if self.family.has_hidden_state:
            return DYNAMICS_IN_WORDS[self.family.moving_part]
        return (
            "a school that moves" if "school" in self.family.allowed_dynamics else "a run that comes and goes"
        )

    def choices(self, records: Records) -> list[str]:
        family, effort = self.family, ""
        kinds = ("caught-or-not", "Poisson counts", "negative-binomial counts")
        if family.typical_effort:
            at_effort = f", with chances stated at the median effort of {show(family.typical_effort)}"
            effort = at_effort if family.has_chances else ", at rates for one unit of effort"
        sentences = [f"Catches are modelled as {kinds[KINDS.index(str(family.catches))]}{effort}."]
        effects = {
            self.hidden_name: family.has_hidden_state,
            "lasting differences between sites": family.site_effects,
            "good and bad trips or seasons": family.trip_effects,
            "good and bad days that all sites share": family.day_effects,
            f"the covariates {family.formula}": family.formula,
            "a season": family.season,
            **{f"differences by {name}": True for name in family.pool},
        }
        if used := [effect for effect, on in effects.items() if on]:
            sentences.append(f"The model allows for {in_words(used)}.")
        if family.formula and (
            blank := int(np.isnan(family.covariates.values(records.usable)).any(axis=1).sum())
        ):
            sentences.append(f"In {counted(blank, 'row')} a blank covariate is taken to be average.")
        return sentences

    def findings(self, fit: Fit) -> list[str]:
        """They are made from the posterior means, as the table of estimates is."""
        draws = fit.parameters()
        mean = {name: values.mean(axis=0, keepdims=True) for name, values in draws.items()}
        return [
            *self._hidden(mean, "days" if is_daily(fit.records) else "steps"),
            *self._effects(fit, mean, draws),
        ]

    def _hidden(self, mean: Parameters, steps: str) -> Iterator[str]:
        family = self.family
        if family.moving_part == "drift":
            swing, memory = np.exp(mean["level_sd"].item()), np.log(0.5) / np.log(mean["persistence"].item())
            shared = " that all sites share" * (len(family.site_names) > 1)
            yield (
                f"A level{shared} drifts up and down by a factor of about {rough(swing, 2)}, and half of a good or "
                f"poor spell is gone after {rough(memory, 2)} {steps}."
            )
        elif family.has_hidden_state:
            effort = family.typical_effort
            arrivals = np.exp(probabilities.log_levels(mean, len(family.level_names))) * family.exposure(
                effort or 1.0
            )
            catch = probabilities.expected_catch(arrivals, mean, family.counts)[0]
            low, high = (rough(x, 2) if family.counts else f"{rough(100 * x, 2)}%" for x in catch[[0, -1]])
            unit = "the mean catch" if family.counts else "the chance of a catch"
            unit += f" for an effort of {show(effort)}" if effort else ""
            spells = 1 / (1 - probabilities.transition(mean, len(family.hidden_states.moving))[0].diagonal())
            yield (
                f"The school stays about {rough(spells.mean(), 2)} {steps} at a site, where {unit} is {high}, against "
                f"{low} elsewhere."
                if family.moving_part == "school"
                else f"A high run lasts about {rough(spells[-1], 2)} {steps}, and a low one {rough(spells[0], 2)}. In "
                f"a high run {unit} is {high}, against {low}."
            )

    def _effects(self, fit: Fit, mean: Parameters, draws: Parameters) -> Iterator[str]:
        family = self.family
        if "trip_effect_sd" in mean:
            ratio, everywhere = (
                np.exp(2 * mean["trip_effect_sd"].item()),
                " at all sites alike" * (len(family.site_names) > 1),
            )
            yield f"A good trip or season gives about {rough(ratio, 2)} times the catch of a poor one{everywhere}."
        if family.season and (peak := seasonal_peak(family, mean, fit.records)):
            yield f"The season peaks around {peak[0]}, at {rough(peak[1], 2)} times the catch of its poorest days."
        if "site_effect" in mean:
            worst, *_, best = np.argsort(mean["site_effect"][0])
            gap, names = draws["site_effect"][:, best] - draws["site_effect"][:, worst], family.site_names
            # The best and worst of many sites differ by chance, so the bar rises with their number.
            if np.mean(gap > 0) >= 1 - (1 - _SURE) / len(names):
                rates = np.exp(probabilities.log_levels(mean, 1) + mean["site_effect"][:, [best, worst]])
                high, low = probabilities.expected_catch(
                    rates, mean, family.counts or family.has_hidden_state
                )[0]
                times = f"{rough(high / low, 2)} times the catch of {names[worst]}"
                yield f"Other things being equal, {names[best]} gives {times}."
