"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import MOST_BYTES, unpacked, unpacked_size
from bayesmdp.records.limits import HEAD_LINES, MOST_WORKBOOK_CELLS, check_size
from bayesmdp.records.sheet import Sheet, header_row, known_names

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# The address of a row or cell. Those that close at once are only formatted, and take no room.
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)[^<>]*+(?<!/)>""")

type Rows = list[list[Any]]


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(content: bytes, name: str, expected: Collection[str], wanted: str | None) -> Sheet:
    """The sheet called `wanted`, or else the one whose header has the most `expected` names."""
    try:
        if content.startswith(_ZIP):
            _check_unpacked_size(content, name)
        sheets = _load(content, name, wanted)
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in the reader's Rust code is no `Exception`.
        raise InputError(
            f"{name} is damaged, locked or not an Excel workbook. Save it as .xlsx or CSV."
        ) from error
    if not sheets:
        raise InputError(f"{name} is empty.")
    tops = {title: header_row(rows[:HEAD_LINES], expected) for title, rows in sheets.items()}
    known = {title: len(known_names(sheets[title][at], expected)) for title, at in tops.items()}
    title = max(known, key=known.__getitem__)
    if rivals := [
        other for other in sheets if other != title and known[other] >= min(max(known[title], 1), 2)
    ]:
        raise InputError(
            f"{name} has records on the sheets {in_words([title, *rivals])}. "
            f"Put them on one sheet, or choose one with sheet={title!r}."
        )
    rows, at = sheets.pop(title), tops[title]
    body = pd.DataFrame(
        rows[at + 1 :], pd.RangeIndex(at + 2, len(rows) + 1), range(len(rows[at])), dtype=object
    )
    sheet = Sheet.under(rows[at], body, name, f"Excel, sheet {title}")
    sheet.usual_decimal = "."
    sheet.note_title(rows[:at])
    if sheets:
        sheet.notes.append(f"Only the sheet {title} was read, and not {in_words(list(sheets))}.")
    return sheet


def _load(content: bytes, name: str, wanted: str | None) -> dict[str, Rows]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if wanted is not None and wanted not in book.sheet_names:
        raise InputError(f"{name} has no sheet {wanted!r}. It has {in_words(book.sheet_names)}.")
    sheets, cells = {}, 0
    for title in book.sheet_names if wanted is None else [wanted]:
        if (page := book.get_sheet_by_name(title, load_merged_cells=True)).end is not None:
            height, width = page.end[0] + 1, page.end[1] + 1
            check_size(name, height, width, MOST_WORKBOOK_CELLS - cells)
            cells += height * width
            sheets[title] = rows = page.to_python(skip_empty_area=False)
            # A label that is merged down several rows belongs to each of them. A merged number may be their sum.
            for (top, left), (bottom, _) in page.merged_cell_ranges or []:
                if top < height and left < width and not isinstance(rows[top][left], int | float):
                    for row in rows[top + 1 : bottom + 1]:
                        row[left] = rows[top][left]
    return sheets


def _check_unpacked_size(content: bytes, name: str) -> None:
    """A tiny file can unpack to gigabytes, or name one far cell, for which the reader would allocate all before it."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.getinfo("xl/workbook.xml")
        if unpacked_size(archive) > MOST_BYTES:
            raise InputError(
                f"{name} unpacks to more than the limit of {MOST_BYTES // 10**6} MB. Save it as CSV."
            )
        for part in archive.namelist():
            if b"sheetData" in (xml := unpacked(archive, part)):
                _check_extent(xml, name)


def _check_extent(xml: bytes, name: str) -> None:
    height, letters = 0, set()
    for cell in _ADDRESS.finditer(xml):
        height = max(height, int(cell[2][:12]))
        letters.add(cell[1][:8].upper())
    columns = (
        sum((letter - 64) * 26**power for power, letter in enumerate(column[::-1])) for column in letters
    )
    check_size(name, height, max(columns, default=1), MOST_WORKBOOK_CELLS)
