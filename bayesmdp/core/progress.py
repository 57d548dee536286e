"""Progress bars on standard error, for work that takes a while."""

from collections.abc import Iterable
from typing import Any


def progress(label: str, total: float | None = None, items: Iterable[Any] | None = None) -> Any:
    """A tqdm bar that appears after a second in a terminal or notebook, and leaves nothing behind."""
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, total=total, delay=1, leave=False, disable=None)
