"""How often subjects moved in each kind of situation, beside how often a fitted rule expects them to."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints, interval
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.families.choices.batches import Batches
from bayesmdp.families.choices.casts import Casts
from bayesmdp.families.choices.family import Choices
from bayesmdp.families.choices.lakes import lake_medians
from bayesmdp.families.choices.rules import mechanism, persistence
from bayesmdp.modelling.fit import Fit

_DRAWS, _BINS, _Z = 100, 10, 1.645
# A dot is a catch and a ring a miss, oldest first. An arrow is a move to the site.
_RECENT = [
    "".join(("→" * (length < 3), *results))
    for length in (3, 2, 1)
    for results in product("○●", repeat=length)
]


def lake_beliefs(fit: Fit) -> Floats:
    """`[choice]`: an ideal observer's belief in the last site fished, before the school's next move."""
    casts = _casts(fit)
    lakes = pd.DataFrame([lake_medians(fit.records, condition) for condition in casts.conditions])
    values = {name: lakes[name].to_numpy()[casts.cells[:, 1]] for name in lakes}
    # The log chances of a belief rule with a sharpness of one are its beliefs, less a constant.
    observer = mechanism("belief", values | {"sharpness": 1, "stickiness": 0}, n_sites := len(casts.sites))
    logs = np.log(Batches.of(casts).chances(observer))
    above_even = logs[np.arange(len(logs)), casts.column("site", 1)] - logs.mean(axis=1)
    return 1 / n_sites + above_even / persistence(values["p_stay"], n_sites)[casts.column("cell")]


def moves_by_belief(fit: Fit, condition: str | None = None) -> pd.DataFrame:
    """`_moves` for each tenth of the range of beliefs, under its mean belief."""
    beliefs = lake_beliefs(fit)
    bins = (beliefs * _BINS).astype(int).clip(0, _BINS - 1)
    table = _moves(fit, bins, condition)
    return table.rename(pd.Series(beliefs).groupby(bins).mean())


def moves_by_catches(fit: Fit, condition: str | None = None) -> pd.DataFrame:
    """`_moves` for each run of up to three results at the present site."""
    casts = _casts(fit)
    there = [
        (casts.column("position") >= lag) & (casts.column("site", lag) == casts.column("site", 1))
        for lag in (1, 2, 3)
    ]
    known = np.logical_and.accumulate(there)
    results = sum(known[lag] * casts.column("catch", lag + 1) << lag for lag in range(3))
    kinds = np.array([12, 8, 0])[known.sum(axis=0) - 1] + results
    return _moves(fit, kinds, condition).rename(dict(enumerate(_RECENT)))


def _moves(fit: Fit, kinds: Ints, condition: str | None) -> pd.DataFrame:
    """For each kind of choice: their number, and the share of moves as recorded and as fitted, with 90% intervals."""
    casts = _casts(fit)
    if condition is not None and condition not in casts.conditions:
        raise InputError(f"The fit has no condition {condition!r}. It has {in_words(casts.conditions)}.")
    kept = np.array([condition in (None, name) for name in casts.conditions])[casts.column("condition")]
    last, rows = casts.column("site", 1), np.flatnonzero(kept)
    present, kind, count = np.unique(kinds[rows], return_inverse=True, return_counts=True)
    share = np.bincount(kind, (casts.column("site") != last)[rows]) / count
    forecasts = fit.family.forecaster.chances(fit.parameters(_DRAWS), fit.records)
    fitted = np.array([np.bincount(kind, 1 - chances[rows, last[rows]]) / count for chances in forecasts])
    # Wilson's interval, which keeps a width where nobody moved.
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * np.sqrt(share * (1 - share) * count + _Z**2 / 4) / (count + _Z**2)
    lower, upper = interval(fitted, axis=0)
    table = {"choices": count, "recorded": share, "least": centre - reach, "most": centre + reach}
    return pd.DataFrame(table | {"fitted": fitted.mean(axis=0), "lower": lower, "upper": upper}, present)


def _casts(fit: Any) -> Casts:
    if not isinstance(getattr(fit, "family", None), Choices):
        raise InputError("This takes a fit of bm.Choices, or the `fits` of an explanation.")
    return fit.family.casts(fit.records)
