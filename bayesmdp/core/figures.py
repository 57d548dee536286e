"""Drawing that leaves the user's own figures and settings untouched."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure


@contextmanager
def own_settings() -> Iterator[None]:
    """Matplotlib's defaults, whatever the user's are, with text kept as text and no chance in the output."""
    settings: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    settings |= {"svg.fonttype": "none", "svg.hashsalt": "bayesmdp", "axes.formatter.useoffset": False}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has fonts that matplotlib lacks.
        yield


def png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
