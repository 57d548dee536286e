"""The report's two main tables. Their bars and outlines are drawn by the browser, so they fit any width."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import show
from bayesmdp.report.shapes import density

if TYPE_CHECKING:
    from bayesmdp.evaluation.comparison import Comparison
    from bayesmdp.modelling.fit import Fit

MOST_ROWS = 60


def rounded(values: ArrayLike, scale: float) -> list[str]:
    """`values` with the decimals that give `scale` three significant digits. Far smaller ones read as zero."""
    numbers = np.asarray(values, dtype=float).tolist()
    if not np.isfinite(scale) or 0 < scale < 1e-5:
        return [show(number) for number in numbers]
    decimals = max(2 - int(np.floor(np.log10(scale))), 0) if scale else 0
    return [f"{number:z,.{decimals}f}" if np.isfinite(number) else "" for number in numbers]


def _intervals(figures: ArrayLike) -> list[dict[str, Any]]:
    """For rows of (mean, lower, upper): those as text, and their places on one scale in percent, with zero's."""
    table = np.asarray(figures, dtype=float)
    least, span = table.min(), max(np.ptp(table), 1e-4 * np.abs(table).max())
    return [
        {"text": rounded(row, span), "place": (100 * (np.append(row, 0) - least) / (span or 1)).round(1)}
        for row in table
    ]


def policy_rows(comparison: Comparison) -> list[dict[str, Any]]:
    table = comparison.table
    names = list(table.index)
    returns = _intervals(table[["mean", "lower", "upper"]])
    gains = _intervals([comparison.difference(name, names[0])[:3] for name in names])
    columns = [table["regret"], table["trip_sd"], *(column for _, column in comparison.measures.items())]
    others = zip(*(rounded(column, column.abs().max()) for column in columns), strict=True)
    return [
        {"name": name, "return": own, "gain": gain, "more": [f"{table['p_best'][name]:.0%}", *more]}
        for name, own, gain, more in zip(names, returns, gains, others, strict=True)
    ]


def estimate_rows(fit: Fit, truth: Mapping[str, float]) -> list[dict[str, Any]]:
    rows, draws, meanings = [], fit.scalars(), dict(fit.family.narrator.meanings)
    for name, row in fit.summary().head(MOST_ROWS).iterrows():
        scale = max(5 * (row["upper"] - row["lower"]), 1e-3 * abs(row["mean"]))
        cells = {
            "name": name,
            "meaning": meanings.pop(name.partition("[")[0], None),  # A vector is explained once.
            "text": rounded(row[[fit.family.narrator.centre, "lower", "upper"]], scale),
            "truth": truth.get(name),
            "outline": _outline(draws[name], row["lower"], row["upper"], truth.get(name)),
            "mixing": [*rounded([row["ess"]], 100), *rounded([row["r_hat"]], 0.1)],
        }
        rows.append(cells)
    return rows


def _outline(draws: Floats, lower: float, upper: float, truth: float | None) -> dict[str, Any]:
    """The polygons of a density and of its interval, and the place of the truth, in a box of 100 by 24."""
    values, heights = density(draws)
    ends = [values[0], values[-1], values[0] if truth is None else truth]

    def place(value: Any) -> Any:
        return np.round(100 * (value - min(ends)) / np.ptp(ends), 1)

    def polygon(points: Floats) -> str:
        across, down = place(points), 24 - 22 * np.interp(points, values, heights)
        corners = [(across[0], 24), *zip(across, down, strict=True), (across[-1], 24)]
        return " ".join(f"{x},{y:.1f}" for x, y in corners)

    return {
        "whole": polygon(values),
        "inside": polygon(np.linspace(lower, upper, 30)),
        "truth": place(ends[2]),
    }
