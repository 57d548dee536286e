"""Checked records of where and when someone fished, and what they caught."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Block, Displayed, counted, in_words, show
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_text_cells, header_key, is_text
from bayesmdp.records.labels import in_natural_order
from bayesmdp.records.roles import GROUPS, OTHER_HEADERS, ROLES
from bayesmdp.records.sequence import in_sequence
from bayesmdp.records.sheet import bare_key
from bayesmdp.records.writing import write_csv

if TYPE_CHECKING:
    import xarray as xr

_KEEP_OR_DROP = (
    "Correct it, or read the records with outliers='drop' or 'keep' (--outliers drop, --outliers keep)."
)


@dataclass(frozen=True, repr=False, eq=False)
class Records(Displayed):
    """What `read_records` returns.

    Attributes:
        table: A row for each record, sorted by `trip` and `step`. It always has those, `site` and `catch`; then
            `effort`, `date` and `year` where the source has them; then the others. Steps count from 0 in each
            trip and keep their gaps. Names are Categorical, and a blank is NaN. An index may have its CV in
            `NAME_cv`, and its time of year, from 0 to 1, in `NAME_time`.
        source: The file's name, never with its folder.
        reading: How it was read: `format`, the `columns` that play each role, the rows `left_out`, and `notes`.
        named_indices: The indices that have other names than index, index_2 and so on.
        outliers: For each row of `table` that stops a fit until it is kept or dropped, the reason.
    """

    table: pd.DataFrame
    source: str = "The table"
    reading: Mapping[str, Any] = field(default_factory=dict)
    named_indices: Sequence[str] = ()
    outliers: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Fits and reports are handed on. Those of format 1 hold a whole path, from any system.
        object.__setattr__(self, "source", PureWindowsPath(self.source).name)

    @classmethod
    def from_table(cls, table: pd.DataFrame | Mapping[str, Any]) -> Records:
        """Records of columns that need no checks, such as simulated ones. Categorical sites keep their order.

        Args:
            table: Columns under the roles' own names, with at least `catch`.

        Returns:
            The records, in sequence.
        """
        return cls(in_sequence(pd.DataFrame(table).reset_index(drop=True)).reset_index(drop=True))

    @property
    def rows(self) -> int:
        """The number of records, with those that a fit leaves out."""
        return len(self.table)

    @cached_property
    def trips(self) -> int:
        """The number of independent sequences."""
        return int(self.table["trip"].nunique())

    @property
    def sites(self) -> list[str]:
        """Their names, in the order that models use."""
        return self.table["site"].cat.categories.tolist()

    @property
    def total_catch(self) -> int | float:
        """Over all rows, with those that a fit leaves out."""
        total = float(f"{self.table['catch'].sum():.15g}")
        return int(total) if total.is_integer() else total

    @property
    def covariates(self) -> list[str]:
        """The further columns, which a formula may use."""
        return [name for name in self.table if name not in ROLES]

    @property
    def subjects(self) -> list[str]:
        """Their names in natural order, or none."""
        return self.labels("subject").cat.categories.tolist() if "subject" in self.table else []

    @property
    def conditions(self) -> list[str]:
        """Their names in natural order, or none."""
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
        """The rows that a fit uses: those with a catch, a site and, where effort is recorded, some effort."""
        unused = np.logical_or.reduce(list(self._unused().values()))
        return self.table[~unused] if unused.any() else self.table

    @property
    def named_columns(self) -> dict[str, str]:
        """The `columns=` with which to read another file that has the same headers."""
        return {
            role: header
            for role, header in self.reading.get("columns", {}).items()
            if not re.fullmatch(f"{role}|{OTHER_HEADERS.get(role, role)}", bare_key(header))
        }

    def check_outliers(self) -> None:
        """Raise `InputError` if a value would decide a fit, and has been neither kept nor dropped."""
        if self.outliers:
            raise InputError(
                f"{self.source}, {' Also '.join(dict.fromkeys(self.outliers.values()))} That would decide the fit. "
                + _KEEP_OR_DROP
            )

    def subset(self, mask: ArrayLike) -> Records:
        """Some of the rows. Steps keep their numbers, and sites their order.

        Args:
            mask: A true or false for each row of `table`.

        Returns:
            New records.
        """
        if (kept := np.asarray(mask, bool)).shape != (self.rows,):
            raise InputError(f"The mask needs a true or false for each of the {self.rows:,} rows.")
        outliers = {int(kept[:row].sum()): why for row, why in self.outliers.items() if kept[row]}
        return replace(self, table=self.table[kept].reset_index(drop=True), reading={}, outliers=outliers)

    def of_trips(self, trips: slice | Iterable[Any]) -> Records:
        """Some of the trips.

        Args:
            trips: Their names, or a slice of them in their order, as in `slice(10)` for the first ten.

        Returns:
            New records.
        """
        known = self.table["trip"].unique().tolist()
        names = known[trips] if isinstance(trips, slice) else list(map(str, trips))
        if unknown := sorted(set(names) - set(known)):
            raise InputError(f"{self.source} has no trip {unknown[0]!r}. It has {in_words(known)}.")
        return self.subset(self.table["trip"].isin(names))

    def with_columns(self, **columns: ArrayLike) -> Records:
        """A copy with whole columns added or replaced.

        Args:
            columns: By name, a value for each row of `table`.

        Returns:
            New records. The new values are not checked.
        """
        outliers = {} if {*columns} & {*ROLES, *self.indices} else self.outliers
        return replace(self, table=self.table.assign(**columns), outliers=outliers)

    def with_catches(self, catches: ArrayLike) -> Records:
        """A copy with new catches in the `usable` rows."""
        catch = self.table["catch"].to_numpy(copy=True)
        catch[self.usable.index] = catches
        return self.with_columns(catch=catch)

    def save(self, path: PathLike) -> None:
        """Write the table as a CSV file that reads back the same.

        Args:
            path: Where. Text that a spreadsheet would run as a formula gets an apostrophe.
        """
        write_csv(self.table, path)

    def summary(self) -> dict[str, Any]:
        """The totals and the account of the reading, ready for JSON.

        Returns:
            What `bayesmdp inspect --json` prints, with the first 100 rows that were skipped for each reason.
        """
        last_steps = self.table.groupby("trip", observed=True)["step"].max()
        return {
            "rows": self.rows,
            "trips": self.trips,
            "sites": self.sites,
            "total_catch": self.total_catch,
            "steps": int((last_steps + 1).sum()),
            "rows_fitted": len(self.usable),
            "not_fitted": self._unused_counts(),
            "subjects": self.subjects,
            "conditions": self.conditions,
            "indices": self.indices,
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
        if self.is_yearly:
            years = self.table["year"][self.table["catch"].isna()].astype(str).tolist()
            return [f"No catch is recorded for {in_words(years)}."] if years else []
        return [
            f"Left out of the fit: {counted(n, 'row')} with {why}."
            for why, n in self._unused_counts().items()
        ]

    def _unused_counts(self) -> dict[str, int]:
        return {reason: int(rows.sum()) for reason, rows in self._unused().items() if rows.any()}

    def to_dataset(self) -> "xr.Dataset":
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
    def from_dataset(cls, dataset: "xr.Dataset") -> Records:
        about, table = json.loads(dataset.attrs["about"]), {}
        for place, column in enumerate(about["columns"]):
            values, names = dataset[f"column_{place}"].to_numpy(), column["names"]
            table[column["name"]] = (
                values.astype(column["type"])
                if names is None
                else pd.Categorical.from_codes(values, pd.Index(names, dtype=str))
            )
        return cls(pd.DataFrame(table), about["source"], about["reading"], tuple(about.get("indices", ())))

    def _unused(self) -> dict[str, np.ndarray]:
        unused = {"a blank catch": self.table["catch"].isna(), "a blank site": self.table["site"].isna()}
        if "effort" in self.table:
            unused |= {"a blank effort": self.table["effort"].isna(), "no effort": self.table["effort"] == 0}
        earlier = np.logical_or.accumulate([np.zeros(self.rows, bool), *unused.values()])
        return {why: rows.to_numpy() & ~earlier[at] for at, (why, rows) in enumerate(unused.items())}

    def _blocks(self) -> Sequence[Block]:
        summary, table = self.summary(), self.table
        roles = {
            role: h for role, h in summary["columns"].items() if role in ROLES + GROUPS or role == "index"
        }
        used = {*GROUPS, *self.indices, *summary["columns"], *map(header_key, summary["columns"].values())}
        used |= {f"{name}_{kind}" for name in ["catch", *self.indices] for kind in ("cv", "time")}
        facts = {
            "read as": summary["format"],
            "columns": ", ".join(r if r == h.lower() else f"{r} = {h}" for r, h in roles.items()),
            "conditions": self.conditions and in_words(self.conditions),
            "other columns": ", ".join(name for name in self.covariates if name not in used),
            "steps": not self.is_yearly and f"{summary['steps']:,}",
        }
        if self.rows and (clock := next((name for name in ("date", "year") if name in table), None)):
            facts[f"{clock}s"] = " to ".join(table[clock].agg(["min", "max"]).astype(str))
        if self.is_yearly:
            indices = {0: "no index", 1: "1 index"}.get(len(self.indices), f"{len(self.indices)} indices")
            what = (
                f"a stock, with one row for each of {counted(self.rows, 'year')}, {indices} of abundance, and"
            )
            tables = [self._by_index()] if self.indices else []
        else:
            what = f"{counted(self.rows, 'row')} in {counted(self.trips, 'trip')}"
            what += f" at {counted(len(self.sites), 'site')},"
            what += f" from {counted(len(self.subjects), 'subject')}," * bool(self.subjects) + " with"
            tables = [self._by_site()] if len(self.sites) > 1 else []
        total = show(self.total_catch) if isinstance(self.total_catch, float) else f"{self.total_catch:,}"
        headline = f"{self.source}: {what} a total catch of {total}."
        stop = [f"No fit will run with a value so far from the rest. {_KEEP_OR_DROP}"] * bool(self.outliers)
        facts = {name: fact for name, fact in facts.items() if fact}
        return [headline, facts, *tables, *self.warnings, *stop]

    def _by_index(self) -> pd.DataFrame:
        found = {}
        for name in self.indices:
            rows = self.table[self.table[name].notna()]
            found[name] = {"years": len(rows), "from": rows["year"].min(), "to": rows["year"].max()}
            for title, column in ("mean CV", f"{name}_cv"), ("time of year", f"{name}_time"):
                found[name] |= {title: rows[column].mean()} if column in rows else {}
        return pd.DataFrame(list(found.values()), list(found))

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
