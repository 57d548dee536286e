"""Records cut in two: the earlier trips to fit, and the later ones to try the advice on."""

import datetime
import numbers
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools
from bayesmdp.core.display import counted, in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.records import Records

# A longer break between two dates ends a season.
SEASON_BREAK = pd.Timedelta(days=60)
_USUAL_SHARE = 0.6


def split(records: Records, train: Any = None) -> tuple[Records, list[Records]]:
    """The records that `train` names, and each later trip by itself. The meanings are those of `backtest`."""
    if "trip" not in records.table or records.is_yearly:
        raise InputError("A backtest needs a log of trips. A stock is checked by its hindcast, in `analyze`.")
    records = _by_season(records)
    early = _training_rows(records.table, _USUAL_SHARE if train is None else train)
    if not early[records.usable.index].any() or early[records.usable.index].all():
        raise InputError(
            f"train={train!r} leaves no records {'to try the advice on' if early.any() else 'to fit'}. "
            f"There {'is' if records.trips == 1 else 'are'} {counted(records.trips, 'trip')}."
        )
    later = records.subset(~early)
    trips = later.usable.groupby("trip", observed=True)
    return records.subset(early), [
        Records(rows.assign(step=rows["step"] - rows["step"].iloc[0]).reset_index(drop=True), records.source)
        for rows in map(trips.get_group, _in_order(later.usable))
    ]


def _by_season(records: Records) -> Records:
    """One dated log of several seasons gets a trip for each, named by its first year or day."""
    if records.trips > 1 or "date" not in records.table:
        return records
    date = records.table["date"]
    first = date.groupby((date.diff() > SEASON_BREAK).cumsum()).transform("first")
    names = first.dt.strftime("%Y" if first.dt.year.nunique() == first.nunique() else "%Y-%m-%d")
    step = records.table["step"]
    return records.with_columns(
        trip=names.astype("category"), step=step - step.groupby(first).transform("first")
    )


def _in_order(table: pd.DataFrame) -> list[str]:
    if "date" not in table:
        return table["trip"].unique().tolist()
    return table.groupby("trip", observed=True)["date"].min().sort_values(kind="stable").index.tolist()


def _training_rows(table: pd.DataFrame, train: Any) -> Bools:
    trips = _in_order(table)
    if isinstance(train, float) and 0 < train < 1:
        if len(trips) == 1:
            return (table["step"] < table["step"].quantile(train)).to_numpy()
        names = trips[: int(np.clip(round(train * len(trips)), 1, len(trips) - 1))]
    elif isinstance(train, numbers.Integral) and train < len(trips):
        names = trips[: max(int(train), 0)]
    elif isinstance(train, str | numbers.Integral) and str(train) in trips:
        names = trips[: trips.index(str(train)) + 1]
    elif isinstance(train, str | datetime.date) and "date" in table:
        if pd.isna(day := pd.to_datetime(str(train), format="ISO8601", errors="coerce")):
            raise InputError(f"train={train!r} is neither a trip nor a date such as 2016-01-01.")
        return (table["date"] < day).to_numpy()
    else:
        names = [
            str(name) for name in (train if np.iterable(train) and not isinstance(train, str) else [train])
        ]
    if unknown := [name for name in names if name not in trips]:
        raise InputError(f"train names {unknown[0]!r}, which is no trip. The trips are {in_words(trips)}.")
    return table["trip"].isin(names).to_numpy()
