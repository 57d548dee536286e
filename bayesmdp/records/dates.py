"""Dates in their many spellings. One order of day and month holds for a whole file."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.records.cells import as_text_cells, holding, respelled, spread
from bayesmdp.records.sheet import Sheet

# The day is the one that was written: the time of day and its zone do not change it.
_TIME_OF_DAY = r"(?i)(?:T|,? (?:at )?)[0-9]{1,2}:[0-9]{2}.*$"
_CLOCK = (
    r"(?:^|[ t])([01]?[0-9]|2[0-4])(?:[:h]([0-5][0-9]))?(?::([0-5][0-9])[.0-9]*)?"
    r" ?(?:([ap])\.?m\.?)?(?:z|utc|[-+][0-9]{2}:?[0-9]{2})?$"
)
_TIDYING = {
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ": "",
    r"([0-9])(?:st|nd|rd|th)\b": r"\1",
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": r"\1",
    r"^([0-9]{1,2})([a-z]{3})([0-9]+)$": r"\1 \2 \3",
    r"^([12][0-9]{3})([0-9]{2})([0-9]{2})$": r"\1 \2 \3",
    r"[-/., ]+": " ",
    r" $": "",
}
_CLEAR = ["%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d"]
_ORDERS = {"day": ["%d %m %Y", "%d %m %y"], "month": ["%m %d %Y", "%m %d %y"], "year": ["%y %m %d"]}
_SHAPES = {
    "Y": "[12][0-9]{3}",
    "y": "[0-9]{2}",
    "m": "(?:0?[1-9]|1[012])",
    "d": "[0-9]{1,2}",
    "b": "[a-z]{3}",
}
_EXCEL_EPOCH = np.datetime64("1899-12-30").astype(float)
_EARLIEST, _LATEST = np.array(["1600-01-01", "2261-01-01"], "datetime64[D]").astype(float)


@dataclass(frozen=True)
class Dates:
    """A column of dates, and for each order that it may have, its distinct values as days since 1970."""

    column: pd.Series
    readings: dict[str, Floats]

    @classmethod
    def of(cls, column: pd.Series, dayfirst: bool | None) -> Dates:
        column = respelled(
            as_text_cells(column), lambda texts: texts.str.replace(_TIME_OF_DAY, "", regex=True)
        )
        texts = column.cat.categories
        clear = _parse(texts, ["%Y-%m-%d"])
        if not (rest := np.isnan(clear)).any():
            return cls(column, {"year": clear})
        spaced = texts[rest].str.lower()
        for pattern, replacement in _TIDYING.items():
            spaced = spaced.str.replace(pattern, replacement, regex=True)
        serials = texts[rest].where(texts[rest].str.fullmatch(r"[1-7][0-9]{4}(?:\.[0-9]+)?")).astype(float)
        clear[rest] = np.fmax(_parse(spaced, _CLEAR), np.floor(serials.to_numpy()) + _EXCEL_EPOCH)
        orders = ["day", "month"] if dayfirst is None else ["day" if dayfirst else "month"]
        if dayfirst is None and texts.str.fullmatch("[0-9]{2}-[0-9]{2}-[0-9]{2}").any():
            orders.insert(0, "year")
        readings = {order: clear.copy() for order in orders}
        for order, days in readings.items():
            days[rest] = np.where(np.isnan(clear[rest]), _parse(spaced, _ORDERS[order]), clear[rest])
        return cls(column, readings)

    def readable(self) -> np.ndarray:
        """The rows that hold a date in some order."""
        return spread(self.column, ~np.isnan(list(self.readings.values())).all(axis=0), False)

    def days(self, sheet: Sheet, key: str) -> Floats:
        """The day of each row that `sheet` still has, in the one order that fits them all, or NaN."""
        column = self.column if len(self.column) == len(sheet.frame) else self.column.loc[sheet.frame.index]
        by_order = {order: spread(column, days, np.nan) for order, days in self.readings.items()}
        is_date = ~np.isnan(list(by_order.values())).all(axis=0)
        misses = {order: int(np.isnan(days).sum()) for order, days in by_order.items()}
        best, *rivals = (order for order in reversed(by_order) if misses[order] == min(misses.values()))
        days = by_order[best]
        sheet.refuse(
            key,
            np.isnan(days) & is_date,
            f"Other rows have the {best} first. Write every date like 2020-04-03.",
        )
        for other in (by_order[order] for order in rivals if (by_order[order] != days)[is_date].any()):
            if np.ptp(days[is_date]) > 0:
                sheet.refuse(
                    key,
                    (other != days) & is_date,
                    "No date in the file shows the order of day and month. "
                    "Write the dates like 2020-04-03, or pass dayfirst=True or dayfirst=False.",
                )
            # One date makes one step in any order.
            sheet.notes.append(
                f"The only date, {column[is_date].iloc[0]}, does not show the order of day and month. "
                f"It was read as {days[is_date][0].astype('datetime64[D]')}."
            )
            break
        return days


def time_of_day(column: pd.Series) -> Floats:
    """Hours since midnight in cells like 14:30, 2:30 pm and 2020-04-03T14:30, and NaN in others."""
    column = as_text_cells(column)
    parts = column.cat.categories.str.lower().str.extract(_CLOCK)
    hour, minute, second = parts[[0, 1, 2]].astype(float).to_numpy().T
    hour = np.where(parts[3].isna(), hour, hour % 12 + 12 * (parts[3] == "p"))
    hours = np.where(np.isnan(minute) & parts[3].isna(), np.nan, hour + np.nan_to_num(minute) / 60)
    return spread(column, hours + np.nan_to_num(second) / 3600, np.nan)


def _parse(texts: pd.Index, formats: list[str]) -> Floats:
    days = np.full(len(texts), np.nan)
    for form in formats:
        shaped = holding(texts, re.sub("%(.)", lambda code: _SHAPES[code[1]], f"^{form}$"))
        if not (left := np.flatnonzero(np.isnan(days) & shaped)).size:
            continue
        stamps = pd.to_datetime(texts[left], format=form, errors="coerce")
        if "%y" in form:
            # Records lie in the past, whichever century the C library would choose.
            stamps = stamps.where(stamps.year <= date.today().year + 1, stamps - pd.DateOffset(years=100))
        found = stamps.to_numpy("datetime64[D]").astype(float)
        days[left] = np.where((found >= _EARLIEST) & (found < _LATEST), found, np.nan)
    return days
