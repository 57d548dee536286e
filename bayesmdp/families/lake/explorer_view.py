"""The explorer's picture. Its frame is drawn once, and each redraw paints only what can change."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from bayesmdp.core.arrays import Floats
from bayesmdp.core.figures import own_settings
from bayesmdp.core.plot_style import GREEN, GREY, RED, styled_axes
from bayesmdp.families.lake import plots as lake_plots

if TYPE_CHECKING:
    from bayesmdp.evaluation.simulate import Simulation

_LEGEND: dict[str, dict[str, Any]] = {
    "the school": {"color": GREEN, "lw": 4, "alpha": 0.5},
    "you": {"color": "black", "lw": 1.2},
    "your threshold": {"color": RED, "ls": "--", "lw": 1},
    "a move, or your return": {"color": RED, "ls": "", "marker": "o", "ms": 5},
    "another policy": {"color": RED, "lw": 1},
    "the best": {"color": "black", "ls": "", "marker": "*", "ms": 11},
    "staying": {"color": GREY, "ls": ":", "lw": 1},
}


class View:
    def __init__(self, sites: Sequence[str]) -> None:
        with own_settings():
            self._canvas = FigureCanvasAgg(figure := Figure((9.6, 5.2), dpi=105))
            place = {"top": 0.95, "bottom": 0.165, "hspace": 0.55}
            left = place | {"left": 0.07, "right": 0.585, "height_ratios": [1, 2.2, 1, 0.8]}
            self._trip = [styled_axes(ax) for ax in figure.subplots(4, gridspec_kw=left)]
            right = place | {"left": 0.69, "right": 0.98, "height_ratios": [1, 1.5], "hspace": 0.38}
            self._beliefs, self._curve = map(styled_axes, figure.subplots(2, gridspec_kw=right))
            lake_plots.frame_trip(self._trip, sites)
            lake_plots.frame_beliefs(self._beliefs)
            lake_plots.frame_thresholds(self._curve)
            self._trip[-1].set(ylim=(0, 1.1), yticks=[0, 1])
            self._scales = [self._trip[-1].xaxis, self._beliefs.yaxis, self._curve.yaxis]
            for scale in self._scales:
                scale.set_animated(True)
            for ax in (self._beliefs, self._curve):
                ax.yaxis.set_label_coords(-0.2, 0.5)
            keys = [Line2D([], [], label=label, **look) for label, look in _LEGEND.items()]
            figure.legend(
                handles=keys,
                loc="lower center",
                ncols=len(keys),
                frameon=False,
                fontsize=9,
                columnspacing=1.2,
            )
            self._canvas.draw()
        self._frame = self._canvas.copy_from_bbox(figure.bbox)

    def png(
        self, simulation: Simulation, returns: Floats, threshold: float | None, other: float | None
    ) -> bytes:
        """The first trip, the beliefs of all, and the `returns` by threshold beside the chosen policy's."""
        canvas, beliefs = self._canvas, lake_plots.own_beliefs(simulation)
        with own_settings():
            lake_plots.mark_trip(self._trip, simulation, 0, beliefs[0], threshold)
            lake_plots.mark_beliefs(self._beliefs, beliefs, threshold)
            lake_plots.mark_thresholds(self._curve, returns, threshold, other)
            canvas.restore_region(self._frame)
            for scale in self._scales:
                canvas.figure.draw_artist(scale)
            for ax in canvas.figure.axes:
                for mark in [*ax.collections, *ax.lines, *ax.texts]:
                    ax.draw_artist(mark)
                    mark.remove()
        picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
        picture.convert("RGB").save(buffer := io.BytesIO(), "png", compress_level=1)
        return buffer.getvalue()
