"""Recorded choices beside fitted ones, and the ranking of the rules."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmdp.core.plot_style import BLUE, COLOURS, GREY, as_text, legend_above, styled_axes
from bayesmdp.families.choices.moves import moves_by_belief, moves_by_catches
from bayesmdp.modelling.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_moves_by_belief(
    fits: Fit | Mapping[str, Fit], *, condition: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The chance of moving against an ideal observer's belief, recorded beside fitted, with 90% intervals.

    Args:
        fits: A fit of `Choices`, or several of the same records by name.
        condition: Whose choices to show. By default all.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    tables = {name: moves_by_belief(fit, condition) for name, fit in _named(fits).items()}
    ax = styled_axes(ax)
    for colour, (name, table) in zip(COLOURS, tables.items(), strict=False):
        ax.fill_between(table.index, table["lower"], table["upper"], color=colour, alpha=0.25, linewidth=0)
        ax.plot(table.index, table["fitted"], color=colour, label=as_text(name, 24))
    _mark_recorded(ax, table.index, table)
    ax.set(xlim=(0, 1), xlabel="belief that the school is at their site")
    return ax


def plot_moves_by_catches(
    fits: Fit | Mapping[str, Fit], *, condition: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The chance of moving after each run of up to three results at a site, recorded beside fitted.

    Args:
        fits: A fit of `Choices`, or several of the same records by name.
        condition: Whose choices to show. By default all.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    tables = {name: moves_by_catches(fit, condition) for name, fit in _named(fits).items()}
    ax, width = styled_axes(ax), 0.8 / len(tables)
    for at, (colour, (name, table)) in enumerate(zip(COLOURS, tables.items(), strict=False)):
        places = np.arange(len(table)) - 0.4 + width * (at + 0.5)
        ax.bar(places, table["fitted"], width, color=colour, alpha=0.6, label=as_text(name, 24))
        ax.vlines(places, table["lower"], table["upper"], color=colour)
    _mark_recorded(ax, np.arange(len(table)), table)
    ax.set_xticks(range(len(table)), ["\n".join(marks) for marks in table.index], fontsize=8, linespacing=0.9)
    ax.set_xlabel("downwards in time: → arrived, ● caught, ○ missed")
    return ax


def plot_rules(explanation: Any, *, ax: "Axes | None" = None) -> "Axes":
    """How far each rule's held-out forecasts fall short of the best one's, with 95% intervals.

    Args:
        explanation: What `explain` returned.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    table, ax = explanation.ranking.table, styled_axes(ax)
    rows = np.arange(len(table))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.errorbar(table["shortfall"], rows, xerr=explanation.ranking.margins, fmt="o", color=BLUE)
    ax.set_yticks(rows, [as_text(name, 24) for name in table.index])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="shortfall in the log score of held-out choices")
    return ax


def _named(fits: Fit | Mapping[str, Fit]) -> Mapping[str, Fit]:
    return fits if isinstance(fits, Mapping) and fits else {"fitted": fits}  # type: ignore[dict-item]


def _mark_recorded(ax: Axes, places: Any, table: pd.DataFrame) -> None:
    ax.vlines(places, table["least"], table["most"], color="black", linewidth=1)
    ax.plot(places, table["recorded"], "o", color="black", markersize=4, label="recorded")
    ax.set(ylim=(0, None), ylabel="chance of moving")
    legend_above(ax)
