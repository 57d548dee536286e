"""Columns made from others: chinook+chum, end-start and outcome>0. They are parsed, and never run."""

import re

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_cells, as_text_cells, is_text
from bayesmdp.records.dates import Dates, time_of_day
from bayesmdp.records.numbers import counts, hours, numbers
from bayesmdp.records.sheet import Sheet


def worked_out(sheet: Sheet, role: str, text: str) -> str | None:
    """Add the column that `text` describes, and give its key. None if it names something else than columns."""
    parts = [sheet.find(part.strip(), role) or "" for part in text.split("+")]
    if all(parts) and role in ("trip", "site", "subject", "condition"):
        first, *others = (as_text_cells(sheet.frame[key]).astype(str) for key in parts)
        return sheet.add(text, as_cells(first.str.cat(others, sep="/")))
    if all(parts) and role in ("catch", "effort"):
        return add_sum(sheet, text, parts)
    test = re.fullmatch(r"(.+)> *(-?\d+\.?\d*) *", text)
    if test and role == "catch" and (key := sheet.find(test[1].strip(), role)):
        values = numbers(sheet, key)
        return _add(sheet, text, np.where(np.isnan(values), np.nan, values > float(test[2])), {key: values})
    # A header may hold a hyphen of its own.
    for dash in re.finditer("-", text if role == "effort" else ""):
        end, start = (sheet.find(part.strip(), role) for part in (text[: dash.start()], text[dash.end() :]))
        if end and start:
            return _add_time_between(sheet, text, start, end)
    return None


def add_sum(sheet: Sheet, text: str, keys: list[str]) -> str:
    if len(set(keys)) < len(keys):
        raise InputError(f"{sheet.name}: {text} counts a column twice.")
    parts = {key: np.fmax(counts(sheet, key), hours(sheet.frame[key])) for key in keys}
    terms = np.array(list(parts.values()))
    if partly := int((np.isnan(terms).any(axis=0) & ~np.isnan(terms).all(axis=0)).sum()):
        sheet.notes.append(
            f"{text} is blank in {counted(partly, 'row')} with a blank part. Write 0 for none."
        )
    # A negative part stands for the sum, and so is refused later.
    return _add(
        sheet, text, np.where((terms < 0).any(axis=0), np.fmin.reduce(terms), terms.sum(axis=0)), parts
    )


def _add_time_between(sheet: Sheet, text: str, start: str, end: str) -> str:
    if re.search("start|begin", end) and re.search("end|stop|finish", start):
        raise InputError(f"{sheet.name}: {text} runs backwards. Put the later time first.")
    times = {key: time_of_day(sheet.frame[key]) for key in (start, end)}
    if any(np.isnan(values).all() for values in times.values()):
        times = {key: numbers(sheet, key) for key in times}
        both = np.append(times[start], times[end])
        both = both[np.isfinite(both)]
        # Times like 0730 and 1415 are told from other numbers by their minutes, which never reach 60.
        if not (np.isin(both % 100, range(60)).all() and 100 <= both.max(initial=0) <= 2400):
            return _add(sheet, text, times[end] - times[start], times)
        times = {key: values // 100 + values % 100 / 60 for key, values in times.items()}
    dates = {key: Dates.of(sheet.frame[key], sheet.dayfirst) for key in times if is_text(sheet.frame[key])}
    note = f"{text} was read as the hours between two times."
    if len(dates) == 2 and all(each.readable().any() for each in dates.values()):
        times = {key: times[key] + 24 * each.days(sheet, key) for key, each in dates.items()}
        between = times[end] - times[start]
    else:
        between = times[end] - times[start]
        note += f" Midnight passed in {counted(int((between < 0).sum()), 'row')}." * bool((between < 0).any())
        between = np.where(between < 0, between + 24, between)
    sheet.notes.append(note)
    return _add(sheet, text, np.round(between * 3600) / 3600, times)


def _add(sheet: Sheet, text: str, values: Floats, parts: dict[str, Floats]) -> str:
    """A part that cannot be read stands for the result, so that its row is skipped or refused like any other."""
    column = pd.Series(values, sheet.frame.index)
    for key, read in parts.items():
        if (unread := np.isnan(read) & sheet.frame[key].notna().to_numpy()).any():
            column = column.astype(object).mask(unread, sheet.frame[key].astype(object))
    return sheet.add(text, as_cells(column))
