"""A stock's records as checked yearly series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import counted, in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.records import Records

MOST_YEARS = 1000
MOST_INDICES = 50
FEWEST_INDEX_YEARS = 3
# A survey that found nothing is read as this share of its smallest other value, with this variance in the log.
_ZERO_SHARE, _ZERO_VARIANCE = 0.5, 0.5
# The least variance of a missing catch's log about its neighbours'.
_LEAST_CATCH_VARIANCE = 0.09


@dataclass(frozen=True, eq=False)
class Series:
    """Consecutive years of one stock.

    Attributes:
        years: `[year]`, those that have been fished.
        catch: `[year]`, with a guess where it is `missing`.
        missing: `[year]`, whether the records have no catch.
        catch_variance: `[year]`, of the catch's log. Zero where the catch is exact.
        names: The indices' columns.
        index: `[year + 1, index]`, NaN where an index has no value. The last row is the year to come.
        zero: The same shape: whether the recorded value was zero, and `index` holds a stand-in.
        variance: The same shape: the known part of the variance of each value's log.
        time: The same shape: when the value was measured, as a share of its year.
    """

    years: Ints
    catch: Floats
    missing: np.ndarray
    catch_variance: Floats
    names: tuple[str, ...]
    index: Floats
    zero: np.ndarray
    variance: Floats
    time: Floats

    @classmethod
    @lru_cache(maxsize=8)  # An analysis asks dozens of times.
    def of(cls, records: Records, names: tuple[str, ...] | None = None) -> Series:
        """The series in `records`, which must suffice for a fit. `names` are the indices, by default all."""
        table, source = records.table, records.source
        names = tuple(records.indices if names is None else names)
        if len(records.sites) > 1 and table["year" if "year" in table else "step"].duplicated().any():
            raise InputError(f"{source} has several sites. Add up each year's catches into one row.")
        table = yearly_table(table, names, source)
        if not (table["catch"] > 0).any():
            raise InputError(f"{source} has no catch above zero, so nothing shows how large the stock is.")
        table = _with_year_to_come(table, names)
        index = table[list(names)].to_numpy(float)
        if names and (count := (index > 0).any(axis=1).sum()) < FEWEST_INDEX_YEARS:
            raise InputError(
                f"{source} has an index in {counted(count, 'year')}, and a stock needs one in at least "
                f"{FEWEST_INDEX_YEARS}."
            )
        smallest = np.where(index > 0, index, np.inf).min(axis=0)
        if len(empty := np.flatnonzero(np.isinf(smallest) & (index == 0).any(axis=0))):
            raise InputError(f"In {source}, {names[empty[0]]} is never above zero. Leave that index out.")
        positive, variance = with_zeros_replaced(table, names, smallest)
        time = table[[f"{name}_time" for name in names]].fillna(0).to_numpy(float, copy=True)
        time[-1] = 0
        fished = table.iloc[:-1]
        catch, catch_variance = _filled_catches(fished["catch"].to_numpy(), fished["catch_cv"].to_numpy())
        return cls(
            years=fished.index.to_numpy(int),
            catch=catch,
            missing=fished["catch"].isna().to_numpy(),
            catch_variance=catch_variance,
            names=names,
            index=positive,
            zero=index == 0,
            variance=variance,
            time=time,
        )

    @property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.index)

    @property
    def uncertain(self) -> Ints:
        """The positions of the years whose catch is estimated."""
        return np.flatnonzero(self.catch_variance > 0)

    @property
    def all_years(self) -> Ints:
        """The years that have a biomass: the fished ones, and the first to come."""
        return np.append(self.years, self.years[-1] + 1)

    @property
    def typical_log_index(self) -> Floats:
        """`[index]`: the mean log of each index, or zero for one with no values."""
        return np.nansum(np.log(self.index), axis=0) / np.maximum(self.seen.sum(axis=0), 1)

    @property
    def current_index(self) -> str | None:
        """Of the indices that run latest, the one with most values."""
        if not self.names:
            return None
        latest = self.seen[self.seen.any(axis=1)][-1]
        return self.names[int(np.argmax(self.seen.sum(axis=0) * latest))]

    def column(self, name: str | None) -> int:
        """The position of an index, by default the first."""
        if not self.names or name not in (None, *self.names):
            raise InputError(
                f"The fit has no index {name or ''!r}. It has {in_words(self.names or ['none'])}."
            )
        return 0 if name is None else self.names.index(name)

    def at_survey(self, biomass: Floats, column: int) -> Floats:
        """`[..., year]`: the biomass when an index is measured, from that at the years' starts."""
        following = np.concatenate([biomass[..., 1:], biomass[..., -1:]], axis=-1)
        return biomass ** (1 - self.time[:, column]) * following ** self.time[:, column]


