"""Any table, as people save it, whatever its columns mean."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import as_text, read_bytes
from bayesmdp.records.cells import as_cells, header_key, is_text, spread
from bayesmdp.records.dates import without_time
from bayesmdp.records.delimited import read_delimited
from bayesmdp.records.limits import check_size
from bayesmdp.records.sheet import Sheet, known_names
from bayesmdp.records.workbook import is_workbook, read_workbook


def read_cells(
    source: Any,
    expected: Collection[str],
    labels: Collection[str] = (),
    dates: Collection[str] = (),
    *,
    decimal: str | None = None,
    sheet_name: str | None = None,
) -> Sheet:
    """The cells under the header, without empty rows.

    The header is the row with the most `expected` names. The columns `labels` keep their spelling, as in 007,
    and the columns `dates` lose their time of day.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", not {decimal!r}.')
    expected, labels, dates = (set(map(header_key, names)) for names in (expected, labels, dates))
    if isinstance(source, pd.DataFrame | pd.Series | Mapping):
        sheet = _from_memory(source)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected the path of a file or a DataFrame, not a {type(source).__name__}.")
    elif is_workbook(content := read_bytes(source)):
        sheet = read_workbook(content, str(source), expected, sheet_name)
    else:
        sheet = read_delimited(as_text(content, str(source)), str(source), expected, labels, decimal)
    sheet.decimal = decimal
    _tidy_columns(sheet, dates)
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


def _tidy_columns(sheet: Sheet, dates: Collection[str]) -> None:
    """Nameless empty columns are no part of the table."""
    columns = {}
    for key, header in list(sheet.headers.items()):
        column = sheet.frame[key]
        cells = as_cells(without_time(column) if known_names([header], dates) else column)
        if sheet.headers.pop(key) or cells.notna().any():
            columns[key], sheet.headers[key] = cells, header or key
    sheet.frame = pd.DataFrame(columns, sheet.frame.index, copy=False)


def _empty_rows(frame: pd.DataFrame) -> np.ndarray:
    empty = np.ones(len(frame), bool)
    for _, column in frame.items():
        empty &= column.isna().to_numpy()
        if not empty.any():
            break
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
