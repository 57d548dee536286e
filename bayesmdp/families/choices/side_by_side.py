"""How the likelihood's kernels hold several trips side by side, one in each lane of a vector."""

from bayesmdp.core.arrays import Floats
from bayesmdp.families.choices.rules import FIRST_BIAS
from bayesmdp.native.kernels import inner_kernel
from bayesmdp.native.vectors import Vector, if_below, loader, store

WIDTH = 8
# What `casts[step, :, sequence]` holds. A site is -1 in a missed step, and so is a choice that is not scored.
SITE, CATCH, CHOICE = range(3)
# The rows of a `Mechanism`.
GAIN, STICKINESS, LAPSE, HERE_CAUGHT, HERE_MISSED = range(5)
AWAY_CAUGHT, AWAY_MISSED, ADDED, NORMALISED, PERSISTENCE = range(5, FIRST_BIAS)

_load = loader(WIDTH)


@inner_kernel
def at(array: Floats, row: int) -> Vector:
    return _load(array, row * WIDTH)


@inner_kernel
def put(array: Floats, row: int, value: Vector) -> None:
    store(array, row * WIDTH, value)


@inner_kernel
def effects(own: Floats, fished: Vector, catch: Vector) -> tuple[Vector, Vector, Vector]:
    """What a cast scales the memory by, here and elsewhere, and what it adds here."""
    here = if_below(0, catch, at(own, HERE_CAUGHT), at(own, HERE_MISSED))
    elsewhere = if_below(0, catch, at(own, AWAY_CAUGHT), at(own, AWAY_MISSED))
    return if_below(fished, 0, 1, here), if_below(fished, 0, 1, elsewhere), catch * at(own, ADDED)


@inner_kernel
def put_scalings(
    slopes: Floats, here: Vector, here_caught: Vector, away: Vector, away_caught: Vector
) -> None:
    """From the slopes over all casts, and over those with a catch."""
    put(slopes, HERE_CAUGHT, here_caught)
    put(slopes, HERE_MISSED, here - here_caught)
    put(slopes, AWAY_CAUGHT, away_caught)
    put(slopes, AWAY_MISSED, away - away_caught)
