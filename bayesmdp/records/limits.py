"""The most that a table may hold. Larger input is refused before it can exhaust memory."""

from bayesmdp.core.errors import InputError

MOST_ROWS = 10_000_000
MOST_COLUMNS = 1_000
MOST_CELLS = 100_000_000
MOST_WORKBOOK_CELLS = 10_000_000
MOST_WORKBOOK_MEMORY = 2_000_000_000
MOST_SITES = 1_000
MOST_GAP = 1_000_000_000

# The header, the separator and the decimal mark are found in this many lines.
HEAD_LINES = 200


def check_size(name: str, rows: int, columns: int, most_cells: int = MOST_CELLS) -> None:
    sizes = {
        "rows": (rows, MOST_ROWS),
        "columns": (columns, MOST_COLUMNS),
        "cells": (rows * columns, most_cells),
    }
    for unit, (size, most) in sizes.items():
        if size > most:
            raise InputError(
                f"{name} has {size:,} {unit}, over the limit of {most:,}. Keep only what you need."
            )
