"""Plots of policies under a posterior."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.plot_style import BLUE, GREY, RED, as_text, legend_above, styled_axes
from bayesmdp.core.seeds import Seed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayesmdp.advice.backtest import Backtest
    from bayesmdp.evaluation.comparison import Comparison
    from bayesmdp.evaluation.information import Information
    from bayesmdp.evaluation.sweep import Sweep

LONGEST_NAME, _MOST_TRIPS = 28, 60


def plot_comparison(
    comparison: "Comparison", *, highlight: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Each policy's expected return, with its interval over the draws.

    Args:
        comparison: What `compare` returned, or an analysis's `comparison`.
        highlight: The name of a policy to show in red. By default none.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    table = comparison.table
    ax = _intervals(ax, list(table.index), table[["mean", "lower", "upper"]], highlight)
    ax.set_xlabel(f"expected return{_span(comparison)}\n(mean and {comparison.prob:.0%} interval)")
    return ax


def plot_differences(
    comparison: "Comparison",
    baseline: str | None = None,
    *,
    highlight: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each policy's gain over one of them. It is taken draw by draw, so shared doubt cancels.

    Args:
        comparison: What `compare` returned, or an analysis's `comparison`.
        baseline: The name of the policy to measure from. By default the first.
        highlight: The name of a policy to show in red. By default none.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    names = list(comparison.policies)
    baseline = names[0] if baseline is None else baseline
    ax = _intervals(ax, names, [comparison.difference(name, baseline)[:3] for name in names], highlight)
    ax.axvline(0, color=GREY, lw=0.8, zorder=0)
    ax.set_xlabel(
        f"gain over “{as_text(baseline, LONGEST_NAME)}”{_span(comparison)}\n(mean and {comparison.prob:.0%} interval)"
    )
    return ax


def plot_trip_returns(
    comparison: "Comparison", trips: int = 4000, *, seed: Seed = None, ax: "Axes | None" = None
) -> "Axes":
    """The chance that a single trip returns at least so much, luck included, under each policy.

    Args:
        comparison: What `compare` returned, or an analysis's `comparison`.
        trips: How many trips to simulate for each policy.
        seed: By default a fresh one.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    ax, shares = styled_axes(ax), np.linspace(0.001, 0.999, 400)
    returns = comparison.trip_returns(trips, seed).to_numpy()
    # Good policies often all but coincide, and dashes let one show through another.
    for name, own, dashes in zip(comparison.policies, returns, cycle(("-", "--", "-", ":"))):
        ax.plot(np.quantile(own, shares), 1 - shares, ls=dashes, label=as_text(name, LONGEST_NAME))
    ax.set(xlabel=f"one trip's return{_span(comparison)}", ylabel="chance of at least this much", ylim=(0, 1))
    legend_above(ax, 3)
    return ax


def plot_sweep(sweep: "Sweep", *, gain: bool = False, ax: "Axes | None" = None) -> "Axes":
    """Each policy's expected return against the setting that was swept, with its band.

    Args:
        sweep: What `sweep` returned.
        gain: Show the gain over the first policy, in place of the return.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    ax, first = styled_axes(ax), next(iter(sweep.comparisons.values()))
    columns = ["gain", "gain_lower", "gain_upper"] if gain else ["mean", "lower", "upper"]
    for name, rows in sweep.table.groupby("policy", sort=False):
        rows = rows.droplevel("policy").sort_index()
        values, (middle, lower, upper) = rows.index.to_numpy(), rows[columns].to_numpy().T
        [line] = ax.plot(values, middle, marker=".", label=as_text(name, LONGEST_NAME))
        ax.fill_between(values, lower, upper, color=line.get_color(), alpha=0.15, lw=0)
    several = len(first.policies) > 1
    baseline = f"“{as_text(next(iter(first.policies)), LONGEST_NAME)}”" if several else "the first value"
    span = "" if sweep.setting == "horizon" else _span(first)
    ax.set_xlabel(as_text(sweep.setting.replace("_", " ")))
    ax.set_ylabel((f"gain over {baseline}" if gain else "expected return") + span)
    if several:
        legend_above(ax, 3)
    return ax


def plot_information(
    information: "Information", table: "pd.DataFrame | None" = None, *, ax: "Axes | None" = None
) -> "Axes":
    """What more trips, or knowing one parameter, would be worth, with errors, beside perfect knowledge.

    Args:
        information: What `value_of_information` returned.
        table: From its `by_trips` or `by_parameter`. By default `by_trips()`, which is then worked out.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    table = information.by_trips() if table is None else table
    by_trips = table.index.name == "trips"
    names = [f"{counted(key, 'trip')} more" if by_trips else f"knowing {key}" for key in table.index]
    value, error = (
        np.append(table["value"], information.perfect),
        np.append(table["error"], information.error),
    )
    figures = np.column_stack([value, np.maximum(value - error, 0), value + error])
    ax = _intervals(ax, [*names, "knowing everything"], figures, "knowing everything")
    span = f" in {counted(information.horizon, 'step')}" if information.horizon else ""
    ax.set_xlabel(f"gain in expected return{span}, with its error")
    ax.set_xlim(left=0)
    return ax


def plot_backtest(backtest: "Backtest", policy: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """What a policy really earned on each later trip, beside its promise, the baseline and hindsight.

    Args:
        backtest: What `backtest` returned. Its last 60 trips are shown.
        policy: A policy's name. By default the recommended one.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    if backtest.why_not:
        raise InputError(f"This backtest has no returns to plot. {backtest.why_not}")
    names, ax = list(backtest.table.index), styled_axes(ax)
    own = backtest.trips.loc[policy or backtest.recommended].tail(_MOST_TRIPS)
    place, width = np.arange(len(own)), min(14, 160 / len(own))
    ax.vlines(place, own["lower"], own["upper"], color=BLUE, alpha=0.3, lw=width, label="promised")
    for name, label, mark, colour in (
        (names[-1], "hindsight", "_", "black"),
        (names[0], "baseline", "x", GREY),
    ):
        ax.plot(place, backtest.trips.loc[name]["earned"][own.index], mark, color=colour, label=label)
    ax.plot(place, own["earned"], "o", color=RED, label="earned")
    every = slice(None, None, -(-len(own) // 6))
    ax.set_xticks(place[every], [as_text(trip, 10) for trip in own.index[every]])
    ax.set(xlabel="later trip", ylabel="return", xlim=(-0.6, len(own) - 0.4))
    legend_above(ax)
    return ax


def _span(comparison: Comparison) -> str:
    if comparison.question.criterion:
        return " per step"
    return f" in {counted(comparison.horizon, 'step')}" if comparison.horizon else ""


def _intervals(
    ax: Axes | None, names: Sequence[str], figures: ArrayLike, highlight: str | None = None
) -> Axes:
    """A row for each name, from `figures[name]`: its middle, lower end and upper end."""
    ax, rows = styled_axes(ax, (6.4, 1.1 + 0.35 * len(names))), np.arange(len(names))
    middle, lower, upper = np.asarray(figures).T
    colours = [RED if name == highlight else BLUE for name in names]
    ax.hlines(rows, lower, upper, colors=colours, lw=5, alpha=0.35)
    ax.scatter(middle, rows, c=colours, s=32, zorder=3)
    ax.set_yticks(rows, [as_text(name, LONGEST_NAME) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params("y", length=0)
    ax.locator_params("x", nbins=5)
    ax.spines["left"].set_visible(False)
    return ax
