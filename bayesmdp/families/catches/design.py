"""Records as the arrays that the model reads, and the hidden state tracked through them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.batches import CAUGHT_OR_NOT
from bayesmdp.families.catches.emissions import log_emissions
from bayesmdp.families.catches.probabilities import Patterns
from bayesmdp.families.catches.tally import Tally, distinct, tally
from bayesmdp.filtering.hidden import sample_states, track
from bayesmdp.filtering.steps import UNSEEN
from bayesmdp.modelling.family import Parameters

_SPLITS = (0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)


@dataclass(frozen=True, eq=False)
class Design:
    """The usable rows, and the steps of the records, those that passed unobserved included.

    Attributes:
        kind: The distribution of a catch, as `batches` numbers them.
        days: Whether each step has a day effect.
        patterns: The distinct sites with covariates.
        pattern: `[row]`.
        exposure: `[row]`, the effort in the unit of the rates.
        catch: `[row]`.
        step: `[row]`, the row's place among the steps.
        gap: `[step]`, the steps since the one before, or `NEW_TRIP`.
    """

    kind: int
    days: bool
    patterns: Patterns
    pattern: Ints
    exposure: Floats
    catch: Floats
    step: Ints
    gap: Ints

    @property
    def n_states(self) -> int:
        return self.patterns.level_of.shape[1]

    @cached_property
    def seen(self) -> Bools:
        """`[step]`: whether it has a usable row."""
        return np.bincount(self.step, minlength=len(self.gap)) > 0

    @cached_property
    def tallied(self) -> tuple[Tally, Ints]:
        """The distinct steps, and each step's place among them or `UNSEEN`."""
        among_seen = self.seen.cumsum()[self.step] - 1
        distinct_steps, places = tally(
            among_seen, self.pattern, self.exposure, self.catch, self.kind, self.days
        )
        index = np.full(len(self.gap), UNSEEN)
        index[self.seen] = places
        return distinct_steps, index

    def group_information(self) -> Floats:
        """`[pooled column]`: roughly the precision with which a typical group's own rows give its effect."""
        information = []
        for group in self.patterns.group[self.pattern].T:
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

    def log_emission(self, parameters: Parameters) -> Floats:
        """`[draw, distinct step, s]`."""
        with np.errstate(divide="ignore"):
            levels = probabilities.log_levels(parameters)
        shifts, spreads = (
            np.array(np.broadcast_to(values, (len(levels), values.shape[-1])), order="C")
            for values in (probabilities.shifts(parameters, self.patterns), probabilities.spreads(parameters))
        )
        data = (self.kind, self.patterns.level_of, *self.tallied[0])
        each = zip(np.ascontiguousarray(levels), shifts, spreads, strict=True)
        return np.stack([log_emissions(*draw, *data)[0] for draw in each])

    def tracked(self, parameters: Parameters, smooth: bool = False) -> Any:
        """Each draw's beliefs and log forecasts at every step."""
        chain = self._chain(parameters)
        if not len(self.catch):
            return track(
                *chain, np.empty((0, self.n_states)), np.full(len(self.gap), UNSEEN), self.gap, smooth
            )
        return track(*chain, self.log_emission(parameters), self.tallied[1], self.gap, smooth=smooth)

    def mean_forecast(self, parameters: Parameters) -> Floats:
        arrivals = probabilities.rates(parameters, self.patterns)[:, self.pattern] * self.exposure[:, None]
        expected = probabilities.expected_catch(arrivals, parameters, self.kind != CAUGHT_OR_NOT)
        return np.einsum("drs,drs->dr", self.tracked(parameters).forecast[:, self.step], expected)

    def draw_forecast(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        below = self.tracked(parameters).forecast.cumsum(axis=-1)[..., :-1]
        return self._catches((rng.random((*below.shape[:2], 1)) >= below).sum(axis=-1), parameters, rng)

    def replicate(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        """`[draw, row]`: catches along fresh hidden paths."""
        initial, transition = self._chain(parameters)
        nothing = np.zeros((len(transition), 1, self.n_states))
        states = sample_states(
            initial, transition, nothing, np.full(len(self.gap), UNSEEN), self.gap, seed=rng
        )
        return self._catches(states, parameters, rng)

    def _chain(self, parameters: Parameters) -> tuple[Floats, Floats]:
        transition = probabilities.transition(parameters, self.n_states)
        return np.full(transition.shape[:2], 1 / self.n_states), transition

    def _catches(self, states: Ints, parameters: Parameters, rng: np.random.Generator) -> Floats:
        rates = probabilities.rates(parameters, self.patterns)
        arrivals = rates[np.arange(len(rates))[:, None], self.pattern, states[:, self.step]] * self.exposure
        return probabilities.draw_catches(arrivals, self.step, parameters, self.kind != CAUGHT_OR_NOT, rng)
