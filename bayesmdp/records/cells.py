"""A column of cells is either numbers or a Categorical of tidy text, so that each spelling is read only once."""

import re
import unicodedata
from collections.abc import Callable
from datetime import time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools, Ints

MISSING = ["", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NaT", "null", "NULL", "<NA>"]
# A spreadsheet runs text that starts so, unless an apostrophe comes first.
FORMULA_START = r"'*[=+\-@\t\r]"

_MANY_TEXTS = 1000
_UNTIDY = r"[^ -~]|^[ ']|  | $"
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff]")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u2013\u2212", "''--")


def tidy(text: str) -> str:
    """One form for what looks the same, without stray spaces or the apostrophe that guards a formula."""
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_PLAIN_PUNCTUATION)
    return re.sub(f"^'(?={FORMULA_START})", "", " ".join(text.split()))


def header_key(header: object) -> str:
    """A column's name in lower case with its words joined by underscores, so that formulas can use it."""
    return re.sub(r"[\W_]+", "_", tidy(cell_text(header)).casefold()).strip("_")


def cell_text(value: Any) -> str:
    """What a typed cell would look like in a CSV file."""
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value < timedelta(0))}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, time):
        return value.strftime("%H:%M:%S")
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    # Lone surrogates cannot be stored or printed.
    return "" if value is None else str(value).encode(errors="replace").decode()


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def as_cells(column: pd.Series) -> pd.Series:
    """Any column as NumPy numbers or tidy text, with NaN for a blank."""
    if column.dtype == object:
        column = column.mask(column.map(_is_blank)).infer_objects()
    if column.dtype.kind in "iufb":
        return column if column.dtype == np.int64 else column.astype(float)
    if column.dtype == object:
        column = column.map(_unmistakable_text, na_action="ignore")
    return respelled(as_text_cells(column), _tidied)


def as_text_cells(column: pd.Series) -> pd.Series:
    if is_text(column):
        codes, values = column.array.codes, column.cat.categories
    else:
        codes, values = pd.factorize(column)
    if values.dtype.kind in "Mi":
        values = (values.tz_localize(None) if values.dtype.kind == "M" else values).astype(str)
    elif values.dtype != "str":
        values = pd.Index([cell_text(value) for value in values], dtype=str)
    return _recoded(column, codes, values)


def respelled(column: pd.Series, spell: Callable[[pd.Index], pd.Index]) -> pd.Series:
    """A text column with `spell` applied to its distinct values, which may merge them or make them blank."""
    old = column.cat.categories
    return column if (new := spell(old)) is old else _recoded(column, column.array.codes, new)


def spread(column: pd.Series, values: np.ndarray, blank: Any) -> np.ndarray:
    """For each row of a text column, the item of `values` that belongs to its category."""
    return np.append(values, np.array([blank], values.dtype))[column.array.codes]


def holding(texts: pd.Index | list[str], pattern: str) -> Bools:
    """Which texts hold `pattern`. pandas searches many faster, but takes milliseconds to start."""
    if isinstance(texts, pd.Index) and len(texts) > _MANY_TEXTS:
        return texts.str.contains(pattern)
    return np.array(
        list(map(re.compile(pattern).search, texts if isinstance(texts, list) else texts.tolist())), bool
    )


def matches(column: pd.Series, pattern: str) -> Bools:
    """The rows whose cell is text that holds `pattern`, in any letter case."""
    if not is_text(column) or not (found := holding(column.cat.categories, f"(?i){pattern}")).any():
        return np.zeros(len(column), bool)
    return spread(column, found, False)


def _is_blank(cell: Any) -> bool:
    """Blanks that pandas would miss, or stumble over."""
    return cell.is_nan() if isinstance(cell, Decimal) else isinstance(cell, str) and not cell


def _unmistakable_text(value: Any) -> str:
    """Among decimal commas, the text of the number 1.125 would pass for a thousand."""
    text = cell_text(value)
    return text + "0" * (isinstance(value, float) and text[-4:-3] == "." and "e" not in text)


def _recoded(column: pd.Series, codes: Ints, values: pd.Index) -> pd.Series:
    if values.hasnans or not values.is_unique:
        merged, values = pd.factorize(values)
        codes = np.append(merged, -1).take(codes)
    return pd.Series(pd.Categorical.from_codes(codes, values, validate=False), column.index, name=column.name)


def _tidied(texts: pd.Index) -> pd.Index:
    if (untidy := holding(texts, _UNTIDY)).any():
        spellings = texts.to_numpy(object)
        spellings[untidy] = [tidy(text) for text in spellings[untidy]]
        texts = pd.Index(spellings, dtype=str)
    return texts.where(~missing) if (missing := texts.isin(MISSING)).any() else texts
