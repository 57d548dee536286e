"""The options that a lake and a run share, checked, and what follows from them once they are settled."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Ints
from bayesmdp.core.display import counted, in_words
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.records.cells import header_key
from bayesmdp.records.records import Records

# In the order in which the kernels number them.
KINDS = ("caught-or-not", "poisson", "negative-binomial")
MOST_SITES, MOST_POOLS = 100, 4
_MOST_HARMONICS = 12


def checked_options(family: Any) -> dict[str, Any]:
    """Those of a family's options that have several spellings, in their plain one."""
    for name, choices in ("catches", KINDS), ("dynamics", family.allowed_dynamics):
        if (value := getattr(family, name)) is not None and (
            not isinstance(value, str) or value not in choices
        ):
            raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    for name in ("site_effects", "day_effects", "trip_effects", "hidden"):
        if not isinstance(value := getattr(family, name), bool | None):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    pool = [family.pool] if isinstance(family.pool, str) else family.pool
    if not isinstance(pool, Sequence) or len(pool) > MOST_POOLS or not all(isinstance(n, str) for n in pool):
        raise InputError(f"pool must name up to {MOST_POOLS} columns, not {family.pool!r}.")
    season = 2 * family.season if isinstance(family.season, bool) else family.season
    return {
        "pool": list(dict.fromkeys(map(header_key, pool))),
        "season": None if season is None else whole_number("season", season, least=0, most=_MOST_HARMONICS),
        "sites": None
        if family.sites is None
        else _checked_sites(family.sites, family.name, family.least_sites),
    }


def _checked_sites(sites: Any, kind: str, least: int) -> int | list[str]:
    if isinstance(sites, str) or not np.iterable(sites):
        return whole_number("sites", sites, least=least, most=MOST_SITES)
    names = list(map(str, sites))
    if len({name.casefold() for name in names}) < len(names) or not least <= len(names) <= MOST_SITES:
        raise InputError(
            f"A {kind} takes {least} to {MOST_SITES} sites with different names, not "
            f"{len(names)}: {in_words(names or ['none'])}."
        )
    return names


def unnamed_sites(count: int) -> list[str]:
    return list(string.ascii_uppercase[:count]) if count <= 26 else [str(n + 1) for n in range(count)]


def sites_in(records: Records, stated: int | list[str] | None, least: int) -> list[str]:
    """The stated names, or else the records' sites and then a name for each that was never fished."""
    if isinstance(stated, list):
        return stated
    missing = (stated or least) - len(records.sites)
    if stated and missing < 0:
        raise InputError(
            f"{records.source} has {counted(len(records.sites), 'site')}, but sites is {stated}."
        )
    return [
        *records.sites,
        *(["elsewhere"] if missing == 1 else [f"elsewhere {n + 1}" for n in range(missing)]),
    ]


def site_places(sites: pd.Series, names: Sequence[str], kind: str) -> Ints:
    """Each row's place among `names`, whatever its letter case."""
    places, sites = {name.casefold(): place for place, name in enumerate(names)}, sites.astype("category")
    found = np.array([places.get(name.casefold(), -1) for name in sites.cat.categories] or [0], int)[
        sites.cat.codes
    ]
    if (found < 0).any():
        raise InputError(
            f"This {kind} has no site {sites.iloc[int(found.argmin())]!r}. It has {in_words(names)}."
        )
    return found


def check_catches(records: Records, kind: str, counts: bool) -> None:
    catch = records.usable["catch"].to_numpy()
    if (broken := catch % 1 > 0).any():
        raise InputError(
            f"{records.source} has a catch of {catch[broken][0]:g}, but a {kind} counts whole fish. "
            "Name a column of counts, or for yearly weights use the stock model."
        )
    if not counts and (catch > 1).any():
        raise InputError(
            f"{records.source} has a catch of {catch.max():g}, but the model is caught-or-not. Write 1 for any "
            'catch, or fit counts with catches="negative-binomial".'
        )
