"""Plots of a fitted stock. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import DEFAULT_PROB, interval
from bayesmdp.core.display import show
from bayesmdp.core.errors import InputError
from bayesmdp.core.plot_style import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    RED,
    as_text,
    legend_above,
    styled_axes,
)
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.evaluation.simulate import simulate
from bayesmdp.families.stock.estimation import series_of
from bayesmdp.families.stock.futures import Futures, World
from bayesmdp.families.stock.grid import catches_of, readings_of
from bayesmdp.families.stock.projections import project
from bayesmdp.families.stock.retrospectives import Retrospective
from bayesmdp.families.stock.rules import written_rule
from bayesmdp.families.stock.status import banded, expected_index, kobe, trajectory, yearly_draws
from bayesmdp.modelling.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^Dv<>P"
_KOBE_DRAWS = 600
_LABELS = {"biomass": "Biomass", "depletion": "Biomass / K", "b_bmsy": "B / Bmsy", "f_fmsy": "F / Fmsy"}


def plot_biomass(
    fit: Fit, what: str = "biomass", *, prob: float = DEFAULT_PROB, ax: "Axes | None" = None
) -> "Axes":
    """The stock's median and interval, year by year.

    Args:
        fit: Of a stock.
        what: "biomass" by default, or "depletion", "b_bmsy" or "f_fmsy".
        prob: The share of the draws inside the band, by default 0.9.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    label, path, drawn = _label(what), trajectory(fit, prob), fit.parameters()
    ax = styled_axes(ax)
    _band(ax, path, what, BLUE, f"Median and {prob:.0%} interval")
    level = {"biomass": drawn["b_msy"], "depletion": drawn["b_msy"] / drawn["K"]}.get(what, 1)
    ax.axhline(np.median(level), color=GREY, linestyle="--", label="Fmsy" if what == "f_fmsy" else "Bmsy")
    return by_year(ax, label)


def plot_index(
    fit: Fit, index: str | None = None, *, prob: float = DEFAULT_PROB, ax: "Axes | None" = None
) -> "Axes":
    """One index in its own units, with the fitted values and the interval in which a value should fall.

    Args:
        fit: Of a stock.
        index: Its column, by default the first.
        prob: The share of the values inside the band, by default 0.9.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    series = series_of(fit)
    column = series.column(index)
    seen = np.flatnonzero(series.seen[:, column])
    span = slice(seen[0], seen[-1] + 1) if len(seen) else slice(None)
    years, expected = series.all_years[span], expected_index(fit, column)[:, span]
    variance = fit.parameters()["observation_variance"].reshape(fit.n_draws, -1)[:, [column]]
    spread = np.sqrt(variance + series.variance[span, column])
    possible = expected * np.exp(spread * np.random.default_rng(0).normal(size=spread.shape))
    ax = styled_axes(ax)
    ax.fill_between(years, *interval(possible, prob), color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(years, np.median(expected, axis=0), color=BLUE, label=f"Median fit, and {prob:.0%} of values")
    ax.plot(years, series.index[span, column], "o", color="black", markersize=3.5, label="Recorded")
    return by_year(ax, as_text(series.names[column]))


def plot_indices(fit: Fit, *, ax: "Axes | None" = None) -> "Axes":
    """All indices over the fitted biomass, each divided by its own q. `plot_index` shows one in full.

    Args:
        fit: Of a stock.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    series = series_of(fit)
    series.column(None)
    scaled = series.index / np.median(fit.parameters()["q"], axis=0)
    ax = styled_axes(ax)
    ax.plot(series.all_years, np.median(yearly_draws(fit)["biomass"], axis=0), color=GREY, label="Fitted")
    for column, name in enumerate(series.names):
        when = series.all_years + series.time[:, column]
        ax.plot(when, scaled[:, column], linestyle="", label=as_text(name, 14), **index_style(column))
    return by_year(ax, "Index / q")


