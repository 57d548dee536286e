"""The one look that all plots share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.errors import InputError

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


def styled_panels(
    ax: Axes | Sequence[Axes] | None, count: int, size: tuple[float, float], columns: int = 1, **grid: Any
) -> list[Axes]:
    """`count` panels: the axes given, or else ones that fill the place of a single `ax` or of a new figure."""
    given = [styled_axes(one, size) for one in np.ravel(np.array(ax, dtype=object))]
    if len(given) == count:
        return given
    if len(given) != 1 or (place := given[0].get_subplotspec()) is None:
        raise InputError(f"This plot has {count} panels. Give it as many axes, or one subplot to divide.")
    figure, cells = given[0].figure, place.subgridspec(-(-count // columns), columns, **grid)
    given[0].remove()
    return [styled_axes(figure.add_subplot(cells[cell])) for cell in range(count)]


def legend_above(ax: Axes, columns: int = 4) -> None:
    """A legend where it hides no data."""
    from matplotlib.ticker import ScalarFormatter

    if isinstance(numbers := ax.yaxis.get_major_formatter(), ScalarFormatter):
        numbers.set_scientific(False)  # Its multiplier would stand where the legend does.
        numbers.set_useOffset(False)
    spacing = {"handlelength": 1.2, "handletextpad": 0.5, "columnspacing": 1.2, "borderaxespad": 0}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=9, **spacing)


def as_text(name: object, longest: int = 200) -> str:
    """A user's name as a label that matplotlib neither typesets as mathematics nor hides from a legend."""
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in str(name))
    text = (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
