"""Records of subjects who follow a rule in a lake."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.families.choices.casts import MOST_SITES, MOST_STEPS, Casts, casts_of
from bayesmdp.families.choices.links import Links, linked, support
from bayesmdp.families.choices.memory import Memory
from bayesmdp.families.choices.rules import PARAMETERS, bias_names, mechanism
from bayesmdp.records.records import Records

_USUAL_LAKE = {"p_stay": 0.95, "p_high": 0.8, "p_low": 0.2, "sites": 2}


def stated_lake(lake: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(lake, Mapping | None) or (stated := _USUAL_LAKE | dict(lake or {})).keys() != {
        *_USUAL_LAKE
    }:
        raise InputError(f"lake takes {in_words(list(_USUAL_LAKE))}, as in {_USUAL_LAKE}, not {lake!r}.")
    sites = whole_number("sites", stated.pop("sites"), least=2, most=MOST_SITES)
    return {k: number(f"The lake's {k}", v, least=0, most=1) for k, v in stated.items()} | {"sites": sites}


def simulated(
    rule: str,
    parameters: Mapping[str, Any],
    lake: Mapping[str, Any],
    size: tuple[int, int, int],
    subject_sd: float,
    rng: np.random.Generator,
) -> Records:
    """`size` is the subjects, each one's trips, and each trip's steps."""
    if (rows := int(np.prod(size))) > MOST_STEPS:
        raise InputError(f"{rows:,} choices are over the limit of {MOST_STEPS:,}.")
    subject, trip, step = np.indices(size).reshape(3, -1)
    sites = [chr(ord("A") + site) if site < 26 else f"Z{site}" for site in range(lake["sites"])]
    layout = {"trip": subject * size[1] + trip + 1, "step": step, "catch": 0}
    layout |= {"site": pd.Categorical.from_codes(0 * step, sites)} | (
        {"subject": subject + 1} if size[0] > 1 else {}
    )
    records = Records.from_table(layout)
    values = _each_subjects_values(rule, parameters, lake, size[0], subject_sd, rng)
    return followed(records, casts_of(records, sites), mechanism(rule, values, len(sites)), [lake], rng)


def _each_subjects_values(
    rule: str,
    stated: Mapping[str, Any],
    lake: Mapping[str, Any],
    count: int,
    spread: float,
    rng: np.random.Generator,
) -> dict[str, Any]:
    filtering = {name: lake[name] for name in ("p_high", "p_low") if rule == "belief"}
    known = [*PARAMETERS[rule], *filtering, "lapse", *bias_names(lake["sites"])]
    if unknown := sorted(stated.keys() - known):
        raise InputError(f"The {rule} rule has no parameter {unknown[0]!r}. It has {in_words(known)}.")
    values = {}
    for name, value in (PARAMETERS[rule] | dict(stated)).items():
        least, most = support(name)
        own = np.array([number(name, one, least=least, most=most) for one in np.ravel(value).tolist()])
        if len(own) not in (1, count):
            raise InputError(f"{name} takes one value, or one for each of the {count} subjects.")
        if len(own) < count and name not in filtering and least < own[0] < most:
            lower = 1 / lake["sites"] if name == "p_stay" and own[0] > 1 / lake["sites"] else 0
            link = Links.of_one(name, lower, most)
            own = link.natural(linked(name, own, link.lower, link.span) + spread * rng.normal(size=count))
        values[name] = np.broadcast_to(own, count)
    return filtering | values


def followed(
    records: Records,
    casts: Casts,
    mechanisms: Floats,
    lakes: Sequence[Mapping[str, Any]],
    rng: np.random.Generator,
) -> Records:
    """`records` with new sites and catches, from `mechanisms[cell, number]` and a lake for each condition."""
    table, n_sites = casts.table, len(casts.sites)
    at, shape = (table["step"], table["trip"]), (table["step"].max() + 1, table["trip"].max() + 1)
    condition = np.full(shape, -1)
    condition[at] = table["condition"]
    is_cast, trips = condition >= 0, np.arange(shape[1])
    condition = pd.DataFrame(condition).where(is_cast).ffill().to_numpy(int)
    p_stay, p_high, p_low = np.array(
        [[lake[name] for lake in lakes] for name in ("p_stay", "p_high", "p_low")]
    )[:, condition]
    moves = (rng.random(shape) >= p_stay) * rng.integers(1, n_sites, shape)
    school = (rng.integers(n_sites, size=shape[1]) + moves.cumsum(axis=0)) % n_sites

    # As in the likelihood, a trip has a memory under each of its conditions.
    cells = table.groupby("trip")["cell"].first().to_numpy()[None].repeat(len(lakes), axis=0)
    cells[table["condition"], table["trip"]] = table["cell"]
    memory, (site, catch) = Memory(mechanisms[cells]), np.zeros((2, *shape), int)
    for step, (choosing, catching) in enumerate(rng.random((shape[0], 2, shape[1]))):
        totals = memory.chances()[condition[step], trips].cumsum(axis=1)
        site[step] = (totals[:, :-1] <= choosing[:, None]).sum(axis=1)
        catch[step] = catching < np.where(site[step] == school[step], p_high[step], p_low[step])
        memory.update(np.where(is_cast[step], site[step], -1), catch[step])
    sites = np.full(records.rows, -1)
    sites[records.usable.index] = site[at]
    return records.with_catches(catch[at]).with_columns(site=pd.Categorical.from_codes(sites, casts.sites))
