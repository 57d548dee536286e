"""CSV files that are safe to open in a spreadsheet."""

import re

import numpy as np
import pandas as pd

from bayesmdp.core.atomic import PathLike, atomic_path
from bayesmdp.records.cells import FORMULA_START, as_text_cells, respelled


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `csv_text(frame)` atomically, as UTF-8."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(csv_bytes(frame))


def csv_bytes(frame: pd.DataFrame) -> bytes:
    text = csv_text(frame)
    return text.encode(
        "ascii" if text.isascii() else "utf-8-sig"
    )  # Without that mark, Excel garbles accents.


def csv_text(frame: pd.DataFrame) -> str:
    """`frame` without its index. Text that a spreadsheet would run gets an apostrophe, which our reader removes."""
    safe = pd.DataFrame({place: _cells(column) for place, (_, column) in enumerate(frame.items())})
    return safe.to_csv(index=False, header=[_guarded(str(name)) for name in frame], lineterminator="\n")


def _cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "O":
        return respelled(as_text_cells(column), lambda texts: texts.map(_guarded))
    is_whole = (
        column.dtype.kind == "f"
        and (column.isna() | ((column == np.rint(column)) & (abs(column) < 1e15))).all()
    )
    return column.astype("Int64") if is_whole else column


def _guarded(text: str) -> str:
    return f"'{text}" if re.match(f" *{FORMULA_START}", text) else text
