"""Rows among the records that are not records: subtotals, units and notes."""

from collections.abc import Mapping

import numpy as np

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.records.cells import matches
from bayesmdp.records.numbers import counts
from bayesmdp.records.sequence import CLOCKS
from bayesmdp.records.sheet import Sheet

_MANY = 10
_TOTAL = r"(?:sub-?|grand ?)?totals?"
_IS_TOTAL = rf"(?:^|[ _]){_TOTAL}[.:]?$|^(?:sum|mean|average|median|summe|gesamt)[.:]?$"
_MENTIONS_TOTAL = rf"\b(?:{_TOTAL}|sum|mean|average)\b"


def leave_out_extra_rows(sheet: Sheet, roles: Mapping[str, str], placed: Mapping[str, Bools]) -> Bools:
    """Say which rows stay. `placed` has, for each of trip, site and time, the rows with a readable one."""
    frame, catch = sheet.frame, counts(sheet, roles["catch"])
    no_catch = np.isnan(catch)
    none = np.zeros(len(frame), bool)
    misplaced = ~np.logical_and.reduce([~none, *placed.values()])
    within_trip = [rows for role, rows in placed.items() if role not in ("trip", "subject")] or list(
        placed.values()
    )
    nowhere = ~np.logical_or.reduce(within_trip) if placed else none

    named, suspects = none.copy(), nowhere.copy()
    for key, column in frame.items():
        is_role = key in roles.values()
        if is_role or (not placed and key == frame.columns[0]):
            named |= matches(column, _IS_TOTAL)
        else:
            suspects |= matches(column, _IS_TOTAL)
        if misplaced.any():
            named |= (misplaced if is_role else nowhere) & matches(column, _MENTIONS_TOTAL)
    # Where rows have no place, only its size can show that the last one is the sum of many.
    suspects[-1] |= not placed and np.count_nonzero(catch > 0) > _MANY
    found = {"a subtotal": named | _adding_up(catch, suspects & ~named & ~no_catch, named)}
    if no_catch.any():
        written = frame[roles["catch"]].notna().to_numpy()
        # A blank site is part of a step that passed unobserved, but a row needs its trip and its time.
        timeless = ~np.logical_and.reduce([~none, *(rows for role, rows in placed.items() if role != "site")])
        timed = np.logical_or.reduce([none, *(placed[role] for role in CLOCKS if role in placed)])
        found["a note"] = _notes(sheet, no_catch & ~timed, written)
        found["units"] = _units(sheet, no_catch & misplaced & written)
        found["no catch, and no trip or time"] = timeless & ~written
    kept = ~none
    for reason, rows in found.items():
        sheet.leave_out(rows[kept], reason)
        kept &= ~rows
    return kept


def _adding_up(catch: Floats, suspects: Bools, named: Bools) -> Bools:
    """`suspects`, if each is the sum of the rows since the last or of all rows, and that is unlikely to be chance."""
    if not suspects.any():
        return suspects
    breaks = np.flatnonzero(suspects | named)
    so_far = np.nancumsum(np.where(suspects | named, 0, catch))[breaks]
    stated, is_suspect = catch[breaks], suspects[breaks]
    adds_up = np.isclose(stated, np.diff(so_far, prepend=0)) | np.isclose(stated, so_far)
    telling = np.count_nonzero(stated[adds_up]) > 1 or (suspects[-1] and stated[-1] > 1)
    found = np.zeros_like(suspects)
    # With several that add up, one that does not is left to be refused by its row.
    found[breaks[adds_up & is_suspect]] = telling and adds_up[is_suspect].mean() > 0.5
    return found


def _notes(sheet: Sheet, suspects: Bools, written: Bools) -> Bools:
    """Comments, and headings and footnotes: a phrase in the first cell that stands alone and occurs only once."""
    first = sheet.frame.iloc[:, 0]
    # In the catch's own column, a phrase may be a count in words.
    phrases = (~written & matches(first, "[a-z][,.]? [a-z0-9]")) | matches(first, "[a-z]: ")
    if (phrases := phrases & suspects).any():
        phrases &= (
            sheet.frame.iloc[:, 1:].isna().all(axis=1).to_numpy() & ~first.duplicated(keep=False).to_numpy()
        )
    return phrases | (suspects & matches(first, "^(?:# |```)"))


def _units(sheet: Sheet, suspects: Bools) -> Bools:
    """The first row, if it has no digit in any cell."""
    found = np.zeros_like(suspects)
    found[0] = suspects[0] and not any(map(str.isdigit, "".join(map(str, sheet.frame.iloc[0]))))
    return found
