"""Figures as bytes. They are drawn without pyplot, so no window opens and a user's own figures are untouched."""

import io
from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from bayesmdp.core.figures import own_settings, png
from bayesmdp.core.plot_style import as_text
from bayesmdp.report import plots
from bayesmdp.report.comparison_plots import LONGEST_NAME

if TYPE_CHECKING:
    from bayesmdp.evaluation.comparison import Comparison
    from bayesmdp.modelling.fit import Fit

_SUMMARY_PARAMETERS = 4


def svg_address(plot: Callable[..., Any]) -> str:
    """A figure as a data address. It is small enough to be read on a phone."""
    with own_settings():
        figure = Figure((5, 3.1), layout="constrained")
        plot(ax=figure.add_subplot())
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(buffer.getvalue()).decode()}"


def summary_png(
    fit: Fit, comparison: Comparison, recommended: str, unit: str, truth: Mapping[str, float]
) -> bytes:
    """The first few parameters above the policies. Margins are set in inches, which saves a pass of drawing."""
    names, policies = list(fit.scalars())[:_SUMMARY_PARAMETERS], list(comparison.policies)
    rows = 0.32 * min(len(policies), 40)
    width, height, labels = 8.6, 3.7 + rows, 0.35 + 0.085 * min(max(map(len, policies)), LONGEST_NAME)
    with own_settings():
        figure = Figure((width, height), dpi=110)
        above = {"left": 0.5 / width, "top": 1 - 0.5 / height, "bottom": 1 - 1.9 / height}
        below = {"left": labels / width, "top": (0.8 + rows) / height, "bottom": 0.8 / height}
        panels, (returns, gains) = (
            figure.subplots(1, count, squeeze=False, gridspec_kw={"right": 0.97, "wspace": 0.14, **place})[0]
            for count, place in ((len(names), above), (2, below))
        )
        plots.plot_posterior(fit, names, truth=truth, ax=panels)
        plots.plot_comparison(comparison, highlight=recommended, ax=returns)
        plots.plot_differences(comparison, highlight=recommended, ax=gains).set_yticks([])
        headings = {
            "What the records say": 1 - 0.35 / height,
            f"What each policy earns ({as_text(unit)})": (0.92 + rows) / height,
        }
        for heading, level in headings.items():
            figure.text(0.25 / width, level, heading, size=12, weight="bold")
        return png(figure)
