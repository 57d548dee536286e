"""The lake in which choices were made, as the catches show it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, number
from bayesmdp.families.lake.family import Lake
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records

LAKE_PARAMETERS = ("p_stay", "p_high", "p_low")


@lru_cache(maxsize=16)
def fitted_lake(records: Records, condition: str | None = None) -> Fit:
    """One lake for all the subjects in a condition, or in all. Its seed is fixed, as options are taken from it."""
    labels = records.labels("condition")
    if condition is not None and condition not in labels.cat.categories:
        raise InputError(
            f"There is no condition {condition!r}. They are {in_words(records.conditions or ['none'])}."
        )
    rows = records.table[["trip", "step", "site", "catch"]].loc[records.usable.index]
    rows = rows.assign(site=rows["site"].cat.remove_unused_categories())
    rows = rows if condition is None else rows[labels[rows.index] == condition]
    lake = Lake(sites=rows["site"].cat.categories.tolist(), catches="caught-or-not")
    return lake.fit(Records.from_table(rows), seed=0)


def lake_medians(records: Records, condition: str) -> dict[str, float]:
    draws = fitted_lake(records, condition).parameters()
    return {name: float(np.median(draws[name])) for name in LAKE_PARAMETERS}


def stated_chances(p_high: Any, p_low: Any, records: Records, conditions: Sequence[str]) -> dict[str, Any]:
    """Each of the two as "free", or as a number for each condition. None takes them from the lakes' fits."""

    def by_condition(name: str, stated: Any) -> Any:
        if stated is None:
            return {one: round(lake_medians(records, one)[name], 5) for one in conditions}
        if not isinstance(stated, Mapping):
            return stated if stated == "free" else by_condition(name, dict.fromkeys(conditions, stated))
        if missing := [one for one in conditions if one not in stated]:
            raise InputError(
                f"{name} is given for {in_words(list(map(str, stated)))}, but not for {missing[0]}."
            )
        return {one: number(name, stated[one], least=0, most=1) for one in conditions}

    high, low = by_condition("p_high", p_high), by_condition("p_low", p_low)
    if "free" not in (high, low) and any(high[one] < low[one] for one in conditions):
        raise InputError(f"p_high must lie above p_low, but they are {high} and {low}.")
    return {"p_high": high, "p_low": low}
