"""Records as sequences of choices: checked, and labelled by subject and condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Ints
from bayesmdp.core.display import counted, in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.records import Records

MOST_SITES, MOST_CONDITIONS, MOST_STEPS = 30, 12, 2_000_000


@dataclass(frozen=True, eq=False)
class Casts:
    """The usable rows of some records. A *choice* is any cast but a trip's first, which has no history.

    Attributes:
        sites: The names of the sites.
        subjects: Those of the subjects, or `["all"]`.
        conditions: Those of the conditions, or `["all"]`.
        table: For each cast, the numbers of its `trip`, `site`, `subject`, `condition` and `cell`; its `catch`;
            and its `step` and `position`, which count from the trip's first cast with and without missed steps.
    """

    sites: list[str]
    subjects: list[str]
    conditions: list[str]
    table: pd.DataFrame

    @cached_property
    def choices(self) -> Ints:
        """The row of `table` for each choice."""
        return np.flatnonzero(self.table["position"])

    def column(self, name: str, lag: int = 0) -> Ints:
        """`[choice]`, for the cast `lag` before each. It means nothing where the trip had not begun."""
        return self.table[name].to_numpy()[np.maximum(self.choices - lag, 0)]

    @cached_property
    def cells(self) -> Ints:
        """`[cell, 2]`: each pair of a subject and a condition that was recorded."""
        return self.table.groupby("cell")[["subject", "condition"]].first().to_numpy()

    @property
    def cell_names(self) -> list[tuple[str, str]]:
        return [(self.subjects[subject], self.conditions[condition]) for subject, condition in self.cells]


@lru_cache(maxsize=4)
def _casts_of(records: Records, sites: tuple[str, ...], by_subject: bool) -> Casts:
    rows = records.usable
    labels = {
        "site": rows["site"],
        "subject": records.labels("subject" if by_subject else "").loc[rows.index],
        "condition": records.labels("condition").loc[rows.index],
        "trip": rows["trip"],
    }
    labels = {role: column.cat.remove_unused_categories() for role, column in labels.items()}
    if unknown := [site for site in labels["site"].cat.categories if sites and site not in sites]:
        raise InputError(f"{records.source} has the site {unknown[0]!r}, but the fit has {in_words(sites)}.")
    if sites:
        labels["site"] = labels["site"].cat.set_categories(sites)
    table = pd.DataFrame({role: column.array.codes for role, column in labels.items()}, dtype=int)
    table = table.assign(step=rows["step"].to_numpy(), catch=rows["catch"].to_numpy())
    table["step"] -= table.groupby("trip")["step"].transform("first")
    table["position"] = table.groupby("trip").cumcount()
    table["cell"] = table.groupby(["subject", "condition"]).ngroup()
    names = ([str(name) for name in labels[role].cat.categories] for role in ("site", "subject", "condition"))
    casts = Casts(next(names), next(names), next(names), table)
    if fault := _fault(casts):
        raise InputError(f"{records.source} {fault}")
    table["catch"] = table["catch"].astype(int)
    return casts


def casts_of(records: Records, sites: Sequence[str] = (), *, by_subject: bool = True) -> Casts:
    """The casts of caught-or-not records, at `sites` if these are given. Others get an `InputError`."""
    return _casts_of(records, tuple(sites), by_subject)


def _fault(casts: Casts) -> str | None:
    table = casts.table
    if len(casts.sites) < 2:
        return (
            "has only one site. Either nobody moved, and there is no choice to explain, or the choices are in "
            "another column: name that as the site."
        )
    if len(casts.sites) > MOST_SITES:
        return f"has {len(casts.sites)} sites, and rules of choice take at most {MOST_SITES}. Group them."
    if ((table["position"] > 0) & (table["step"].diff() == 0)).any():
        return (
            "has several rows in one step of a trip, so their order is unknown. Give each subject's "
            "choices a trip of their own, with one row in each step."
        )
    if not table["catch"].isin((0, 1)).all():
        return "has catches other than 0 and 1, and rules of choice need caught or not. Recode them so."
    if not len(casts.choices):
        return "has no trip with two casts, and a trip's first choice has no history to explain it."
    for role in "subject", "condition":
        if blank := int((table[role] < 0).sum()):
            return f"has {counted(blank, 'row')} with a blank {role}. Name it, or remove the column."
    if len(casts.conditions) > MOST_CONDITIONS:
        return f"has {len(casts.conditions)} conditions, and at most {MOST_CONDITIONS} can be contrasted."
    if (steps := table.groupby("trip")["step"].last().sum()) > MOST_STEPS:
        return f"spans {steps:,} steps, missed ones included, and rules of choice take {MOST_STEPS:,}."
    return None
