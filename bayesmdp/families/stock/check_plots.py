"""Plots of a stock's checks. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.plot_style import BLUE, GREY, ORANGE, as_text, legend_above, styled_axes, styled_panels
from bayesmdp.core.words import rough
from bayesmdp.families.stock.estimation import scenario_fits, series_of, stock_of
from bayesmdp.families.stock.plots import by_year, index_style
from bayesmdp.families.stock.status import residuals
from bayesmdp.modelling.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 30
# In the log: how far past the posterior a vague prior is followed.
_REACH = 1.5


def draw_residuals(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """The log of each index over its median fitted value, by year.

    Args:
        fit: Of a stock.
        ax: Where to draw. By default on a new figure.

    Returns:
        The axes.
    """
    ax = styled_axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    for at, (name, errors) in enumerate(residuals(fit).items()):
        ax.plot(errors.index, errors, linewidth=0.5, label=as_text(name, 14), **index_style(at))
    return by_year(ax, "Residual in the log", lowest=None)


def draw_shorter_fits(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table of the retrospective check."""
    ax = styled_axes(ax)
    for at, (name, column) in enumerate(table.items()):
        style = {"linewidth": 1} if at else {"color": "black"}
        ax.plot(column.dropna(), marker="o", markevery=[-1], markersize=4, label=name, **style)
    return by_year(ax, "Median biomass", columns=3)


def draw_hindcast(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table of the hindcast check, as each forecast's error."""
    ax = styled_axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    for name, label, colour, shift in (
        ("forecast", "The model", BLUE, -0.08),
        ("naive", "Naive", ORANGE, 0.08),
    ):
        errors = np.log(table[name] / table["recorded"])
        ax.vlines(table["year"] + shift, 0, errors, color=colour, linewidth=1)
        ax.plot(table["year"] + shift, errors, "o", color=colour, markersize=4, label=label)
    return by_year(ax, "Error in the log index", lowest=None)


def draw_priors(fit: Fit, *, ax: Axes | Sequence[Axes] | None = None) -> list[Axes]:
    """Each stated prior over its posterior, on a log scale. Of several indices, the one that rules follow is shown.

    Args:
        fit: Of a stock.
        ax: Axes for each panel, or one subplot to divide. By default a new figure.

    Returns:
        The panels.
    """
    own, drawn = f"[{series_of(fit).current_index}]", fit.scalars()
    families = [part.family for part in scenario_fits(fit).values()]
    priors = {
        name: [one.priors.get(name, one.priors.get(name.removesuffix(own))) for one in families]
        for name in drawn
    }
    names = [name for name, each in priors.items() if any(each) and name.removesuffix(own) != "q"]
    panels = styled_panels(ax, len(names), (7, 4), columns=3)
    for panel, name in zip(panels, names, strict=True):
        stated = [(w, prior) for w, prior in zip(stock_of(fit).weights, priors[name], strict=True) if prior]
        edges = _edges(
            drawn[name], np.concatenate([prior.quantile(np.array([0.02, 0.98])) for _, prior in stated])
        )
        shares = np.histogram(drawn[name], edges)[0] / fit.n_draws
        panel.stairs(shares, edges, fill=True, color=BLUE, alpha=0.4, label="Posterior")
        shares = np.sum([weight * np.diff(prior.cdf(edges)) for weight, prior in stated], axis=0)
        panel.plot(np.sqrt(edges[1:] * edges[:-1]), shares, color="black", linewidth=1, label="Prior")
        panel.set_xscale("log")
        ticks = [float(f"{edges[at]:.2g}") for at in (_BINS // 6, -1 - _BINS // 6)]
        panel.set_xticks(ticks, [rough(tick) for tick in ticks], fontsize=8)
        panel.set(yticks=[], ylim=(0, None))
        panel.set_xlabel(as_text(name.removesuffix(own)), fontsize=9)
        panel.minorticks_off()
        panel.spines["left"].set_visible(False)
    legend_above(panels[0], columns=1)
    return panels


def _edges(posterior: Floats, prior_ends: Floats) -> Floats:
    low, high = np.quantile(posterior, [0.002, 0.998])
    ends = np.clip([low, high, *prior_ends], low / np.exp(_REACH), high * np.exp(_REACH))
    return np.geomspace(ends.min(), ends.max(), _BINS + 1)
