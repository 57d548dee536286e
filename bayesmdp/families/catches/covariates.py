"""A formula, a season and pooled groups, coded in the same way for the fitted records and for later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.families.catches.formula import formula_columns, labels, labels_in, levels_in
from bayesmdp.records.cells import header_key

_DAYS_IN_YEAR = 365.25


@dataclass(frozen=True)
class Covariates:
    """All that coding a row needs, in plain JSON values.

    Attributes:
        formula: The user's, if any.
        season: The number of yearly harmonics.
        levels: The categories of the formula's factors.
        terms: The mean and scale of each column that varies in the fitted records.
        groups: The labels in each pooled column.
    """

    formula: str | None
    season: int
    levels: Mapping[str, Sequence[str]]
    terms: Mapping[str, Sequence[float]]
    groups: Mapping[str, Sequence[str]]

    @classmethod
    def learnt(cls, rows: pd.DataFrame, formula: str | None, season: int, pool: Sequence[str]) -> Covariates:
        if season and "date" not in rows:
            raise InputError("A season needs dates, and these records have none. Add a date column.")
        rows = _with_year(rows)
        levels = levels_in(formula, rows) if formula else {}
        columns = cls(formula, season, levels, {}, {})._columns(rows)
        terms = {
            str(name): [
                float(values.mean()),
                1.0 if values.dropna().isin([0, 1]).all() else float(values.std()),
            ]
            for name, values in columns.items()
            if values.max() > values.min()
        }
        if (formula or season) and not terms:
            raise InputError(f"Nothing in {formula or 'the season'!r} varies in these records. Leave it out.")
        return cls(formula, season, levels, terms, {name: _groups_in(rows, name) for name in pool})

    @property
    def group_names(self) -> list[str]:
        return [f"{name}={label}" for name, groups in self.groups.items() for label in groups]

    @property
    def scales(self) -> Floats:
        return np.array([scale for _, scale in self.terms.values()])

    def centred(self, rows: pd.DataFrame) -> Floats:
        """`[row, term]`: the distance from the fitted records' mean, which stands in for a blank."""
        return np.nan_to_num(self.values(rows) - np.array([mean for mean, _ in self.terms.values()]))

    def values(self, rows: pd.DataFrame) -> Floats:
        return self._columns(_with_year(rows)).reindex(columns=list(self.terms)).to_numpy(float)

    def group_of(self, rows: pd.DataFrame) -> Ints:
        """`[row, pooled column]`: a place in `group_names`, or -1 for a blank or a newcomer."""
        rows, places, first = _with_year(rows), np.full((len(rows), len(self.groups)), -1), 0
        for column, (name, groups) in enumerate(self.groups.items()):
            if name in rows:
                codes = labels(rows[name]).cat.set_categories(groups).cat.codes.to_numpy(int)
                places[:, column] = np.where(codes < 0, -1, first + codes)
            first += len(groups)
        return places

    def stated(self, values: Mapping[str, Any], count: int) -> pd.DataFrame:
        """`count` rows that hold the covariates which a user states, checked for having an effect."""
        by_name = {
            header_key(k): value[:count] if isinstance(value, list) else value for k, value in values.items()
        }
        rows = pd.DataFrame(by_name, range(count))
        for name in rows:
            known = self.groups.get(str(name)) or self.levels.get(str(name))
            if known and (unknown := set(labels(rows[name])) - set(known)):
                raise InputError(
                    f"The records have no {name} {min(unknown)!r}. Leave it out to plan for an average one."
                )
            if not (known or f"_{name}_" in f"_{header_key(self.formula or '')}_"):
                raise InputError(
                    f"The model cannot use the covariate {name} = {values.get(str(name))!r}. State a column of its "
                    "formula, or a pooled column."
                )
        return rows

    def _columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        columns = pd.DataFrame(index=rows.index)
        if self.formula:
            columns = formula_columns(self.formula, self.levels, rows)
        for harmonic in range(1, self.season + 1 if "date" in rows else 0):
            angle = 2 * np.pi * harmonic * rows["date"].dt.day_of_year / _DAYS_IN_YEAR
            columns[f"season sin {harmonic}"], columns[f"season cos {harmonic}"] = (
                np.sin(angle),
                np.cos(angle),
            )
        return columns


def _with_year(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(year=rows["date"].dt.year) if "date" in rows and "year" not in rows else rows


def _groups_in(rows: pd.DataFrame, name: str) -> list[str]:
    if name not in rows or name == "catch":
        raise InputError(f"There is no column {name!r} to pool over. The records have {', '.join(rows)}.")
    groups = labels_in(rows[name])
    if len(groups) < 2:
        raise InputError(f"Pooling over {name!r} needs at least two of them. Leave it out of pool.")
    return groups
