"""The one look that all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct with every common colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = COLOURS[:6]
GREY = "#666666"
COLOUR_MAP = "cividis"


def styled_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 3.6)) -> Axes:
    """`ax`, or the axes of a new figure, in the package's style."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_prop_cycle(color=COLOURS)
    return ax


def as_text(name: object) -> str:
    """A user's name as a label that matplotlib neither typesets as mathematics nor hides from a legend."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
