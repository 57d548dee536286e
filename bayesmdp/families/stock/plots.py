"""Plots of a fitted stock. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import DEFAULT_PROB, interval
from bayesmdp.core.display import in_words, show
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

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayesmdp.evaluation.comparison import Comparison
    from bayesmdp.families.stock.retrospectives import Retrospective
    from bayesmdp.modelling.fit import Fit

_MARKERS = "os^Dv<>P"
_KOBE_DRAWS = 600
_LABELS = {"biomass": "Biomass", "depletion": "Biomass / K", "b_bmsy": "B / Bmsy", "f_fmsy": "F / Fmsy"}


def plot_biomass(
    fit: Fit, what: str = "biomass", *, prob: float = DEFAULT_PROB, ax: Axes | None = None
) -> Axes:
    """The median and interval, year by year, of "biomass", "depletion", "b_bmsy" or "f_fmsy"."""
    from bayesmdp.families.stock.status import trajectory

    label, path, drawn = _label(what), trajectory(fit, prob), fit.parameters()
    ax = styled_axes(ax)
    _band(ax, path, what, BLUE, f"Median and {prob:.0%} interval")
    level = {"biomass": drawn["b_msy"], "depletion": drawn["b_msy"] / drawn["K"]}.get(what, 1)
    ax.axhline(np.median(level), color=GREY, linestyle="--", label="Fmsy" if what == "f_fmsy" else "Bmsy")
    return _by_year(ax, label)


def plot_index(
    fit: Fit, index: str | None = None, *, prob: float = DEFAULT_PROB, ax: Axes | None = None
) -> Axes:
    """One index in its own units, with the fitted values and the interval in which a value should fall."""
    from bayesmdp.families.stock.status import expected_indices, stock_of

    series = stock_of(fit).series(fit.records)
    if (index := index or series.names[0]) not in series.names:
        raise InputError(f"The fit has no index {index!r}. It has {in_words(series.names)}.")
    column = series.names.index(index)
    seen = np.flatnonzero(series.seen[:, column])
    span = slice(seen[0], seen[-1] + 1) if len(seen) else slice(None)
    years, expected = series.years[span], expected_indices(fit)[:, span, column]
    spread = np.sqrt(fit.parameters()["observation_variance"].reshape(fit.n_draws, -1)[:, [column]])
    possible = expected * np.exp(spread * np.random.default_rng(0).normal(size=spread.shape))
    ax = styled_axes(ax)
    ax.fill_between(years, *interval(possible, prob), color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(years, np.median(expected, axis=0), color=BLUE, label=f"Fitted, and {prob:.0%} of values")
    ax.plot(years, series.index[span, column], "o", color="black", markersize=3.5, label="Recorded")
    return _by_year(ax, as_text(index))


def plot_indices(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """All indices over the fitted biomass, each divided by its own q. `plot_index` shows one in full."""
    from bayesmdp.families.stock.status import stock_of, yearly_draws

    series = stock_of(fit).series(fit.records)
    scaled = series.index / np.median(fit.parameters()["q"], axis=0)
    ax = styled_axes(ax)
    ax.plot(series.all_years, np.median(yearly_draws(fit)["biomass"], axis=0), color=GREY, label="Fitted")
    for column, name in enumerate(series.names):
        style: dict[str, Any] = {
            "marker": _MARKERS[column % len(_MARKERS)],
            "color": COLOURS[column % len(COLOURS)],
        }
        ax.plot(series.years, scaled[:, column], linestyle="", markersize=3.5, label=as_text(name), **style)
    return _by_year(ax, "Index / q")


def plot_kobe(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """The stock's median path through B/Bmsy and F/Fmsy, with the last year's draws and each quadrant's chance."""
    from bayesmdp.families.stock.status import kobe, stock_of, yearly_draws

    years, draws, chances = stock_of(fit).series(fit.records).years, yearly_draws(fit), kobe(fit)
    b, f = draws["b_bmsy"][:, :-1], draws["f_fmsy"][:, :-1]
    path = np.median(b, axis=0), np.median(f, axis=0)
    right, top = (
        1.15 * max(1.6, p.max(), np.quantile(d[:, -1], 0.98)) for p, d in zip(path, (b, f), strict=True)
    )
    ax = styled_axes(ax, (5.2, 4.2))
    quadrants = {
        "neither": (1, 0, GREEN),
        "overfishing": (1, 1, ORANGE),
        "overfished": (0, 0, COLOURS[7]),
        "both": (0, 1, RED),
    }
    for name, (is_right, is_top, colour) in quadrants.items():
        ax.fill_between([1, right * is_right], 1, top * is_top, color=colour, alpha=0.25, linewidth=0)
        corner: dict[str, Any] = {"ha": "right" if is_right else "left", "va": "top" if is_top else "bottom"}
        ax.text(
            0.02 + 0.96 * is_right,
            0.02 + 0.96 * is_top,
            f"{chances[name]:.0%}",
            transform=ax.transAxes,
            **corner,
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
    ax: Axes | None = None,
) -> Axes:
    """B/Bmsy in the past, and in the future under each fixed catch. The bands hold half the draws by default."""
    from bayesmdp.families.stock.status import project, trajectory

    future = project(fit, catches, years=years, prob=prob)
    ax = styled_axes(ax)
    _band(ax, trajectory(fit, prob), "b_bmsy", GREY, None)
    for position, (catch, path) in enumerate(future.groupby("catch")):
        _band(ax, path.droplevel("catch"), "b_bmsy", COLOURS[position % len(COLOURS)], f"Catch {show(catch)}")
    ax.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
    return _by_year(ax, _LABELS["b_bmsy"])


def plot_retrospective(result: Retrospective, what: str = "biomass", *, ax: Axes | None = None) -> Axes:
    """Each shorter fit's median beside the whole fit's, with Mohn's rho."""
    label, (whole, *shorter) = _label(what), result.trajectories.index.unique("last_year")
    ax = styled_axes(ax)
    _band(ax, result.trajectories.loc[whole].loc[:whole], what, GREY, f"To {whole}")
    for last in shorter:
        path = result.trajectories.loc[last].loc[:last, what]
        ax.plot(path.index, path, marker="o", markevery=[-1], markersize=4, linewidth=1, label=f"To {last}")
    if what in result.rho:
        ax.text(0.02, 0.03, f"Mohn's rho {result.rho[what]:.2f}", transform=ax.transAxes)
    return _by_year(ax, label)


def plot_harvest_rules(policies: Mapping[str, Any], problem: Any, *, ax: Axes | None = None) -> Axes:
    """The catch against the estimated biomass. For a policy with a memory, it is the mean over simulated years."""
    from bayesmdp.evaluation.simulate import simulate
    from bayesmdp.families.stock.rules import HarvestRule, amounts

    catches, readings = amounts(problem.actions), amounts(problem.observations or problem.states)
    ax = styled_axes(ax)
    for name, policy in policies.items():
        if isinstance(rule := getattr(policy, "rule", policy), HarvestRule):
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


def plot_trade_off(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each policy's mean yearly yield against its risk. The legend gives the yearly change in catch."""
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


def _by_year(ax: Axes, label: str) -> Axes:
    ax.set(xlabel="Year", ylabel=label, ylim=(0, None))
    ax.locator_params(axis="x", integer=True, nbins=6)
    legend_above(ax)
    return ax
