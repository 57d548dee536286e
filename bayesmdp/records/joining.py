"""One stock from several tables, as JABBA keeps it: catches, indices and the indices' errors."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import header_key
from bayesmdp.records.expressions import add_sum
from bayesmdp.records.indices import add_indices
from bayesmdp.records.numbers import holds_numbers, holds_years
from bayesmdp.records.outliers import OUTLIER
from bayesmdp.records.roles import Named, Roles, find_roles
from bayesmdp.records.sheet import Sheet

KINDS = ("catches", "indices", "errors")
_FILE_WORDS = {
    "errors": r"(?<![a-z])(se|ses|cv|cvs|sd|errors?)(?![a-z])",
    "indices": "cpue|index|indices|survey|abundance",
    "catches": "catch|landings",
}


def kind_by_name(source: Any) -> str | None:
    """What a file's name says that it holds."""
    stem = Path(source).stem if isinstance(source, str | os.PathLike) else ""
    words = header_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", stem))
    return next((kind for kind, pattern in _FILE_WORDS.items() if re.search(pattern, words)), None)


def by_kind(sources: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each table with its kind, the catches first. Those whose names say nothing take the kinds left, in order."""
    said = list(map(kind_by_name, sources))
    left = iter(kind for kind in KINDS if kind not in said)
    kinds = [kind or next(left, "") for kind in said]
    if "" in kinds or kinds.count("catches") != 1:
        raise InputError(
            "Tables are read together only as one stock: its catches, indices and errors, in that order, or with "
            "catch, index and cv in their names. Or pass the catches alone, with index_file= and cv_file=."
        )
    return sorted(zip(kinds, sources, strict=True), key=lambda part: KINDS.index(part[0]))


def part_roles(sheet: Sheet, kind: str, named: Named, indices: list[str]) -> Roles:
    """The roles in one table of a stock. Its indices are added to the `indices` of the tables before it."""
    named = named if kind == "catches" else {}
    roles = find_roles(sheet, named) if kind == "catches" else {}
    years = sheet.matching("year|yr") or [key for key in list(sheet.frame)[:2] if holds_years(sheet, key)]
    if "date" in roles or not (years or "year" in roles):
        raise InputError(
            f"{sheet.name} has no row for each year, and only a stock's tables are read together."
        )
    roles["year"] = roles.get("year") or years[0]
    keys = [key for key in sheet.frame if key not in roles.values() and holds_numbers(sheet, key)]
    keys = [key for key in keys if not re.fullmatch(r"(column|unnamed)_\d+|x", key)]
    if not keys and "catch" not in roles:
        raise InputError(f"{sheet.name} has no {kind} beside its years.")
    if kind == "catches":
        roles["catch"] = roles.get("catch") or _fleets(sheet, keys)
        indices += add_indices(sheet, roles, named)
        return roles
    # The rows that are records are told by a catch, for which the fullest column stands in.
    roles["catch"] = max(keys, key=lambda key: sheet.frame[key].count())
    if kind == "errors":
        return roles | _matched_errors(sheet, keys, indices)
    own = {"year": roles["year"]}
    indices += add_indices(sheet, own, {}, ["all"])
    if len(set(indices)) < len(indices):
        raise InputError(f"{sheet.name} has an index with the same name as one in another table. Rename it.")
    return roles | own


def _fleets(sheet: Sheet, keys: list[str]) -> str:
    if total := sheet.matching("total") or keys * (len(keys) == 1):
        return total[0]
    blank = sheet.frame[keys].isna()
    for key in keys:
        sheet.refuse(
            key, (blank[key] & ~blank.all(axis=1)).to_numpy(), "Write 0 if that fleet caught nothing."
        )
    return add_sum(sheet, "+".join(sheet.headers[key] for key in keys), keys)


def _matched_errors(sheet: Sheet, keys: list[str], indices: list[str]) -> Roles:
    names = [re.sub("^(cv|se|sd)_|_(cv|se|sd)$", "", key) for key in keys]
    headers = [sheet.headers[key] for key in keys]
    if not set(names) <= {*indices, "catch"}:
        is_in_order = len(names) == len(indices) and all(
            name == index or name not in indices for name, index in zip(names, indices, strict=True)
        )
        if not is_in_order:
            raise InputError(
                f"{sheet.name} has errors for {in_words(headers)}, which do not match the indices "
                f"{in_words(indices or ['(none)'])} by name or by position. Give them the indices' headers."
            )
        pairs = [f"{header} with {index}" for header, index in zip(headers, indices, strict=True)]
        sheet.notes.append(f"The headers differ, so errors match indices by position: {in_words(pairs)}.")
        names = indices
    return {f"{name}_cv": key for name, key in zip(names, keys, strict=True)}


def joined(parts: Sequence[tuple[Sheet, pd.DataFrame]], indices: Sequence[str]) -> pd.DataFrame:
    """The rows of all tables side by side, by year. A year that a table lacks is blank there."""
    table = pd.DataFrame()
    for place, (sheet, rows) in enumerate(parts):
        repeated = rows["year"].duplicated().to_numpy()
        sheet.refuse(str(sheet.landmark), repeated, "Each of a stock's tables needs one row for each year.")
        rows = rows.set_index("year")
        if OUTLIER in rows:
            rows[OUTLIER] = f"{Path(sheet.name).name}, " + rows[OUTLIER]
        if place:
            own = [name for name in rows if name in indices or re.search(r"_(cv|time)$|^\(", name)]
            rows = rows[own].dropna(how="all")
            rows = rows if set(own) & set(indices) else rows[rows.index.isin(table.index)]
        table = rows.combine_first(table)[list(dict.fromkeys([*table, *rows]))] if place else rows
    for name in indices:
        errors = table.get(f"{name}_cv", pd.Series(np.nan)).dropna()
        if len(errors) and table[name].notna().any() and table[name][errors.index].isna().all():
            raise InputError(f"{sheet.name}: the errors for {name} lie in other years. Give them its header.")
    return table.reset_index()
