"""What a stock's report says and shows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import interval
from bayesmdp.core.display import in_words, percent, show
from bayesmdp.core.words import rough
from bayesmdp.families.stock import check_plots, plots
from bayesmdp.families.stock.checks import ANSWERS, HINDCAST, RETROSPECTIVE
from bayesmdp.families.stock.choice import StockRecommendation
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.estimation import series_of
from bayesmdp.families.stock.management import first_year
from bayesmdp.families.stock.parameters import MEANINGS
from bayesmdp.families.stock.projections import matrix_of
from bayesmdp.families.stock.sentences import Sentences
from bayesmdp.families.stock.series import Series, listed
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.narrator import Narrator
from bayesmdp.modelling.priors import as_priors
from bayesmdp.records.records import Records

# Of the reported years, those that the Kobe II matrix shows, with the last.
_SHOWN_YEARS = (0, 1, 2, 4, 6, 9, 14, 19, 29, 49)


class StockNarrator(Narrator[StockDecision]):
    centre = "median"
    meanings = MEANINGS

    def choices(self, records: Records) -> list[str]:
        family = self.family
        series, start = family.series(records), family.initial_depletion
        span = (
            f"of {series.years[0]} to {series.years[-1]}, following {in_words(series.names or ['no index'])}"
        )
        if family.scenarios:
            model = f"Surplus-production models {span}, as a weighted mixture of {len(family.scenarios)} scenarios."
            own = [
                f"{k} {v}" for one in family.scenarios.values() for k, v in as_priors(one["priors"]).items()
            ]
            model += f" Their own priors are {in_words(list(dict.fromkeys(own)))}." if own else ""
        else:
            first = "estimated" if start is None else f"near {start:.0%} of K"
            model = f"A {family.production.title()} surplus-production model {span}. The first biomass is {first}."
        dates = f"Depletion and b_bmsy are for the start of {series.all_years[-1]}, and f_fmsy for {series.years[-1]}."
        return [model, *_readings(series), dates]

    def findings(self, fit: Fit) -> list[str]:
        drawn, last = fit.parameters(), series_of(fit).years[-1]

        def stated(name: str, digits: int = 2) -> str:
            values = np.median(drawn[name]), *interval(drawn[name])
            return "{} ({} to {})".format(*(rough(float(value), digits) for value in values))

        return [
            f"In medians with 90% intervals, the greatest lasting catch (MSY) is {stated('msy', 3)} a year. It comes "
            f"from a biomass (Bmsy) of {stated('b_msy', 3)}, fished at the rate Fmsy.",
            f"The stock starts {last + 1} at {stated('depletion')} of its unfished biomass (K) and "
            f"{stated('b_bmsy')} of Bmsy, with a chance of {percent(np.mean(drawn['b_bmsy'] < 1))} that it is "
            f"overfished.",
            f"In {last} it was fished at {stated('f_fmsy')} of Fmsy, with a chance of "
            f"{percent(np.mean(drawn['f_fmsy'] > 1))} that this was overfishing.",
        ]

    def advice(self, fit: Fit, decision: StockDecision, recommendation: Any) -> list[str]:
        return list(Sentences(fit, recommendation))

    def advice_tables(
        self, fit: Fit, decision: StockDecision, recommendation: Any
    ) -> dict[str, pd.DataFrame]:
        matrix = matrix_of(recommendation.standards.world, first_year(fit, decision))
        shown = matrix.iloc[:, [*(at for at in _SHOWN_YEARS if at < decision.horizon - 1), -1]]
        tables = {
            "Kobe II matrix: the chance in percent of the green quadrant, by constant catch and year": (
                (100 * shown).round().astype(int).rename(index=show, columns=str).rename_axis(columns=None)
            )
        }
        if fit.family.scenarios:
            tables["Each scenario's medians, and how the recommended rule does in it"] = _by_scenario(
                fit, recommendation
            )
        return tables

    def advice_figures(
        self, fit: Fit, decision: StockDecision, recommendation: Any
    ) -> dict[str, Callable[..., Any]]:
        world = recommendation.standards.world
        ahead = partial(
            plots.draw_futures, fit, world, world.under(recommendation.rule), first_year(fit, decision)
        )
        figures: dict[str, Callable[..., Any]] = {
            "The biomass over Bmsy, in the past and under the recommended rule.": partial(ahead, "b_bmsy"),
            "The catch, in the past and under the recommended rule.": partial(ahead, "catch"),
            "The Kobe plot: the stock's median path, and each quadrant's chance in its last year. A stock is "
            "overfished below Bmsy, the biomass that gives the greatest lasting catch, and overfishing is fishing "
            "harder than Fmsy, the rate that holds it there.": partial(plots.plot_kobe, fit),
            "The biomass at the start of each year.": partial(plots.plot_biomass, fit),
        }
        if series_of(fit).names:
            figures["Each index, on the scale of the median fitted biomass."] = partial(
                plots.plot_indices, fit
            )
            figures[
                "The residuals: the log of each index over its median fitted value. Long runs on one side of "
                "zero fail the runs test."
            ] = partial(check_plots.draw_residuals, fit)
        tables = {check.name: check.table for check in fit.checks if check.table is not None}
        # The release before saved another table under this name.
        if RETROSPECTIVE in tables and "biomass" not in tables[RETROSPECTIVE]:
            caption = "The retrospective: the median biomass from fits that each end a year earlier."
            figures[caption] = partial(check_plots.draw_shorter_fits, tables[RETROSPECTIVE])
        if HINDCAST in tables:
            caption = "The hindcast: each index as forecast a year ahead, and naively as its value before."
            figures[caption] = partial(check_plots.draw_hindcast, tables[HINDCAST])
        return figures | {"Each prior, over its posterior.": partial(check_plots.draw_priors, fit)}


def _readings(series: Series) -> Iterator[str]:
    """How the records' gaps and extras entered the model."""
    if series.missing.any():
        yield f"The catch is unknown in {listed(series.years[series.missing])}, and is estimated."
    if (series.catch_variance[~series.missing] > 0).any():
        yield "The catches are uncertain by their CVs."
    if series.zero.any():
        years = listed(series.all_years[series.zero.any(axis=1)])
        yield f"An index of zero, in {years}, is read as about half of that index's smallest other value."
    if (series.variance[series.seen & ~series.zero] > 0).any():
        yield "The indices' CVs add to the estimated observation variance."
    if series.time[series.seen].any():
        yield "Each survey measures the biomass at its own time of year."


def _by_scenario(fit: Fit, recommendation: StockRecommendation) -> pd.DataFrame:
    drawn, measures = fit.parameters(), recommendation.comparison.scores[recommendation.name].measures
    medians = (
        pd.DataFrame({label: drawn[key] for key, label in ANSWERS.items()})
        .groupby(drawn["scenario"])
        .median()
    )
    means = pd.DataFrame({key: measures[key] for key in ("yield", "p_green", "yearly_risk")})
    table = medians.join(means.groupby(recommendation.held_out["scenario"]).mean())
    table.insert(0, "weight", fit.family.weights)
    digits = dict.fromkeys(["B/Bmsy", "F/Fmsy", "p_green"], 2) | {"weight": 3, "yearly_risk": 3}
    return table.set_axis(pd.Index(list(fit.family.scenarios), name="scenario")).round(digits)
