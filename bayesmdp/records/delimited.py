"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice, zip_longest

import numpy as np
import pandas as pd
from clevercsv import Detector

from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import MISSING, as_text_cells, spread
from bayesmdp.records.limits import HEAD_LINES, check_size
from bayesmdp.records.numbers import is_number, shown_mark
from bayesmdp.records.sheet import Sheet, header_row, known_names

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_HEAD_CHARACTERS = 200_000
_TOO_MANY = "has more cells than the header. Put quotes around text or numbers that hold the separator."


def read_delimited(
    text: str, name: str, expected: Collection[str], labels: Collection[str], decimal: str | None
) -> Sheet:
    lines = list(islice(io.StringIO(text[:_HEAD_CHARACTERS]), HEAD_LINES))
    # Titles and notes would mislead the sniffer, so it starts at the line that names the most columns.
    top = header_row([re.split(r"[,;\t| ]", line)[:HEAD_LINES] for line in lines] or [[]], expected)
    dialect = Detector().detect("".join(lines[top:])[:20_000] or "\n", delimiters=list(_SEPARATORS))
    separator = dialect.delimiter if dialect and dialect.delimiter else ","

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows, ends = zip(([], 0), *((row, reader.line_num) for row in reader), strict=True)
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num} cannot be read as CSV: {error}.") from None
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(
            f"{name} has no table in its first {HEAD_LINES} lines. Start it with a header, such as site,catch."
        )
    width = max(map(len, rows))
    check_size(name, text.count("\n") - 1, width)
    # With the placeholder in front, a row's place in `rows` is its number.
    at = header_row(rows, expected)
    header, width = rows[at], max(map(len, rows[at:]))
    samples = [pd.Index(cells, dtype=str).str.strip() for cells in zip_longest(*rows[at + 1 :], fillvalue="")]
    samples = [cells[~cells.isin(MISSING)] for cells in samples]
    is_label = [bool(known_names([cell], labels)) for cell in header] + [False] * width
    shown = shown_mark(cells for cells, label in zip(samples, is_label, strict=False) if not label)
    usual = shown or ("." if separator == "," else None)

    types = _text_types(samples, is_label, decimal or usual)
    body = _parse(
        text[sum(map(len, lines[: ends[at]])) :], name, separator, width, at, types, decimal or usual
    )
    sheet = Sheet.under(header, body.iloc[:, : len(header)], name, f"{_SEPARATORS[separator]}-separated text")
    sheet.decimal, sheet.usual_decimal = decimal, usual
    sheet.note_title(rows[1:at])
    _check_rows(sheet, body, len(header), separator)
    return sheet


def _text_types(samples: Sequence[pd.Index], is_label: Sequence[bool], mark: str | None) -> dict[int, str]:
    """The columns to keep as text. pandas reads the others far faster, where their numbers are plain."""
    return {
        place: "category" if cells.nunique() <= len(cells) / 2 else "str"
        for place, cells in enumerate(samples)
        if is_label[place] or mark is None or not is_number(cells, mark).all()
    }


def _parse(
    text: str, name: str, separator: str, width: int, at: int, types: dict[int, str], mark: str | None
) -> pd.DataFrame:
    # A first row of full width makes pandas refuse longer rows, where it would otherwise shift their cells.
    blank_row = separator.join(['""'] * width) + "\n"
    try:
        body = pd.read_csv(
            io.BytesIO((blank_row * 2 + text).encode()),
            sep=separator,
            header=0,
            names=range(width),
            dtype=types,
            decimal=mark or ".",
            na_values=MISSING,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(f"{name}, row {int(found[1]) + at - 2} {_TOO_MANY}") from None
        start = re.search(r"starting at row (\d+)", str(error))
        where = f", row {int(start[1]) + at - 1}" if start else ""
        raise InputError(f"{name}{where}: a quotation mark is never closed. Close it or remove it.") from None
    return body.iloc[1:].set_axis(pd.RangeIndex(at + 1, at + len(body)))


def _check_rows(sheet: Sheet, body: pd.DataFrame, width: int, separator: str) -> None:
    """Refuse rows whose cells may have slipped, or that a stray quotation mark swallowed."""
    for place, column in body.items():
        if place >= width:
            filled = column.notna() & (column.astype(str).str.strip() != "")
            _refuse_row(sheet, filled.to_numpy(), _TOO_MANY)
        elif column.dtype.kind == "O" and _spellings(column).str.contains("\n", regex=False).any():
            column = as_text_cells(column)
            whole_row = f"\n(?:[^\n{separator}]*[{separator}]){{{width - 1}}}|^[{separator}\n]"
            swallowed = spread(column, column.cat.categories.str.contains(whole_row), False)
            _refuse_row(
                sheet, swallowed, "has a quotation mark that runs on into later rows. Close or remove it."
            )
    if separator == " ":
        short = body[width - 1].isna() & body.iloc[:, 1:].notna().any(axis=1)
        _refuse_row(
            sheet, short.to_numpy(), "ends in a blank, so its cells may have slipped. Save the file as CSV."
        )


def _spellings(column: pd.Series) -> pd.Index:
    return pd.Index(column.cat.categories if column.dtype == "category" else column, dtype=str)


def _refuse_row(sheet: Sheet, rows: np.ndarray, fault: str) -> None:
    if rows.any():
        raise InputError(f"{sheet.name}, row {sheet.frame.index[np.argmax(rows)]} {fault}")
