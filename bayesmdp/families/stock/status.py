"""What a fit says of a stock's past, and of its status now."""

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import DEFAULT_PROB, Floats, interval
from bayesmdp.families.stock.estimation import series_of
from bayesmdp.modelling.fit import Fit


def yearly_draws(fit: Fit) -> dict[str, Floats]:
    """`[draw, year]` for biomass, depletion, b_bmsy and f_fmsy. The year to come has no f_fmsy."""
    series, drawn = series_of(fit), fit.parameters()
    biomass, catch = drawn["biomass"], np.tile(np.append(series.catch, np.nan), (fit.n_draws, 1))
    if "true_catch" in drawn:
        catch[:, series.uncertain] = drawn["true_catch"]
    return {
        "biomass": biomass,
        "depletion": biomass / drawn["K"][:, None],
        "b_bmsy": biomass / drawn["b_msy"][:, None],
        "f_fmsy": catch / biomass / drawn["f_msy"][:, None],
    }


def expected_index(fit: Fit, column: int) -> Floats:
    """`[draw, year]`: an index as it would be with no observation error."""
    drawn = fit.parameters()
    q = drawn["q"].reshape(fit.n_draws, -1)[:, [column]]
    return q * series_of(fit).at_survey(drawn["biomass"], column)


def residuals(fit: Fit) -> pd.DataFrame:
    """By year and index: the log of the recorded value over the median fitted one."""
    series = series_of(fit)
    fitted = {name: np.median(expected_index(fit, at), axis=0) for at, name in enumerate(series.names)}
    return np.log(series.index / pd.DataFrame(fitted, pd.Index(series.all_years, name="year")))


def banded(name: str, draws: Floats, prob: float) -> dict[str, Floats]:
    """The median and interval over the first axis, as the columns `name`, `name_lower` and `name_upper`."""
    lower, upper = interval(draws, prob)
    return {name: np.median(draws, axis=0), f"{name}_lower": lower, f"{name}_upper": upper}


def trajectory(fit: Fit, prob: float = DEFAULT_PROB) -> pd.DataFrame:
    """The stock's history.

    Args:
        fit: Of a stock.
        prob: The share of the draws inside each interval, by default 0.9.

    Returns:
        A row for each year: the median and interval of `biomass`, `depletion`, `b_bmsy` and `f_fmsy`.
    """
    columns = {
        k: v for name, draws in yearly_draws(fit).items() for k, v in banded(name, draws, prob).items()
    }
    return pd.DataFrame(columns, pd.Index(series_of(fit).all_years, name="year"))


def kobe(fit: Fit) -> pd.Series:
    """The chance of each quadrant of the Kobe plot, in the last year that was fished.

    Args:
        fit: Of a stock.

    Returns:
        The chances of `neither` (green), `overfishing` (orange), `overfished` (yellow) and `both` (red).
    """
    draws = yearly_draws(fit)
    overfished, overfishing = draws["b_bmsy"][:, -2] < 1, draws["f_fmsy"][:, -2] > 1
    quadrants = {
        "neither": ~overfished & ~overfishing,
        "overfishing": ~overfished & overfishing,
        "overfished": overfished & ~overfishing,
        "both": overfished & overfishing,
    }
    return pd.Series({name: inside.mean() for name, inside in quadrants.items()}, name="chance")
