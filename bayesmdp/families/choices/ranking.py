"""Rules ranked by their forecasts of choices that they were not fitted to."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.families.choices.casts import Casts
from bayesmdp.families.choices.estimates import by_name
from bayesmdp.families.choices.family import Choices
from bayesmdp.families.choices.rough_draws import laplace_draws, short_chain_draws
from bayesmdp.families.choices.rules import HABIT, RULES
from bayesmdp.records.records import Records

FOLDS, LEAST_CHOICES = 5, 20
_DRAWS = 400
# A gap in the summed log score that is too small to mean anything, whatever its standard error.
_SLIGHT = 4.0


@dataclass(frozen=True)
class Ranking:
    """The outcome of `rank`.

    Attributes:
        table: A row for each rule, best first: the mean `log_score` of a held-out choice, the `shortfall` of their
            sum from the best rule's, its standard `error`, and whether the rule is `clearly_worse`.
        habit: The same row for a subject who ignores the catches.
        best: The rule with the highest score, or a simpler one that is only slightly behind it.
        held_out: "trips", or "choices", the later ones in each trip, where there are too few trips.
        unit: What the standard errors take as independent: "subject", "trip" or "stretch".
        by_unit: Each unit's summed log score under each rule.
    """

    table: pd.DataFrame
    habit: pd.Series
    best: str
    held_out: str
    unit: str
    by_unit: pd.DataFrame

    @property
    def tied(self) -> list[str]:
        """The other rules that the records cannot tell from the best."""
        return [name for name in self.table.index[~self.table["clearly_worse"]] if name != self.best]

    @property
    def margins(self) -> pd.Series:
        """Half the width of each shortfall's 95% interval."""
        return _margin(self.table["error"], len(self.by_unit))


def named_rules(rules: Any, **options: Any) -> dict[str, Choices]:
    """The four built-in rules with any others, or for a list just those in it."""
    if rules is None or isinstance(rules, Mapping):
        rules = {name: name for name in RULES} | dict(rules or {})
    elif (
        isinstance(rules, Sequence)
        and not isinstance(rules, str)
        and rules
        and all(isinstance(one, str) for one in rules)
    ):
        rules = {name: name for name in rules}
    else:
        raise InputError(
            f'rules takes built-in names in a list, or more rules as {{"mine": function}}, not {rules!r}.'
        )
    if HABIT in rules:
        raise InputError(
            f"The name {HABIT!r} is kept for the subject who ignores the catches. Choose another."
        )
    families = {
        str(name): rule
        if isinstance(rule, Choices)
        else Choices(rule=rule, **{} if callable(rule) else options)
        for name, rule in rules.items()
    }
    if all(family.is_own for family in families.values()):
        raise InputError("Keep at least one built-in rule: give your own rules other names.")
    return families


def rank(
    rules: Mapping[str, Choices], records: Records, seed: int, executor: Executor | None = None
) -> Ranking:
    """Fit each of the settled `rules` without a part of the choices, forecast that part, and repeat."""
    casts = max((family.casts(records) for family in rules.values()), key=lambda own: len(own.subjects))
    if len(casts.choices) < LEAST_CHOICES:
        raise InputError(
            f"{records.source} has {counted(len(casts.choices), 'choice')} after the first of each trip, and rules "
            f"cannot be ranked on fewer than {LEAST_CHOICES}. bm.Choices().fit still gives estimates."
        )
    habit = Choices(rule=HABIT, bias=any(one.bias for one in rules.values()), pooled=len(casts.subjects) > 1)
    families = dict(rules) | {HABIT: habit.settled(records)}
    folds, trip = _folds(casts), casts.column("trip")
    by_trip = all((fitted == ~held).all() for fitted, held in folds)
    work = partial(_held_out_scores, records, folds, seed)
    results = run_jobs(work, families.values(), executor=executor, label="Ranking the rules")

    held = pd.concat(pd.Series(trip[own]).value_counts().sort_index() for _, own in folds)
    scores = pd.DataFrame(dict(zip(families, results, strict=True)))
    subjects = casts.table.groupby("trip")["subject"].first()[held.index].to_numpy()
    if len(set(subjects)) >= FOLDS:
        unit, labels = "subject", np.array(casts.subjects)[subjects]
    else:
        unit, labels = "trip" if by_trip else "stretch", np.arange(len(held))
    scores, counts = scores.groupby(labels).sum(), held.groupby(labels).sum().to_numpy()

    totals = scores.sum().drop(HABIT).sort_values(ascending=False, kind="stable")
    close = totals.index[totals > totals.iloc[0] - _SLIGHT]
    best = min(close, key=lambda name: np.inf if rules[name].is_own else len(rules[name].priors))
    best = close[0] if rules[close[0]].is_own else best
    table = _against(best, scores, counts)
    order = [best, *totals.index.drop(best)]
    return Ranking(table.loc[order], table.loc[HABIT], best, "trips" if by_trip else "choices", unit, scores)


def _folds(casts: Casts) -> list[tuple[Bools, Bools]]:
    """The choices that are fitted and those that are held out, for each fold."""
    trip = casts.column("trip")
    if len(trips := np.unique(trip)) >= FOLDS:
        # Dealt out in turn, so that each subject and condition keeps most of its trips.
        cells = casts.table.groupby("trip")["cell"].first()[trips]
        fold = pd.Series(np.arange(len(trips)) % FOLDS, cells.sort_values(kind="stable").index)[
            trip
        ].to_numpy()
        return [(fold != own, fold == own) for own in range(FOLDS)]
    # Each sixth of a trip but the first is forecast from those before it.
    part = (casts.column("position") - 1) * (FOLDS + 1) // np.bincount(trip)[trip]
    return [(part < own, part == own) for own in np.unique(part)[1:]]


def _held_out_scores(
    records: Records, folds: list[tuple[Bools, Bools]], seed: int, family: Choices
) -> Floats:
    """The log score of each fold's trips in turn.

    A trip's chance is averaged over the draws, which is to weigh them anew after each of its choices.
    """
    scores, trip = [], family.casts(records).column("trip")
    forecaster: Any = family.forecaster
    for fitted, held in folds:
        recipe = family.scoring(records, fitted)
        if family.is_own:
            # Nothing says that a user's own posterior is near a normal one.
            draws = short_chain_draws(recipe, _DRAWS // 2, seed)
        else:
            draws = by_name(laplace_draws(recipe, _DRAWS, seed), list(family.settled_rule.priors))
        totals = forecaster.log_forecast_by_trip(draws, records, held)[:, np.unique(trip[held])]
        scores.append(special.logsumexp(totals, axis=0) - np.log(len(totals)))
    return np.concatenate(scores)


def _against(best: str, scores: pd.DataFrame, counts: Floats) -> pd.DataFrame:
    behind = scores.rsub(scores[best], axis=0)
    shortfall, units = behind.sum(), len(scores)
    # A unit with more choices is expected to have more of the shortfall.
    error = np.sqrt(((behind - np.outer(counts / counts.sum(), shortfall)) ** 2).sum() * units / (units - 1))
    clear = shortfall > np.maximum(_margin(error, units), _SLIGHT)
    columns = {"log_score": scores.sum() / counts.sum(), "shortfall": shortfall, "error": error}
    return pd.DataFrame(columns | {"clearly_worse": clear})


def _margin(error: pd.Series, units: int) -> pd.Series:
    return special.stdtrit(units - 1, 0.975) * error
