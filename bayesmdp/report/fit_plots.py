"""Plots of a fit: its posterior, its hidden state and its checks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import DEFAULT_PROB, Floats, interval
from bayesmdp.core.display import in_words, show
from bayesmdp.core.errors import InputError
from bayesmdp.core.plot_style import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    as_text,
    legend_above,
    styled_axes,
    styled_panels,
)
from bayesmdp.report.shapes import density

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayesmdp.checks.calibration import Calibration
    from bayesmdp.modelling.check import Check
    from bayesmdp.modelling.fit import Fit

_MOST_PANELS = 12
_LONG_GAP, _FLOOR = 10, -0.32
# Whole trips are shown until they hold this many rows, and a longer series is averaged down to this many points.
_ROWS_SHOWN, _MOST_POINTS = 300, 600


def plot_posterior(
    fit: "Fit",
    parameters: str | Sequence[str] | None = None,
    *,
    truth: Mapping[str, float] | None = None,
    prob: float = DEFAULT_PROB,
    ax: "Axes | Sequence[Axes] | None" = None,
) -> "list[Axes]":
    """A panel for each parameter, with its interval shaded.

    Args:
        fit: Any fit.
        parameters: Names, as in `fit.summary()`. By default the first twelve.
        truth: Values to mark, by name. By default none.
        prob: The share of the draws inside the interval.
        ax: One for each panel, or one subplot to divide. By default a new figure.

    Returns:
        The panels' axes.
    """
    scalars = fit.scalars()
    names = [parameters] if isinstance(parameters, str) else list(parameters or list(scalars)[:_MOST_PANELS])
    if unknown := [name for name in names if name not in scalars]:
        raise InputError(f"The fit has no parameter {unknown[0]!r}. It has {in_words(list(scalars))}.")
    columns = min(len(names), 4)
    panels = styled_panels(ax, len(names), (2.4 * columns + 0.6, 2 * -(-len(names) // columns)), columns)
    for name, panel in zip(names, panels, strict=True):
        (values, heights), (lower, upper) = density(scalars[name]), interval(scalars[name], prob)
        inside = np.linspace(lower, upper, 60)
        panel.fill_between(inside, np.interp(inside, values, heights), color=BLUE, alpha=0.25, lw=0)
        panel.plot(values, heights, color=BLUE)
        if truth and name in truth:
            panel.axvline(truth[name], ymax=0.88, color=RED, ls="--", lw=1.2)
            panel.text(truth[name], 1.13, "truth", color=RED, ha="center", fontsize=9)
        panel.set(xlabel=as_text(name, 26), ylim=(0, 1.25), yticks=[])
        panel.spines["left"].set_visible(False)
        panel.locator_params("x", nbins=3)
    for panel in panels[::columns]:
        panel.set_ylabel("posterior density")
    return panels


def plot_hidden_state(
    fit: "Fit", trips: str | Sequence[str] | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The chance of each hidden state through time, above the catches.

    Args:
        fit: A fit with a hidden state, such as a lake's or a run's.
        trips: The names of the trips to show. By default the first few.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    path, rows = _path_and_catches(fit, trips)
    ax = styled_axes(ax, (8, 3.2))
    trip, step = path.index.get_level_values(0).astype(str), path.index.get_level_values(1).to_numpy()
    lengths = path.groupby(trip, sort=False).apply(lambda one: one.index[-1][1] + 1)
    starts = lengths.cumsum() - lengths
    steps = starts[trip].to_numpy() + step
    # A winter between two seasons would take up the plot, and look like a slow change.
    gaps = np.diff(steps, prepend=-1)
    is_long = gaps > _LONG_GAP * np.median(gaps)
    place = np.where(is_long, 1, gaps).cumsum() - 1
    time, chances = _thinned(place), _thinned(path.to_numpy())
    ax.stackplot(
        time, chances.T, labels=[as_text(name, 18) for name in path], colors=COLOURS, alpha=0.5, lw=0
    )

    floor = 0 if rows is None else _FLOOR
    if rows is not None:
        when = np.interp(starts[rows["trip"].astype(str)].to_numpy() + rows["step"].to_numpy(), steps, place)
        _mark_catches(ax, rows, when, list(path))
    ax.vlines(np.interp(starts.to_numpy()[1:], steps, place) - 0.5, floor, 1, colors="black", lw=0.8)
    ax.vlines(place[is_long] - 0.5, floor, 1, colors="black", lw=0.8, linestyles=":")
    shown = in_words([as_text(name, 12) for name in starts.index], most=3)
    ax.set(xlim=(-0.5, place[-1] + 0.5), ylim=(floor, 1))
    label = (
        "step"
        if rows is not None and fit.records.trips == 1
        else f"step, through trip{'s' * (len(starts) > 1)} {shown}"
    )
    ax.set_xlabel(label + ", less long gaps (dotted)" * bool(is_long.any()))
    label_place: dict[str, Any] = {} if rows is None else {"y": 0.62, "labelpad": -18}
    ax.set_ylabel("chance", **label_place)
    if path.shape[1] <= len(COLOURS):
        legend_above(ax, 3 if path.shape[1] > 4 else 4)
    return ax


def _path_and_catches(
    fit: Fit, trips: str | Sequence[str] | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Those of the chosen trips. A user's own model has a path, but no catches."""
    table, rows = fit.records.table, None
    if {"trip", "catch"} <= {*table}:
        chosen = _chosen_trips(table.groupby("trip", observed=True)["catch"].count(), trips)
        fit = replace(fit, records=fit.records.subset(table["trip"].isin(chosen)))
        rows = fit.records.usable
    path = fit.family.hidden_path(fit)
    if path is None or path.index.names[:2] != ["trip", "step"]:
        raise InputError(f"The {fit.family.name} model has no hidden state that moves through trips.")
    if rows is None:
        path = path.loc[_chosen_trips(path.groupby("trip", sort=False).size(), trips)]
    return path, rows


