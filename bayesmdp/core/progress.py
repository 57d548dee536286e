"""Signs of life from work that takes a while. In a terminal or a notebook they leave nothing behind."""

import sys
from collections.abc import Iterable
from typing import Any

_BAR_SECONDS, _LINE_SECONDS = 1, 5


def progress(label: str, total: float | None = None, items: Iterable[Any] | None = None) -> Any:
    """A tqdm bar that appears after a second. Where output is piped, a longer step gets one plain line."""
    return _bar(label, iterable=items, total=total)


def announced(label: str) -> Any:
    """The context of a long step whose progress cannot be counted. Its label shows at once."""
    return _bar(label, delay=0, bar_format="{desc}...")


def _bar(label: str, **options: Any) -> Any:
    from tqdm.std import tqdm

    file: Any = sys.stderr
    if "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        file = _CellOutput()
    elif not (file and file.isatty()):
        file = _PlainLine(label)
    delay = _LINE_SECONDS if isinstance(file, _PlainLine) else _BAR_SECONDS
    position = None if file is sys.stderr else 0
    return tqdm(desc=label, file=file, leave=False, position=position, **{"delay": delay} | options)


class _CellOutput:
    """Text that is updated in place. A widget would be broken in the saved notebook, and standard error is pink."""

    handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        shown = {"text/plain": text.strip()} if text.strip() else {}
        if self.handle:
            self.handle.update(shown, raw=True)
        elif shown:
            self.handle = display(shown, raw=True, display_id=True)


class _PlainLine:
    def __init__(self, label: str) -> None:
        self.unsaid = label

    def write(self, text: str) -> None:
        if self.unsaid and text.strip() and sys.stderr:
            print(f"{self.unsaid}...", file=sys.stderr, flush=True)
            self.unsaid = ""
