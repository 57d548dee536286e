"""What a fit says of a stock: its past, its status now, and its future under fixed catches."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import DEFAULT_PROB, Floats, interval
from bayesmdp.core.display import percent, show
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.core.seeds import Seed
from bayesmdp.families.stock.grid import Grid, round_catch
from bayesmdp.families.stock.harvest import Harvest
from bayesmdp.families.stock.series import MOST_YEARS
from bayesmdp.families.stock.tuning import futures

if TYPE_CHECKING:
    from bayesmdp.families.stock.dynamics import Stocks
    from bayesmdp.families.stock.family import Stock
    from bayesmdp.modelling.fit import Fit

_RECENT_YEARS = 3
_MOST_PROJECTIONS = 100


def stock_of(fit: Fit) -> Stock:
    from bayesmdp.families.stock.family import Stock

    if not isinstance(family := getattr(fit, "family", None), Stock):
        raise InputError("This needs the fit of a stock, from Stock().fit(records).")
    return family


def fitted_stocks(fit: Fit, decision: Harvest | None = None) -> Stocks:
    """All the fit's draws."""
    family = stock_of(fit)
    return family.stocks(fit.parameters(), decision or family.settled_decision(Harvest(), fit.records))


def yearly_draws(fit: Fit) -> dict[str, Floats]:
    """`[draw, year]` for biomass, depletion, b_bmsy and f_fmsy. The year to come has no f_fmsy."""
    catch = np.append(stock_of(fit).series(fit.records).catch, np.nan)
    drawn = fit.parameters()
    biomass = drawn["biomass"]
    return {
        "biomass": biomass,
        "depletion": biomass / drawn["K"][:, None],
        "b_bmsy": biomass / drawn["b_msy"][:, None],
        "f_fmsy": catch / biomass / drawn["f_msy"][:, None],
    }


def expected_indices(fit: Fit) -> Floats:
    """`[draw, year, index]`: each index as it would be with no observation error."""
    drawn = fit.parameters()
    return drawn["biomass"][:, :-1, None] * drawn["q"].reshape(fit.n_draws, 1, -1)


def banded(name: str, draws: Floats, prob: float) -> dict[str, Floats]:
    """The median and interval over the first axis, as the columns `name`, `name_lower` and `name_upper`."""
    lower, upper = interval(draws, prob)
    return {name: np.median(draws, axis=0), f"{name}_lower": lower, f"{name}_upper": upper}


def trajectory(fit: Fit, prob: float = DEFAULT_PROB) -> pd.DataFrame:
    """A row for each year: the median and interval of biomass, depletion, b_bmsy and f_fmsy."""
    columns = {
        k: v for name, draws in yearly_draws(fit).items() for k, v in banded(name, draws, prob).items()
    }
    return pd.DataFrame(columns, pd.Index(stock_of(fit).series(fit.records).all_years, name="year"))


def kobe(fit: Fit) -> pd.Series:
    """The chance of each quadrant of the Kobe plot, in the last recorded year."""
    draws = yearly_draws(fit)
    overfished, overfishing = draws["b_bmsy"][:, -2] < 1, draws["f_fmsy"][:, -2] > 1
    quadrants = {
        "neither": ~overfished & ~overfishing,
        "overfishing": ~overfished & overfishing,
        "overfished": overfished & ~overfishing,
        "both": overfished & overfishing,
    }
    return pd.Series({name: inside.mean() for name, inside in quadrants.items()}, name="chance")


def project(
    fit: Fit,
    catches: Sequence[float] | None = None,
    *,
    years: int = 20,
    prob: float = DEFAULT_PROB,
    seed: Seed = 0,
) -> pd.DataFrame:
    """The future under fixed yearly catches, by default from none to 1.25 times MSY.

    A row for each catch and year holds the median and interval of biomass and b_bmsy at the start of the
    year, `p_above_bmsy`, and `p_empty`, the chance that the catches have emptied the stock by then.
    """
    stocks, years = fitted_stocks(fit), whole_number("years", years, most=MOST_YEARS)
    if catches is None:
        msy = float(np.median(stocks.points["msy"]))
        catches = round_catch(msy * np.array([0, 0.5, 0.75, 1, 1.25]), msy).tolist()
    fixed = np.unique([number("Each catch", catch, least=0) for catch in np.atleast_1d(catches).tolist()])
    whole_number("The number of catches", len(fixed), most=_MOST_PROJECTIONS)
    present = np.tile(stocks.biomass, (len(fixed), 1))
    ahead = (biomass for _, biomass in futures(stocks, lambda _: fixed[:, None], present, None, seed))
    first, tables = stock_of(fit).series(fit.records).all_years[-1], []
    for year, biomass in enumerate(islice(chain([present], ahead), years + 1), first):
        b_bmsy = biomass / stocks.points["b_msy"]
        columns = banded("biomass", biomass.T, prob) | banded("b_bmsy", b_bmsy.T, prob)
        chances = {"p_above_bmsy": (b_bmsy >= 1).mean(axis=1), "p_empty": (biomass == 0).mean(axis=1)}
        tables.append(pd.DataFrame({"catch": fixed, "year": year} | columns | chances))
    return pd.concat(tables).set_index(["catch", "year"]).sort_index()


def findings(fit: Fit) -> list[str]:
    drawn, last = fit.parameters(), stock_of(fit).series(fit.records).years[-1]

    def stated(name: str, form: str = ".3g") -> str:
        values = (np.median(drawn[name]), *interval(drawn[name]))
        return "{} ({} to {})".format(*(show(float(format(value, form))) for value in values))

    return [
        f"The greatest lasting catch (MSY) is {stated('msy')} a year.",
        f"The stock starts {last + 1} at {stated('depletion', '.2f')} of K and {stated('b_bmsy', '.2f')} of Bmsy, "
        f"with a chance of {percent(np.mean(drawn['b_bmsy'] < 1))} that it is below Bmsy. In {last} it was fished at "
        f"{stated('f_fmsy', '.2f')} of Fmsy, with a chance of {percent(np.mean(drawn['f_fmsy'] > 1))} that this was "
        "overfishing.",
    ]


def recent_catch(fit: Fit, decision: Harvest) -> float:
    """The mean of the last three years' catches, or the most that the decision allows."""
    recent = float(f"{stock_of(fit).series(fit.records).catch[-_RECENT_YEARS:].mean():.3g}")
    return min(recent, decision.most_catch or np.inf)


def common_grid(fit: Fit, decision: Harvest) -> Grid:
    """One grid for all the fit's draws, so that a policy planned on some can be scored on others."""
    return decision.grid(fitted_stocks(fit, decision), recent_catch(fit, decision))
