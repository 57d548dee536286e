"""What dated records say about the time of year: the typical season, and the days that they cover."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools
from bayesmdp.core.display import in_words
from bayesmdp.families.catches.design import gaps
from bayesmdp.filtering.steps import NEW_TRIP
from bayesmdp.modelling.fit import Parameters
from bayesmdp.records.records import Records

_YEAR = 365.25
# A day of the year counts as covered within this many days of a recorded one.
_NEAR = 7


def is_daily(records: Records) -> bool:
    """Whether a step is a day."""
    if "date" not in records.table:
        return False
    gap = gaps(records.table)
    days = records.table["date"].diff().dt.days.to_numpy()[gap != NEW_TRIP]
    return bool(days.any() and (days == gap[gap != NEW_TRIP]).all())


def typical_season(records: Records) -> tuple[pd.Timestamp, int | None]:
    """The next date on which a typical trip or season starts, and its days. A log with no break just goes on."""
    rows = records.usable
    spans = rows["date"].groupby((gaps(rows, by_season=True) == NEW_TRIP).cumsum()).agg(["min", "max"])
    days, last = int((spans["max"] - spans["min"]).dt.days.median()) + 1, spans["min"].max()
    if days > _YEAR:
        return spans["max"].max() + pd.Timedelta(days=1), None
    offsets = ((spans["min"] - last).dt.days + _YEAR / 2) % _YEAR - _YEAR / 2
    return last + pd.DateOffset(years=1, days=round(offsets.median())), days


def covered(records: Records, dates: pd.DatetimeIndex) -> Bools:
    apart = np.abs(dates.day_of_year.to_numpy()[:, None] - records.usable["date"].dt.day_of_year.unique())
    return np.minimum(apart, 365 - apart).min(axis=1) <= _NEAR


def has_repeated_seasons(records: Records) -> bool:
    """Whether a season can be told from a level that drifts: most days of the year were met in several years."""
    rows = records.usable
    if "date" not in rows or rows["date"].dt.day_of_year.nunique() < 2 * _NEAR:
        return False
    return bool(
        (rows["date"].dt.year.groupby(rows["date"].dt.day_of_year // 30).transform("nunique") > 1).mean()
        > 0.5
    )


def seasonal_peak(family: Any, mean: Parameters, records: Records) -> tuple[str, float] | None:
    """The best recorded day of the year, and its rate over the poorest one's."""
    dates = records.usable["date"].drop_duplicates()
    terms = np.array([name.startswith("season ") for name in family.covariates.terms])
    if not terms.any():
        return None
    curve = family.covariates.centred(pd.DataFrame({"date": dates})) @ (mean["effect"][0] * terms)
    return day_in_words(dates.iloc[curve.argmax()]), float(np.exp(np.ptp(curve)))


def day_in_words(date: pd.Timestamp) -> str:
    return f"{date.day} {date.month_name()}"


def spans_in_words(labels: Any, chosen: Bools, most: int = 6) -> str:
    """Such as "from 3 May to 9 May and on 1 June": the runs of `chosen` among dates or step numbers."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], chosen, [0]]))).reshape(-1, 2) - [0, 1]
    named = [
        [day_in_words(x) if isinstance(x, pd.Timestamp) else f"step {x}" for x in labels[run]]
        for run in edges
    ]
    return in_words(
        [f"on {first}" if first == last else f"from {first} to {last}" for first, last in named], most
    )
