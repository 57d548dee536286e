"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np
import pandas as pd
from clevercsv import Detector

from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import MISSING, as_text_cells, spread
from bayesmdp.records.limits import HEAD_LINES, check_size
from bayesmdp.records.numbers import shown_mark
from bayesmdp.records.sheet import Sheet, header_row

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_HEAD_CHARACTERS, _SNIFFED_CHARACTERS = 200_000, 4_000
_TOO_MANY = "has more cells than the header. Put quotes around text or numbers that hold the separator."


def read_delimited(text: str, name: str, expected: Collection[str], decimal: str | None) -> Sheet:
    lines = list(islice(io.StringIO(text[:_HEAD_CHARACTERS]), HEAD_LINES))
    sniffed = "".join(lines)[:_SNIFFED_CHARACTERS].rpartition("\n")[0]
    dialect = Detector().detect(sniffed + "\n", delimiters=list(_SEPARATORS))
    separator = dialect.delimiter if dialect and dialect.delimiter else ","
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows, last_lines = zip(*[(row, reader.line_num) for row in reader] or [([], 0)], strict=True)
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num} cannot be read as CSV: {error}.") from None
    check_size(name, text.count("\n") - 1, max(map(len, rows)))
    at = header_row(rows, expected)
    if not "".join(rows[at]).strip() or (sum(map(len, lines)) < len(text) and len(rows) == at + 1):
        raise InputError(f"{name} does not start with a table. It needs a header, such as site,catch.")

    columns = zip_longest(*rows[at:], fillvalue="")
    samples = [[cell for cell in map(str.strip, cells[1:]) if cell not in MISSING] for cells in columns]
    usual = shown_mark(samples) or ("." if separator == "," else None)
    below = text[sum(map(len, lines[: last_lines[at]])) :]
    body = _parsed(below, name, separator, samples, decimal or usual or ".", header_number=at + 1)
    for slipped, fault in _slipped_rows(body, rows[at], separator, has_quotes='"' in below):
        if slipped.any():
            raise InputError(f"{name}, row {body.index[np.argmax(slipped)]} {fault}")
    form = f"{_SEPARATORS[separator]}-separated text"
    sheet = Sheet.under(rows[at], body.iloc[:, : len(rows[at])], name, form, title=rows[:at])
    sheet.usual_decimal = usual
    return sheet


def _parsed(
    text: str, name: str, separator: str, samples: list[list[str]], mark: str, header_number: int
) -> pd.DataFrame:
    """The cells as they were written, in rows numbered as a spreadsheet numbers them."""
    types = {place: kind for place, cells in enumerate(samples) if (kind := _text_type(cells, mark))}
    # This first row fixes the width, and keeps pandas from making 2.1 of the category 2.10.
    lead = separator.join("x" if place in types else "0" for place in range(len(samples)))
    try:
        cells = pd.read_csv(
            io.BytesIO(f"{lead}\n{text}".encode()),
            sep=separator,
            header=None,
            dtype=types,
            decimal=mark,
            na_values=MISSING,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        if long := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(f"{name}, row {int(long[1]) + header_number - 1} {_TOO_MANY}") from None
        if quote := re.search(r"starting at row (\d+)", str(error)):
            where = f"{name}, row {int(quote[1]) + header_number}"
            raise InputError(f"{where} has a quotation mark that is never closed. Remove it.") from None
        raise InputError(f"{name} cannot be read as CSV: {str(error).strip()}") from None
    for place in cells.select_dtypes("category"):
        if not (cells[place] == "x").any():
            cells[place] = cells[place].cat.remove_categories("x")
    return cells.set_axis(cells.index + header_number)


def _text_type(sample: list[str], mark: str) -> str | None:
    """How pandas should keep a column as text. Measurements are left to it, which halves the time for a long log."""
    if len(set(sample)) <= len(sample) / 2:
        return "category"
    if any(":" in cell for cell in sample):
        return None  # Time stamps can only be text, which pandas finds faster than it follows an order.
    is_measured = all(re.fullmatch(rf"-?(0|[1-9][0-9]*)[{mark}]([0-9]*[1-9]|0)", cell) for cell in sample)
    return None if is_measured and len(sample) > HEAD_LINES / 2 and shown_mark([sample]) == mark else "str"


def _slipped_rows(
    body: pd.DataFrame, header: Sequence[str], separator: str, has_quotes: bool
) -> Iterator[tuple[np.ndarray, str]]:
    """Rows whose cells may stand under the wrong header, or that a stray quotation mark has swallowed."""
    width = len(header)
    for place, column in body.items():
        if place >= width:
            yield (column.notna() & (column.astype(str).str.strip() != "")).to_numpy(), _TOO_MANY
        elif has_quotes and column.dtype.kind == "O" and column.str.contains("\n", regex=False).any():
            texts = (cells := as_text_cells(column)).cat.categories
            # Whole rows bring a row's separators with each line end, and prose seldom does.
            ends, marks = texts.str.count("\n"), texts.str.count(f"[{separator}]")
            runs_on = spread(cells, (ends > 0) & (marks >= ends * (width - 1) * 0.75), False)
            yield runs_on, "has a quotation mark that runs into later rows. Close or remove it."
    if separator == " ":
        last = body[width - 1 - (header[-1] == "" and width > 1)]
        short = last.isna() & body.iloc[:, 1:].notna().any(axis=1)
        yield short.to_numpy(), "ends in a blank, so its cells may have slipped. Save the file as CSV."
