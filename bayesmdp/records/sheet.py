"""A table as it was found, before any column has a meaning."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools
from bayesmdp.core.display import in_words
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
        dayfirst: The order of day and month, if the user gave it.
        presumed: The role of each column that got it by another header than the role's own.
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
    dayfirst: bool | None = None
    presumed: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    landmark: str | None = None

    @classmethod
    def under(
        cls,
        header: Sequence[Any],
        body: pd.DataFrame,
        name: str,
        form: str,
        title: Iterable[Sequence[Any]] = (),
    ) -> Sheet:
        """The sheet whose columns `header` names, with its cells as they were parsed. `title` is the rows above."""
        headers: dict[str, str] = {}
        for place, written in enumerate(header, 1):
            key = header_key(written) or f"column_{place}"
            headers[f"{key}__{place}" if key in headers else key] = tidy(cell_text(written))
        sheet = cls(name, body.set_axis(list(headers), axis=1), headers, form)
        for number, row in enumerate(title, 1):
            reason = "above the header" if any(cell_text(cell).strip() for cell in row) else "empty"
            sheet.left_out.setdefault(reason, []).append(number)
        return sheet

    def find(self, header: str, role: str, is_users: bool = True) -> str | None:
        """The key of the one column with this header, in any letter case and with or without a unit.

        A header that `is_users` own is first looked for letter by letter.
        """
        for spell in [str] * is_users + [header_key, bare_key]:
            wanted = header if spell is str else header_key(header)
            found = [key for key, written in self.headers.items() if wanted and spell(written) == wanted]
            if len(found) > 1:
                headers = in_words([repr(self.headers[key]) for key in found])
                raise InputError(
                    f"{self.name}: the columns {headers} could each be the {role}. Name one in full, as in "
                    f"columns={{{role!r}: {self.headers[found[0]]!r}}}, or rename all but one."
                )
            if found:
                return found[0]
        return None

    def matching(self, pattern: str) -> list[str]:
        """The keys of the columns whose headers, with or without a unit, fit a pattern."""
        return [key for key, header in self.headers.items() if known_names([header], [pattern])]

    def add(self, header: str, column: pd.Series) -> str:
        """Add a column that was worked out from others, and give its key, which no header can have."""
        self.frame[key := f"({header})"] = column
        self.headers[key] = header
        return key

    def leave_out(self, rows: Bools, reason: str) -> None:
        if rows.any():
            self.left_out.setdefault(reason, []).extend(self.frame.index[rows].tolist())
            self.frame = self.frame[~rows]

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

    def cite(self, key: str, rows: Bools) -> str:
        """The first of `rows`, and its cell in column `key`."""
        first, others = int(np.argmax(rows)), int(rows.sum()) - 1
        cell = self.frame[key].iloc[first]
        where = f"row {self.frame.index[first]}"
        if self.landmark not in (None, key):
            where += f" ({cell_text(self.frame[self.landmark].iloc[first])})"
        where += f" and {others:,} more" * (others > 0)
        return f"{where}: {self.headers[key]} is {'blank' if pd.isna(cell) else repr(cell_text(cell)[:60])}"

    def refuse(self, key: str, rows: Bools, fault: str) -> None:
        """If any of `rows` is set, raise an error that cites the first, and names the fault."""
        if rows.any():
            if (role := self.presumed.get(key, "catch")) != "catch":
                fault += (
                    f" If that column is not the {role}, pass columns={{{role!r}: None}} or --column {role}=."
                )
            raise InputError(f"{self.name}, {self.cite(key, rows)}. {fault}")


def bare_key(header: object) -> str:
    """A header's key without the unit that may follow it in brackets."""
    return header_key(re.sub(r"[(\[][^()\[\]]*[)\]]$", "", tidy(cell_text(header))))


def known_names(row: Sequence[Any], expected: Collection[str]) -> set[str]:
    """The `expected` patterns that some cell's key fits."""
    texts = [cell for cell in row if isinstance(cell, str) and any(map(str.isalpha, cell))]
    keys = {key(cell) for cell in texts for key in (header_key, bare_key)}
    return {pattern for pattern in expected if keys and any(map(re.compile(pattern).fullmatch, keys))}


def header_row(rows: Sequence[Sequence[Any]], expected: Collection[str]) -> int:
    """The first row with the most `expected` names, and of those the fullest."""

    def likeness(row: Sequence[Any]) -> tuple[int, int]:
        return len(known_names(row, expected)), sum(bool(cell_text(cell).strip()) for cell in row)

    return max(range(len(rows)), key=lambda at: likeness(rows[at]))
