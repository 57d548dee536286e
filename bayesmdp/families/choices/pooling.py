"""How subjects and conditions share their parameters, and roughly what each one's own choices say."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.families.choices.casts import Casts

_ROUNDS, _NUDGE = 8, 1e-5

# From `[cell, parameter]` to each cell's log-likelihood and its gradient.
type Likelihood = Callable[[Floats], tuple[Floats, Floats]]


class Levels(NamedTuple):
    """What the parameters differ by. `repeated` is a subject's own response to a condition."""

    conditions: bool
    subjects: bool
    repeated: bool

    @classmethod
    def of(cls, casts: Casts) -> Levels:
        subjects = len(casts.subjects) > 1
        return cls(len(casts.conditions) > 1, subjects, subjects and len(casts.cells) > len(casts.subjects))


def zero_sum_basis(count: int) -> Floats:
    """`[count, count - 1]`: orthonormal contrasts, so that a prior on them singles out no condition."""
    later, place = np.arange(1, count), np.arange(count)[:, None]
    return ((place < later) - later * (place == later)) / np.sqrt(later * (later + 1))


def own_evidence(likelihood: Likelihood, starts: Floats) -> tuple[Floats, Floats]:
    """Each cell's likelihood as a normal curve: the information `[cell, parameter]`, and that times the estimate.

    It only guides the sampler's coordinates, and changes no posterior. Each cell takes the highest peak that it
    reaches from `starts[start, cell, parameter]`, since a slow, sharp learner can look like a quick, blunt one.
    """
    points, centre = starts[0], starts[0].mean(axis=0)
    for _ in range(_ROUNDS):
        points, _ = _newton_step(likelihood, points, centre)
        centre = points.mean(axis=0)
    ends = [points]
    for points in centre + starts[1:]:
        for _ in range(_ROUNDS):
            points, _ = _newton_step(likelihood, points, centre)
        ends.append(points)
    heights = [likelihood(end)[0] - ((end - centre) ** 2).sum(axis=1) / 2 for end in ends]
    highest = np.array(ends)[np.argmax(heights, axis=0), np.arange(len(points))]
    points, spread = _newton_step(likelihood, highest, centre)
    information = 1 / spread.diagonal(axis1=1, axis2=2) - 1
    return information.clip(0), information * points + points - centre


def _newton_step(likelihood: Likelihood, points: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """The next points and their covariances, with a pull towards `centre` that keeps each peak finite."""
    slope, axes = likelihood(points)[1], np.eye(points.shape[1])
    bend = np.stack([(slope - likelihood(points + _NUDGE * axis)[1]) / _NUDGE for axis in axes], axis=1)
    strengths, axes = np.linalg.eigh(bend)
    spread = (axes / (np.abs(strengths)[:, None] + 1)) @ axes.swapaxes(1, 2)
    step = np.matvec(spread, slope - (points - centre))
    return points + step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1), spread
