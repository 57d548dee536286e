"""A table becomes checked records: bytes, cells, roles, rows, records."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_text_cells, cell_text, tidy
from bayesmdp.records.indices import add_indices
from bayesmdp.records.joining import by_kind, joined, kind_by_name, part_roles
from bayesmdp.records.outliers import OUTLIER, judged
from bayesmdp.records.records import Records
from bayesmdp.records.repeats import add_fish_column, one_row_each
from bayesmdp.records.roles import Named, checked_columns, expected_headers, find_roles, missing, note_roles
from bayesmdp.records.sequence import check_sequence, in_sequence
from bayesmdp.records.sheet import Sheet
from bayesmdp.records.table_file import read_cells
from bayesmdp.records.values import read_values

_CHOICES = {"dayfirst": (True, False), "repeats": ("merge", "count", "keep"), "outliers": ("keep", "drop")}


def read_records(
    source: Any,
    columns: Mapping[str, str | None] | None = None,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    only: Mapping[str, Any] | None = None,
    repeats: str | None = None,
    outliers: str | None = None,
    indices: str | Sequence[str] | None = None,
    index_file: Any = None,
    cv_file: Any = None,
) -> Records:
    """Read catch records from a CSV, TSV or Excel file, or a DataFrame.

    Only a catch is required. Site, trip, step, date, year, effort, subject, condition and a stock's indices are
    read where their headers are plain, and other columns are kept as covariates. Print the result to see how it
    was read. Every option is None by default, and a table that needs one is refused with its name.

    Args:
        source: A local path, a DataFrame, a dict of columns, or `Records`, which are returned as they are. A list
            holds one stock's tables of catches, indices and errors, in that order or named so.
        columns: The header of each role that goes by another name, as in `{"catch": "chinook"}`. It may be a sum,
            `"chinook+chum"`; the hours between two times, `"end-start"`; a test, `"outcome>0"`; or names put
            together, `"session+block"`. `{"date": None}` keeps a column from its role.
        dayfirst: Whether 03/04/2020 is in April, where no date in the file shows it.
        decimal: The decimal mark, "." or ",", where no number shows it.
        sheet: The sheet of a workbook, where several hold records.
        only: Read only the rows with these cells, as in `{"stock": "cod"}`.
        repeats: For a log with a row for each fish: "merge" gives one row for each outing, with the total that
            its rows repeat, and "count" counts the rows instead. "keep" takes every row as a catch of its own.
        outliers: "keep" or "drop" the values that are so far from the rest that they would decide a fit.
        indices: The columns that hold a stock's abundance indices, or "all" for all other columns of numbers.
        index_file: A table of years and indices, to go with the catches in `source`.
        cv_file: A table of years and each index's CV, or the standard error of its logarithm.

    Returns:
        The tidy table, with an account of all that was skipped or assumed.

    Raises:
        InputError: If a cell cannot be read, or the table can be read in two ways.

    Examples:
        >>> log = {"location": ["bay", "reef"], "coho": [2, 0], "chum": [1, 4], "in": ["22:30", "6:00"],
        ...        "out": ["1:00", "7:30"]}
        >>> records = read_records(log, {"catch": "coho+chum", "effort": "out-in"})
        >>> records.sites, records.total_catch, records.table["effort"].tolist()
        (['bay', 'reef'], 7, [2.5, 1.5])
    """
    if isinstance(source, Records):
        return source
    for name, value in {"dayfirst": dayfirst, "repeats": repeats, "outliers": outliers}.items():
        if value is not None and value not in _CHOICES[name]:
            raise InputError(f"{name} must be {' or '.join(map(repr, _CHOICES[name]))}, not {value!r}.")
    wanted = [] if indices is None else list(map(str, np.ravel(indices)))
    named = checked_columns(columns)
    cells_of = partial(_cells, named=named, dayfirst=dayfirst, decimal=decimal, sheet=sheet, only=only)
    tables = by_kind(source) if isinstance(source, list | tuple) else [("catches", source)]
    tables += [part for part in (("indices", index_file), ("errors", cv_file)) if part[1] is not None]
    if len(tables) > 1:
        return _one_stock([(kind, cells_of(table)) for kind, table in tables], named, outliers)

    cells = cells_of(tables[0][1])
    roles = find_roles(cells, named)
    if repeats == "count":
        add_fish_column(cells, roles)
    if "catch" not in roles:
        missing(cells, "catch", "catch", roles)
    index_names = add_indices(cells, roles, named, wanted)
    note_roles(cells, roles, named)
    rows = one_row_each(cells, roles, read_values(cells, roles, named), repeats)
    table = in_sequence(judged(cells, roles, rows, index_names, outliers))
    check_sequence(cells, roles, table)
    return _records(table, cells.name, cells.account({r: roles[r] for r in table if r in roles}), index_names)


def is_one_stock(files: Sequence[Any], columns: Mapping[str, str | None] | None = None) -> bool:
    """Whether several files are one stock's tables: some are named as indices, and have years but no catch."""
    named = checked_columns(columns)
    try:
        for file in (file for file in files if len(files) > 1 and kind_by_name(file) == "indices"):
            cells = read_cells(file, expected_headers(named))
            roles = find_roles(cells, {})
            has_catch = "catch" in roles or cells.find(named.get("catch") or "catch", "catch")
            return "year" in roles and "date" not in roles and not has_catch
    except InputError:
        pass  # Reading that file by itself will say what is wrong with it.
    return False


