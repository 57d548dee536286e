"""Which column plays which role."""

import re
from collections.abc import Callable, Mapping

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_cells, header_key
from bayesmdp.records.limits import HEAD_LINES
from bayesmdp.records.numbers import numbers
from bayesmdp.records.sheet import Sheet, bare_key

ROLES = ("trip", "step", "site", "catch", "effort", "date", "year")
INDEX = re.compile(r"index(_\d+)?")

_OTHER_NAMES = {"trip": ["trip_id"], "site": ["site_id", "site_name"], "catch": ["catches"]}
# Such a column is never taken unasked, but ignoring it without a word would mislead.
_HINTS = {
    "site": "site|location|spot|station|stratum|place|area",
    "trip": "trip|session|outing",
    "effort": "effort|hours|minutes|soak|duration",
    "date": "date|day|timestamp",
}

type Named = dict[str, str | None]


def checked_columns(columns: Mapping[str, str | None] | None) -> Named:
    """The user's `columns=`. A role that is set to None or "" is not read."""
    if columns is not None and not isinstance(columns, Mapping):
        raise InputError(f'columns must look like {{"catch": "chinook"}}, not {columns!r}.')
    named = {
        header_key(role): None if name in (None, "") else str(name) for role, name in (columns or {}).items()
    }
    for role in named:
        if role not in ROLES and not INDEX.fullmatch(role):
            raise InputError(
                f"columns has no role {role!r}. The roles are {', '.join(ROLES)}, index, index_2 and so on."
            )
    return named


def headers_for(named: Named, *roles: str) -> list[str]:
    """The headers under which `roles` are looked for."""
    names = ([named[role]] if role in named else [role, *_OTHER_NAMES.get(role, [])] for role in roles)
    return [name for options in names for name in options if name is not None]


def find_roles(sheet: Sheet, named: Named) -> dict[str, str]:
    """The key of the column that plays each role."""
    roles = {}
    for role, name in named.items():
        if name is not None:
            roles[role] = _find(sheet, role, name, str) or _missing(sheet, role, name)
    indices = [bare_key(header) for header in sheet.headers.values() if INDEX.fullmatch(bare_key(header))]
    for role in [*ROLES, *indices]:
        # A date or year that names the trips dates them too, provided that something finer orders their rows.
        may_share = role in ("date", "year") and bool({"step", "date"} & {*roles})
        for name in [] if role in named else headers_for({}, role):
            key = None if role in roles else _find(sheet, role, name)
            if key is not None and (may_share or key not in roles.values()):
                roles[role] = key
    if "catch" not in roles:
        _missing(sheet, "catch", "catch")
    _add_stock_roles(sheet, roles, named)
    for role, key in list(roles.items()):
        if INDEX.fullmatch(role) and role not in named and "year" not in roles:
            del roles[role]
        elif role != "catch" and not INDEX.fullmatch(role) and sheet.frame[key].isna().all():
            sheet.notes.append(f"The column {sheet.headers[roles.pop(role)]} is empty, and is not used.")
    return roles


def hint_at_roles(sheet: Sheet, roles: Mapping[str, str], named: Named) -> None:
    for role, words in _HINTS.items():
        if role in roles or role in named or (role == "date" and "step" in roles):
            continue
        for key, header in sheet.headers.items():
            if key != role and key not in roles.values() and re.search(rf"(^|_)({words})(_|$)", key):
                sheet.notes.append(
                    f"No {role} column was found. If {header} is one, {_naming(role, header)}."
                )
                break


def _find(sheet: Sheet, role: str, name: str, *stricter: Callable[[str], str]) -> str | None:
    for spell in *stricter, header_key, bare_key:
        wanted = name if spell is str else header_key(name)
        found = [key for key, header in sheet.headers.items() if spell(header) == wanted]
        if len(found) > 1:
            headers = in_words([repr(sheet.headers[key]) for key in found])
            raise InputError(
                f"{sheet.name}: the columns {headers} could each be the {role}. Rename all but one."
            )
        if found:
            return found[0]
    return None


def _missing(sheet: Sheet, role: str, name: str) -> str:
    headers = in_words([repr(header[:40]) for header in sheet.headers.values()], most=30)
    raise InputError(
        f"{sheet.name} has no column {name!r}. Its columns are {headers}. "
        f"To say which is the {role}, {_naming(role, 'NAME')}."
    )


def _naming(role: str, header: str) -> str:
    return f"name it: columns={{{role!r}: {header!r}}}, or --column {role}=NAME"


def _add_stock_roles(sheet: Sheet, roles: dict[str, str], named: Named) -> None:
    """Stock assessments often call the year "time" or "date", and the index "CPUE"."""
    key = roles.get("date", "time")
    may_be_years = "date" in roles or "index" in roles or "cpue" in sheet.frame
    if may_be_years and key in sheet.frame and not {"year", "step"} & {*roles, *named}:
        cells = as_cells(sheet.frame[key].head(HEAD_LINES).dropna().head(20).astype(object))
        head = Sheet(sheet.name, cells.to_frame(), sheet.headers, "", ".")
        years = numbers(head, key)
        if ((years >= 1800) & (years <= 2200) & (years.round() == years)).sum() > len(years) / 2:
            roles["year"] = roles.pop("date", key)
    if "year" in roles and not {"date", "index", "effort"} & {*roles, *named} and "cpue" in sheet.frame:
        roles["index"] = "cpue"