def yearly_table(table: pd.DataFrame, names: Sequence[str], source: str) -> pd.DataFrame:
    """By consecutive year, as checked numbers: the catch and each index, with their CVs and times."""
    if "year" not in table:
        raise InputError(f"{source} has no year column. Name it year, or give --column year=NAME.")
    if len(table) > MOST_YEARS or len(names) > MOST_INDICES:
        raise InputError(
            f"{source} is past a stock's limits of {MOST_YEARS:,} years and {MOST_INDICES} indices."
        )
    if absent := [name for name in names if name not in table]:
        raise InputError(f"{source} has no column {absent[0]!r} to use as an index.")
    table = table.sort_values("year", kind="stable")
    _check_years(years := table["year"].to_numpy(int), source)
    most = dict.fromkeys(["catch", *names], np.inf)
    most |= {f"{name}_cv": 10.0 for name in most} | {f"{name}_time": 1.0 for name in names}
    return pd.DataFrame({name: _numbers(table, name, most[name], source) for name in most}, years)


def with_zeros_replaced(table: pd.DataFrame, names: Sequence[str], smallest: Floats) -> tuple[Floats, Floats]:
    """`[year, index]` from a `yearly_table`: the values, and the known variance of their logs."""
    index = table[list(names)].to_numpy(float)
    variance = np.log1p(table[[f"{name}_cv" for name in names]].fillna(0).to_numpy(float) ** 2)
    return np.where(index == 0, _ZERO_SHARE * smallest, index), np.where(index == 0, _ZERO_VARIANCE, variance)


def listed(years: Ints) -> str:
    return in_words([str(year) for year in years], most=6)


def _with_year_to_come(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """From the first year that says anything to the first whose catch is still to be set."""
    surveyed = table[list(names)].notna().to_numpy(bool)
    late = surveyed & (table[[f"{name}_time" for name in names]].to_numpy(float) >= 0.5)
    telling = table.index[table["catch"].notna() | surveyed.any(axis=1)]
    # A year that was surveyed in its second half is as good as over, whether or not its catch is in.
    over = table.index[table["catch"].notna() | late.any(axis=1)]
    return table.reindex(range(telling[0], max(telling[-1], over[-1] + 1) + 1))


def _filled_catches(catch: Floats, cv: Floats) -> tuple[Floats, Floats]:
    """Each catch and the variance of its log. A missing one is a random walk's guess from its neighbours."""
    years, known = np.arange(len(catch)), np.flatnonzero(~np.isnan(catch))
    filled, steps = np.interp(years, known, catch[known]), np.diff(np.log(catch[catch > 0]))
    step_variance = max(float(np.median(steps**2)) * 2 if len(steps) else 0, _LEAST_CATCH_VARIANCE)
    distance = np.abs(years[:, None] - known).min(axis=1)
    variance = np.where(
        distance > 0, np.minimum(distance * step_variance, 1), np.log1p(np.nan_to_num(cv) ** 2)
    )
    return filled, variance * (filled > 0)


def _check_years(years: Ints, source: str) -> None:
    steps = np.diff(years)
    if (steps == 0).any():
        raise InputError(
            f"{source} has more than one row for {listed(np.unique(years[1:][steps == 0]))}. "
            "Give each year one row, with its total catch."
        )
    if (steps > 1).any():
        at = int(np.argmax(steps > 1))
        first, last = years[at] + 1, years[at + 1] - 1
        raise InputError(
            f"{source} has no row for {first if first == last else f'{first} to {last}'}. "
            "Every year needs a row: write 0 if nothing was caught, or leave the catch blank if it is unknown."
        )


def _numbers(table: pd.DataFrame, name: str, most: float, source: str) -> Floats:
    if name not in table:
        return np.full(len(table), np.nan)
    cells = table[name].astype(object)
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    if (bad := cells.notna().to_numpy() & ~((values >= 0) & (values <= most) & np.isfinite(values))).any():
        at = int(bad.argmax())
        raise InputError(
            f"In {source}, {name} is {cells.iloc[at]!r} in {table['year'].iloc[at]}. It must be a number from 0 "
            f"{'up' if np.isinf(most) else f'to {most:g}'}. Leave it blank for a year with no value."
        )
    return values