def _mark_catches(ax: Axes, rows: pd.DataFrame, when: Floats, states: Sequence[str]) -> None:
    # Where the hidden states are sites, a catch has the colour of the site at which it was made.
    colour = {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(states)}
    every = slice(None, None, -(-len(rows) // (2 * _MOST_POINTS)))
    colours, catch = [colour.get(site, GREY) for site in rows["site"][every]], rows["catch"].to_numpy()[every]
    heights = 0.015 + 0.24 * catch / max(catch.max(), 1)
    ax.vlines(when[every], _FLOOR, _FLOOR + heights, colors=colours, lw=np.clip(300 / len(catch), 0.6, 3))
    ax.set_yticks([_FLOOR + 0.13, 0, 0.5, 1], [f"catch\n(0 to {show(float(catch.max()))})", "0", "0.5", "1"])


def _chosen_trips(sizes: pd.Series, trips: str | Sequence[str] | None) -> list[str]:
    if trips is None:
        sizes = sizes[sizes > 0]
        return list(sizes.index[sizes.cumsum() - sizes < _ROWS_SHOWN][:12])
    names = [str(trip) for trip in np.atleast_1d(trips)]
    if unknown := [name for name in names if name not in sizes.index]:
        raise InputError(f"The records have no trip {unknown[0]!r}. They have {in_words(list(sizes.index))}.")
    return names


def _thinned(values: Floats) -> Floats:
    """The means of runs of neighbours along the first axis."""
    runs = np.array_split(values, min(len(values), _MOST_POINTS))
    return values if len(runs) == len(values) else np.array([run.mean(axis=0) for run in runs])


def plot_forecasts(
    checks: "Fit | Iterable[Check]", *, ax: "Axes | Sequence[Axes] | None" = None
) -> "list[Axes]":
    """Each statistic of the records beside its forecast interval.

    Args:
        checks: What `check` returned, or an analysis's `fit`.
        ax: One for each panel, or one subplot to divide. By default a new figure.

    Returns:
        The panels' axes.
    """
    found = [
        (name, row, check.passed)
        for check in getattr(checks, "checks", checks)  # type: ignore[union-attr]
        if check.table is not None and {"recorded", "lower", "upper"} <= set(check.table)
        for name, row in check.table.iterrows()
    ]
    if not found:
        raise InputError("There are no forecast checks to plot. Pass bm.check(fit) for a lake or a run.")
    panels = styled_panels(ax, len(found), (6.4, 0.6 + 0.65 * len(found)))
    for (name, row, passed), panel in zip(found, panels, strict=True):
        panel.hlines(0, row["lower"], row["upper"], color=BLUE, alpha=0.35, lw=10, label="forecast interval")
        panel.plot(
            row["recorded"], 0, "o" if passed else "X", color="black" if passed else RED, label="records"
        )
        panel.set_yticks([0], [as_text(name) + ("" if passed else "\n(failed)")])
        panel.margins(x=0.15)
        panel.locator_params("x", nbins=5)
    legend_above(panels[0])
    panels[-1].set_xlabel("value of the statistic")
    return panels


def plot_ranks(calibration: "Calibration", *, ax: "Axes | None" = None) -> "Axes":
    """How far each parameter's ranks stray from uniform. A right fit stays in the band 95 times in 100.

    Args:
        calibration: What `calibrate` returned.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    ax, grid = styled_axes(ax), np.linspace(0, 1, 101)
    # Kolmogorov and Smirnov's limit, with Stephens's correction for few data sets.
    root = np.sqrt(len(calibration.ranks))
    limit = 1.358 / (root + 0.12 + 0.11 / root)
    ax.axhspan(-limit, limit, color=GREY, alpha=0.15, lw=0, label="95% band")
    for name in calibration.ranks.columns[: len(COLOURS)]:
        ranks = calibration.ranks[name].dropna().to_numpy()
        ax.plot(grid, (ranks <= grid[:, None]).mean(axis=1) - grid, label=as_text(name, 18))
    ax.set(xlabel="share of draws below the truth", ylabel="cumulative share, less uniform", xlim=(0, 1))
    legend_above(ax)
    return ax
