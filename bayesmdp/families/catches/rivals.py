"""Which model of catches the records need. Each feature is taken up only if it clearly forecasts better."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.checks.hidden_state import is_clear
from bayesmdp.checks.steps import affordable_records
from bayesmdp.core.display import counted
from bayesmdp.core.parallel import run_jobs
from bayesmdp.families.catches.approximation import Approximation, approximated
from bayesmdp.families.catches.design import gaps
from bayesmdp.families.catches.hidden_states import DYNAMICS_IN_WORDS
from bayesmdp.families.catches.seasons import has_repeated_seasons
from bayesmdp.filtering.steps import NEW_TRIP
from bayesmdp.modelling.rivals import Rivals
from bayesmdp.records.records import Records

_MOST_ROWS, _FEWEST_PARTS, _MOST_PARTS, _FEWEST_TRIPS = 30_000, 20, 200, 4
_MOST_HARMONICS, _KEPT_FITS = 4, 3
# A kind of hidden state that gains less than this share of what the best one does is not looked at further.
_PROMISING, _NEAR = 0.4, 2
# Beside a drift, trips lie on five points. Where those happen to fall can gain this much on each trip.
_GRID_LUCK = 0.5

type Options = Mapping[str, Any]


def ranked_rivals(asked: Any, records: Records, seed: int, executor: Executor | None) -> Rivals:
    """A greedy search over the options that `asked` leaves open: first the effects, and then the hidden state."""
    search = _Search(asked, records, executor)
    plain = search.with_effects(search.first)
    chosen = plain if asked.hidden is False else search.with_hidden_state(plain)
    found = sorted(search.found.values(), key=lambda one: -one.score)
    rows = {_name(one): (one.score, *_lead(chosen, one), one.family.has_hidden_state) for one in found}
    best_plain = next(one for one in found if not one.family.has_hidden_state)
    others = [one for one in found if one is not chosen][:_KEPT_FITS]
    return Rivals(
        pd.DataFrame.from_dict(rows, orient="index", columns=["score", "shortfall", "error", "hidden"]),
        _name(chosen),
        {_name(one): one.fit(records, seed) for one in (chosen, *others, best_plain)},
    )


class _Search:
    def __init__(self, asked: Any, records: Records, executor: Executor | None) -> None:
        self._asked, self._all_records, self._executor = asked, records, executor
        self._records, self.found = affordable_records(records, _MOST_ROWS), dict[str, Approximation]()
        usual, rows = asked.settled(records), records.usable
        gap = gaps(self._records.table, by_season=True)
        starts = gap[gap != 0] == NEW_TRIP
        # Whole trips are held out, or stretches of them where they are few.
        blocks = np.diff(np.arange(len(starts)) * _FEWEST_PARTS // len(starts), prepend=-1) > 0
        part = (starts if starts.sum() >= _FEWEST_PARTS else starts | blocks).cumsum() - 1
        self._part = part // -(-(part[-1] + 1) // _MOST_PARTS)
        self._trips = int(starts.sum())
        self._moves = bool(np.ptp(rows["site"].cat.codes.to_numpy()))
        self._can_change = {
            "site_effects": asked.site_effects is None and self._moves and "site_effect" not in asked.priors,
            "season": asked.season is None and has_repeated_seasons(records),
            "trip_effects": asked.trip_effects is None
            and starts.sum() >= _FEWEST_TRIPS
            and not usual.trip_effects,
        }
        self._can_change["trip_effects"] &= not {"trip", "year"} & set(asked.pool)
        fixed = {name: getattr(usual, name) for name, can in self._can_change.items() if not can}
        fixed |= {"site_effects": True} if "site_effect" in asked.priors else {}
        [self.first] = self._fitted(
            [{"dynamics": None, "site_effects": False, "season": 0, "trip_effects": False} | fixed]
        )

    def with_effects(
        self, best: Approximation, names: Iterable[str] = ("season", "site_effects", "trip_effects")
    ) -> Approximation:
        """`best`, with each effect that it can change added if that clearly helps, or dropped if it does not."""
        for name in (name for name in names if self._can_change[name]):
            # Sites cost little and decide much, so the doubt in their gain is not held against them. Trips
            # multiply a hidden state's size, so beside one it counts twice.
            doubt = {"site_effects": 0, "season": 1, "trip_effects": 1 + best.family.has_hidden_state}[name]
            start = int(_options(best)[name])
            levels = range(max(start - 1, 0), (_MOST_HARMONICS if name == "season" else 1) + 1)
            wanted = [_options(best) | {name: level if name == "season" else bool(level)} for level in levels]
            best, *richer = self._fitted(wanted, best)
            for other in richer:
                gain, error = _lead(other, best)
                gain -= (
                    _GRID_LUCK * self._trips * (name == "trip_effects" and best.family.dynamics == "drift")
                )
                best = other if is_clear(gain, doubt * error) else best
        return best

    def with_hidden_state(self, plain: Approximation) -> Approximation:
        asked, base = self._asked, _options(plain)
        kinds = [asked.implied_dynamics] if asked.implied_dynamics else list(asked.allowed_dynamics)
        if "school" in kinds and not self._moves:  # At one site, nothing tells a school from a level.
            kinds = ["school"]
        # Good and bad trips are the first thing that a lasting hidden state would explain.
        lean = base | ({"trip_effects": False} if self._can_change["trip_effects"] else {})
        [floor], first = self._fitted([lean]), [kind for kind in kinds if kind != "drift" or len(kinds) == 1]
        tried = self._fitted([lean | {"dynamics": kind} for kind in first], plain)
        bar = floor.score + _PROMISING * (max(one.score for one in tried) - floor.score)
        if "drift" in kinds and len(kinds) > 1 and tried[-1].score >= bar - _NEAR:
            tried += self._fitted([lean | {"dynamics": "drift"}], plain)
        shared = max(
            (one for one in tried if one.family.dynamics != "school"), key=lambda one: one.score, default=None
        )
        school = next((one for one in tried if one.family.dynamics == "school"), None)
        names = ["season", "site_effects", *["trip_effects"] * (base != lean)]
        school, shared = (
            self.with_effects(one, names)
            if one and one.score > floor.score and (one.score >= bar or (one is school and base != lean))
            else one
            for one in (school, shared)
        )
        levels = [one for one in self.found.values() if one.family.dynamics in ("jumps", "drift")]
        best: Any = school if school and all(_is_school(school, level) for level in levels) else shared
        others = [one for one in self.found.values() if not one.family.has_hidden_state]
        is_wanted = asked.hidden or asked.implied_dynamics
        return best if is_wanted or is_clear(*_lead(best, max(others, key=lambda one: one.score))) else plain

    def _fitted(self, wanted: Sequence[Options], near: Approximation | None = None) -> list[Approximation]:
        fresh = [options for options in wanted if _key(options) not in self.found]
        work = partial(approximated, records=self._records, part=self._part, near=near.peak if near else {})
        results = run_jobs(
            work, map(self._family, fresh), executor=self._executor, label="Ranking rival models"
        )
        self.found |= zip(map(_key, fresh), results, strict=True)
        return [self.found[_key(options)] for options in wanted]

    def _family(self, options: Options) -> Any:
        family = (
            self._asked.without_hidden_state()
            if options["dynamics"] is None
            else dataclasses.replace(self._asked, hidden=True)
        )
        learnt = family.learnt if options["season"] == family.season else None
        return dataclasses.replace(family, **options, learnt=learnt).settled(self._all_records)


def _is_school(school: Approximation, shared: Approximation) -> bool:
    """Only moves tell a school from a level that all sites share, and a good angler makes few.

    So a lake keeps its school until the level forecasts better. But where good trips are good at all sites, the
    records already speak for a shared level, and the costly moves that a school calls for need a clear lead.
    """
    gain, error = _lead(school, shared)
    return is_clear(gain, 2 * error) if school.family.trip_effects else gain > -_NEAR / 2


def _options(model: Approximation) -> dict[str, Any]:
    return {
        name: getattr(model.family, name) for name in ("dynamics", "site_effects", "season", "trip_effects")
    }


def _key(options: Options) -> str:
    return repr(sorted(options.items()))


def _lead(one: Approximation, other: Approximation) -> tuple[float, float]:
    """By how much `one` forecasts better, and the standard error of that."""
    gains = one.scores - other.scores
    return float(gains.sum()), float(np.sqrt(len(gains) * gains.var()))


def _name(model: Approximation) -> str:
    family = model.family
    parts = {
        DYNAMICS_IN_WORDS.get(family.moving_part, "regression"): True,
        "sites": family.site_effects,
        "trips": family.trip_effects,
        f"a season of {counted(family.season, 'harmonic')}": family.season,
    }
    return " + ".join(part for part, is_on in parts.items() if is_on)
