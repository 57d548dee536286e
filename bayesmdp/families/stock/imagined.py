"""Stocks that never were: from known parameters, or from the priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError, number, positive, whole_number
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.stock.dynamics import Stocks, summaries
from bayesmdp.families.stock.parameters import BY_INDEX, SCALARS, index_priors
from bayesmdp.families.stock.series import FEWEST_INDEX_YEARS, MOST_YEARS, Series
from bayesmdp.modelling.fit import Parameters
from bayesmdp.modelling.priors import Prior
from bayesmdp.records.records import Records

_DEFAULTS = {
    "r": 0.3,
    "K": 1000.0,
    "q": 0.01,
    "process_variance": 0.0025,
    "observation_variance": 0.01,
    "initial_depletion": 1.0,
    "shape": 2.0,
}
_FIRST_YEAR = 1991
_MOST_ROUNDS = 200


def known_stock(parameters: Mapping[str, Any]) -> Stocks:
    """One draw with these parameters, and usual values for the rest."""
    if unknown := sorted(parameters.keys() - _DEFAULTS):
        raise InputError(f"A stock has no parameter {unknown[0]!r}. It has {', '.join(_DEFAULTS)}.")
    values = _DEFAULTS | dict(parameters)
    for name, value in values.items():
        values[name] = (
            number(name, value, least=0, most=1) if name == "process_variance" else positive(name, value)
        )
    number("r", values["r"], least=0, most=2)
    values["biomass"] = values.pop("initial_depletion") * values["K"]
    return Stocks(**{name: np.array([value]) for name, value in values.items()})


def simulated_records(stock: Stocks, years: int, catch: Any, seed: Seed) -> Records:
    """A history of one stock, under these catches or else a harvest rate that rises and then eases."""
    if catch is not None:
        if not np.iterable(catch):
            raise InputError(f"catch must list each year's catch, not {catch!r}.")
        catch = [number("Each catch", value, least=0) for value in catch]
    years = whole_number(
        "years", years if catch is None else len(catch), least=FEWEST_INDEX_YEARS, most=MOST_YEARS
    )
    rates = np.interp(np.linspace(0, 1, years), [0, 0.4, 0.6, 1], [0.2, 2, 2, 0.7]) * stock.points["f_msy"]
    rng, rows, left = generator(seed), [], stock.biomass
    for year in range(years):
        biomass = stock.disturbed(left, rng)
        taken, left = stock.fished(biomass, min(rates[year], 0.8) * biomass if catch is None else catch[year])
        if not left[0] > 0:
            raise InputError(f"The catch of {_FIRST_YEAR + year} empties the stock. Catch less, or raise K.")
        rows.append((_FIRST_YEAR + year, taken[0], stock.measured(biomass, rng)[0], biomass[0]))
    return Records.from_table(pd.DataFrame(rows, columns=["year", "catch", "index", "biomass"]))


def prior_draws(
    priors: Mapping[str, Prior], fixed: Mapping[str, float], series: Series, draws: int, seed: Seed
) -> Parameters:
    """Draws of the priors and the process error, less those whose stock could not have given the catches."""
    batches: list[dict[str, Floats]] = []
    rng, found = generator(seed), 0
    while found < draws and len(batches) < _MOST_ROUNDS:
        batches.append(_survivors(priors, fixed, series, max(2 * draws, 200), rng))
        found += len(batches[-1]["r"])
    if not found:
        raise InputError(
            "Under these priors the stock can almost never supply the recorded catches. "
            "Check that the prior for K is in the catches' units."
        )
    # Where survivors are rare, they are repeated.
    return {
        name: np.concatenate([one[name] for one in batches])[np.arange(draws) % found] for name in batches[0]
    }


def _survivors(
    priors: Mapping[str, Prior],
    fixed: Mapping[str, float],
    series: Series,
    count: int,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    drawn = {
        name: priors[name].draw(rng, count) if name in priors else np.full(count, fixed[name])
        for name in SCALARS
    }
    for name in BY_INDEX if series.names else ():
        each = [prior.draw(rng, count) for prior in index_priors(priors, name, series.names).values()]
        drawn[name] = np.column_stack(each) if len(each) > 1 else each[0]
    r, capacity, variance, start, shape = (drawn[name] for name in SCALARS)
    stocks = Stocks(r, capacity, shape, variance, np.ones(count), np.ones(count), start * capacity)
    catches = series.catch * np.exp(
        np.sqrt(series.catch_variance) * rng.normal(size=(count, len(series.catch)))
    )
    path = [stocks.disturbed(stocks.biomass, rng)]
    for catch in catches.T:
        path.append(stocks.disturbed(stocks.fished(path[-1], catch)[1], rng))
    with np.errstate(divide="ignore", invalid="ignore"):
        drawn |= summaries(r, capacity, shape, catches[:, -1], path[-2], path[-1])
    kept = path[-1] > 0
    if prior := priors.get("depletion"):
        kept &= (prior.lower < drawn["depletion"]) & (drawn["depletion"] < prior.upper)
        weights = prior.log_density(drawn["depletion"][kept])
        kept[kept] = np.log(rng.random(len(weights))) < weights - weights.max(initial=-np.inf)
    return {name: value[kept] for name, value in (drawn | {"biomass": np.column_stack(path)}).items()}


def indices(parameters: Parameters, series: Series, seed: Seed) -> pd.DataFrame:
    """By year: new values of each index from the first draw, in the years that have one."""
    if not series.names:
        return pd.DataFrame()
    spread = np.sqrt(parameters["observation_variance"][0] + series.variance)
    values = np.column_stack(
        [series.at_survey(parameters["biomass"][0], at) for at in range(len(series.names))]
    )
    values *= parameters["q"][0]
    values *= np.exp(spread * generator(seed).normal(size=values.shape))
    return pd.DataFrame(np.where(series.seen, values, np.nan), series.all_years, series.names)
