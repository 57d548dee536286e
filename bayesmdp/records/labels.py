"""Names of trips, sites and groups, with one spelling for each."""

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Ints
from bayesmdp.core.display import in_words
from bayesmdp.records.cells import as_text_cells, respelled
from bayesmdp.records.sheet import Sheet


def labels(sheet: Sheet, key: str, column: pd.Series) -> pd.Series:
    """`column` as text. Spellings that differ in letter case, a final point or ".0" become the commonest one."""
    column = as_text_cells(column)
    uses = np.bincount(column.array.codes + np.intp(1), minlength=len(column.cat.categories) + 1)[1:]

    def commonest(texts: pd.Index) -> pd.Index:
        plain = texts.str.replace(r"^([0-9]+)\.0+$", r"\1", regex=True).where(uses > 0)
        groups, kinds = pd.factorize(plain.str.lower().str.rstrip("."))
        if len(kinds) == np.count_nonzero(uses):
            return plain
        by_use = np.argsort(-uses, kind="stable")
        leader = pd.Series(by_use).groupby(groups[by_use]).first().loc[groups].to_numpy()
        merged = np.flatnonzero((plain[leader] != plain) & (uses > 0))
        if len(merged):
            pairs = [f"{plain[at]!r} as {plain[leader[at]]!r}" for at in merged[:1000]]
            sheet.notes.append(f"In {sheet.headers[key]}, these were read alike: {in_words(pairs, most=5)}.")
        return plain[leader]

    return respelled(column, commonest)


def in_natural_order(column: pd.Series) -> pd.Series:
    """Categories in alphabetical order, with 2 before 10."""
    names = column.cat.categories
    if names.str.fullmatch("[0-9]{1,18}").all():
        return reordered(column, names.astype(int).argsort())
    padded = names.str.lower().str.replace("([0-9]+)", "0" * 20 + r"\1", regex=True)
    return reordered(column, padded.str.replace("0*([0-9]{20})", r"\1", regex=True).argsort(kind="stable"))


def reordered(column: pd.Series, order: Ints) -> pd.Series:
    """The same cells, with the categories `order` only, which must include all that are used."""
    return column.cat.set_categories(column.cat.categories[order])