def plot_kobe(fit: Fit, *, ax: "Axes | None" = None) -> "Axes":
    """The stock's median path through B/Bmsy and F/Fmsy, with the last year's draws and each quadrant's chance.

    Args:
        fit: Of a stock.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    years, draws, chances = series_of(fit).years, yearly_draws(fit), kobe(fit)
    b, f = draws["b_bmsy"][:, :-1], draws["f_fmsy"][:, :-1]
    path = np.median(b, axis=0), np.median(f, axis=0)
    right, top = (
        1.15 * max(1.6, p.max(), np.quantile(d[:, -1], 0.98)) for p, d in zip(path, (b, f), strict=True)
    )
    ax = styled_axes(ax, (5.2, 4.2))
    quadrants = {
        "neither": (1, 0, GREEN, "Green: healthy"),
        "overfishing": (1, 1, ORANGE, "Orange: overfishing"),
        "overfished": (0, 0, COLOURS[7], "Yellow: overfished"),
        "both": (0, 1, RED, "Red: both"),
    }
    for name, (is_right, is_top, colour, words) in quadrants.items():
        ax.fill_between([1, right * is_right], 1, top * is_top, color=colour, alpha=0.25, linewidth=0)
        # A stock's path starts in the lower corners, so the lower labels hang from the line at Fmsy.
        place = right * (0.01 + 0.98 * is_right), (top if is_top else 1) - 0.02 * top
        ax.text(
            *place, f"{words} {chances[name]:.0%}", fontsize=8, ha="right" if is_right else "left", va="top"
        )
    some = slice(None, None, max(len(b) // _KOBE_DRAWS, 1))
    ax.plot(b[some, -1], f[some, -1], ".", color=GREY, alpha=0.3, markersize=3, markeredgewidth=0)
    ax.plot(*path, ".-", color="black", linewidth=0.8, markersize=3)
    for at, marker in ((0, "s"), (-1, "o")):
        ax.plot(
            path[0][at], path[1][at], marker, color="black", markerfacecolor="white", label=str(years[at])
        )
    ax.set(xlim=(0, right), ylim=(0, top), xlabel=_LABELS["b_bmsy"], ylabel=_LABELS["f_fmsy"])
    legend_above(ax, columns=3)
    return ax


def plot_projections(
    fit: Fit,
    catches: Sequence[float] | None = None,
    *,
    years: int = 20,
    prob: float = 0.5,
    ax: "Axes | None" = None,
) -> "Axes":
    """B/Bmsy in the past, and in the future under each constant catch.

    Args:
        fit: Of a stock.
        catches: In the records' unit. By default five, from none to 1.25 times MSY.
        years: How far ahead, by default 20.
        prob: The share of the draws inside each band, by default 0.5.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    future = project(fit, catches, years=years, prob=prob)
    ax = styled_axes(ax)
    _band(ax, trajectory(fit, prob), "b_bmsy", GREY, None)
    for position, (catch, path) in enumerate(future.groupby("catch")):
        _band(ax, path.droplevel("catch"), "b_bmsy", COLOURS[position % len(COLOURS)], f"Catch {show(catch)}")
    ax.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
    return by_year(ax, _LABELS["b_bmsy"])


def draw_futures(
    fit: Fit, world: World, futures: Futures, first: int, what: str, *, ax: "Axes | None" = None
) -> "Axes":
    """The past, and `futures` from the year `first`, of "catch" or "b_bmsy"."""
    ax, series = styled_axes(ax), series_of(fit)
    if what == "catch":
        values = futures.catch
        ax.plot(series.years, np.where(series.missing, np.nan, series.catch), color=GREY, label="Recorded")
        ax.axhline(np.median(world.points["msy"]), color=GREEN, linestyle="--", linewidth=0.8, label="MSY")
    else:
        values, limit = futures.biomass / world.points["b_msy"], world.decision.low_depletion * world.stocks.K
        _band(ax, trajectory(fit), what, GREY, None)
        ax.axhline(1, color=GREEN, linestyle="--", linewidth=0.8, label="Bmsy")
        ax.axhline(np.median(limit / world.points["b_msy"]), color=RED, linestyle=":", label="Limit")
    path = pd.DataFrame(banded(what, values.T, DEFAULT_PROB), first + np.arange(len(values)))
    _band(ax, path, what, BLUE, f"Median and {DEFAULT_PROB:.0%} interval")
    return by_year(ax, _LABELS.get(what, "Catch"))


