"""Next year's catch, from the years that have passed since the fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import show
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.core.seeds import generator
from bayesmdp.families.stock.grid import nearest
from bayesmdp.families.stock.harvest import Harvest
from bayesmdp.families.stock.rules import HarvestRule, amounts
from bayesmdp.families.stock.series import Series
from bayesmdp.families.stock.status import common_grid, fitted_stocks, stock_of
from bayesmdp.modelling.advisor import Advice, Advisor
from bayesmdp.modelling.fit import Fit
from bayesmdp.policies.agent import Agent
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.policies.rules import BeliefRule

_PARTICLES = 40_000
_FEWEST_EFFECTIVE = 20


class StockAdvisor(Advisor):
    """Takes a row for each year after the fit. The latest may have its index alone, with the catch still to set."""

    def __init__(self, fit: Fit, policy: Policy, decision: Harvest) -> None:
        if decision.known_biomass:
            raise InputError(
                "Advice follows the index, since no manager sees the biomass. Leave known_biomass off."
            )
        self._fit, self._decision, self._family = fit, decision, stock_of(fit)
        self._series, self._grid = self._family.series(fit.records), common_grid(fit, decision)
        if isinstance(policy, BeliefPolicy) and policy.model is not None:
            self._problem: Any = policy.model
        else:
            self._problem = self._family.ensemble(
                fit, fit.parameters(self._family.ensemble_draws), decision
            ).mean()
        self._policy = policy.bind(self._problem)
        self._rows: dict[int, dict[str, Any]] = {}
        self._advice = self._advised(self._rows)

    @property
    def advice(self) -> Advice:
        return self._advice

    def update(self, **row: Any) -> Advice:
        """Take a year's `index`, its `catch`, or both. By default `year` is the first that has no catch yet."""
        names = ("year", "catch", *self._series.names)
        if unknown := sorted(row.keys() - names):
            raise InputError(f"A stock's row has no {unknown[0]!r}. It has {', '.join(names)}.")
        year = whole_number(
            "year", row.pop("year", self._open_year(self._rows)), least=self._series.all_years[-1]
        )
        if row.get("catch") is not None:
            number(f"The catch of {year}", row["catch"], least=0)
        return self._take({year: self._rows.get(year, {}) | row})

    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Advice:
        """Take the rows of a file or DataFrame. Years that the fit already holds are passed over."""
        records = self._fit.read(source, columns, **reading)
        names = [name for name in self._series.names if name in records.table]
        series = Series.checked(records.table, names, records.source, open_ended=True)
        rows = pd.DataFrame(series.index, series.years, names).assign(catch=series.catch)
        return self._take(rows.loc[self._series.all_years[-1] :].to_dict(orient="index"))

    def _take(self, rows: Mapping[int, dict[str, Any]]) -> Advice:
        """Rows that are refused leave no trace."""
        rows = self._rows | dict(rows)
        self._advice, self._rows = self._advised(rows), rows
        return self._advice

    def _open_year(self, rows: Mapping[int, Mapping[str, Any]]) -> int:
        caught = [year for year, row in rows.items() if pd.notna(row.get("catch"))]
        return max([int(self._series.years[-1]), *caught]) + 1

    def _advised(self, rows: Mapping[int, Mapping[str, Any]]) -> Advice:
        year, last = self._open_year(rows), int(self._series.years[-1])
        # The last fitted year comes first, so that a gap after it is found.
        table = pd.DataFrame.from_dict({last: {"catch": 0}, year: {}} | dict(rows), orient="index")
        table = table.reindex(sorted({last, year, *rows}), columns=["catch", *self._series.names])
        new = Series.checked(
            table.reset_index(names="year"), self._series.names, "The update", open_ended=True
        )
        catches, index = new.catch[1:-1], new.index[1:]
        biomass, weights = self._particles(catches, index)
        readings = index[:, self._series.names.index(str(self._decision.index))] / self._grid.q

        def quantiles(values: Floats) -> Floats:
            return np.quantile(values, [0.5, 0.05, 0.95], weights=weights, method="inverted_cdf")

        stocks, low = self._stocks(), self._decision.low_depletion
        catch = self._catch(catches, readings, quantiles(biomass)[0])
        depleted = weights[biomass < low * stocks.K].sum()
        healthy = weights[biomass >= np.maximum(stocks.points["b_msy"], low * stocks.K)].sum()
        chances = {
            f"below {low:.0%} of K": depleted,
            "between": max(1 - depleted - healthy, 0),
            "above Bmsy": healthy,
        }
        sentence = "Catch {} in {}. The stock starts that year at {:.2f} of K (90% interval {:.2f} to {:.2f}).".format(
            show(catch), year, *quantiles(biomass / stocks.K)
        )
        if np.isnan(readings[-1]):
            sentence += f" That is a forecast: {year} has no value of {self._decision.index} yet."
        return Advice(f"{catch:.10g}", {name: float(chance) for name, chance in chances.items()}, sentence)

    def _repeated(self) -> np.ndarray:
        return np.arange(max(_PARTICLES, self._fit.n_draws)) % self._fit.n_draws

    def _stocks(self) -> Any:
        return fitted_stocks(self._fit, self._decision)[self._repeated()]

    def _particles(self, catches: Floats, index: Floats) -> tuple[Floats, Floats]:
        """The posterior draws carried through the new years: their biomass now, and their weights."""
        stocks, drawn, rng = self._stocks(), self._fit.parameters(), generator(self._fit.seed)
        q, variance = (
            drawn[k].reshape(self._fit.n_draws, -1)[self._repeated()] for k in ("q", "observation_variance")
        )
        biomass, log_weights = stocks.biomass, np.zeros(len(stocks))
        with np.errstate(divide="ignore", invalid="ignore"):
            for year, values in enumerate(index):
                if year:
                    biomass = stocks.disturbed(stocks.fished(biomass, catches[year - 1])[1], rng)
                misses = np.log(values / (q * biomass[:, None])) ** 2 / variance + np.log(variance)
                log_weights -= np.where(
                    biomass > 0, np.nansum(misses[:, ~np.isnan(values)], axis=1) / 2, np.inf
                )
            weights = np.exp(log_weights - log_weights.max())
        by_draw = np.bincount(self._repeated(), weights)
        if not by_draw.sum() ** 2 > _FEWEST_EFFECTIVE * (by_draw**2).sum():
            raise InputError(
                "The new records are too far from what the fit expected to advise from it. Check their units, "
                "or add them to the old records and fit again."
            )
        return biomass, weights / weights.sum()

    def _catch(self, catches: Floats, readings: Floats, forecast: float) -> float:
        """What the policy does after these catches, and the readings at the start of each year."""
        offered, policy = amounts(self._problem.actions), self._policy
        if isinstance(rule := getattr(policy, "rule", None), HarvestRule):
            return float(offered[nearest(offered, rule.catch(np.nan_to_num(readings[-1], nan=forecast)))])
        first, *later = (
            None if np.isnan(value) else int(nearest(self._grid.readings, value)) for value in readings
        )
        if first is not None and isinstance(policy, BeliefPolicy):
            # A plan expects no index before its first catch, so that one goes into its first belief.
            belief = policy.model.initial * policy.model.observation[0, :, first]
            if belief.any():
                policy = BeliefRule(
                    policy.choose, policy.model.replace(initial=belief / belief.sum()), vectorized=True
                )
        agent = Agent(policy, self._problem)
        for catch, reading in zip(catches, later, strict=True):
            agent.update(reading, int(nearest(offered, catch)))
        return float(offered[agent.action])


def policy_in_words(policy: Policy, fit: Fit, decision: Harvest) -> str | None:
    if isinstance(rule := getattr(policy, "rule", policy), HarvestRule):
        return rule.in_words()
    if decision.known_biomass or (controller := policy.controller(None)) is None:
        return None
    catch = show(float(common_grid(fit, decision).catches[controller.action[controller.start]]))
    if not np.ptp(controller.action):
        return f"catch {catch} every year"
    year = stock_of(fit).series(fit.records).all_years[-1]
    return f"catch {catch} in {year}, and set each later catch from all the index values so far"
