"""The biomasses, catches and index readings that all draws of a stock share, in the records' own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.native.kernels import kernel
from bayesmdp.problems import Ensemble, Problem

# The catches on offer, in twentieths of MSY: closest together where a lasting catch will lie.
_TWENTIETHS = np.array([0, 3, 6, 8, *range(10, 23), 24, 26, 29, 32, 36, 42, 50])
_MOST_CATCH_IN_MSY = 3
# Steps in the log, and the most of them: a very wide posterior gets wider steps.
_BIOMASS_STEP, _MOST_BIOMASS_STEPS = 0.08, 70
_READING_STEP, _MOST_READING_STEPS = 0.12, 30
# The process error is cut off at this many standard deviations.
_REACH = 3.0


@dataclass(frozen=True, eq=False)
class Grid:
    """States, actions and observations, each in rising order.

    Attributes:
        biomass: `[s]`, from zero.
        catches: `[a]`, from zero.
        readings: `[o]`, the biomass that an index points to: the index over `q`.
        q: The posterior median of the index's catchability.
    """

    biomass: Floats
    catches: Floats
    readings: Floats
    q: float

    @classmethod
    def covering(
        cls, stocks: Stocks, refine: int, most_catch: float | None, catches: Sequence[float]
    ) -> Grid:
        """The grid for these draws. `refine` divides every step, and `catches` are added to those on offer."""
        q, noise = float(np.median(stocks.q)), np.sqrt(np.quantile(stocks.process_variance, 0.9))
        top = np.maximum(stocks.K * np.exp(4 * noise), stocks.biomass).max()
        low = np.quantile(np.minimum(0.15 * stocks.K, stocks.biomass), 0.05)
        biomass = _stretched(low, top, _BIOMASS_STEP / refine, _MOST_BIOMASS_STEPS * refine)

        unfished, present = stocks.K * stocks.q / q, stocks.biomass * stocks.q / q
        low, top = np.median(np.minimum(0.15 * unfished, present)), np.quantile(unfished, 0.9) * np.exp(noise)
        readings = _stretched(low, top, _READING_STEP / refine, _MOST_READING_STEPS * refine)
        offered = _catches(float(np.median(stocks.points["msy"])), refine, most_catch)
        return cls(biomass, np.unique(_rounded([*offered, *catches], digits=10)), readings, q)

    def names(self) -> dict[str, list[str]]:
        """Each state, action and observation is named by its number."""
        axes = {"states": self.biomass, "actions": self.catches, "observations": self.readings}
        return {kind: [f"{value:.10g}" for value in values] for kind, values in axes.items()}

    def landing(self, left: Floats, variance: Floats) -> sp.csr_array:
        """A row for each of `left[draw, n]`: the chances of each biomass once process error has acted."""
        steps = np.diff(self.biomass)
        noise = np.sqrt(variance)
        # Nodes lie no further apart than the grid's points, so that none is skipped.
        halves = np.maximum(np.ceil(_REACH * noise * (self.biomass[-1] / steps[-1])), 3).astype(int)
        widths = np.minimum(4 * halves + 2, len(self.biomass))
        room = int(widths.sum()) * left.shape[1]
        chances, columns = np.zeros(room), np.empty(room, np.int32)
        starts = np.zeros(left.size + 1, np.int32)
        _spread(np.ascontiguousarray(left), noise, halves, self.biomass, chances, columns, starts)
        return sp.csr_array(
            (chances[: starts[-1]], columns[: starts[-1]], starts), (left.size, len(self.biomass))
        )

    def sightings(self, stocks: Stocks, measured: Floats, variance: Floats | float = 0.0) -> Floats:
        """`[draw, a, s, o]`: the chance that an index of `measured[draw, a, s]` is nearest to each reading.

        `variance[draw]` adds to that of the index's log.
        """
        edges = np.log((self.readings[1:] + self.readings[:-1]) / 2)
        with np.errstate(divide="ignore"):
            centre = np.log(measured * (stocks.q / self.q)[:, None, None])
        spread = np.sqrt(stocks.observation_variance + variance)[:, None, None, None]
        return np.diff(ndtr((edges - centre[..., None]) / spread), prepend=0, append=1)


def biomass_of(problem: Problem | Ensemble) -> Floats:
    """`[s]`: the biomass that a stock's problem measures in each state."""
    return _measured(problem, "biomass").reshape(-1, problem.n_states, problem.n_actions)[0, :, 0]


