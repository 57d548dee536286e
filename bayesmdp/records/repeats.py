"""Logs with a row for each fish, which repeats its outing's date, effort and total."""

import re

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Ints
from bayesmdp.core.display import counted
from bayesmdp.records.cells import matches
from bayesmdp.records.roles import Roles
from bayesmdp.records.sheet import Sheet

_WHO = "(angler|boat|vessel|outing|session)(_?(id|name|no|number))?"
_START = "(trip_)?(start|begin)(_?time)?|time_(start|begin)"
_SAMPLE = 5000


def add_fish_column(sheet: Sheet, roles: Roles) -> None:
    """Make each row a catch of one, or of none where the catch's column is blank or says so."""
    fish = pd.Series(1.0, sheet.frame.index)
    if "catch" in roles:
        cells = sheet.frame[roles["catch"]]
        fish[cells.isna() | cells.isin([0]) | matches(cells, r"^(0(\.0*)?|-|no|none|nothing)$")] = 0
    roles["catch"] = sheet.add("the number of rows", fish)


def one_row_each(sheet: Sheet, roles: Roles, rows: pd.DataFrame, repeats: str | None) -> pd.DataFrame:
    """`rows`, with the repeats of each outing dealt with as the user says. If they must say, they are asked."""
    if repeats == "keep" or (repeats is None and not _has_repeats(rows.iloc[:_SAMPLE])):
        return rows
    outing = _outings(rows, is_counted=repeats == "count")
    is_repeat = pd.Index(outing).duplicated()
    if repeats is None:
        sheet.refuse(
            roles["catch"],
            is_repeat,
            f"Each of those repeats its outing's total, as in a log with a row for each fish: {len(rows):,} rows "
            f"for {counted(len(set(outing)), 'outing')}. For one row to an outing, pass repeats='merge' or "
            "--repeats merge. If every row is a catch of its own, pass repeats='keep' or --repeats keep.",
        )
    groups = rows.groupby(outing, sort=False)
    varies = groups.nunique() > 1
    of_fish = [name for name in rows if name not in roles and name != "date" and varies[name].mean() > 0.05]
    merged = rows[~is_repeat].drop(columns=of_fish)
    if repeats == "count":
        merged["catch"] = groups["catch"].sum().to_numpy()
    elif unsure := int(varies["catch"].sum()):
        merged["catch"] = groups["catch"].max().to_numpy()
        sheet.notes.append(
            f"{counted(unsure, 'outing')} had rows with different totals: the largest was taken."
        )
    sheet.leave_out(is_repeat, "another fish of the same outing")
    sheet.notes.append(f"{len(rows):,} rows, one for each fish, make {counted(len(merged), 'outing')}.")
    if "site" in rows and (roaming := int(varies["site"].sum())):
        commonest = (
            rows["site"].groupby([outing, rows["site"]], observed=True).size().groupby(level=0).idxmax()
        )
        merged["site"] = pd.Categorical(
            commonest.str[1].reindex(outing[~is_repeat]), dtype=rows["site"].dtype
        )
        sheet.notes.append(
            f"{counted(roaming, 'outing')} had fish from several sites: the commonest was taken."
        )
    if unused := [name for name in of_fish if name not in roles.values()]:
        sheet.notes.append(f"Unused, since they differ within an outing: {', '.join(unused)}.")
    if not (merged["catch"] == 0).any():
        sheet.notes.append(
            "No outing has a catch of 0. If blank outings have no row, catch rates are too high."
        )
    return merged


def _has_repeats(rows: pd.DataFrame) -> bool:
    """Whether rows of one time and place nearly always agree on a catch above one, and not by chance."""
    if not (keys := _present(rows, f"trip|subject|step|date|effort|{_START}")):
        return False
    groups = rows["catch"].groupby(_numbered(rows, keys + _present(rows, f"site|year|{_WHO}")))
    found = groups.agg(["size", "min", "max"]).query("size > 1 and max > 1")
    agreed = found[found["min"] == found["max"]]
    one_a_fish = agreed["size"][agreed["size"] == agreed["max"]]
    is_telling = (one_a_fish - 1).sum() >= 3 and len(one_a_fish) > len(agreed) / 2
    return len(agreed) > 0.8 * len(found) and (
        is_telling or (len(agreed) >= 10 and agreed["max"].nunique() > 2)
    )


def _outings(rows: pd.DataFrame, is_counted: bool) -> Ints:
    """A number for each row's outing, which may have fish from several sites."""
    when = _present(rows, f"trip|subject|step|date|year|{_WHO}")
    if starts := _present(rows, _START):
        return _numbered(rows, when + starts)
    return _numbered(rows, when + _present(rows, "site|effort" if is_counted else "effort|catch"))


def _present(rows: pd.DataFrame, pattern: str) -> list[str]:
    return [name for name in rows if re.fullmatch(pattern, name)]


def _numbered(rows: pd.DataFrame, keys: list[str]) -> Ints:
    return (
        rows.groupby(keys or np.zeros(len(rows)), sort=False, observed=True, dropna=False).ngroup().to_numpy()
    )