def _cells(source: Any, named: Named, dayfirst: bool | None, decimal: Any, sheet: Any, only: Any) -> Sheet:
    if only is not None and not isinstance(only, Mapping):
        raise InputError(f'only must look like {{"stock": "cod"}}, not {only!r}.')
    cells = replace(
        read_cells(source, expected_headers(named), decimal=decimal, sheet_name=sheet), dayfirst=dayfirst
    )
    for header, value in (only or {}).items():
        if not (key := cells.find(str(header), "column meant")):
            raise InputError(f"{cells.name} has no column {header!r}, by which to choose rows.")
        texts = as_text_cells(cells.frame[key]).astype(str)
        if (others := (texts.str.lower() != tidy(cell_text(value)).lower()).to_numpy()).all():
            raise InputError(
                f"{cells.name} has no {header} {value!r}, only {in_words([*map(str, texts.unique())])}."
            )
        cells.leave_out(others, f"{cells.headers[key]} is not {value}")
    return cells


def _one_stock(sheets: list[tuple[str, Sheet]], named: Named, outliers: str | None) -> Records:
    indices: list[str] = []
    parts, accounts = [], {}
    for kind, cells in sheets:
        roles = part_roles(cells, kind, named, indices)
        rows = read_values(cells, roles, named if kind == "catches" else {})
        rows = rows if kind == "catches" else rows.drop(columns="catch")
        parts.append((cells, judged(cells, roles, rows, indices, outliers)))
        accounts[kind, Path(cells.name).name] = cells.account(roles)
    reading = next(iter(accounts.values())) | {
        "left_out": [
            rows | {"reason": f"{rows['reason']}, in {name}"}
            for (_, name), account in accounts.items()
            for rows in account["left_out"]
        ],
        "notes": [f"Read as one stock: {in_words([f'{kind} from {name}' for kind, name in accounts])}."]
        + [f"{name}: {note}" for (_, name), account in accounts.items() for note in account["notes"]],
    }
    return _records(in_sequence(joined(parts, indices)), sheets[0][1].name, reading, indices)


def _records(table: pd.DataFrame, name: str, reading: dict[str, Any], indices: list[str]) -> Records:
    table = table.reset_index(drop=True)
    marks = table.pop(OUTLIER).dropna().to_dict() if OUTLIER in table else {}
    return Records(table, name, reading, tuple(indices), marks)
