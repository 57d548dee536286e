"""A quick normal approximation of a lake's or a run's posterior, with its score on records that are held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit, logit

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.emissions import log_emissions, pull_back
from bayesmdp.families.catches.grid_filter import grid_likelihood, schedule
from bayesmdp.families.catches.model_data import variables_of
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records

_USUAL = {
    "p_stay": 0.93,
    "persistence": 0.9,
    "level_sd": 0.7,
    "shape": 2.0,
    "day_sd": 0.4,
    "move_weight": 1.0,
}
_USUAL_SPREAD = 0.3
_NUDGE, _STEP, _FARTHEST = 1e-7, 1e-3, 25
# No direction is taken to be wider than the priors leave it.
_LEAST_PRECISION = 0.5
_DRAWS = 400


@dataclass(frozen=True)
class Approximation:
    """The peak on an unconstrained scale, by variable, and `axes` that turn standard normals into draws around it.

    Attributes:
        scores: `[part]`: each part's log score under a fit to the others, to first order (Takeuchi's criterion).
    """

    family: Any
    peak: Mapping[str, Floats]
    axes: Floats
    scores: Floats

    @property
    def score(self) -> float:
        return float(self.scores.sum())

    def fit(self, records: Records, seed: int) -> Fit:
        variables = variables_of(self.family, self.family.design(records) if self.family.pool else None)
        noise = np.random.default_rng(seed).normal(size=(_DRAWS // 2, len(self.axes))) @ self.axes.T
        points = np.concatenate(list(self.peak.values())) + np.stack([noise, -noise], axis=1).reshape(
            _DRAWS, -1
        )
        arrays = {
            name: (("chain", "draw", *variables.dims.get(name, ())), values[None])
            for name, values in _constrained(variables, points)[0].items()
        }
        posterior = xr.Dataset(arrays, {name: list(labels) for name, labels in variables.coords.items()})
        diagnosis: dict[str, Any] = {"divergences": None, "r_hat": np.nan, "ess": np.nan, "variables": {}}
        return Fit(
            self.family, records, xr.DataTree.from_dict({"posterior": posterior}), diagnosis, [{}], seed
        )


def approximated(family: Any, records: Records, part: Ints, near: Mapping[str, Floats]) -> Approximation:
    """`part[step]` says which steps are held out together, and `near` holds the peak of a similar model."""
    from scipy.optimize import minimize

    density = _Density(family, records, part)
    pieces = density.start(near)
    start = np.concatenate(list(pieces.values()))
    axes = _axes(density.curvature(start)[0])

    def depth(place: Floats) -> tuple[float, Floats]:
        height, slope, _ = density(start + axes @ place)
        return (-height, -slope @ axes) if np.isfinite(height + slope.sum()) else (1e100, 0 * place)

    options = {"gtol": 0.03, "ftol": 1e-9, "maxiter": 80}
    peak = (
        start + axes @ minimize(depth, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options).x
    )
    curvature, terms, slopes = density.curvature(peak)
    axes, ends = _axes(curvature), np.cumsum([len(piece) for piece in pieces.values()])
    scores = np.nan_to_num(terms - ((slopes @ axes) ** 2).sum(axis=1), nan=-1e100)
    return Approximation(family, dict(zip(pieces, np.split(peak, ends[:-1]), strict=True)), axes, scores)


def _axes(curvature: Floats) -> Floats:
    strengths, directions = np.linalg.eigh(np.nan_to_num(curvature + curvature.T) / 2)
    return directions / np.sqrt(np.maximum(np.abs(strengths), _LEAST_PRECISION))


class _Density:
    """The kernels give the gradient by their arguments, and differences give those by the parameters."""

    def __init__(self, family: Any, records: Records, part: Ints) -> None:
        design = family.design(records)
        self._variables, (self._design, part) = variables_of(family, design), design.joined(part)
        self._moves = schedule(self._design.distinct[1], self._design.gap, part)

    def __call__(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The log density, its gradient, and the log-likelihood of each part."""
        design, count = self._design, len(point) + 1
        values, log_prior = _constrained(self._variables, point + _NUDGE * np.eye(count, count - 1, -1))
        levels, initial, transition = design.hidden.process(values)
        shifts = np.zeros((count, 1)) + probabilities.shifts(values, design.cases)
        spreads, steps = np.ones((count, 2)) * probabilities.spreads(values), design.distinct[0]
        first = levels[0].copy()
        table, *slopes = log_emissions(first, shifts[0], spreads[0], design.kind, design.level_of, *steps)
        moves = np.ascontiguousarray(transition[:1])
        total, _, by_move, by_row, terms = grid_likelihood(
            initial, moves, table, self._moves, len(design.hidden.moving)
        )
        gradients = (
            *pull_back(by_row, *slopes, first, design.level_of, steps.step_of, steps.case),
            by_move.ravel(),
        )
        rises = log_prior - log_prior[0]
        for arguments, gradient in zip((levels, shifts, spreads, transition), gradients, strict=True):
            rises += (arguments - arguments[0]).reshape(count, -1) @ gradient
        return total + log_prior[0], rises[1:] / _NUDGE, terms

    def curvature(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """The curvature, each part's log-likelihood, and its gradient `[part, parameter]`."""
        found = [self(point + move) for move in _STEP * np.eye(len(point) + 1, len(point), -1)]
        slopes, terms = (np.array([one[at] for one in found]) for at in (1, 2))
        return (slopes[0] - slopes[1:]) / _STEP, terms[0], (terms[1:] - terms[0]).T / _STEP

    def start(self, near: Mapping[str, Floats]) -> dict[str, Floats]:
        design, pieces = self._design, {}
        rate = (design.catch.sum() + 0.5) / design.exposure.sum()
        chance = min(rate, 0.97)
        usual = _USUAL | {
            "rate": rate / 2 ** (len(design.hidden.levels) - 1),
            "p_catch": chance,
            "p_high": chance**0.6,
        }
        for variable in self._variables.free:
            name, prior, size = variable.name, variable.prior, int(np.prod(self._variables.shape(variable)))
            pieces[name] = np.zeros(size)
            if len(near.get(name, ())) == size:
                pieces[name] = near[name]
            elif prior and name != "p_low" and np.isfinite(prior.lower):
                above = (
                    np.clip(usual.get(name, _USUAL_SPREAD), *prior.quantile(np.array([1e-3, 0.999])))
                    - prior.lower
                )
                first = (
                    logit(above / (prior.upper - prior.lower)) if np.isfinite(prior.upper) else np.log(above)
                )
                pieces[name][: 1 if name == "rate" else None] = first
        return pieces


def _constrained(variables: Any, points: Floats) -> tuple[dict[str, Floats], Floats]:
    """The variables at `points[n, size]`, and the log prior there with its change of scale."""
    values, log_prior, at = dict[str, Floats](), np.zeros(len(points)), 0
    for variable in variables.free:
        name, prior, shape = variable.name, variable.prior, variables.shape(variable)
        free = points[:, at : (at := at + int(np.prod(shape)))].clip(-_FARTHEST, _FARTHEST)
        if prior is None:
            scale = variable.scale(values, variables.constants, np)
            value, terms = free, -((free / scale) ** 2) / 2 - np.log(scale)
        else:
            if name == "rate":
                log_prior += free[:, 1:].sum(axis=1)
                free = np.hstack([free[:, :1], np.exp(free[:, 1:].clip(max=3))]).cumsum(axis=1)
            upper = np.minimum(prior.upper, values["p_high"])[:, None] if name == "p_low" else prior.upper
            value, terms = _within(free, prior.lower, upper)
            terms = terms + prior.log_density(value)
        values[name], log_prior = value.reshape(len(points), *shape), log_prior + terms.sum(axis=1)
    return values | variables.derived(values, variables.constants), log_prior


def _within(free: Floats, lower: float, upper: Any) -> tuple[Floats, Floats]:
    """Values between the bounds, and the log of their slope."""
    if np.isfinite(lower) and np.isfinite(upper).all():
        return lower + (upper - lower) * expit(free), np.log((upper - lower) * expit(free) * expit(-free))
    if np.isfinite(lower) or np.isfinite(upper).all():
        return (lower + np.exp(free) if np.isfinite(lower) else upper - np.exp(free)), free
    return free, 0 * free