def catches_of(problem: Problem | Ensemble) -> Floats:
    """`[a]`: the catch that each action sets."""
    return _measured(problem, "catch_change").reshape(-1, problem.n_actions)[0]


def readings_of(problem: Problem | Ensemble) -> Floats:
    """What a rule can be shown. An observation is its reading, as a problem has no measures of observations."""
    return biomass_of(problem) if problem.observations is None else np.array(problem.observations, float)


def _measured(problem: Problem | Ensemble, name: str) -> Floats:
    if name not in problem.measures:
        raise InputError(
            "A harvest rule needs a stock's problem, from Stock.problem or a stock fit's ensemble."
        )
    return problem.measures[name].values


def nearest(points: Floats, values: Floats | float) -> Ints:
    """The position among rising `points` of the one nearest to each value."""
    return np.searchsorted((points[1:] + points[:-1]) / 2, values)


def round_catch(catch: Floats | float, msy: float) -> Floats:
    """A catch as a multiple of a round number near a twentieth of MSY."""
    units = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(msy / 20))
    unit = units[np.abs(np.log(units * 20 / msy)).argmin()]
    return np.rint(catch / unit) * unit


def _catches(msy: float, refine: int, most: float | None) -> Floats:
    most = float(round_catch(_MOST_CATCH_IN_MSY * msy, msy)) if most is None else most
    usual = round_catch(np.append(_TWENTIETHS / 20, 2.5 * 1.25 ** np.arange(1, 30)) * msy, msy)
    coarse = np.unique([*usual[usual < most], most])
    return np.interp(np.arange((len(coarse) - 1) * refine + 1) / refine, np.arange(len(coarse)), coarse)


def _stretched(low: float, top: float, step: float, most_steps: int) -> Floats:
    """From zero to `top`: evenly spaced below `low`, and by `step` in the log well above it."""
    span = np.arcsinh(top / low)
    return _rounded(low * np.sinh(np.linspace(0, span, min(int(span / step) + 1, most_steps) + 1)), digits=4)


def _rounded(values: Sequence[float] | Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") for value in values])


@kernel
def _spread(
    left: Floats, noise: Floats, halves: Ints, points: Floats, chances: Floats, columns: Ints, starts: Ints
) -> None:
    """Fill a CSR matrix. Each node of the error is shared between two points, which keeps the mean exact.

    The sharing adds a sixth of the squared step to the variance, so the nodes are drawn in to make up for it.
    """
    last, row, at = len(points) - 1, 0, 0
    for draw in range(len(left)):
        count = 2 * halves[draw] + 1
        weights, swings, mean, variance = np.empty(count), np.empty(count), 0.0, 0.0
        for node in range(count):
            error = _REACH * (node - halves[draw]) / halves[draw]
            weights[node], swings[node] = np.exp(-error * error / 2), np.exp(noise[draw] * error)
        total = weights.sum()
        for node in range(count):
            weights[node] /= total
            mean += weights[node] * swings[node]
        for node in range(count):
            swings[node] -= mean
            variance += weights[node] * swings[node] ** 2
        growth = np.exp(noise[draw] ** 2 / 2)
        wanted = growth**2 * (growth**2 - 1)

        for biomass in left[draw]:
            cell = min(np.searchsorted(points, biomass, side="right"), last)
            spare = wanted * biomass**2 - (points[cell] - points[cell - 1]) ** 2 / 6
            scale = np.sqrt(spare / variance) if spare > 0 and noise[draw] > 0 else 0.0
            for node in range(count):
                value = min(max(biomass * growth + scale * swings[node], 0.0), points[last])
                while cell > 1 and value < points[cell - 1]:
                    cell -= 1
                while value > points[cell]:
                    cell += 1
                share = (value - points[cell - 1]) / (points[cell] - points[cell - 1])
                # The nodes rise, so a row's last two entries are the only ones that can be met again.
                if at == starts[row] or columns[at - 1] < cell - 1:
                    columns[at], at = cell - 1, at + 1
                if columns[at - 1] < cell:
                    columns[at], at = cell, at + 1
                chances[at - 2] += weights[node] * (1 - share)
                chances[at - 1] += weights[node] * share
            row += 1
            starts[row] = at
