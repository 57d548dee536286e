"""Records as the arrays that the model reads, and the hidden state tracked through them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from bayesmdp.advice.later_trips import SEASON_BREAK
from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.batches import CAUGHT_OR_NOT
from bayesmdp.families.catches.distinct_steps import DistinctSteps, distinct, distinct_steps
from bayesmdp.families.catches.emissions import log_emissions
from bayesmdp.families.catches.hidden_states import HiddenStates
from bayesmdp.families.catches.probabilities import Circumstances
from bayesmdp.filtering.hidden import Track, sample_states, track
from bayesmdp.filtering.steps import NEW_TRIP, UNSEEN
from bayesmdp.modelling.fit import Parameters

_SPLITS = (0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
# Filtering takes the square of the states in each step and draw. Past this much, draws share their beliefs.
_MOST_FILTERING = 6e7


def gaps(table: pd.DataFrame, by_season: bool = False) -> Ints:
    """The steps between each row and the one before, or `NEW_TRIP`. `by_season`, each season is a trip."""
    new_trip = np.diff(table["trip"].cat.codes.to_numpy(), prepend=-1) != 0
    if by_season and "date" in table:
        new_trip |= (table["date"].diff() > SEASON_BREAK).to_numpy()
    return np.where(new_trip, NEW_TRIP, np.diff(table["step"].to_numpy(), prepend=0))


def case_shifts(parameters: Parameters, cases: Circumstances, draws: int) -> Floats:
    """`[draw, case]`: `probabilities.shifts`, with an effect drawn for each newcomer."""
    shifts = np.zeros((draws, 1)) + probabilities.shifts(parameters, cases)
    if "group_sd" in parameters:
        shifts += probabilities.newcomer(parameters["group_sd"]) @ (cases.group < 0).T
    return shifts


def rates(parameters: Parameters, hidden: HiddenStates, cases: Circumstances) -> Floats:
    """`[draw, case, s]`: the fish that arrive for a unit of exposure, on an average day."""
    levels = hidden.process(parameters).log_levels
    shifts = case_shifts(parameters, cases, len(levels))
    return np.exp(levels)[:, hidden.level_of[cases.site]] * np.exp(shifts)[..., None]


@dataclass(frozen=True, eq=False)
class Design:
    """The usable rows, and the steps of the records, those that passed unobserved included.

    Attributes:
        hidden: The hidden states.
        kind: The distribution of a catch, as `batches` numbers them.
        days: Whether each step has a day effect.
        cases: The distinct sites with covariates.
        case: `[row]`.
        exposure: `[row]`, the effort in the unit of the rates.
        catch: `[row]`.
        step: `[row]`, the row's place among the steps.
        gap: `[step]`, the steps since the one before, or `NEW_TRIP`.
    """

    hidden: HiddenStates
    kind: int
    days: bool
    cases: Circumstances
    case: Ints
    exposure: Floats
    catch: Floats
    step: Ints
    gap: Ints

    @cached_property
    def seen(self) -> Bools:
        """`[step]`: whether it has a usable row."""
        return np.bincount(self.step, minlength=len(self.gap)) > 0

    @cached_property
    def distinct(self) -> tuple[DistinctSteps, Ints]:
        """The distinct steps, and each step's place among them or `UNSEEN`."""
        among_seen = self.seen.cumsum()[self.step] - 1
        steps, places = distinct_steps(among_seen, self.case, self.exposure, self.catch, self.kind, self.days)
        index = np.full(len(self.gap), UNSEEN)
        index[self.seen] = places
        return steps, index

    @cached_property
    def level_of(self) -> Ints:
        """`[case, s]`."""
        return self.hidden.level_of[self.cases.site]

    def joined(self, part: Ints) -> tuple[Design, Ints]:
        """The same likelihood in few steps, if nothing changes within a trip; and the `part[step]` of the result."""
        if self.days or self.hidden.dynamics != "none":
            return self, part
        starts = (self.gap == NEW_TRIP) | (np.diff(part, prepend=-1) != 0)
        return replace(self, step=starts.cumsum()[self.step] - 1, gap=self.gap[starts].clip(max=1)), part[
            starts
        ]

    def group_information(self) -> Floats:
        """`[pooled column]`: roughly the precision with which a typical group's own rows give its effect."""
        information = []
        for group in self.cases.group[self.case].T:
            catching = (self.catch > 0) & (group >= 0)
            # The rows of one day share its effect, and so count as little more than one.
            rows = distinct(group[catching], self.step[catching])[0] if self.days else slice(None)
            sizes = np.bincount(group[catching][rows])
            information.append(np.median(sizes[sizes > 0]) if catching.any() else 0)
        return np.array(information, float)

    def split_rates(self, n_levels: int) -> Floats:
        """`[split, level]`: the catch rates in the poorest steps, the next poorest and so on, for many splits."""
        catch, exposure = (np.bincount(self.step, values) for values in (self.catch, self.exposure))
        order = np.flatnonzero(exposure)
        order = order[np.argsort((catch[order] + 0.5) / exposure[order])]
        splits = list(combinations(_SPLITS, n_levels - 1))[:: n_levels - 1]
        ends = (len(order) * np.array([[0, *split, 1] for split in splits])).astype(int)
        caught, spent = (np.diff(np.append(0, values[order].cumsum())[ends]) for values in (catch, exposure))
        return (caught + 0.5) / np.maximum(spent, exposure[order].min())

    def tracked(self, parameters: Parameters, smooth: bool = False) -> Track:
        """Each draw's beliefs and log forecasts at every step."""
        levels, initial, transition = self.hidden.process(parameters)
        table, index = np.empty((0, len(initial))), np.full(len(self.gap), UNSEEN)
        if len(self.catch):
            steps, index = self.distinct
            shifts = case_shifts(parameters, self.cases, len(levels))
            spreads = np.ones((len(levels), 2)) * probabilities.spreads(parameters)
            each = zip(*map(np.ascontiguousarray, (levels, shifts, spreads)), strict=True)
            table = np.stack([log_emissions(*draw, self.kind, self.level_of, *steps)[0] for draw in each])
        return track(initial, transition, table, index, self.gap, smooth=smooth)

    def mean_forecast(self, parameters: Parameters) -> Floats:
        arrivals = rates(parameters, self.hidden, self.cases)[:, self.case] * self.exposure[:, None]
        expected = probabilities.expected_catch(arrivals, parameters, self.kind != CAUGHT_OR_NOT)
        return np.einsum("drs,drs->dr", self.tracked(parameters).forecast[:, self.step], expected)

    def draw_forecast(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        draws = len(next(iter(parameters.values())))
        every = min(draws, 1 + int(draws * len(self.gap) * len(self.hidden.names) ** 2 / _MOST_FILTERING))
        some = {name: values[::every] for name, values in parameters.items()}
        below = self.tracked(some).forecast.cumsum(axis=-1)[..., :-1]
        turns = [
            self._catches((rng.random((*below.shape[:2], 1)) >= below).sum(axis=-1), some, rng)
            for _ in range(every)
        ]
        return np.stack(turns, axis=1).reshape(-1, len(self.catch))[:draws]

    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        """`[draw, row]`: catches along fresh hidden paths."""
        _, initial, transition = self.hidden.process(parameters)
        nothing, unseen = np.zeros((len(transition), 1, len(initial))), np.full(len(self.gap), UNSEEN)
        states = sample_states(initial, transition, nothing, unseen, self.gap, seed=rng)
        return self._catches(states, parameters, rng)

    def _catches(self, states: Ints, parameters: Parameters, rng: np.random.Generator) -> Floats:
        draw = np.arange(len(states))[:, None]
        arrivals = (
            rates(parameters, self.hidden, self.cases)[draw, self.case, states[:, self.step]] * self.exposure
        )
        return probabilities.draw_catches(arrivals, self.step, parameters, self.kind != CAUGHT_OR_NOT, rng)
