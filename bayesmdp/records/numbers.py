"""Numbers as people write them: decimal commas, thousands separators, yes and no, hours and minutes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.records.cells import holding, is_text, spread
from bayesmdp.records.limits import HEAD_LINES
from bayesmdp.records.sheet import Sheet

_GROUPING = {".": "[, ']", ",": "[. ']"}
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_YES_NO = dict.fromkeys(["yes", "y", "true", "t", "win", "won", "hit"], 1.0)
_YES_NO |= dict.fromkeys(["no", "n", "false", "f", "loss", "lose", "miss"], 0.0)
_AMOUNT = r"([0-9]+(?:[.,][0-9]{1,2})?)"
_CLOCK = r"^([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9]))?$"
_SPELLED = rf"^(?:{_AMOUNT} ?h(?:ours?|rs?)?(?: ?([0-5][0-9])$)?)? ?(?:{_AMOUNT} ?min(?:utes?|s)?)?\.?$"


def is_number(texts: pd.Index | list[str], mark: str) -> np.ndarray:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{_GROUPING[mark]}[0-9]{{3}})+)"
    return holding(texts, rf"^[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?$")


def shown_mark(columns: Iterable[pd.Index | list[str]]) -> str | None:
    """The decimal mark that most of these columns of numbers prove, by a value that reads only one way."""
    lead = 0
    for texts in columns:
        point, comma = is_number(texts, "."), is_number(texts, ",")
        if (point | comma).sum() > len(texts) / 2:
            lead += int(np.sign(point.sum() - comma.sum()))
    return None if lead == 0 else "." if lead > 0 else ","


def numbers(sheet: Sheet, key: str) -> Floats:
    """A column's numbers, with NaN for what is blank or is no number."""
    column = sheet.frame[key]
    if not is_text(column):
        return column.to_numpy(float)
    texts = column.cat.categories
    mark, values = _decimal_mark(sheet, key), np.full(len(texts), np.nan)
    # The other mark serves only for what cannot be read with the column's own.
    for each in mark, *(_GROUPING.keys() - {mark}):
        unread = np.flatnonzero(np.isnan(values))
        readable = unread[is_number(texts[unread], each)]
        plain = texts[readable].str.replace(_GROUPING[each], "", regex=True).str.replace(",", ".")
        values[readable] = plain.astype(float)
    return spread(column, values, np.nan)


def _decimal_mark(sheet: Sheet, key: str) -> str:
    column = sheet.frame[key]
    if mark := shown_mark([column.cat.categories]) if sheet.decimal is None else sheet.decimal:
        return mark
    if not (unclear := holding(column.cat.categories, _EITHER_WAY)).any():
        return "."
    others = (other.cat.categories[:HEAD_LINES] for _, other in sheet.frame.items() if is_text(other))
    if mark := shown_mark(others) or sheet.usual_decimal:
        example = column.cat.categories[unclear][0]
        note = f"In {sheet.headers[key]}, the mark in {example} was read as separating "
        note += "decimals." if mark in example else "thousands."
        if note not in sheet.notes:
            sheet.notes.append(note)
        return mark
    sheet.refuse(
        key,
        spread(column, unclear, False),
        "Nothing shows whether that mark separates thousands or decimals. Save the numbers without thousands "
        'separators and with a decimal point in a comma-separated file, or pass decimal="." or decimal=",".',
    )
    return "."


def counts(sheet: Sheet, key: str) -> Floats:
    """`numbers`, with yes as 1 and no as 0."""
    column, values = sheet.frame[key], numbers(sheet, key)
    if not is_text(column):
        return values
    words = column.cat.categories.str.lower().str.rstrip(".").map(_YES_NO).to_numpy(float)
    return values if np.isnan(words).all() else np.fmax(values, spread(column, words, np.nan))


def hours(column: pd.Series) -> Floats:
    """Durations like 0:45, 1h30 and 45 min in hours, with NaN for every other cell."""
    if not is_text(column):
        return np.full(len(column), np.nan)
    texts = column.cat.categories.str.lower()
    values, timed = np.full(len(texts), np.nan), texts.str.contains("[:hm]")
    for pattern, sizes in (_CLOCK, [1, 60, 3600]), (_SPELLED, [1, 60, 60]):
        parts = texts[timed].str.replace(",", ".").str.extract(pattern).astype(float)
        values[timed] = np.fmax(values[timed], (parts / sizes).sum(axis=1, min_count=1).to_numpy())
    return spread(column, values, np.nan)


def holds_numbers(sheet: Sheet, key: str) -> bool:
    """Whether most of a column's cells, blanks aside, are numbers."""
    if is_text(column := sheet.frame[key]):
        texts = column.cat.categories
        return (
            spread(column, is_number(texts, ".") | is_number(texts, ","), False).sum() >= column.count() / 2
        )
    return True


def holds_years(sheet: Sheet, key: str) -> bool:
    cells = sheet.frame[key].head(HEAD_LINES).dropna().astype(str)
    return cells.str.fullmatch(r"(18|19|20|21)[0-9]{2}([.,]0*)?").sum() > len(cells) / 2


def typed(sheet: Sheet, key: str) -> pd.Series:
    """A column as floats if it holds only numbers, and otherwise as text."""
    column = sheet.frame[key]
    if not is_text(column):
        return column.astype(float)
    texts = column.cat.categories
    if not (stray := spread(column, ~(is_number(texts, ".") | is_number(texts, ",")), False)).any():
        return pd.Series(numbers(sheet, key), column.index)
    if stray.sum() < column.count() / 5:
        row, cell = next(column[stray].items())
        header = sheet.headers[key]
        sheet.notes.append(f"{header} is read as text, since row {row} has {cell[:60]!r} among its numbers.")
    return column
