"""Next year's catch, from the years that have passed since the fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import show
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.estimation import series_of
from bayesmdp.families.stock.grid import nearest, readings_of
from bayesmdp.families.stock.management import (
    as_written,
    assessment_of,
    common_grid,
    first_year,
    fitted_stocks,
)
from bayesmdp.families.stock.rules import HarvestRule, Manager, written_rule
from bayesmdp.families.stock.series import listed, with_zeros_replaced, yearly_table
from bayesmdp.families.stock.tracking import tracked
from bayesmdp.modelling.advisor import Advice, Advisor
from bayesmdp.modelling.fit import Fit
from bayesmdp.policies.agent import Agent
from bayesmdp.policies.policy import BeliefPolicy, Policy

type Rows = Mapping[int, dict[str, Any]]


class StockAdvisor(Advisor):
    """Takes a row for each year after the fit. The latest may have its index alone, with the catch still to set."""

    def __init__(self, fit: Fit, policy: Policy, decision: StockDecision) -> None:
        if decision.known_biomass:
            raise InputError(
                "Advice follows the index, since no manager sees the biomass. Leave known_biomass off."
            )
        self._fit, self._decision, self._series = fit, decision, series_of(fit)
        self._grid, self._start = common_grid(fit, decision), int(self._series.all_years[-1])
        self._stocks = fitted_stocks(fit, replace(decision, interim_catch=None))
        if rule := written_rule(policy):
            self._policy: Policy = as_written(rule, assessment_of(fit, decision))
        else:
            self._problem = (
                getattr(policy, "model", None) or fit.task.ensemble(fit, fit.parameters(64), decision).mean()
            )
            self._policy = policy.bind(self._problem)
        self._rows: Rows = {}
        self._take({} if decision.interim_catch is None else {self._start: {"catch": decision.interim_catch}})

    @property
    def advice(self) -> Advice:
        return self._advice

    def update(self, **row: Any) -> Advice:
        """Take a year's index, its catch, or both.

        Args:
            row: Any of `catch`, each index by name with its `_cv` and `_time`, and `year`, which by default is
                the first that has no catch yet.

        Returns:
            The advice for the first year that then has no catch.
        """
        names = self._series.names
        if unknown := sorted(
            row.keys() - {"year", "catch", *(n + end for n in names for end in ("", "_cv", "_time"))}
        ):
            raise InputError(
                f"A stock's row has no {unknown[0]!r}. It has {', '.join(('year', 'catch', *names))}."
            )
        year = whole_number("year", row.pop("year", self._open_year(self._rows)), least=self._start)
        if row.get("catch") is not None:
            number(f"The catch of {year}", row["catch"], least=0)
        return self._take({year: self._rows.get(year, {}) | row})

    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Advice:
        """Take many years. Those that the fit already holds are passed over.

        Args:
            source: A file or a DataFrame.
            columns: Where a column has another name. By default the fitted file's names, or the usual ones.
            reading: The other arguments of `read_records`.

        Returns:
            The advice for the first year that then has no catch.
        """
        records = self._fit.read(source, columns, **reading)
        table = yearly_table(
            records.table, [n for n in self._series.names if n in records.table], records.source
        )
        new = table.loc[self._start :].iterrows()
        return self._take({year: self._rows.get(year, {}) | row.dropna().to_dict() for year, row in new})

    def _take(self, rows: Rows) -> Advice:
        """Rows that are refused leave no trace."""
        rows = {**self._rows, **rows}
        self._advice, self._rows = self._advised(rows), rows
        return self._advice

    def _open_year(self, rows: Rows) -> int:
        return max([self._start - 1, *(year for year, row in rows.items() if pd.notna(row.get("catch")))]) + 1

    def _table(self, rows: Rows) -> pd.DataFrame:
        """From the first year after the fit to the one whose catch is to be set."""
        names, years = self._series.names, sorted({self._start - 1, self._open_year(rows), *rows})
        table = pd.DataFrame([{"year": year, **dict.fromkeys(names), **rows.get(year, {})} for year in years])
        table = yearly_table(table, names, "The update").iloc[1:].copy()
        if len(blank := table.index[:-1][table["catch"].iloc[:-1].isna()]):
            raise InputError(f"The update has no catch for {listed(blank)}. Only its last year may lack one.")
        # The fit already holds any survey that came after its last catch.
        table.loc[
            self._start, [name for name, seen in zip(names, self._series.seen[-1], strict=True) if seen]
        ] = np.nan
        return table

    def _advised(self, rows: Rows) -> Advice:
        table, series = self._table(rows), self._series
        year, names, low = int(table.index[-1]), list(series.names), self._decision.low_depletion
        index, variance = with_zeros_replaced(table, names, np.nanmin(series.index, axis=0, initial=np.inf))
        times = table[[f"{name}_time" for name in names]].fillna(0).to_numpy()
        catches = table["catch"].to_numpy()[:-1]
        now, surprised = tracked(self._fit, self._stocks, catches, index, variance, times)
        biomass = now.biomass
        followed = self._decision.index
        readings = index[:, names.index(followed)] / self._grid.q if followed else np.full(len(table), np.nan)
        if isinstance(self._policy, HarvestRule):
            catch = self._by_rule(self._policy, catches, readings, float(np.median(biomass)))
        else:
            catch = self._by_plan(catches, readings)
        depleted = np.mean(biomass < low * now.K)
        healthy = np.mean(biomass >= np.maximum(now.points["b_msy"], low * now.K))
        chances = {
            f"below {low:.0%} of K": depleted,
            "between": max(1 - depleted - healthy, 0),
            "above Bmsy": healthy,
        }
        sentence = "Catch {} in {}. The stock starts that year at {:.2f} of K (90% interval {:.2f} to {:.2f}).".format(
            show(catch), year, *np.quantile(biomass / now.K, [0.5, 0.05, 0.95])
        )
        if followed and np.isnan(readings[-1]) and not (year == self._start and series.seen[-1].any()):
            sentence += f" That is a forecast: {year} has no value of {followed} yet."
        if surprised:
            sentence += (
                " The new records are not what the fit expected: add them to the old ones, and fit again."
            )
        return Advice(f"{catch:.10g}", {name: float(chance) for name, chance in chances.items()}, sentence)

    def _by_rule(self, rule: HarvestRule, catches: Floats, readings: Floats, median: float) -> float:
        """The rule's catch from every reading up to the year in which that catch is set."""
        manager, passed = Manager(rule), len(catches) - (first_year(self._fit, self._decision) - self._start)
        year = len(catches) - passed % manager.terms.fixed_years
        if year < len(catches):
            return float(catches[year] / (1 + self._decision.overrun))
        for reading in readings[~np.isnan(readings)]:
            manager.read(reading)
        # Where the index is overdue, the forecast stands in for it.
        if passed >= max(self._decision.lag, 1) and np.isnan(readings[-1 - self._decision.lag :]).all():
            manager.read(np.array(median))
        if len(catches):
            manager.last = catches[-1:] / (1 + self._decision.overrun * bool(passed))
        catch, cap = float(manager.set_catch()[0]), manager.terms.most_rate
        return min(catch, cap * median) if cap and not passed and not np.isnan(readings).all() else catch

    def _by_plan(self, catches: Floats, readings: Floats) -> float:
        """A plan takes each reading in the step for which it was made, and a current one besides."""
        skipped, policy = first_year(self._fit, self._decision) - self._start, self._policy
        # A saved plan keeps its own catches and readings, whatever today's settings are.
        offered = np.array(self._problem.actions, float)  # A plan's model has names, but no measures.
        grid = replace(self._grid, catches=offered, readings=readings_of(self._problem))
        seen = [
            None if np.isnan(value) else int(nearest(grid.readings, value)) for value in readings[skipped:]
        ]
        sightings = self._problem.observation
        is_late = not np.allclose(sightings[0], sightings[-1])
        agent = Agent(policy, self._problem)
        for catch, reading in zip(catches[skipped:], seen[:-1] if is_late else seen[1:], strict=True):
            agent.update(reading, int(nearest(grid.catches, catch)))
        is_same_grid = np.array_equal(grid.readings, self._grid.readings)
        if (
            is_same_grid
            and seen[-1] is not None
            and (is_late or len(seen) == 1)
            and isinstance(policy, BeliefPolicy)
        ):
            stocks = self._stocks[:: -(-len(self._stocks) // 64)]
            likely = grid.sightings(stocks, grid.biomass[None, None]).mean(axis=0)[0, :, seen[-1]]
            belief = np.asarray(agent.belief) * np.resize(likely, policy.model.n_states)
            if belief.any():
                return float(grid.catches[policy.choose(belief[None] / belief.sum())[0]])
        return float(grid.catches[agent.action])