def plot_retrospective(result: Retrospective, what: str = "biomass", *, ax: "Axes | None" = None) -> "Axes":
    """Each shorter fit's median beside the whole fit's, with Mohn's rho.

    Args:
        result: From `retrospective`.
        what: "biomass" by default, or "depletion", "b_bmsy" or "f_fmsy".
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    label, (whole, *shorter) = _label(what), result.trajectories.index.unique("last_year")
    ax = styled_axes(ax)
    _band(ax, result.trajectories.loc[whole].loc[:whole], what, GREY, f"To {whole}")
    for last in shorter:
        path = result.trajectories.loc[last].loc[:last, what]
        ax.plot(path.index, path, marker="o", markevery=[-1], markersize=4, linewidth=1, label=f"To {last}")
    if what in result.rho:
        ax.text(0.02, 0.03, f"Mohn's rho {result.rho[what]:.2f}", transform=ax.transAxes)
    return by_year(ax, label)


def plot_harvest_rules(policies: Mapping[str, Any], problem: Any, *, ax: "Axes | None" = None) -> "Axes":
    """The catch against the estimated biomass. For a plan, it is the mean over simulated years.

    Args:
        policies: By name.
        problem: A stock's problem or ensemble.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    catches, readings = catches_of(problem), readings_of(problem)
    ax = styled_axes(ax)
    for name, policy in policies.items():
        if rule := written_rule(policy):
            estimates = np.linspace(0, readings[-1], 200)
            ax.plot(estimates, rule.informed(problem).catch(estimates), label=as_text(name))
            continue
        trips = simulate(policy, problem, horizon=30, trips=400, seed=0)
        seen = (trips.observations[:, :-1] if problem.observations else trips.states[:, 1:-1]).ravel()
        often = np.flatnonzero(np.bincount(seen) >= 20)
        mean = np.bincount(seen, catches[trips.actions[:, 1:]].ravel())[often] / np.bincount(seen)[often]
        ax.plot(readings[often], mean, "o--", markersize=3, label=as_text(name))
    ax.set(xlabel="Estimated biomass", ylabel="Catch", xlim=(0, None))
    legend_above(ax, columns=3)
    return ax


def plot_trade_off(comparison: Comparison, *, ax: "Axes | None" = None) -> "Axes":
    """Each policy's mean yearly yield against its risk. The legend gives the yearly change in catch.

    Args:
        comparison: Of policies on a stock, over a horizon.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    if not {"yield", "risk", "catch_change"} <= set(comparison.measures):
        raise InputError(
            "This needs a comparison of harvest rules on a stock, over a horizon such as 20 years."
        )
    ax = styled_axes(ax)
    for position, (name, row) in enumerate(comparison.measures.iterrows()):
        label = f"{as_text(name)} (±{show(float(f'{row.catch_change:.2g}'))})"
        ax.plot(100 * row["risk"], row["yield"], _MARKERS[position % len(_MARKERS)], alpha=0.8, label=label)
    ax.set_xscale("symlog", linthresh=1)
    ax.set_xticks([0, 1, 3, 10, 30, 100], ["0%", "1%", "3%", "10%", "30%", "100%"])
    ax.set(xlabel="Risk", ylabel="Mean yearly yield", xlim=(-0.1, 130))
    legend_above(ax, columns=2)
    return ax


def _label(what: str) -> str:
    if what not in _LABELS:
        raise InputError(f"There is nothing called {what!r} to plot. Choose from {', '.join(_LABELS)}.")
    return _LABELS[what]


def _band(ax: Axes, path: pd.DataFrame, what: str, colour: str, label: str | None) -> None:
    ax.fill_between(
        path.index, path[f"{what}_lower"], path[f"{what}_upper"], color=colour, alpha=0.18, linewidth=0
    )
    ax.plot(path.index, path[what], color=colour, label=label)


def index_style(column: int) -> dict[str, Any]:
    marker = _MARKERS[(column + column // len(_MARKERS)) % len(_MARKERS)]
    return {"marker": marker, "color": COLOURS[column % len(COLOURS)], "markersize": 3}


def by_year(ax: "Axes", label: str, lowest: float | None = 0, columns: int = 4) -> "Axes":
    ax.set(xlabel="Year", ylabel=label, ylim=(lowest, None))
    ax.locator_params(axis="x", integer=True, nbins=6)
    ax.ticklabel_format(axis="x", useOffset=False)
    legend_above(ax, columns)
    return ax
