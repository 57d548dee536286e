"""CSV and its relatives."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pandas as pd
from clevercsv import Detector

from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import MISSING, as_text_cells, spread
from bayesmdp.records.limits import HEAD_LINES, check_size
from bayesmdp.records.numbers import is_number, shown_mark
from bayesmdp.records.parsing import TOO_MANY, Body
from bayesmdp.records.sheet import Sheet, header_row, known_names

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_HEAD_CHARACTERS = 200_000
_SNIFFED_CHARACTERS = 4_000
_RUNS_ON = "has a quotation mark that runs into later rows. Close or remove it."


@dataclass(frozen=True)
class _Head:
    """The start of a file: its `title` rows, its `header`, and the cells below that, by column."""

    separator: str
    title: list[list[str]]
    header: list[str]
    samples: list[list[str]]
    body: Body

    @classmethod
    def of(cls, text: str, name: str, expected: Collection[str]) -> _Head:
        lines = list(islice(io.StringIO(text[:_HEAD_CHARACTERS]), HEAD_LINES))
        sample = "".join(lines)[:_SNIFFED_CHARACTERS].rpartition("\n")[0]
        dialect = Detector().detect(sample + "\n", delimiters=list(_SEPARATORS))
        separator = dialect.delimiter if dialect and dialect.delimiter else ","
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            numbered = [(row, reader.line_num) for row in reader] or [([], 0)]
        except csv.Error as error:
            raise InputError(f"{name}, line {reader.line_num} cannot be read as CSV: {error}.") from None
        rows = [row for row, _ in numbered]
        content = text.encode()
        check_size(name, _line_count(content) - 1, max(map(len, rows)))
        at = header_row(rows, expected)
        is_cut = sum(map(len, lines)) < len(text)
        if not "".join(rows[at]).strip() or (is_cut and len(rows) == at + 1):
            raise InputError(f"{name} does not start with a table. It needs a header, such as site,catch.")
        columns = zip_longest(*rows[at:], fillvalue="")
        samples = [[cell for cell in map(str.strip, cells[1:]) if cell not in MISSING] for cells in columns]
        ends = [len("".join(lines[:line]).encode()) for _, line in numbered[at : at + 2]]
        # A first row that the head cuts short cannot lead other parts, so there are none.
        second_row = ends[1] if len(rows) > at + 2 else len(content)
        return cls(
            separator,
            rows[:at],
            rows[at],
            samples,
            Body(content, ends[0], second_row, len(samples), separator, at + 1),
        )


def _line_count(content: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(content, np.uint8)
    return sum(
        int(np.count_nonzero(codes[at : at + 2**18] == ord("\n"))) for at in range(0, len(codes), 2**18)
    )


def read_delimited(
    text: str, name: str, expected: Collection[str], labels: Collection[str], decimal: str | None
) -> Sheet:
    head = _Head.of(text, name, expected)
    labelled = {place for place, cell in enumerate(head.header) if known_names([cell], labels)}
    shown = shown_mark(cells for place, cells in enumerate(head.samples) if place not in labelled)
    usual = "." if shown is None and head.separator == "," else shown
    mark = decimal or usual
    is_sure = decimal is not None or (head.separator, mark) == (",", ".")
    types = {
        place: kind
        for place, cells in enumerate(head.samples)
        if (kind := _text_type(cells, place in labelled, mark, is_sure))
    }
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        body = head.body.parsed(name, types, mark)
    if misjudged := [place for place in body if _lost_its_spelling(body[place], place in labelled)]:
        body = head.body.parsed(name, types | dict.fromkeys(misjudged, "str"), mark)
    form = f"{_SEPARATORS[head.separator]}-separated text"
    sheet = Sheet.under(head.header, body.iloc[:, : len(head.header)], name, form)
    sheet.usual_decimal = usual
    sheet.note_title(head.title)
    for rows, fault in _slipped_rows(body, head, has_quotes='"' in text):
        if rows.any():
            raise InputError(f"{name}, row {body.index[np.argmax(rows)]} {fault}")
    return sheet


def _text_type(cells: list[str], is_label: bool, mark: str | None, is_sure: bool) -> str | None:
    """How to keep a column as text, or None where pandas, which is far faster with numbers, can be left to it."""
    if is_label:
        is_plain = bool(cells) and all(re.fullmatch("0|[1-9][0-9]{0,8}", cell) for cell in cells)
    elif mark is None:
        is_plain = False
    else:
        is_plain = all(is_number(cells, mark)) and (is_sure or shown_mark([cells]) == mark)
    if is_plain:
        return None
    if len(set(cells)) <= len(cells) / 2:
        return "category"
    return "str" if (is_number(cells, ".") | is_number(cells, ",")).all() else None


def _lost_its_spelling(column: pd.Series, is_label: bool) -> bool:
    """Far below the sample, numbers may turn to text, and labels like 1 and 2 may go on as 2.1 and 2.10."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) != "string"
    return is_label and column.dtype.kind == "f" and not column.dropna().mod(1).eq(0).all()


def _slipped_rows(body: pd.DataFrame, head: _Head, has_quotes: bool) -> Iterator[tuple[np.ndarray, str]]:
    """Rows whose cells may stand under the wrong header, or that a stray quotation mark has swallowed."""
    width, separator = len(head.header), head.separator
    for place, column in body.items():
        if place >= width:
            yield (column.notna() & (column.astype(str).str.strip() != "")).to_numpy(), TOO_MANY
        elif has_quotes and column.dtype.kind == "O":
            cells = as_text_cells(column)
            texts = cells.cat.categories
            if (runs_on := texts.str.contains("\n")).any():
                # Whole rows bring a row's separators with each line end, and prose seldom does.
                runs_on &= texts.str.count(f"[{separator}]") >= texts.str.count("\n") * (width - 1) * 0.75
                yield (
                    spread(cells, runs_on, False),
                    _RUNS_ON,
                )
    if separator == " ":
        short = body[width - 1 - (head.header[-1] == "" and width > 1)].isna() & body.iloc[:, 1:].notna().any(
            axis=1
        )
        yield short.to_numpy(), "ends in a blank, so its cells may have slipped. Save the file as CSV."
