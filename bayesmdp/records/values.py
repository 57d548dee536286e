"""The cells of each record become checked names, times and amounts."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_text_cells, is_text, matches
from bayesmdp.records.dates import Dates
from bayesmdp.records.extra_rows import leave_out_extra_rows
from bayesmdp.records.labels import in_natural_order, labels
from bayesmdp.records.limits import MOST_SITES
from bayesmdp.records.numbers import counts, hours, numbers, typed
from bayesmdp.records.roles import GROUPS, NAMES, ROLES, Named, Roles
from bayesmdp.records.sheet import Sheet

_LARGEST, _LARGEST_CV = 1e15, 5
_PLACE_FAULTS = {
    "trip": "Every row with a catch needs its trip. Fill it in.",
    "subject": "Every row with a catch needs its subject. Fill it in.",
    "step": "A step is a whole number.",
    "year": "A year is a whole number, like 1989.",
    "date": "Write a date like 2020-04-03.",
}
_MOMENT = r"start|begin|stop|finish|depart|return|arriv|launch|clock|of_day|(^|_)(end|in|out)(_?time)?$|^end"
_DURATION = "effort|hours|hrs|h$|min|soak|duration|length|elapsed|spent|fished|fishing|total"


def read_values(sheet: Sheet, roles: Roles, named: Named) -> pd.DataFrame:
    """A column for each role and then the covariates, in the sheet's rows. Rows that are no records leave it."""
    sheet.landmark = roles.get("year")
    values = _places(sheet, roles)
    for role, key in roles.items():
        if role not in values:
            values[role] = (
                _covariate(sheet, key) if role == "condition" else _amount(sheet, role, key, values)
            )
    if "effort" in values:
        effortless = (values["effort"] == 0) & (values["catch"] > 0)
        sheet.refuse(
            roles["effort"], effortless, "A catch takes some effort. Leave it blank if it is unknown."
        )
    reserved = {*ROLES, *GROUPS, *named} - ({"year"} if "date" in values else set())
    # A column that was given a role unasked, or that groups rows, can still be used under its own name.
    gained = {
        key for role, key in roles.items() if role in GROUPS or (key in sheet.presumed and role != "catch")
    }
    gained |= {roles["index"]} if {"index", "effort"} <= {*roles} and "index" not in named else set()
    for key in sheet.frame:
        if key not in roles.values() or (
            key in gained and key.isidentifier() and key not in reserved | {*values}
        ):
            name = key
            while name in values or name in reserved:
                name += "_unused"
            values[name] = _covariate(sheet, key)
    return pd.DataFrame(values, sheet.frame.index, copy=False)


def _places(sheet: Sheet, roles: Roles) -> dict[str, Any]:
    """The subject, trip, site and time of each record."""
    dates = Dates.of(sheet.frame[roles["date"]], sheet.dayfirst) if "date" in roles else None
    clocks = {role: numbers(sheet, roles[role]) for role in ("step", "year") if role in roles}
    names = {role: key for role, key in roles.items() if role in NAMES and role != "condition"}
    placed = {role: sheet.frame[key].notna().to_numpy() for role, key in names.items()}
    placed |= {role: (np.rint(time) == time) & (abs(time) < _LARGEST) for role, time in clocks.items()}
    if dates:
        placed["date"] = dates.readable()
        if "year" in roles and (placed["date"] & ~placed["year"]).any():
            del roles["year"], clocks["year"], placed["year"]  # Such as the season 2019/20: a covariate.

    kept = leave_out_extra_rows(sheet, roles, placed)
    caught = sheet.frame[roles["catch"]].notna().to_numpy()
    if not caught.any():
        raise InputError(f"{sheet.name} has no catch in any row. Write 0 where nothing was caught.")
    for role in (role for role in placed if role != "site"):
        remedy = f"{_PLACE_FAULTS[role]} If the row is a subtotal, write Total in that cell."
        sheet.refuse(roles[role], ~placed[role][kept] & caught, remedy)

    places: dict[str, Any] = {role: time[kept].astype(np.int64) for role, time in clocks.items()}
    for role, key in names.items():
        sheet.refuse(key, matches(sheet.frame[key], "^#[a-z/0]+[!?]$"), "Correct the formula behind it.")
        places[role] = labels(sheet, key, sheet.frame[key])
    if "site" in places:
        _check_sites(sheet, roles["site"], places["site"], caught)
        places["site"] = in_natural_order(places["site"])
    if not dates and "year" in places and {"month", "day"} <= {*sheet.frame}:
        year, month, day = (
            as_text_cells(sheet.frame[k]).astype(str) for k in (roles["year"], "month", "day")
        )
        dates = Dates.of(year + " " + month + " " + day, dayfirst=False)
        sheet.refuse("day", ~dates.readable(), "With the year and month of that row, it makes no date.")
    if dates:
        days = dates.days(sheet, roles.get("date", "day"))
        places["date"] = (days.astype(np.int64) * 86_400).view("datetime64[s]")
    return places


