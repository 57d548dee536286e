"""Stocks that never were: from known parameters, or from the priors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError, number, positive, whole_number
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.stock.dynamics import Stocks, summaries
from bayesmdp.families.stock.series import FEWEST_INDEX_YEARS, MOST_YEARS, Series
from bayesmdp.modelling.family import Parameters
from bayesmdp.records.records import Records

if TYPE_CHECKING:
    from bayesmdp.families.stock.family import Stock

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


def known_stock(given: Mapping[str, Any]) -> Stocks:
    """One draw with these parameters, and usual values for the rest."""
    if unknown := sorted(given.keys() - _DEFAULTS):
        raise InputError(f"A stock has no parameter {unknown[0]!r}. It has {', '.join(_DEFAULTS)}.")
    values = _DEFAULTS | dict(given)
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


def prior_draws(family: Stock, series: Series, draws: int, seed: Seed) -> Parameters:
    """Draws of the priors and the process error, less those whose stock could not have given the catches."""
    batches: list[dict[str, Floats]] = []
    rng, found = generator(seed), 0
    while found < draws and len(batches) < _MOST_ROUNDS:
        batches.append(_survivors(family, series, max(2 * draws, 200), rng))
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


def _survivors(family: Stock, series: Series, count: int, rng: np.random.Generator) -> dict[str, Floats]:
    by_index = (count, len(series.names)) if family.has_several_indices else count
    drawn = {
        name: prior.draw(rng, by_index if name in ("q", "observation_variance") else count)
        for name, prior in family.priors.items()
    }
    values: dict[str, Any] = family.fixed | drawn
    stocks = Stocks(biomass=values.pop("initial_depletion") * drawn["K"], **values)
    path = [stocks.disturbed(stocks.biomass, rng)]
    for catch in series.catch:
        path.append(stocks.disturbed(stocks.fished(path[-1], catch)[1], rng))
    with np.errstate(divide="ignore", invalid="ignore"):
        drawn |= summaries(stocks.r, stocks.K, stocks.shape, series.catch[-1], path[-2], path[-1])
    return {name: value[path[-1] > 0] for name, value in (drawn | {"biomass": np.column_stack(path)}).items()}


def indices(parameters: Parameters, series: Series, seed: Seed) -> dict[str, Floats]:
    """New values of each index from the first draw, in the years that have one."""
    errors = np.sqrt(parameters["observation_variance"][0]) * generator(seed).normal(size=series.index.shape)
    values = parameters["biomass"][0, :-1, None] * parameters["q"][0] * np.exp(errors)
    return dict(zip(series.names, np.where(series.seen, values, np.nan).T, strict=True))
