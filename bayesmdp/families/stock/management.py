"""From a fit and a decision to what management starts from: the stocks, the grid and the assessment."""

from dataclasses import replace

import numpy as np

from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.estimation import StockModel, series_of, stock_of
from bayesmdp.families.stock.futures import World
from bayesmdp.families.stock.grid import Grid
from bayesmdp.families.stock.problems import grid_for
from bayesmdp.families.stock.rules import Assessment, ConstantCatch, HarvestRule, Terms
from bayesmdp.families.stock.series import Series
from bayesmdp.modelling.fit import Fit, Parameters

MOST_DRAWS = 4000
_RECENT_YEARS = 3
# The share of MSY below which a catch is no base for the next one.
_SMALL_CATCH = 0.1
# Where MSY's 90% interval spans more than this factor, a leap in the catch would rest on the prior for K.
_OPEN_SIZE = 4
# With no index, the grid's readings are so noisy as to say nothing.
_BLIND_VARIANCE = 1e4
# The stock is taken to drift by at least this variance a year, since the model is never quite right.
_LEAST_DRIFT = 0.01


def stocks_of(family: StockModel, series: Series, parameters: Parameters, decision: StockDecision) -> Stocks:
    """What decides each draw's future, from the start of the first year whose catch is advised."""
    count = len(parameters["r"])
    q, noise = np.ones(count), np.full(count, _BLIND_VARIANCE)
    if decision.index is not None:
        column = series.names.index(decision.index)
        q, noise = (parameters[name].reshape(count, -1)[:, column] for name in ("q", "observation_variance"))
        noise = noise + _lately(series, series.variance, decision)
    stocks = Stocks(
        **{name: parameters[name] for name in ("r", "K", "process_variance")},
        shape=family.shapes(parameters),
        q=q,
        observation_variance=noise,
        biomass=parameters["biomass"][:, -1],
    )
    if decision.interim_catch is None:
        return stocks
    left = stocks.fished(stocks.biomass, decision.interim_catch)[1]
    return replace(stocks, biomass=np.maximum(stocks.disturbed(left, generator(0)), 1e-4 * stocks.K))


def fitted_stocks(fit: Fit, decision: StockDecision, draws: int | None = None) -> Stocks:
    return stocks_of(stock_of(fit), series_of(fit), fit.parameters(draws), decision)


def first_year(fit: Fit, decision: StockDecision) -> int:
    """The first year whose catch is advised."""
    return int(series_of(fit).all_years[-1]) + (decision.interim_catch is not None)


def recent_catch(fit: Fit, decision: StockDecision) -> float:
    """The mean of the last three years' catches, or the most that the decision allows."""
    return min(float(f"{series_of(fit).catch[-_RECENT_YEARS:].mean():.3g}"), decision.most_catch or np.inf)


def common_grid(fit: Fit, decision: StockDecision) -> Grid:
    """One grid for all the fit's draws, so that a policy planned on some can be scored on others."""
    return grid_for(fitted_stocks(fit, decision), decision, recent_catch(fit, decision))


def world_of(fit: Fit, decision: StockDecision, seed: Seed, stocks: Stocks | None = None) -> World:
    series = series_of(fit)
    stocks = fitted_stocks(fit, decision, MOST_DRAWS) if stocks is None else stocks
    return World(stocks, common_grid(fit, decision), decision, _lately(series, series.time, decision), seed)


def assessment_of(fit: Fit, decision: StockDecision) -> Assessment:
    """With the terms of the usual rules."""
    stocks, grid = fitted_stocks(fit, decision), common_grid(fit, decision)
    noise = float(np.median(stocks.observation_variance))
    ratio = max(float(np.median(stocks.process_variance)), _LEAST_DRIFT) / noise
    # The steady gain of a Kalman filter for a random walk.
    gain = (np.sqrt(ratio**2 + 4 * ratio) - ratio) / 2
    last = series_of(fit).catch[-1] if decision.interim_catch is None else decision.interim_catch
    lowest, msy, highest = np.quantile(stocks.points["msy"], [0.05, 0.5, 0.95])
    terms = Terms(
        smoothing=1.0 if decision.known_biomass else max(round(float(gain), 2), 0.2),
        fixed_years=decision.fixed_years,
        last_catch=float(last),
        most_rise=decision.most_change,
        most_cut=decision.most_change,
        small_catch=_SMALL_CATCH * float(msy),
        is_wary=bool(highest > _OPEN_SIZE * lowest),
        limit=float(f"{decision.low_depletion * np.median(stocks.K):.3g}"),
        most_rate=min(float(np.median(stocks.points["f_msy"])), 2.0),
    )
    grown = stocks[:: -(-len(stocks) // 256)].fished(grid.biomass[:, None], 0.0)[1].mean(axis=1)
    return Assessment(grid.biomass, grown, float(np.median(stocks.biomass)), float(grid.catches[-1]), terms)


def as_written(rule: HarvestRule, assessment: Assessment) -> HarvestRule:
    """A user's rule has no smoothing, cap or limit on change, unless it came with terms of its own."""
    if rule.outlook is not None:
        return rule
    years = 1 if isinstance(rule, ConstantCatch) else assessment.terms.fixed_years
    return replace(rule, outlook=replace(assessment, terms=Terms(fixed_years=years)))


def _lately(series: Series, values: np.ndarray, decision: StockDecision) -> float:
    """The median of `values[year, index]` over the followed index's last years."""
    if decision.index is None:
        return 0.0
    column = series.names.index(decision.index)
    own = values[series.seen[:, column], column][-5:]
    return float(np.median(own)) if len(own) else 0.0
