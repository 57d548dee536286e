"""Any table, as people save it, whatever its columns mean."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import as_text, read_bytes
from bayesmdp.records.cells import as_cells, is_text, spread
from bayesmdp.records.delimited import read_delimited
from bayesmdp.records.limits import check_size
from bayesmdp.records.sheet import Sheet
from bayesmdp.records.workbook import is_workbook, read_workbook


def read_cells(
    source: Any,
    expected: Collection[str],
    *,
    decimal: str | None = None,
    sheet_name: str | None = None,
) -> Sheet:
    """The cells under the header, which is the row that fits the most `expected` patterns. Empty rows go."""
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", not {decimal!r}.')
    if isinstance(source, pd.DataFrame | pd.Series | Mapping):
        sheet = _from_memory(source)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected the path of a file or a DataFrame, not a {type(source).__name__}.")
    elif is_workbook(content := read_bytes(source)):
        sheet = read_workbook(content, str(source), expected, sheet_name)
    else:
        sheet = read_delimited(as_text(content, str(source)), str(source), expected, decimal)
    sheet.decimal = decimal
    _tidy_columns(sheet)
    sheet.leave_out(_empty_rows(sheet.frame), "empty")
    sheet.leave_out(_repeated_headers(sheet), "the header again")
    if sheet.frame.empty:
        raise InputError(f"{sheet.name} has no rows below its header.")
    return sheet


def _from_memory(source: pd.DataFrame | pd.Series | Mapping[str, Any]) -> Sheet:
    try:
        frame = pd.DataFrame(source)
    except (ValueError, TypeError) as error:
        raise InputError(f"The columns do not make a table: {error}.") from None
    check_size("The table", *frame.shape)
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("date")
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    if frame.index.dtype.kind != "i" or not frame.index.is_unique:
        frame = frame.reset_index(drop=True)
    return Sheet.under(list(frame.columns), frame, "The table", "a DataFrame")


def _tidy_columns(sheet: Sheet) -> None:
    """Nameless empty columns are no part of the table."""
    columns = {}
    for key, header in list(sheet.headers.items()):
        cells = as_cells(sheet.frame[key])
        if sheet.headers.pop(key) or cells.notna().any():
            columns[key], sheet.headers[key] = cells, header or key
    sheet.frame = pd.DataFrame(columns, sheet.frame.index, copy=False)


def _empty_rows(frame: pd.DataFrame) -> np.ndarray:
    empty = frame.isna().all(axis=1).to_numpy()
    # In a single column, only an empty row can say that a value is blank.
    return np.logical_and.accumulate(empty[::-1])[::-1] if frame.shape[1] == 1 else empty


def _repeated_headers(sheet: Sheet) -> np.ndarray:
    """Files that were pasted together bring their headers along."""
    repeated = np.ones(len(sheet.frame), bool)
    for key, column in sheet.frame.items():
        if not is_text(column) or not repeated.any():
            return np.zeros_like(repeated)
        repeated &= spread(
            column, column.cat.categories.str.lower() == sheet.headers[str(key)].lower(), False
        )
    return repeated
