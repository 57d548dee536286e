"""Excel workbooks."""

import io
import pickle
import re
import subprocess
import sys
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import MOST_BYTES, unpacked_size
from bayesmdp.records.limits import HEAD_LINES, MOST_WORKBOOK_CELLS, MOST_WORKBOOK_MEMORY, check_size
from bayesmdp.records.sheet import Sheet, header_row, known_names

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(content: bytes, name: str, expected: Collection[str], wanted: str | None) -> Sheet:
    """The sheet called `wanted`, or else the one whose header has the most `expected` names."""
    sheets = _load(content, name)
    if not sheets:
        raise InputError(f"{name} is empty.")
    if wanted is not None:
        if wanted not in list(sheets):
            raise InputError(f"{name} has no sheet {wanted!r}. It has {in_words(list(sheets))}.")
        sheets = {wanted: sheets[wanted]}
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
    sheet = Sheet.under(rows[at], body, name, f"Excel, sheet {title}", title=rows[:at])
    if sheets:
        sheet.notes.append(f"Only the sheet {title} was read, and not {in_words(list(sheets))}.")
    return sheet


def _load(content: bytes, name: str) -> dict[str, list[list[Any]]]:
    size = 0
    # Whatever is no sound zip file is left for the reader to judge.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = unpacked_size(archive)
    if size > MOST_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MOST_BYTES // 10**6} MB. Save it as CSV."
        )
    script = Path(__file__).with_name("workbook_process.py")
    command = [sys.executable, "-P", str(script), str(MOST_WORKBOOK_CELLS), str(MOST_WORKBOOK_MEMORY)]
    reader = subprocess.run(command, input=content, capture_output=True, check=False)
    if reader.returncode and re.search(b"(?i)memory|cell limit", reader.stderr):
        raise InputError(
            f"{name} needs more than the limit of {MOST_WORKBOOK_MEMORY // 10**9} GB of memory. "
            "Delete any stray cell far from the table, or save it as CSV."
        )
    if reader.returncode:
        raise InputError(f"{name} is damaged, locked or not a workbook. Save it as .xlsx or CSV.")
    sheets, cells = {}, 0
    for title, (height, width, rows) in pickle.loads(reader.stdout).items():
        check_size(f"{name}, sheet {title},", height, width, MOST_WORKBOOK_CELLS - cells)
        sheets[title], cells = rows, cells + height * width
    return sheets
