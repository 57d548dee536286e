"""A table as it was found, before any column has a meaning."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import cell_text, header_key, tidy

_LISTED_ROWS = 100


@dataclass
class Sheet:
    """Cells under their header, and an account of how they were read.

    Attributes:
        name: What messages call the source.
        frame: Numbers or Categorical text under the headers' keys. The index numbers rows as a spreadsheet does.
        headers: Each key's header as it was written.
        form: Such as "comma-separated text".
        decimal: The decimal mark, once it is known.
        usual_decimal: The mark to assume where no number shows it.
        left_out: For each reason, the numbers of the rows that it removed.
        notes: What was assumed or merged.
        landmark: The key of a column, such as the year, that messages quote beside a row's number.
    """

    name: str
    frame: pd.DataFrame
    headers: dict[str, str]
    form: str
    decimal: str | None = None
    usual_decimal: str | None = "."
    left_out: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    landmark: str | None = None

    @classmethod
    def under(cls, header: Sequence[Any], body: pd.DataFrame, name: str, form: str) -> Sheet:
        """The sheet whose columns `header` names, with its cells still as they were parsed."""
        headers: dict[str, str] = {}
        for place, written in enumerate(header, 1):
            key = header_key(written) or f"column_{place}"
            headers[f"{key}__{place}" if key in headers else key] = tidy(cell_text(written))
        return cls(name, body.set_axis(list(headers), axis=1), headers, form)

    def leave_out(self, rows: Bools, reason: str) -> None:
        if rows.any():
            self.left_out.setdefault(reason, []).extend(self.frame.index[rows].tolist())
            self.frame = self.frame[~rows]

    def note_title(self, rows: Iterable[Sequence[Any]]) -> None:
        """Account for the rows above the header."""
        for number, row in enumerate(rows, 1):
            reason = "above the header" if any(cell_text(cell).strip() for cell in row) else "empty"
            self.left_out.setdefault(reason, []).append(number)

    def account(self, roles: Mapping[str, str]) -> dict[str, Any]:
        """How the table was read, ready for JSON. `roles` gives the key of each role's column."""
        return {
            "format": self.form,
            "columns": {role: self.headers[key] for role, key in roles.items()},
            "left_out": [
                {"reason": reason, "count": len(rows), "rows": rows[:_LISTED_ROWS]}
                for reason, rows in self.left_out.items()
            ],
            "notes": self.notes,
        }

    def refuse(self, key: str, rows: Bools, fault: str) -> None:
        """If any of `rows` is set, raise an error that names the first, its cell in column `key`, and the fault."""
        if rows.any():
            first, others = int(np.argmax(rows)), int(rows.sum()) - 1
            cell = self.frame[key].iloc[first]
            shown = "blank" if pd.isna(cell) else repr(cell_text(cell)[:60])
            where = f"row {self.frame.index[first]}"
            if self.landmark not in (None, key):
                where += f" ({cell_text(self.frame[self.landmark].iloc[first])})"
            if others:
                where += f" and {others:,} more"
            raise InputError(f"{self.name}, {where}: {self.headers[key]} is {shown}. {fault}")


def bare_key(header: object) -> str:
    """A header's key without the unit that may follow it in brackets."""
    return header_key(re.sub(r"[(\[][^()\[\]]*[)\]]$", "", tidy(cell_text(header))))


def known_names(row: Sequence[Any], expected: Collection[str]) -> set[str]:
    return {key(cell) for cell in row for key in (header_key, bare_key)}.intersection(expected)


def header_row(rows: Sequence[Sequence[Any]], expected: Collection[str]) -> int:
    """The first row with the most `expected` names, and of those the fullest."""

    first_words = re.compile("|".join(re.escape(name.split("_")[0]) for name in expected) or "$^")

    def likeness(row: Sequence[Any]) -> tuple[int, int]:
        filled = [cell for cell in row if not isinstance(cell, str) or cell.strip()]
        texts = [cell for cell in filled if isinstance(cell, str)]
        may_name = first_words.search(tidy(" ".join(texts)).casefold())
        return len(known_names(texts, expected)) if may_name else 0, len(filled)

    return max(range(len(rows)), key=lambda at: likeness(rows[at]))
