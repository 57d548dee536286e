"""What news is worth: for each imagined case, reweight the draws and choose again among candidate policies."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import ConvergenceWarning, warn_short
from bayesmdp.core.progress import progress
from bayesmdp.evaluation.accuracy import STANDARD_ERRORS
from bayesmdp.evaluation.scores import score_policies
from bayesmdp.evaluation.signals import Signal
from bayesmdp.planning.solve import solve
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.scoring.dynamics import Dynamics, evenly_spread

_OWN_PLANS, _TAILORED_PLANS, _RESAMPLED = 24, 4, 100
_QUICK = 0.1
_FOLDS, _FEWEST_EFFECTIVE = 10, 5


class Worth(NamedTuple):
    value: float
    error: float
    solver_gap: float
    effective_draws: float


@dataclass(frozen=True, eq=False)
class Preposterior:
    """The candidates, as their gains over today's policy on each draw.

    Attributes:
        ensemble: The draws.
        horizon: The steps in a trip.
        returns: `[draw]`, those of today's policy.
        regrets: `[draw]`, its shortfall from the draw's own optimum, or 0 where that is not known.
        perfect: The worth of perfect information, which no news exceeds.
        policy_error: How far today's policy may be from the best.
        seed: For the solvers.
    """

    ensemble: Ensemble
    horizon: int | None
    returns: Floats
    regrets: Floats
    perfect: float
    policy_error: float
    seed: int

    @cached_property
    def group(self) -> Ints:
        """`[draw]`: a number that identical draws share."""
        return Dynamics.of(self.ensemble).distinct()[1]

    def worths(self, signals: Sequence[Signal], sample: bool) -> list[Worth]:
        """All are judged with the same candidates, among them plans that were made for some of their cases."""
        gains, shortfalls = self._own_gains, []
        for signal in progress("Planning for imagined news", len(signals), signals):
            tailored, shortfall = self._tailored(signal, gains)
            gains = np.vstack([gains, *tailored])
            shortfalls.append(shortfall)
        worths = [
            self._worth(signal, gains, sample, missed)
            for signal, missed in zip(signals, shortfalls, strict=True)
        ]
        if sample and any(worth.effective_draws < _FEWEST_EFFECTIVE for worth in worths):
            warn_short(
                f"So much information leaves under {_FEWEST_EFFECTIVE} effective draws, so its value is understated, "
                "by up to its error. Use an ensemble of more draws."
            )
        return worths

    def _gain_of_plan(self, problem: Problem | Ensemble) -> Floats:
        effort = None if problem.observations is None else _QUICK
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            plan = solve(problem, horizon=self.horizon, seed=self.seed, effort=effort)
        return score_policies([plan], self.ensemble, self.horizon, seed=self.seed)[0].returns - self.returns

    @cached_property
    def _own_gains(self) -> Floats:
        """`[candidate, draw]`: today's policy, and the plans of draws that are picked by the regret they still have."""
        gains, rng = [np.zeros(len(self.returns))], np.random.default_rng(self.seed)
        left = self.regrets.copy()
        while len(gains) <= _OWN_PLANS and left.sum() > 1e-3 * self.regrets.sum():
            draw = int(rng.choice(len(left), p=left / left.sum()))
            gains.append(self._gain_of_plan(self.ensemble[draw]))
            left = np.minimum(left, (self.regrets - gains[-1]).clip(0)) * (self.group != self.group[draw])
        return np.array(gains)

    def _tailored(self, signal: Signal, gains: Floats) -> tuple[list[Floats], float]:
        """The gains of plans for a few cases, and by how much they beat the candidates there on average."""
        weights = _normalized(signal.log_weights)
        by_gain = np.argsort((weights @ gains.T).argmax(axis=1), kind="stable")
        cases = np.unique(weights[by_gain[evenly_spread(len(weights), _TAILORED_PLANS)]], axis=0)
        tailored, ahead = [], 0.0
        for case in cases if self.perfect > 0 and np.ptp(weights) > 0 else ():
            draws = np.searchsorted(case.cumsum(), (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED)
            tailored.append(self._gain_of_plan(self.ensemble[draws].evenly_weighted()))
            ahead += max(case @ tailored[-1] - (gains @ case).max(), 0) / len(cases)
        return tailored, ahead

    def _worth(self, signal: Signal, gains: Floats, sample: bool, shortfall: float) -> Worth:
        """In a sample, the choice is made without the true draw and judged in it, so collapse earns nothing."""
        weights = _normalized(signal.log_weights)
        expected = weights @ gains.T
        values, collapse = expected.max(axis=1), np.zeros(len(weights))
        if sample and np.ptp(weights) > 0:
            # Leaving out the true draw alone would tip every close choice against it.
            fold = self.group % _FOLDS
            weights = _normalized(np.where(fold[signal.truth, None] == fold, -np.inf, signal.log_weights))
            blind = (weights @ gains.T).argmax(axis=1)
            collapse = gains[expected.argmax(axis=1), signal.truth] - gains[blind, signal.truth]
        values = values - collapse
        # Where a list of draws gives its news without luck, every case has been counted.
        counted = not sample and len(values) == len(self.returns)
        luck = 0.0 if counted else STANDARD_ERRORS * values.std() / np.sqrt(len(values))
        value = float(np.clip(values.mean(), 0, self.perfect))
        solver_gap = min(self.policy_error, value)
        error = luck + max(max(collapse.mean(), 0) + shortfall, solver_gap)
        squares = (weights**2).sum(axis=1)
        return Worth(
            value, float(error), solver_gap, float(np.median(1 / np.where(squares > 0, squares, np.inf)))
        )


def _normalized(log_weights: Floats) -> Floats:
    """Rows that sum to 1. A row in which no draw is possible is all zeros, and so keeps today's policy."""
    weights = np.exp(log_weights - np.nan_to_num(log_weights.max(axis=1, keepdims=True), neginf=0))
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
