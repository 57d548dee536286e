"""A table becomes checked records."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_text_cells, is_text, matches
from bayesmdp.records.columns import INDEX, ROLES, checked_columns, find_roles, headers_for, hint_at_roles
from bayesmdp.records.dates import Dates
from bayesmdp.records.extra_rows import extra_rows
from bayesmdp.records.labels import in_natural_order, labels
from bayesmdp.records.limits import MOST_GAP, MOST_SITES
from bayesmdp.records.numbers import counts, hours, numbers, typed
from bayesmdp.records.records import Records
from bayesmdp.records.sequence import CLOCKS, in_sequence
from bayesmdp.records.sheet import Sheet
from bayesmdp.records.table_file import read_cells

_LARGEST = 1e15
_SPREADSHEET_ERROR = "^#[a-z/0]+[!?]$"
_PLACE_FAULTS = {
    "trip": "Every row with a catch needs its trip. Fill it in.",
    "site": "Every row with a catch needs its site. Fill it in.",
    "step": "A step is a whole number.",
    "year": "A year is a whole number, like 1989.",
    "date": "Write a date like 2020-04-03.",
}


def read_records(
    source: Any,
    columns: Mapping[str, str | None] | None = None,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Records:
    """Read catch records from a CSV, TSV or Excel file, or a DataFrame.

    Only `catch` is required. `site`, `trip`, `step`, `date`, `year` and `effort` are read where present, and other
    columns are kept as covariates. Print the result to see how it was read, and which rows were left out.

    Args:
        source: A local path, a DataFrame, a dict of columns, or `Records`, which are returned as they are.
        columns: The header of each role that goes by another name, as in `{"catch": "chinook"}`.
            `{"date": None}` keeps a column from its role.
        dayfirst: Whether 03/04/2020 is in April. Needed only where no date in the file shows it.
        decimal: The decimal mark, "." or ",". Needed only where no number shows it.
        sheet: The sheet of a workbook. Needed only where several hold records.
    """
    if isinstance(source, Records):
        return source
    if dayfirst not in (None, True, False):
        raise InputError(f"dayfirst must be True or False, not {dayfirst!r}.")
    named = checked_columns(columns)
    wanted = (
        headers_for(named, *ROLES),
        headers_for(named, "trip", "site", "date"),
        headers_for(named, "date"),
    )
    cells = read_cells(source, *wanted, decimal=decimal, sheet_name=sheet)
    roles = find_roles(cells, named)
    hint_at_roles(cells, roles, named)
    cells.landmark = roles.get("year")
    values = _read_places(cells, roles, dayfirst) | _read_amounts(cells, roles)
    table = in_sequence(values | _read_covariates(cells, roles, values), cells.frame.index)
    _check_sequence(cells, table, roles)
    reading = cells.account({role: roles[role] for role in table if role in roles})
    return Records(table.reset_index(drop=True), Path(cells.name).name, reading)


def _read_places(sheet: Sheet, roles: dict[str, str], dayfirst: bool | None) -> dict[str, Any]:
    """The trip, site and time of each record. Rows that are not records leave the sheet here."""
    dates = Dates.of(sheet.frame[roles["date"]], dayfirst) if "date" in roles else None
    clocks = {role: numbers(sheet, roles[role]) for role in ("step", "year") if role in roles}
    placed = {
        role: sheet.frame[key].notna().to_numpy() for role, key in roles.items() if role in ("trip", "site")
    }
    placed |= {role: (np.rint(time) == time) & (abs(time) < _LARGEST) for role, time in clocks.items()}
    if dates:
        placed["date"] = dates.readable()
        if "year" in roles and (placed["date"] & ~placed["year"]).any():
            del roles["year"], clocks["year"], placed["year"]  # Such as the season 2019/20: a covariate.

    extra = extra_rows(sheet, roles, counts(sheet, roles["catch"]), placed)
    kept = np.ones(len(sheet.frame), bool)
    for reason, rows in extra.items():
        if rows.any():
            sheet.leave_out(rows[kept], reason)
            kept &= ~rows
    caught = sheet.frame[roles["catch"]].notna().to_numpy()
    if not caught.any():
        raise InputError(f"{sheet.name} has no catch in any row. Write 0 where nothing was caught.")
    keep = slice(None) if kept.all() else kept
    for role, readable in placed.items():
        remedy = f"{_PLACE_FAULTS[role]} If the row is a subtotal, write Total in that cell."
        sheet.refuse(roles[role], ~readable[keep] & caught, remedy)

    places: dict[str, Any] = {role: time[keep].astype(np.int64) for role, time in clocks.items()}
    for role, key in roles.items():
        if role in ("trip", "site"):
            sheet.refuse(key, matches(sheet.frame[key], _SPREADSHEET_ERROR), "Correct the formula behind it.")
            places[role] = labels(sheet, key, sheet.frame[key])
    if "site" in places:
        if (count := len(places["site"].cat.categories)) > MOST_SITES:
            raise InputError(
                f"{sheet.name} has {count:,} sites, over the limit of {MOST_SITES:,}. Group them."
            )
        places["site"] = in_natural_order(places["site"])
    if dates:
        places["date"] = _as_dates(dates.days(sheet, roles["date"]))
    elif "year" in places and {"month", "day"} <= {*sheet.frame}:
        places["date"] = _joined_dates(sheet, roles["year"])
    return places


def _as_dates(days: Floats) -> np.ndarray:
    return (days.astype(np.int64) * 86_400).view("datetime64[s]")


def _joined_dates(sheet: Sheet, year: str) -> np.ndarray:
    """Dates from the three columns year, month and day."""
    parts = [as_text_cells(sheet.frame[key]).astype(str) for key in (year, "month", "day")]
    dates = Dates.of(parts[0] + " " + parts[1] + " " + parts[2], dayfirst=False)
    sheet.refuse("day", ~dates.readable(), "With the year and month of that row, it makes no date.")
    return _as_dates(dates.days(sheet, "day"))


def _read_amounts(sheet: Sheet, roles: Mapping[str, str]) -> dict[str, Floats]:
    """The catch, and the effort and abundance indices where there are any."""
    amounts = {"catch": counts(sheet, roles["catch"])}
    amounts |= {role: numbers(sheet, key) for role, key in roles.items() if INDEX.fullmatch(role)}
    if "effort" in roles:
        amounts["effort"] = _effort(sheet, roles["effort"])
    for role, values in amounts.items():
        key = roles[role]
        unreadable = ~(abs(values) < _LARGEST) & sheet.frame[key].notna().to_numpy()
        sheet.refuse(
            key,
            unreadable,
            "That is not a number that can be used. Correct it, or leave it blank if unknown.",
        )
        if not INDEX.fullmatch(role):
            sheet.refuse(key, values < 0, "It cannot be negative. Leave it blank if it is unknown.")
    if "effort" in roles:
        effortless = (amounts["effort"] == 0) & (amounts["catch"] > 0)
        sheet.refuse(
            roles["effort"], effortless, "A catch takes some effort. Leave it blank if it is unknown."
        )
    return amounts


def _effort(sheet: Sheet, key: str) -> Floats:
    plain = numbers(sheet, key)
    if not is_text(sheet.frame[key]) or np.isnan(timed := hours(sheet.frame[key])).all():
        return plain
    sheet.refuse(
        key, plain > 0, "Other rows give a time like 0:45, so its unit is unclear. Write them all alike."
    )
    sheet.notes.append(f"{sheet.headers[key]} was read as hours, so that 0:45 is 0.75.")
    return np.fmax(plain, timed)


def _read_covariates(
    sheet: Sheet, roles: Mapping[str, str], taken: Mapping[str, Any]
) -> dict[str, pd.Series]:
    covariates = {}
    for key in sheet.frame:
        if key not in roles.values():
            column = typed(sheet, key)
            name = key
            while (
                name in taken
                or name in covariates
                or (name in ROLES and (name != "year" or "date" not in taken))
            ):
                name += "_unused"
            covariates[name] = labels(sheet, key, column) if is_text(column) else column
    return covariates


def _check_sequence(sheet: Sheet, table: pd.DataFrame, roles: Mapping[str, str]) -> None:
    clock = next((role for role in CLOCKS if role in roles), None)
    if clock is None:
        return
    codes, steps = table["trip"].array.codes, table["step"].to_numpy()

    def refuse(role: str, later_rows: np.ndarray, fault: str) -> None:
        if later_rows.any():
            sheet.refuse(roles[role], sheet.frame.index.isin(table.index[1:][later_rows]), fault)

    gaps = np.diff(steps)
    refuse(clock, gaps > MOST_GAP, f"That leaves a gap of more than the limit of {MOST_GAP:,} steps.")
    if clock == "step" and "date" in roles:
        backwards = (
            (np.diff(table["date"].to_numpy()).astype(np.int64) < 0) & (gaps > 0) & (codes[1:] == codes[:-1])
        )
        remedy = "If steps start again each day, make each day a trip: columns={'trip': 'date'}, or --column trip=date."
        refuse("date", backwards, f"An earlier step of the same trip has a later date. {remedy}")
    if not steps.any() and len(table) > codes[-1] + 1:
        sheet.notes.append(
            f"All rows of a trip have the same {clock}, so each trip is a single step. If the rows follow one "
            f"another, number them in a step column, or pass columns={{{clock!r}: None}} or --column {clock}=."
        )
