"""Checked records of where and when someone fished, and what they caught."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Block, Displayed, counted, in_words
from bayesmdp.records.cells import as_text_cells, is_text
from bayesmdp.records.columns import INDEX, ROLES
from bayesmdp.records.labels import in_natural_order
from bayesmdp.records.sequence import in_sequence
from bayesmdp.records.writing import write_csv

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False, eq=False)
class Records(Displayed):
    """What `read_records` returns.

    Attributes:
        table: A row for each record, sorted by `trip` and `step`. It always has those, `site` and `catch`; then
            `effort`, `date` and `year` where the source has them; then the covariates. Steps count from 0 in each
            trip and keep their gaps. Names are Categorical, and a blank is NaN.
        source: What messages call the file.
        reading: How it was read: `format`, the `columns` that play each role, the rows `left_out`, and `notes`.
    """

    table: pd.DataFrame
    source: str = "The table"
    reading: Mapping[str, Any] = field(default_factory=dict)
    named_indices: Sequence[str] = ()

    @classmethod
    def from_table(cls, table: pd.DataFrame | Mapping[str, Any]) -> Records:
        """Records of columns that need no checks, such as simulated ones. Categorical sites keep their order."""
        frame = pd.DataFrame(table).reset_index(drop=True)
        return cls(in_sequence(dict(frame.items()), frame.index).reset_index(drop=True))

    @property
    def rows(self) -> int:
        return len(self.table)

    @cached_property
    def trips(self) -> int:
        return int(self.table["trip"].nunique())

    @property
    def sites(self) -> list[str]:
        return self.table["site"].cat.categories.tolist()

    @property
    def total_catch(self) -> int | float:
        total = float(f"{self.table['catch'].sum():.15g}")
        return int(total) if total.is_integer() else total

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.table if name not in ROLES]

    @property
    def subjects(self) -> list[str]:
        return self.labels("subject").cat.categories.tolist() if "subject" in self.table else []

    @property
    def conditions(self) -> list[str]:
        return self.labels("condition").cat.categories.tolist() if "condition" in self.table else []

    def labels(self, column: str) -> pd.Series:
        """A column as Categorical names in natural order. If the records lack it, every row is called "all"."""
        cells = self.table.get(column, pd.Series("all", self.table.index))
        return in_natural_order(as_text_cells(cells))

    @property
    def is_yearly(self) -> bool:
        """Whether there is one row a year, as for a stock."""
        return "year" in self.table and "date" not in self.table and self.table["year"].is_unique

    @property
    def indices(self) -> list[str]:
        """The columns that hold a stock's abundance indices, less those that are wholly blank."""
        names = [n for n in self.table if n in self.named_indices or re.fullmatch(r"index_?\d*", n)]
        return [name for name in names if "year" in self.table and self.table[name].notna().any()]

    @cached_property
    def usable(self) -> pd.DataFrame:
        """The rows that a fit uses: those with a catch and, where effort is recorded, some effort."""
        unused = np.logical_or.reduce(list(self._unused().values()))
        return self.table[~unused] if unused.any() else self.table

    def subset(self, mask: ArrayLike) -> Records:
        """The rows where `mask` is true. Steps keep their numbers, and sites their order."""
        return replace(self, table=self.table[np.asarray(mask, bool)].reset_index(drop=True), reading={})

    def with_columns(self, **columns: ArrayLike) -> Records:
        """A copy with whole columns added or replaced."""
        return replace(self, table=self.table.assign(**columns))

    def with_catches(self, catches: ArrayLike) -> Records:
        """A copy with new catches in the `usable` rows."""
        catch = self.table["catch"].to_numpy(copy=True)
        catch[self.usable.index] = catches
        return self.with_columns(catch=catch)

    def save(self, path: PathLike) -> None:
        """Write the table as a CSV file that reads back the same."""
        write_csv(self.table, path)

    def summary(self) -> dict[str, Any]:
        """The totals and the account of the reading, ready for JSON."""
        last_steps = self.table.groupby("trip", observed=True)["step"].max()
        return {
            "rows": self.rows,
            "trips": self.trips,
            "sites": self.sites,
            "total_catch": self.total_catch,
            "steps": int((last_steps + 1).sum()),
            "rows_fitted": len(self.usable),
            "not_fitted": self._unused_counts(),
            "covariates": self.covariates,
            "source": self.source,
            "format": None,
            "columns": {},
            "left_out": [],
            "notes": [],
        } | dict(self.reading)

    @property
    def warnings(self) -> list[str]:
        """Sentences on every row that was skipped or is not fitted, and on all that was assumed."""
        skipped = [_left_out(**rows) for rows in self.reading.get("left_out", [])]
        return [*skipped, *self._cautions(), *self.reading.get("notes", [])]

    def _cautions(self) -> list[str]:
        return [
            f"Left out of the fit: {counted(n, 'row')} with {why}."
            for why, n in self._unused_counts().items()
        ]

    def _unused_counts(self) -> dict[str, int]:
        return {reason: int(rows.sum()) for reason, rows in self._unused().items() if rows.any()}

    def to_dataset(self) -> xr.Dataset:
        """Everything, in a form that netCDF holds. Users' names go into JSON, where any character is safe."""
        import xarray as xr

        columns, arrays = [], {}
        for place, (name, column) in enumerate(self.table.items()):
            names = column.cat.categories.tolist() if is_text(column) else None
            columns.append({"name": name, "type": str(column.dtype), "names": names})
            values = column.to_numpy() if names is None else column.array.codes
            arrays[f"column_{place}"] = ("row", values.view(np.int64) if values.dtype.kind == "M" else values)
        about = {"columns": columns, "source": self.source, "reading": dict(self.reading)}
        about["indices"] = list(self.named_indices)
        return xr.Dataset(arrays, attrs={"about": json.dumps(about)})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Records:
        about, table = json.loads(dataset.attrs["about"]), {}
        for place, column in enumerate(about["columns"]):
            values, names = dataset[f"column_{place}"].to_numpy(), column["names"]
            table[column["name"]] = (
                values.astype(column["type"])
                if names is None
                else pd.Categorical.from_codes(values, pd.Index(names, dtype=str))
            )
        # Fits of format 1 hold the file's whole path, from any system.
        source = PureWindowsPath(about["source"]).name
        return cls(pd.DataFrame(table), source, about["reading"], tuple(about.get("indices", ())))

    def _unused(self) -> dict[str, np.ndarray]:
        blank = np.isnan(self.table["catch"].to_numpy())
        if "effort" not in self.table:
            return {"a blank catch": blank}
        effort = self.table["effort"].to_numpy()
        return {
            "a blank catch": blank,
            "a blank effort": np.isnan(effort) & ~blank,
            "no effort": (effort == 0) & ~blank,
        }

    def _blocks(self) -> Sequence[Block]:
        summary, table = self.summary(), self.table
        facts = {
            "read as": summary["format"],
            "columns": ", ".join(
                r if r == h.lower() else f"{r} = {h}" for r, h in summary["columns"].items()
            ),
            "indices": ", ".join(filter(INDEX.fullmatch, self.covariates)),
            "covariates": ", ".join(name for name in self.covariates if not INDEX.fullmatch(name)),
            "steps": f"{summary['steps']:,}",
        }
        if self.rows and (clock := next((name for name in ("date", "year") if name in table), None)):
            facts[f"{clock}s"] = " to ".join(table[clock].agg(["min", "max"]).astype(str))
        headline = (
            f"{self.source}: {counted(self.rows, 'row')} in {counted(self.trips, 'trip')} at "
            f"{counted(len(self.sites), 'site')}, with a total catch of {self.total_catch:,}."
        )
        by_site = [self._by_site()] if len(self.sites) > 1 else []
        return [headline, {name: fact for name, fact in facts.items() if fact}, *by_site, *self.warnings]

    def _by_site(self) -> pd.DataFrame:
        """Totals of the rows that a fit uses."""
        groups = self.usable.groupby("site", observed=False)
        totals = groups[[name for name in ("catch", "effort") if name in self.table]].sum()
        totals.insert(0, "rows fitted", groups.size())
        totals["catch rate"] = totals["catch"] / totals.get("effort", totals["rows fitted"])
        return totals.rename_axis(None)


def _left_out(reason: str, count: int, rows: list[int]) -> str:
    numbers = [*map(str, rows[:5]), *([f"{count - 5:,} more"] if count > 5 else [])]
    return f"Skipped {'row' if count == 1 else 'rows'} {in_words(numbers)}: {reason}."
