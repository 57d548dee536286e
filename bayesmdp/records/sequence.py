"""Rows in the order of their trips and steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Ints
from bayesmdp.records.cells import as_text_cells, cell_text
from bayesmdp.records.labels import in_natural_order, reordered

# The first of these that the records have tells their time.
CLOCKS = ("step", "date", "year")


def in_sequence(columns: Mapping[str, Any], index: pd.Index) -> pd.DataFrame:
    """The tidy table of checked `columns`: sorted, with a trip, a site and steps from 0. It keeps its `index`."""
    given = pd.DataFrame(dict(columns), index, copy=False)
    clocks = {name: _whole_units(given[name]) for name in CLOCKS[:2] if name in given}
    time = next(iter(clocks.values()), None)
    if time is None and "year" in given:
        time = _whole_units(given["year"])
    if "subject" in given:
        given["subject"] = in_natural_order(as_text_cells(given["subject"]))
    trip = _ordered_trips(_trips(given), clocks.get("date"), time is not None)
    table = pd.DataFrame(
        {"trip": trip, "step": 0 if time is None else time, "site": _labelled(given, "site", "site")}
        | {"catch": given["catch"].astype(float)}
        | {name: given[name] for name in ("effort", "date", "year") if name in given}
        | {name: given[name] for name in given if name not in ("trip", "step", "site", "catch")},
        copy=False,
    )
    codes = trip.array.codes
    backwards = codes[1:] < codes[:-1]
    if time is not None:
        backwards |= (codes[1:] == codes[:-1]) & (time[1:] < time[:-1])
    if backwards.any():
        table = table.take(_order(codes, time))
    steps = np.arange(len(table)) if time is None else table["step"].to_numpy()
    codes = table["trip"].array.codes
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))[: len(table)]
    table["step"] = steps - np.repeat(steps[starts], np.diff(starts, append=len(table)))
    return table


def _trips(given: pd.DataFrame) -> pd.Series:
    """A trip never spans two subjects, nor two conditions in which a subject's steps start again."""
    if "subject" not in given:
        return _labelled(given, "trip", "1")
    parts = ["trip"] if "trip" in given else ["subject"]
    if _spans(given, parts, "subject"):
        parts.insert(0, "subject")
    if {"step", "condition"} <= {*given} and _spans(given, [*parts, "step"], "condition"):
        parts.append("condition")
    if len(parts) == 1:
        return as_text_cells(given[parts[0]])
    codes = given.groupby(parts, observed=True, sort=False, dropna=False).ngroup().to_numpy()
    firsts = given[parts].iloc[np.unique(codes, return_index=True)[1]]
    names = pd.Index(["/".join(map(cell_text, row)) for row in firsts.itertuples(index=False)])
    return pd.Series(pd.Categorical(names)[codes], given.index)


def _spans(given: pd.DataFrame, keys: list[str], column: str) -> bool:
    return bool((given.groupby(keys, observed=True)[column].nunique() > 1).any())


def _order(codes: Ints, time: Ints | None) -> Ints:
    if time is None:
        return np.argsort(codes, kind="stable")
    span, rows = int(np.ptp(time)) + 1, len(time)
    if (int(codes.max()) + 1) * span * rows >= 2**63:
        return np.lexsort([time, codes])
    # One key that ends in the row's number sorts several times faster than a stable sort of two.
    return np.sort((codes.astype(np.int64) * span + time - time.min()) * rows + np.arange(rows)) % rows


def _whole_units(clock: pd.Series) -> Ints:
    if clock.dtype.kind == "M":
        return clock.to_numpy("datetime64[s]").view(np.int64) // 86_400
    return clock.to_numpy(np.int64)


def _labelled(given: pd.DataFrame, name: str, default: str) -> pd.Series:
    if name in given:
        return as_text_cells(given[name])
    return pd.Series(pd.Categorical.from_codes(np.zeros(len(given), np.int8), [default]), given.index)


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
