"""The options that say how to read a file of records."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from bayesmdp.cli.options import texts_by_name


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a file of records may leave unsaid.

    Attributes:
        column: Where a column has another name, such as catch=chinook. Repeatable.
        dayfirst: Whether 03/04/2020 is in April, where no date in the file shows it.
        decimal: The decimal mark, where no number shows it.
        sheet: The sheet of a workbook, where several hold records.
    """

    column: list[str] | None = None
    dayfirst: Annotated[bool | None, Parameter(negative="--no-dayfirst")] = None
    decimal: str | None = None
    sheet: str | None = None

    def tables(self) -> dict[str, dict[str, Any]]:
        """The same, as the tables of a study."""
        reading = {
            name: value for name, value in vars(self).items() if name != "column" and value is not None
        }
        return {"columns": texts_by_name("--column", self.column), "reading": reading}


PLAIN_READING = Reading()
