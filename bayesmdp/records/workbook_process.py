"""The script that opens a workbook, given on standard input, and sends back its sheets.

It runs apart, under a cap on memory, because the Rust reader aborts its process when an allocation fails. A tiny
file can ask for gigabytes, by naming one far cell. It imports nothing of ours, so that it starts at once.
"""

import io
import pickle
import sys
from contextlib import suppress
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum


def sheets(content: bytes, most_cells: int) -> dict[str, tuple[int, int, list[list[Any]]]]:
    """The height, width and rows of each sheet that has any. Rows past `most_cells` in all are not sent."""
    book, found = CalamineWorkbook.from_filelike(io.BytesIO(content)), {}
    is_excel = b"opendocument" not in content[:100]
    for title in (sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet):
        if (page := book.get_sheet_by_name(title, load_merged_cells=is_excel)).end is None:
            continue
        height, width = page.end[0] + 1, page.end[1] + 1
        most_cells -= height * width
        cells = page.to_python(skip_empty_area=False, preserve_errors=True) if most_cells >= 0 else []
        # As text, such as #DIV/0!, a formula's error cannot pass for a blank.
        rows = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in cells]
        # A label that is merged down several rows belongs to each of them. A merged number may be their sum.
        for (top, left), (bottom, _) in (is_excel and page.merged_cell_ranges) or []:
            if top < len(rows) and left < width and not isinstance(rows[top][left], int | float):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
        found[title] = height, width, rows
    return found


if __name__ == "__main__":
    most_cells, most_memory = map(int, sys.argv[1:])
    # Windows has no such caps, and one that is already lower cannot be raised.
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (most_memory, most_memory))
    pickle.dump(sheets(sys.stdin.buffer.read(), most_cells), sys.stdout.buffer)
