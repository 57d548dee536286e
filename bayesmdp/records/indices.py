"""The roles in a stock's table: abundance indices, with their errors and their times of year."""

import re
from collections.abc import Sequence

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.numbers import holds_numbers
from bayesmdp.records.roles import OTHER_HEADERS, Named, Roles, missing, naming
from bayesmdp.records.sheet import Sheet, bare_key

_OWN = r"index(_\d+)?"
_KIN = (
    r"(index|cpue|lpue|survey|abundance|obsi)_?\d*|bt|(index|cpue)_\w+|\w+_cpue"
    r"|(abundance|biomass|survey)_index_?\d*"
)
_ERROR = r"(^|_)(cv|se|sd|stderr|var|variance|error|lower|upper|ci|lci|uci)\d*(_|$)"
_NO_INDEX = rf"{_ERROR}|(^|_)(year|time|timei|month)\d*(_|$)|^(column|unnamed)_\d+$|^x$"
# A plain standard error may be in the index's own units, and so is not taken unasked.
_COMPANIONS = {"cv": "(cv|log_se|se_log|log_sd|sd_log)", "time": "(year|time|timei)"}


def add_indices(sheet: Sheet, roles: Roles, named: Named, wanted: Sequence[str] = ()) -> list[str]:
    """Give the indices and their companions roles, under the indices' own names, and return those."""
    if "year" not in roles:
        if wanted:
            missing(sheet, "year", "year")
        return []
    stocks = [sheet.frame[key].dropna().unique() for key in sheet.matching("stock(_?(id|name))?")]
    is_yearly = "date" not in roles and sheet.frame[roles["year"]].dropna().is_unique
    if stocks and len(stocks[0]) > 1 and not is_yearly and not {"date", "site", "trip"} & {*roles}:
        header, names = sheet.headers[sheet.matching("stock.*")[0]], list(map(str, stocks[0]))
        raise InputError(
            f"{sheet.name} holds several stocks: {in_words(names, most=5)}. "
            f"Choose one: only={{{header!r}: {names[0]!r}}}, or --only {header}=NAME."
        )
    bare = {key: bare_key(header) for key, header in sheet.headers.items()}
    free = {
        name if list(bare.values()).count(name) == 1 and name else key: key
        for key, name in bare.items()
        if key not in roles.values() and name not in named
    }
    series = [
        name
        for name, key in free.items()
        if not re.search(_NO_INDEX, key)
        and not re.fullmatch("|".join(OTHER_HEADERS.values()), name)
        and holds_numbers(sheet, key)
    ]
    names = [name for name in [*roles, *free] if re.fullmatch(_OWN, name)]
    if "all" in wanted:
        names += series
    elif wanted:
        keys = [sheet.find(header, "index") or missing(sheet, "index", header) for header in wanted]
        names += [name for name, key in free.items() if key in keys]
    elif not names and "index" not in named and "date" not in roles:
        names = [name for name in series if re.fullmatch(_KIN, name) and is_yearly]
        if "cpue" in free and set(names) <= {"cpue"} and (is_yearly or "effort" not in roles):
            names, free["index"] = ["index"], free["cpue"]
    names = list(dict.fromkeys(names + [name for name in [*roles, *free] if re.fullmatch(r"index\d+", name)]))
    roles |= {name: free[name] for name in names if name not in roles}
    for name in [*names, *{"catch"} & {*roles}] if is_yearly else []:
        _add_companions(sheet, roles, named, name, is_alone=names == [name])
    if is_yearly:
        _note_unused(sheet, roles, names, [free[name] for name in series] * (not wanted))
    return names


def _add_companions(sheet: Sheet, roles: Roles, named: Named, name: str, is_alone: bool) -> None:
    """Such as index1_cv, CV.index1, cv1 and year.index1."""
    spelt = "|".join({name, bare_key(sheet.headers[roles[name]])})
    number = "".join(re.findall(r"\d+$", name))
    for kind, word in _COMPANIONS.items():
        pattern = f"{word}_?({spelt})|({spelt})_?{word}" + f"|{word}_?{number}" * bool(number or is_alone)
        keys = [key for key in sheet.matching(pattern) if key not in roles.values()]
        role = f"{name}_{kind}"
        if keys and role not in named and role != "catch_time" and keys != ["time"]:
            roles[role] = role if role in keys else keys[0]


def _note_unused(sheet: Sheet, roles: Roles, names: list[str], series: list[str]) -> None:
    unused = {key: header for key, header in sheet.headers.items() if key not in roles.values()}
    if others := [unused[key] for key in series if key in unused]:
        sheet.notes.append(
            f"Unused, unless named as indices: {in_words(others, most=6)}. "
            "To take them all, pass indices='all' or --indices all."
        )
    if errors := [header for key, header in unused.items() if re.search(_ERROR, key)]:
        sheet.notes.append(
            f"Unused: {in_words(errors, most=6)}. If one is a CV, or the standard error of a logarithm, "
            f"{naming(f'{(names or ["catch"])[0]}_cv', errors[0])}."
        )
