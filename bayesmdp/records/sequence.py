"""Rows in the order of their trips and steps."""

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools, Ints
from bayesmdp.records.cells import as_text_cells, cell_text
from bayesmdp.records.labels import in_natural_order, reordered
from bayesmdp.records.limits import MOST_GAP
from bayesmdp.records.roles import Roles, is_experiment
from bayesmdp.records.sheet import Sheet

# The first of these that the records have tells their time.
CLOCKS = ("step", "date", "year")


def in_sequence(rows: pd.DataFrame) -> pd.DataFrame:
    """The tidy table of checked `rows`: sorted, with a trip, a site and steps from 0. It keeps their index."""
    clocks = {name: _whole_units(rows[name]) for name in CLOCKS[:2] if name in rows}
    time = next(iter(clocks.values()), None)
    if time is None and "year" in rows:
        time = _whole_units(rows["year"])
    if "subject" in rows:
        rows = rows.assign(subject=in_natural_order(as_text_cells(rows["subject"])))
    trip = _ordered_trips(_trips(rows), clocks.get("date"), time is not None)
    table = pd.DataFrame(
        {"trip": trip, "step": 0 if time is None else time, "site": _labelled(rows, "site", "site")}
        | {"catch": rows["catch"].astype(float)}
        | {name: rows[name] for name in ("effort", "date", "year") if name in rows}
        | {name: rows[name] for name in rows if name not in ("trip", "step", "site", "catch")},
        copy=False,
    )
    table = table.take(np.lexsort([table["step"], trip.array.codes]))
    steps = np.arange(len(table)) if time is None else table["step"].to_numpy()
    codes = table["trip"].array.codes
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))[: len(table)]
    table["step"] = steps - np.repeat(steps[starts], np.diff(starts, append=len(table)))
    return table


def check_sequence(sheet: Sheet, roles: Roles, table: pd.DataFrame) -> None:
    """Refuse a table, in sequence, whose times cannot be what orders its rows."""
    if (clock := next((role for role in CLOCKS if role in roles), None)) is None:
        return

    def refuse(role: str, later_rows: Bools, fault: str) -> None:
        if later_rows.any():
            sheet.refuse(roles[role], sheet.frame.index.isin(table.index[1:][later_rows]), fault)

    gaps, same_trip = np.diff(table["step"]), np.diff(table["trip"].array.codes) == 0
    refuse(clock, gaps > MOST_GAP, f"That leaves a gap of more than the limit of {MOST_GAP:,} steps.")
    by_day = "make each day a trip: columns={'trip': 'date'}, or --column trip=date."
    if clock == "step" and "date" in roles:
        backwards = (np.diff(table["date"].to_numpy()).astype(np.int64) < 0) & (gaps > 0) & same_trip
        fault = "An earlier step of the same trip has a later date. If steps start again each day,"
        refuse("date", backwards, f"{fault} {by_day}")
    if is_experiment(roles) and (clock != "step" or roles["step"] in sheet.presumed):
        by_name = (
            "name the column that tells sessions apart: columns={'trip': 'NAME'}, or --column trip=NAME."
        )
        by_row = f"let rows follow one another: columns={{{clock!r}: None}}, or --column {clock}=."
        remedy = by_name if "date" not in roles else by_row if "trip" in roles else by_day
        refuse(clock, same_trip & (gaps == 0), f"So is another choice of that trip. To order them, {remedy}")
    if same_trip.any() and not table["step"].any():
        sheet.notes.append(
            f"All rows of a trip have the same {clock}, so each trip is a single step. If the rows follow one "
            f"another, number them in a step column, or pass columns={{{clock!r}: None}} or --column {clock}=."
        )


def _trips(rows: pd.DataFrame) -> pd.Series:
    """A trip never spans two subjects, nor two conditions in which a subject's steps start again."""
    if "subject" not in rows:
        return _labelled(rows, "trip", "1")
    parts = ["trip"] if "trip" in rows else ["subject"]
    if _spans(rows, parts, "subject"):
        parts.insert(0, "subject")
    if {"step", "condition"} <= {*rows} and _spans(rows, [*parts, "step"], "condition"):
        parts.append("condition")
    if len(parts) == 1:
        return as_text_cells(rows[parts[0]])
    codes = rows.groupby(parts, observed=True, sort=False, dropna=False).ngroup().to_numpy()
    firsts = rows[parts].iloc[np.unique(codes, return_index=True)[1]]
    names = pd.Index(["/".join(map(cell_text, row)) for row in firsts.itertuples(index=False)])
    return pd.Series(pd.Categorical(names)[codes], rows.index)


def _spans(rows: pd.DataFrame, keys: list[str], column: str) -> bool:
    return bool((rows.groupby(keys, observed=True)[column].nunique() > 1).any())


def _whole_units(clock: pd.Series) -> Ints:
    if clock.dtype.kind == "M":
        return clock.to_numpy("datetime64[s]").view(np.int64) // 86_400
    return clock.to_numpy(np.int64)


def _labelled(rows: pd.DataFrame, name: str, default: str) -> pd.Series:
    if name in rows:
        return as_text_cells(rows[name])
    return pd.Series(pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [default]), rows.index)


def _ordered_trips(trip: pd.Series, days: Ints | None, is_timed: bool) -> pd.Series:
    """Trips by their first date. Without dates they stay as listed, unless their timed rows are shuffled."""
    codes = trip.array.codes
    blocks = np.append(codes[:1], codes[1:][codes[1:] != codes[:-1]])
    listed = pd.unique(blocks)
    trip = reordered(trip, listed)
    if is_timed and len(blocks) > len(listed):
        trip = in_natural_order(trip)
    if days is not None and len(listed) > 1:
        first_day = np.full(len(listed), days.max())
        np.minimum.at(first_day, trip.array.codes, days)
        trip = reordered(trip, np.argsort(first_day, kind="stable"))
    return trip
