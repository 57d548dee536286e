"""The rows below a header, parsed by pandas. A long text is parsed in parts, side by side."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pandas as pd
from pandas.api.types import union_categoricals

from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.records.cells import MISSING, is_text

TOO_MANY = "has more cells than the header. Put quotes around text or numbers that hold the separator."

_LEAST_PART_BYTES, _READ_BYTES = 2**21, 2**18


@dataclass(frozen=True)
class Body:
    """UTF-8 `content`, whose rows of up to `width` cells run from `start` on. The second begins at `second_row`."""

    content: bytes
    start: int
    second_row: int
    width: int
    separator: str
    rows_above: int

    def parsed(self, name: str, types: dict[int, str], mark: str | None) -> pd.DataFrame:
        """The cells, under their places. The index numbers rows as a spreadsheet does."""
        options = {
            "dtype": types,
            "decimal": mark or ".",
            # This slows pandas down, and other spaces are tidied later.
            "skipinitialspace": self.separator == " " or b'"' in self.content,
        }
        try:
            try:
                cells = self._in_parts(options)
            except pd.errors.ParserError:
                # A cut may fall inside quotes. Only the whole text can say what is wrong with it, and in which row.
                cells = self._cells(self.second_row, len(self.content), options)
        except pd.errors.ParserError as error:
            raise self._refusal(name, str(error)) from None
        return cells.set_axis(pd.RangeIndex(self.rows_above + 1, self.rows_above + 1 + len(cells)))

    def _in_parts(self, options: dict[str, Any]) -> pd.DataFrame:
        def part(first: int, end: int) -> pd.DataFrame:
            return self._cells(self._line_start(first), self._line_start(end), options)

        first, *others = in_threads(part, len(self.content) - self.second_row, grain=_LEAST_PART_BYTES)
        if not others:
            return first
        columns = {at: _joined([first[at], *(cells[at].iloc[1:] for cells in others)]) for at in first}
        return pd.DataFrame(columns, copy=False)

    def _line_start(self, offset: int) -> int:
        """Of the first line that begins at least `offset` bytes after the second row does."""
        return self.content.find(b"\n", self.second_row + offset - 1) + 1 or len(self.content)

    def _cells(self, begin: int, end: int, options: dict[str, Any]) -> pd.DataFrame:
        """`_parse`, with categories as they were written: pandas makes 2.1 of 2.10 if they all look like numbers."""
        cells = self._parse(begin, end, options)
        if converted := {
            place: "str"
            for place, column in cells.items()
            if is_text(column) and column.cat.categories.inferred_type not in ("string", "empty")
        }:
            cells = self._parse(begin, end, options | {"dtype": options["dtype"] | converted})
            return cells.astype(dict.fromkeys(converted, "category"))
        return cells

    def _parse(self, begin: int, end: int, options: dict[str, Any]) -> pd.DataFrame:
        """The first row, and then those between two offsets.

        pandas shifts the cells if its first row is wider than the header, and refuses any later such row.
        """
        header = self.separator.join(map(str, range(self.width))) + "\n"
        pieces = (self.content[at : min(at + _READ_BYTES, end)] for at in range(begin, end, _READ_BYTES))
        return pd.read_csv(
            _Stream(chain([header.encode() + self.content[self.start : self.second_row]], pieces)),
            sep=self.separator,
            header=0,
            names=range(self.width),
            na_values=MISSING,
            keep_default_na=False,
            skip_blank_lines=False,
            **options,
        )

    def _refusal(self, name: str, complaint: str) -> InputError:
        if long := re.search(r"fields in line (\d+)", complaint):
            return InputError(f"{name}, row {int(long[1]) + self.rows_above - 1} {TOO_MANY}")
        if quote := re.search(r"starting at row (\d+)", complaint):
            where = f"{name}, row {int(quote[1]) + self.rows_above}"
            return InputError(f"{where} has a quotation mark that is never closed. Close or remove it.")
        return InputError(f"{name} cannot be read as CSV: {complaint.strip()}")


class _Stream:
    """What pandas takes for a file, without a copy of the whole."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces

    def __iter__(self) -> Iterator[bytes]:
        return self._pieces

    def read(self, size: int = -1) -> bytes:
        return next(self._pieces, b"")


def _joined(parts: list[pd.Series]) -> Any:
    if is_text(parts[0]):
        # The categories of a part that is all blank have no type of their own.
        typed = [part.cat.rename_categories(part.cat.categories.astype(str)) for part in parts]
        return union_categoricals(typed, sort_categories=True)
    return pd.concat(parts, ignore_index=True)
