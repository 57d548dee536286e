"""The options that say how to read a file of records."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bayesmdp.cli.options import texts_by_name


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a file of records may leave unsaid.

    Attributes:
        column: Where a column has another name, such as catch=chinook, catch=chinook+chum or effort=end-start.
            Repeatable.
        dayfirst: Whether 03/04/2020 is in April, where no date in the file shows it.
        decimal: The decimal mark, where no number shows it.
        sheet: The sheet of a workbook, where several hold records.
        only: Read only the rows with this cell, such as stock=cod. Repeatable.
        repeats: Where each fish has a row: merge the rows that repeat an outing's total, count them, or keep them.
        outliers: Keep or drop the values so far from the rest that they would decide the fit.
        indices: A column that holds a stock's index, or all for all other columns. Repeatable.
        index_file: A table of years and indices, to go with a stock's catches.
        cv_file: A table of years and the indices' CVs, or the standard errors of their logarithms.
    """

    column: list[str] | None = None
    dayfirst: Annotated[bool | None, Parameter(negative="--no-dayfirst")] = None
    decimal: str | None = None
    sheet: str | None = None
    only: list[str] | None = None
    repeats: Literal["merge", "count", "keep"] | None = None
    outliers: Literal["keep", "drop"] | None = None
    indices: list[str] | None = None
    index_file: str | None = None
    cv_file: str | None = None

    def tables(self) -> dict[str, dict[str, Any]]:
        """The same, as the tables of a study."""
        reading = vars(self) | {"column": None, "only": texts_by_name("--only", self.only) or None}
        return {
            "columns": texts_by_name("--column", self.column),
            "reading": {name: value for name, value in reading.items() if value is not None},
        }

    def sources(self, files: Sequence[Path]) -> list[Any]:
        """Each set of records that `files` hold: a file, or the list of one stock's tables."""
        from bayesmdp.records.reading import is_one_stock

        return [list(files)] if is_one_stock(files, self.tables()["columns"]) else list(files)


PLAIN_READING = Reading()
