"""A stock's records as checked yearly series."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import counted, in_words
from bayesmdp.core.errors import InputError

if TYPE_CHECKING:
    from bayesmdp.records.records import Records

MOST_YEARS = 1000
MOST_INDICES = 50
FEWEST_INDEX_YEARS = 3


@dataclass(frozen=True, eq=False)
class Series:
    """Consecutive years of one stock.

    Attributes:
        years: `[year]`.
        catch: `[year]`.
        index: `[year, index]`, NaN where an index has no value.
        names: The indices' columns.
    """

    years: Ints
    catch: Floats
    index: Floats
    names: tuple[str, ...]

    @classmethod
    def of(cls, records: Records, names: Sequence[str] | None = None) -> Series:
        """The series in `records`, which must suffice for a fit. `names` are the indices, by default all."""
        table, source = records.table, records.source
        if len(records.sites) > 1 and table["year" if "year" in table else "step"].duplicated().any():
            raise InputError(f"{source} has several sites. Add up each year's catches into one row.")
        series = cls.checked(table, index_columns(table) if names is None else names, source)
        if (count := series.seen.any(axis=1).sum()) < FEWEST_INDEX_YEARS:
            raise InputError(
                f"{source} has an index in {counted(count, 'year')}, and a stock needs one in at least "
                f"{FEWEST_INDEX_YEARS}. Name the columns index, index_2 and so on, or give --column index=NAME."
            )
        if not series.catch.any():
            raise InputError(f"{source} has no catch above zero, so nothing shows how large the stock is.")
        return series

    @classmethod
    def checked(
        cls, table: pd.DataFrame, names: Sequence[str], source: str, *, open_ended: bool = False
    ) -> Series:
        """The series in a table. If it is `open_ended`, the last year's catch may be still to come."""
        if "year" not in table:
            raise InputError(f"{source} has no year column. Name it year, or give --column year=NAME.")
        if len(table) > MOST_YEARS or len(names) > MOST_INDICES:
            raise InputError(
                f"{source} is past a stock's limits of {MOST_YEARS:,} years and {MOST_INDICES} indices."
            )
        table = table.sort_values("year", kind="stable")
        years, catch = table["year"].to_numpy(int), table["catch"].to_numpy(float)
        _check_years(years, source)
        if (blank := np.isnan(catch[: len(catch) - open_ended])).any():
            raise InputError(
                f"{source} has no catch for {_listed(years[np.flatnonzero(blank)])}. Every year needs one: "
                "write 0 if nothing was caught, or else an estimate."
            )
        index = np.array([_index_values(table, name, source) for name in names]).reshape(-1, len(years)).T
        return cls(years, catch, index, tuple(names))

    @property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.index)

    @property
    def all_years(self) -> Ints:
        """The years that have a biomass: the recorded ones, and the first to come."""
        return np.append(self.years, self.years[-1] + 1)

    @property
    def typical_log_index(self) -> Floats:
        """`[index]`: the mean log of each index, or zero for one with no values."""
        return np.nansum(np.log(self.index), axis=0) / np.maximum(self.seen.sum(axis=0), 1)

    @property
    def current_index(self) -> str:
        """Of the indices that run latest, the one with most values."""
        latest = self.seen[self.seen.any(axis=1)][-1]
        return self.names[int(np.argmax(self.seen.sum(axis=0) * latest))]


def index_columns(table: pd.DataFrame) -> list[str]:
    """The columns index, index_2 and so on, less those that are wholly blank."""
    return [name for name in table if re.fullmatch(r"index_?\d*", name) and table[name].notna().any()]


def _listed(years: Ints) -> str:
    return in_words([str(year) for year in years], most=6)


def _check_years(years: Ints, source: str) -> None:
    steps = np.diff(years)
    if (steps == 0).any():
        raise InputError(
            f"{source} has more than one row for {_listed(np.unique(years[1:][steps == 0]))}. "
            "Give each year one row, with its total catch."
        )
    if (steps > 1).any():
        at = int(np.argmax(steps > 1))
        first, last = years[at] + 1, years[at + 1] - 1
        raise InputError(
            f"{source} has no row for {first if first == last else f'{first} to {last}'}. "
            "Every year needs a row with its catch; its index may be blank."
        )


def _index_values(table: pd.DataFrame, name: str, source: str) -> Floats:
    if name not in table:
        raise InputError(f"{source} has no column {name!r} to use as an index.")
    given = table[name].astype(object)
    values = pd.to_numeric(given, errors="coerce").to_numpy(float)
    if (bad := given.notna().to_numpy() & ~((values > 0) & np.isfinite(values))).any():
        at = int(bad.argmax())
        raise InputError(
            f"In {source}, {name} is {given.iloc[at]!r} in {table['year'].iloc[at]}. An index must be a number "
            "above zero. Leave it blank for a year with no value."
        )
    return values