def _check_sites(sheet: Sheet, key: str, sites: pd.Series, caught: Bools) -> None:
    if (count := len(sites.cat.categories)) > MOST_SITES:
        raise InputError(f"{sheet.name} has {count:,} sites, over the limit of {MOST_SITES:,}. Group them.")
    blank = (codes := sites.array.codes[caught]) < 0
    # Some write a site only where it changes. Leaving the other rows out would lose most of their log.
    if (
        blank.sum() > max(2, len(codes) / 4)
        and not blank[0]
        and not (~blank[1:] & (np.diff(codes) == 0)).any()
    ):
        sheet.refuse(
            key,
            sites.isna().to_numpy() & caught,
            "If a blank repeats the site above, fill it in. If the site is unknown, blank the catch too.",
        )


def _amount(sheet: Sheet, role: str, key: str, places: dict[str, Any]) -> Floats:
    """The catch, the effort, an index, or an index's error or time of year."""
    values = {"catch": _catch, "effort": _effort}.get(role, numbers)(sheet, key)
    unreadable = ~(abs(values) < _LARGEST) & sheet.frame[key].notna().to_numpy()
    sheet.refuse(
        key, unreadable, "That is not a number that can be used. Correct it, or leave it blank if unknown."
    )
    if role.endswith("_time"):
        values = np.round(np.where(values > 1, values - places.get("year", 0), values), 9)
        remedy = "A survey's time lies in its row's year, as 1989.5 does, or is a share of it, as 0.5 is."
        sheet.refuse(key, (values < 0) | (values > 1), remedy)
    elif role.endswith("_cv"):
        values = values / 100 if re.search("%|percent", sheet.headers[key]) else values
        sheet.refuse(key, (values < 0) | (values > _LARGEST_CV), "A CV is a share of the value: 0.2 for 20%.")
    elif role in ROLES:
        sheet.refuse(key, values < 0, "It cannot be negative. Leave it blank if it is unknown.")
    return values


def _catch(sheet: Sheet, key: str) -> Floats:
    values, header = counts(sheet, key), sheet.headers[key]
    if not (lost := values < 0).any():
        return values
    if len(np.unique(abs(values[~np.isnan(values)]))) == 1 and not re.search(r"catch|caught|\+", key):
        sheet.notes.append(
            f"In {header}, {values[lost][0]:g} was read as a miss and any other value as a catch."
        )
        return np.sign(values).clip(0)
    if re.search("outcome|reward|feedback|result", key) or set(values[~np.isnan(values)]) <= {1, -1}:
        remedy = f"columns={{'catch': '{header}>0'}}, or --column 'catch={header}>0'"
        sheet.refuse(key, lost, f"It cannot be negative. If it is a loss, count the gains alone: {remedy}.")
    return values


def _effort(sheet: Sheet, key: str) -> Floats:
    plain, timed = numbers(sheet, key), hours(sheet.frame[key])
    clock = matches(sheet.frame[key], r"(^|[ t])[0-9]{1,2}:[0-9]{2}|[0-9] ?[ap]\.?m\b")
    could_be_hours = re.search(_DURATION, key) or not ((timed >= 5).any() or np.isnan(timed).all())
    if "-" not in key and (re.search(_MOMENT, key) or not could_be_hours):
        sheet.refuse(
            key,
            clock,
            "A time of day is not an effort. Take the time between two columns: columns={'effort': 'END-START'}, "
            "or --column effort=END-START. If it is a length of time, call the column effort.",
        )
    if np.isnan(timed).all():
        return plain
    sheet.refuse(
        key, plain > 0, "Other rows give a time like 0:45, so its unit is unclear. Write them all alike."
    )
    sheet.notes.append(f"{sheet.headers[key]} was read as hours, so that 0:45 is 0.75.")
    return np.fmax(plain, timed)


def _covariate(sheet: Sheet, key: str) -> pd.Series:
    column = typed(sheet, key)
    return labels(sheet, key, column) if is_text(column) else column
