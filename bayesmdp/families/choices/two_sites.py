"""The likelihood and its gradient at two sites, where a choice has one log odds and takes far less work.

It makes three short passes, since one long one would not fit in the processor's registers.
"""

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.families.choices.rules import FIRST_BIAS, FIRST_MEMORY
from bayesmdp.families.choices.side_by_side import (
    ADDED,
    CATCH,
    CHOICE,
    GAIN,
    LAPSE,
    NORMALISED,
    PERSISTENCE,
    SITE,
    STICKINESS,
    at,
    effects,
    put,
    put_scalings,
)
from bayesmdp.native.elementary import exp_and_expm1, log_and_inverse
from bayesmdp.native.kernels import inner_kernel
from bayesmdp.native.vectors import Vector, any_below, if_below, zero_like

# A step of the tape: the memories, the last side as -1 or 1, the normaliser, and the score's slope by the memories.
_FIRST, _SECOND, _LAST, _SCALE, _SLOPE, _STRIDE = range(6)


@inner_kernel
def two_site_scores(own: Floats, casts: Floats, tape: Floats, slopes: Floats) -> Vector:
    """Each sequence's log-likelihood. Its gradient goes to `slopes`."""
    _remember(own, casts, tape)
    total = _score(own, casts, tape, slopes)
    _back(own, casts, tape, slopes)
    return total


@inner_kernel
def _remember(own: Floats, casts: Floats, tape: Floats) -> None:
    persistence, is_normalised = at(own, PERSISTENCE), own[NORMALISED, 0] > 0
    last, relaxed = zero_like(persistence), (1 - persistence) * 0.5
    first = second = last + FIRST_MEMORY
    for step in range(len(casts)):
        now, fished = step * _STRIDE, at(casts, 3 * step + SITE)
        put(tape, now + _FIRST, first)
        put(tape, now + _SECOND, second)
        put(tape, now + _LAST, last)
        here, elsewhere, added = effects(own, fished, at(casts, 3 * step + CATCH))
        first = if_below(0, fished, elsewhere * first, here * first + added)
        second = if_below(0, fished, here * second + added, elsewhere * second)
        if is_normalised:
            scale = 1 / (first + second)
            put(tape, now + _SCALE, scale)
            first, second = first * persistence * scale + relaxed, second * persistence * scale + relaxed
        last = if_below(fished, 0, last, 2 * fished - 1)


@inner_kernel
def _score(own: Floats, casts: Floats, tape: Floats, slopes: Floats) -> Vector:
    """Chances are multiplied for as long as they can be, since a logarithm is dear. With no lapse, it has no slope."""
    gain, stickiness, lapse = at(own, GAIN), at(own, STICKINESS), at(own, LAPSE)
    bias, lapses = at(own, FIRST_BIAS + 1) - at(own, FIRST_BIAS), any_below(0 - lapse, 0)
    total = by_gain = by_stickiness = by_bias = by_lapse = zero_like(gain)
    product = total + 1
    for step in range(len(casts)):
        now, choice = step * _STRIDE, at(casts, 3 * step + CHOICE)
        lead, last, side = (
            at(tape, now + _SECOND) - at(tape, now + _FIRST),
            at(tape, now + _LAST),
            2 * choice - 1,
        )
        against = exp_and_expm1((1 - 2 * choice) * (gain * lead + bias + stickiness * last))[0]
        chance = attentive = if_below(choice, 0, 1, 1 / (1 + against))
        slope = side - side * attentive
        if lapses:
            towards_even = if_below(choice, 0, 0, 0.5 - attentive)
            chance = attentive + lapse * towards_even
            inverse = 1 / chance
            by_lapse, slope = by_lapse + towards_even * inverse, slope * (1 - lapse) * attentive * inverse
        if any_below(product * chance, 1e-200):
            total, product = total + _log(product) + _log(chance), zero_like(gain) + 1
        else:
            product = product * chance
        by_gain, by_stickiness, by_bias = (
            by_gain + slope * lead,
            by_stickiness + slope * last,
            by_bias + slope,
        )
        put(tape, now + _SLOPE, slope * gain)
    put(slopes, GAIN, by_gain)
    put(slopes, STICKINESS, by_stickiness)
    put(slopes, LAPSE, by_lapse)
    put(slopes, FIRST_BIAS, 0 - by_bias)
    put(slopes, FIRST_BIAS + 1, by_bias)
    return total + _log(product)


@inner_kernel
def _log(chance: Vector) -> Vector:
    return if_below(1e-300, chance, log_and_inverse(chance)[0], -np.inf)


@inner_kernel
def _back(own: Floats, casts: Floats, tape: Floats, slopes: Floats) -> None:
    """`by_first` and `by_second` are the slopes of all later scores by the memories after a step."""
    persistence, is_normalised = at(own, PERSISTENCE), own[NORMALISED, 0] > 0
    by_first = by_second = by_added = by_persistence = zero_like(persistence)
    by_here = by_here_caught = by_away = by_away_caught = zero_like(persistence)
    for step in range(len(casts) - 1, -1, -1):
        now, fished, catch = step * _STRIDE, at(casts, 3 * step + SITE), at(casts, 3 * step + CATCH)
        here, elsewhere, _ = effects(own, fished, catch)
        first_kept, second_kept = if_below(0, fished, elsewhere, here), if_below(0, fished, here, elsewhere)
        first, second = at(tape, now + _FIRST), at(tape, now + _SECOND)
        if is_normalised:
            scale, lead = at(tape, now + _SCALE), by_second - by_first
            belief, passed_on = second * second_kept * scale, lead * (persistence * scale)
            by_persistence = by_persistence + lead * (belief - 0.5)
            by_first, by_second = (0 - belief) * passed_on, (1 - belief) * passed_on
        at_first, at_second = (
            if_below(fished, 0, 0, by_first * first),
            if_below(fished, 0, 0, by_second * second),
        )
        at_here, at_away = if_below(0, fished, at_second, at_first), if_below(0, fished, at_first, at_second)
        by_here, by_here_caught = by_here + at_here, by_here_caught + at_here * catch
        by_away, by_away_caught = by_away + at_away, by_away_caught + at_away * catch
        by_added = by_added + if_below(0, fished, by_second, by_first) * catch
        slope = at(tape, now + _SLOPE)
        by_first, by_second = by_first * first_kept - slope, by_second * second_kept + slope
    put_scalings(slopes, by_here, by_here_caught, by_away, by_away_caught)
    put(slopes, ADDED, by_added)
    put(slopes, PERSISTENCE, by_persistence)
