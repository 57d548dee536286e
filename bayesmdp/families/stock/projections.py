"""A stock's future under constant catches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import DEFAULT_PROB, Floats
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.core.seeds import Seed
from bayesmdp.families.stock.estimation import stock_of
from bayesmdp.families.stock.futures import World
from bayesmdp.families.stock.grid import round_catch
from bayesmdp.families.stock.management import first_year, world_of
from bayesmdp.families.stock.status import banded
from bayesmdp.modelling.fit import Fit

_MOST_CATCHES = 100
_CHANCES = {
    "p_green": World.green,
    "p_above_bmsy": World.above_bmsy,
    "p_below_fmsy": World.below_fmsy,
    "p_below_limit": World.below_limit,
}
# In MSY.
_MATRIX_CATCHES = (0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.25)


def project(
    fit: Fit,
    catches: Sequence[float] | None = None,
    *,
    years: int = 20,
    prob: float = DEFAULT_PROB,
    seed: Seed = 0,
) -> pd.DataFrame:
    """The future under constant yearly catches, after any interim catch and with any overrun that the fit keeps.

    Args:
        fit: Of a stock.
        catches: In the records' unit. By default five, from none to 1.25 times MSY.
        years: How far ahead, by default 20.
        prob: The share of the futures inside each interval, by default 0.9.
        seed: For the process errors, by default 0.

    Returns:
        A row for each catch and year: the median and interval of `biomass` and `b_bmsy` at the start of the year,
        `p_above_bmsy`, and `p_empty`, the chance that the catches have emptied the stock by then.
    """
    stock_of(fit)
    decision: Any = fit.decision(horizon=whole_number("years", years))
    world, tables = world_of(fit, decision, seed), {}
    for catch in _catches(world, catches, (0, 0.5, 0.75, 1, 1.25)):
        biomass = world.under_catch(catch).biomass
        b_bmsy = biomass / world.points["b_msy"]
        columns = banded("biomass", biomass.T, prob) | banded("b_bmsy", b_bmsy.T, prob)
        chances = {"p_above_bmsy": (b_bmsy >= 1).mean(axis=1), "p_empty": (biomass == 0).mean(axis=1)}
        tables[catch] = pd.DataFrame(columns | chances, first_year(fit, decision) + np.arange(years + 1))
    return pd.concat(tables, names=["catch", "year"])


def kobe_matrix(
    fit: Fit,
    catches: Sequence[float] | None = None,
    chance: str = "p_green",
    *,
    seed: Seed = 0,
    **settings: Any,
) -> pd.DataFrame:
    """The Kobe II strategy matrix.

    Args:
        fit: Of a stock.
        catches: Constant yearly catches. By default ten from none to 1.25 times MSY, and those in the settings.
        chance: "p_green" by default, or "p_above_bmsy", "p_below_fmsy" or "p_below_limit".
        seed: For the process errors, by default 0.
        settings: Any field of `StockDecision`, such as `horizon=15` or `interim_catch=70000`.

    Returns:
        That chance, with a row for each catch and a column for each year.
    """
    stock_of(fit)
    if chance not in _CHANCES:
        raise InputError(f"There is no chance {chance!r}. Choose from {', '.join(_CHANCES)}.")
    decision: Any = fit.decision(**settings)
    return matrix_of(world_of(fit, decision, seed), first_year(fit, decision), catches, chance)


def matrix_of(world: World, first: int, catches: Any = None, chance: str = "p_green") -> pd.DataFrame:
    years = pd.RangeIndex(first, first + world.decision.horizon, name="year")
    rows = {
        catch: _CHANCES[chance](world, world.under_catch(catch))[: len(years)].mean(axis=1)
        for catch in _catches(world, catches, _MATRIX_CATCHES, world.decision.catches)
    }
    return pd.DataFrame(rows, years).T.rename_axis("catch")


def _catches(world: World, given: Any, shares: Sequence[float], more: Sequence[float] = ()) -> Floats:
    if given is None:
        msy = float(np.median(world.points["msy"]))
        return np.unique([*round_catch(msy * np.array(shares), msy).round(12), *more])
    catches = np.unique([number("Each catch", catch, least=0) for catch in np.atleast_1d(given).tolist()])
    whole_number("The number of catches", len(catches), most=_MOST_CATCHES)
    return catches
