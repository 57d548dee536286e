"""How subjects and conditions share their parameters, and roughly what each one's own choices say."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.families.choices.casts import Casts

_ROUNDS, _NUDGE = 8, 1e-5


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


def own_evidence(gradient: Callable[[Floats], Floats], shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Each cell's likelihood as a normal curve: the information `[cell, parameter]`, and that times the estimate.

    It only guides the sampler's coordinates, and changes no posterior. Newton's steps find each cell's peak, with a
    pull towards the others that keeps it finite. `gradient` takes and gives `[cell, parameter]`.
    """
    points, unit = np.zeros(shape), np.eye(shape[1])
    for _ in range(_ROUNDS):
        slope, centre = gradient(points), points.mean(axis=0)
        bend = np.stack([(slope - gradient(points + _NUDGE * axis)) / _NUDGE for axis in unit], axis=1)
        strengths, axes = np.linalg.eigh(bend)
        spread = (axes / (np.abs(strengths)[:, None] + 1)) @ axes.swapaxes(1, 2)
        step = np.matvec(spread, slope - (points - centre))
        points = points + step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    information = 1 / spread.diagonal(axis1=1, axis2=2) - 1
    return information.clip(0), information * points + points - centre
