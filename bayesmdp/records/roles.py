"""Which column plays which role."""

import re
import shlex
from collections.abc import Mapping

import pandas as pd

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_text_cells, header_key
from bayesmdp.records.expressions import worked_out
from bayesmdp.records.numbers import holds_numbers, holds_years
from bayesmdp.records.sheet import Sheet

ROLES = ("trip", "step", "site", "catch", "effort", "date", "year")
GROUPS = ("subject", "condition")
NAMES = ("trip", "site", *GROUPS)
STOCK_ROLE = r"index_?\d*|\w+_(cv|time)"

_OWN_HEADERS = {"trip": ["trip_id"], "site": ["site_id", "site_name"], "catch": ["catches"]}
_ID = "(_?(id|name|no|num|number|code))?"
_SPAN = "(hours|hrs|minutes|mins?)"
# Each counts only where the role's own header is absent.
OTHER_HEADERS = {
    "subject": f"(subject|subj|participant|mouse|rat|monkey){_ID}|(sub|animal)_?id",
    "condition": f"(condition|cond|treatment){_ID}",
    "step": f"trial{_ID}|trial_(index|n)",
    "site": f"(site|location|station|spot|choice|chosen|action|arm){_ID}|fishing_(site|location|spot)",
    "catch": r"((total|n|no|num|number)_(of_)?)?(fish(es)?_)?(caught|catch)(_(kg|t|tonnes|n|count|total))?"
    "|landings|ct|obsc|outcome|reward(ed)?|feedback",
    "effort": f"(total_)?((angler|rod|fishing|soak|effort)_{_SPAN}|hours|hrs|(fishing_)?effort)"
    f"|({_SPAN}|time)_fish(ed|ing)|(soak|fishing)_time",
    "date": "(survey|sample|sampling|fishing|catch|set|start|trip|session)_date|date_(start|fished|caught)",
    "year": "yr|timec",
    "trip": f"(trip|session|block|outing|episode){_ID}",
}
# Such a column is never taken unasked, but ignoring it without a word would mislead.
_HINTS = {
    "site": "site|location|spot|station|stratum|place|area|zone|port|side|response",
    "trip": "trip|session|outing|block",
    "effort": "effort|hours|hrs|minutes|soak|duration",
    "date": "date|day|timestamp|datetime",
    "subject": "subject|subj|sub|participant|person|animal|angler|player|^id$",
}

type Named = dict[str, str | None]
type Roles = dict[str, str]


def checked_columns(columns: Mapping[str, str | None] | None) -> Named:
    """The user's `columns=`. A role that is set to None or "" is not read."""
    if columns is not None and not isinstance(columns, Mapping):
        raise InputError(f'columns must look like {{"catch": "chinook"}}, not {columns!r}.')
    named = {header_key(role): None if h in (None, "") else str(h) for role, h in (columns or {}).items()}
    for role in named:
        if role not in ROLES + GROUPS and not re.fullmatch(STOCK_ROLE, role):
            raise InputError(
                f"columns has no role {role!r}. The roles are {', '.join(ROLES + GROUPS)}, and for a stock "
                "index, index_2, index_cv, index_time, catch_cv and so on."
            )
    return named


def expected_headers(named: Named) -> list[str]:
    """Patterns by which to tell the header from the titles above it."""
    usual = ["|".join([role, *_OWN_HEADERS.get(role, []), other]) for role, other in OTHER_HEADERS.items()]
    parts = (part for header in named.values() if header for part in {header, *re.split("[-+>]", header)})
    return [*usual, *filter(None, map(header_key, parts))]


def find_roles(sheet: Sheet, named: Named) -> Roles:
    """The key of the column that plays each role: as the user says, or by its own header, or by another."""
    roles = {
        role: sheet.find(header, role) or worked_out(sheet, role, header) or missing(sheet, role, header)
        for role, header in named.items()
        if header is not None
    }
    for role in (role for role in ROLES + GROUPS if role not in named):
        # A date or year that names the trips dates them too, provided that something finer orders their rows.
        may_share = role in ("date", "year") and bool({"step", "date"} & {*roles})
        for key in filter(
            None, (sheet.find(header, role, False) for header in [role, *_OWN_HEADERS.get(role, [])])
        ):
            if may_share or key not in roles.values():
                roles[role] = key
                break
    _add_by_other_headers(sheet, roles, named)
    # Stock assessments often call the year "time" or "date".
    key = roles.get("date", "time")
    may_be_years = "date" in roles or "index" in roles or sheet.matching(r"(index|cpue)_?\d*")
    is_open = key in sheet.frame and not {"year", "step"} & {*roles, *named}
    if may_be_years and is_open and holds_years(sheet, key):
        roles["year"] = roles.pop("date", key)
    for role, key in list(roles.items()):
        if role != "catch" and role in ROLES + GROUPS and sheet.frame[key].isna().all():
            sheet.notes.append(f"The column {sheet.headers[roles.pop(role)]} is empty, and is not used.")
    return roles


def _add_by_other_headers(sheet: Sheet, roles: Roles, named: Named) -> None:
    if "catch" not in roles and sheet.matching("state") and sheet.matching("(next|new)_?state|s_next|next"):
        raise InputError(f"{sheet.name} is a log of states and actions. Use Tabular(), or --model tabular.")
    for role, pattern in OTHER_HEADERS.items():
        keys = [key for key in sheet.matching(pattern) if key not in roles.values()]
        keys = [key for key in keys if sheet.frame[key].notna().any() and _is_plain(sheet, role, key, roles)]
        if role in roles or role in named or not keys:
            continue
        # A location and its code are one and the same.
        groupings = {pd.factorize(sheet.frame[key])[0].tobytes() for key in keys if len(keys) > 1}
        if len(groupings if role in NAMES else keys) > 1:
            headers = [sheet.headers[key] for key in keys]
            together = f" Together, they are {'+'.join(headers)}." if role in NAMES else ""
            raise InputError(
                f"{sheet.name}: the columns {in_words(list(map(repr, headers)))} could each be the {role}. "
                f"To say which, {naming(role, headers[0])}.{together}"
            )
        roles[role] = keys[0]
        sheet.presumed[keys[0]] = role


def _is_plain(sheet: Sheet, role: str, key: str, roles: Roles) -> bool:
    if role == "trip" and "date" in roles and not key.startswith("trip"):
        # In a dated log, a session may be the morning and a block may be a place.
        return "subject" in roles or is_experiment(roles)
    if role == "date" and "trip" in roles and "step" not in roles:
        # The date of a whole trip says nothing on the order of its rows.
        days = as_text_cells(sheet.frame[key]).groupby(sheet.frame[roles["trip"]], observed=True).nunique()
        return bool((days > 1).any())
    return role != "date" or "step" not in roles


def is_experiment(roles: Roles) -> bool:
    """Whether the headers speak of trials or choices, which follow one another and never share a step."""
    return any(re.match("trial|choice|chosen", roles.get(role, "")) for role in ("step", "site"))


def note_roles(sheet: Sheet, roles: Roles, named: Named) -> None:
    """Say which headers were taken for a role, and which might have been."""
    if presumed := [f"{sheet.headers[key]} as the {role}" for key, role in sheet.presumed.items()]:
        sheet.notes.append(f"By their headers, these were read: {in_words(presumed)}.")
    for role, words in _HINTS.items():
        keys = [key for key in sheet.frame if key != role and re.search(rf"(^|_)({words})(_|$)", key)]
        keys = [key for key in keys if key not in roles.values() and not _is_moment(role, key)]
        if keys and role not in roles and role not in named and not (role == "date" and "step" in roles):
            header = sheet.headers[keys[0]]
            sheet.notes.append(
                f"No {role} column was found. If {header} is one, {naming(role, header)}. Until then it is unused."
            )


def _is_moment(role: str, key: str) -> bool:
    """Such as trip_start, which names no trip."""
    return role == "trip" and bool(re.search("start|begin|end|stop|time|length|duration|hours", key))


def missing(sheet: Sheet, role: str, name: str, roles: Roles | None = None) -> str:
    """Refuse a table that lacks a column. If the other `roles` leave one column of numbers, suggest it."""
    free = [
        h
        for key, h in sheet.headers.items()
        if roles and key not in roles.values() and holds_numbers(sheet, key)
    ]
    headers = in_words([repr(header[:40]) for header in sheet.headers.values()], most=30)
    if roles is None:
        other_way = ""
    elif "year" in roles and "date" not in roles and sheet.frame[roles["year"]].is_unique:
        other_way = " If it is one of a stock's tables, give them together: catches, indices and errors."
    else:
        other_way = " If each row is one fish, count them: repeats='count', or --repeats count."
    raise InputError(
        f"{sheet.name} has no column {name!r}. Its columns are {headers}. "
        f"To say which is the {role}, {naming(role, free[0] if len(free) == 1 else 'NAME')}.{other_way}"
    )


def naming(role: str, header: str) -> str:
    return f"name it: columns={{{role!r}: {header!r}}}, or --column {shlex.quote(f'{role}={header}')}"
