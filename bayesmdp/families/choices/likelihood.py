"""The likelihood of choices under any of the rules, and its gradient, for several trips side by side.

The way forward scores each choice and leaves the memories on a tape. The way back carries their derivatives.
"""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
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
    WIDTH,
    at,
    effects,
    put,
    put_scalings,
)
from bayesmdp.families.choices.two_sites import two_site_scores
from bayesmdp.native.elementary import exp_and_expm1, log_and_inverse
from bayesmdp.native.kernels import inner_kernel, kernel
from bayesmdp.native.vectors import Vector, if_below, summed, zero_like


@kernel
def log_likelihood(
    mechanisms: Floats,
    chosen: Ints,
    recorded: Ints,
    places: Ints,
    casts: Floats,
    ends: Ints,
    cells: Ints,
    forecast: int,
) -> tuple[float, Floats, Floats, Floats]:
    """The log chance of the `chosen` sites after the recorded casts, its gradient, and each sequence's part of it.

    With `forecast`, the last result has the chances `[choice, site]`, and there is no gradient.
    The arguments from `recorded` to `cells` are those of `Packed`.
    """
    n_numbers, n_sites = mechanisms.shape[1], mechanisms.shape[1] - FIRST_BIAS
    differences = 0
    for choice in range(len(chosen)):
        differences |= chosen[choice] ^ recorded[choice]
    if differences:
        casts = casts.copy()
        for choice in range(len(chosen)):
            casts[places[choice] // WIDTH, CHOICE, places[choice] % WIDTH] = chosen[choice]

    total, gradient, totals = 0.0, np.zeros(mechanisms.shape), np.empty(cells.size)
    own, slopes = np.empty((n_numbers, WIDTH)), np.empty((n_numbers, WIDTH))
    tape, scratch = np.empty((ends[1] + 1, 2 * n_sites + 1, WIDTH)), np.empty((n_sites, WIDTH))
    by_step = np.empty((len(casts) * forecast, n_sites, WIDTH))
    for batch in range(len(cells)):
        for number in range(n_numbers):
            for sequence in range(WIDTH):
                own[number, sequence], slopes[number, sequence] = (
                    mechanisms[cells[batch, sequence], number],
                    0.0,
                )
        first, end = ends[batch], ends[batch + 1]
        if n_sites == 2 and not forecast:
            scores = two_site_scores(own, casts[first:end], tape, slopes)
        else:
            scores = _forward(own, casts[first:end], tape, scratch, slopes, by_step[first:end])
            if not forecast:
                _back(own, casts[first:end], tape, scratch, slopes)
        put(totals, batch, scores)
        total += summed(scores)
        for number in range(n_numbers):
            for sequence in range(WIDTH):
                gradient[cells[batch, sequence], number] += slopes[number, sequence]

    chances = np.empty((len(places) * forecast, n_sites))
    for choice in range(len(chances)):
        for site in range(n_sites):
            chances[choice, site] = by_step[places[choice] // WIDTH, site, places[choice] % WIDTH]
    return total, gradient, totals, chances


@inner_kernel
def _if_site(sites: Vector, site: int, then: Vector, otherwise: Vector) -> Vector:
    return if_below((sites - site) * (sites - site), 0.5, then, otherwise)


@inner_kernel
def _forward(
    own: Floats, casts: Floats, tape: Floats, odds: Floats, slopes: Floats, chances: Floats
) -> Vector:
    """A step of the tape has each site's memory, the slope of that step's score by each, and the normaliser."""
    n_sites, stride, even = len(odds), tape.shape[1], 1 / len(odds)
    gain, stickiness, lapse, persistence = (
        at(own, GAIN),
        at(own, STICKINESS),
        at(own, LAPSE),
        at(own, PERSISTENCE),
    )
    zero = total = by_gain = by_stickiness = by_lapse = zero_like(gain)
    last = zero - 1
    for site in range(n_sites):
        put(tape, site, zero + FIRST_MEMORY)
    for step in range(len(casts)):
        now, choice = step * stride, at(casts, 3 * step + CHOICE)
        first = gain * at(tape, now) + at(own, FIRST_BIAS) + _if_site(last, 0, stickiness, zero)
        all_odds = chosen_odds = zero + 1
        put(odds, 0, all_odds)
        for site in range(1, n_sites):
            pull = at(own, FIRST_BIAS + site) + _if_site(last, site, stickiness, zero) - first
            log_odds = gain * at(tape, now + site) + pull
            value = exp_and_expm1(if_below(log_odds, 700, log_odds, 700))[0]
            put(odds, site, value)
            all_odds, chosen_odds = all_odds + value, _if_site(choice, site, value, chosen_odds)
        share = 1 / all_odds
        attentive = chosen_odds * share
        chance = if_below(choice, 0, 1, attentive + lapse * (even - attentive))
        log, inverse = log_and_inverse(chance)
        total = total + if_below(1e-300, chance, log, -np.inf)
        inverse = if_below(choice, 0, 0, inverse)
        by_lapse = by_lapse + (even - attentive) * inverse
        weight = (1 - lapse) * attentive * inverse

        fished = at(casts, 3 * step + SITE)
        here, elsewhere, added = effects(own, fished, at(casts, 3 * step + CATCH))
        memories = zero
        for site in range(n_sites):
            memory, soft = at(tape, now + site), at(odds, site) * share
            if len(chances):
                put(chances, step * n_sites + site, soft + lapse * (even - soft))
            slope = _if_site(choice, site, weight, zero) - weight * soft
            by_gain, by_stickiness = (
                by_gain + slope * memory,
                by_stickiness + _if_site(last, site, slope, zero),
            )
            put(slopes, FIRST_BIAS + site, at(slopes, FIRST_BIAS + site) + slope)
            put(tape, now + n_sites + site, slope * gain)
            memory = _if_site(fished, site, here * memory + added, elsewhere * memory)
            put(tape, now + stride + site, memory)
            memories = memories + memory
        if own[NORMALISED, 0]:
            scale = 1 / memories
            put(tape, now + stride - 1, scale)
            for after in range(now + stride, now + stride + n_sites):
                put(tape, after, at(tape, after) * persistence * scale + (1 - persistence) * even)
        last = if_below(fished, 0, last, fished)
    put(slopes, GAIN, by_gain)
    put(slopes, STICKINESS, by_stickiness)
    put(slopes, LAPSE, by_lapse)
    return total


@inner_kernel
def _back(own: Floats, casts: Floats, tape: Floats, later: Floats, slopes: Floats) -> None:
    """`later[site]` is the slope of all later scores by the memory after a step."""
    n_sites, stride, persistence = len(later), tape.shape[1], at(own, PERSISTENCE)
    zero = zero_like(persistence)
    by_here = by_here_caught = by_elsewhere = by_elsewhere_caught = by_added = by_persistence = zero
    for site in range(n_sites):
        put(later, site, zero)
    for step in range(len(casts) - 1, -1, -1):
        now, fished, catch = step * stride, at(casts, 3 * step + SITE), at(casts, 3 * step + CATCH)
        here, elsewhere, _ = effects(own, fished, catch)
        if own[NORMALISED, 0]:
            scale, weighted, plain = at(tape, now + stride - 1), zero, zero
            for site in range(n_sites):
                belief = at(tape, now + site) * _if_site(fished, site, here, elsewhere) * scale
                weighted, plain = weighted + at(later, site) * belief, plain + at(later, site)
            by_persistence = by_persistence + weighted - plain * (1 / n_sites)
            for site in range(n_sites):
                put(later, site, (at(later, site) - weighted) * (persistence * scale))
        at_here = at_elsewhere = zero
        for site in range(n_sites):
            slope, memory = at(later, site), at(tape, now + site)
            own_slope = _if_site(fished, site, slope, zero)
            at_here, at_elsewhere = at_here + own_slope * memory, at_elsewhere + (slope - own_slope) * memory
            by_added = by_added + own_slope * catch
            put(later, site, slope * _if_site(fished, site, here, elsewhere) + at(tape, now + n_sites + site))
        by_here, by_here_caught = by_here + at_here, by_here_caught + at_here * catch
        by_elsewhere = by_elsewhere + if_below(fished, 0, 0, at_elsewhere)
        by_elsewhere_caught = by_elsewhere_caught + at_elsewhere * catch
    put_scalings(slopes, by_here, by_here_caught, by_elsewhere, by_elsewhere_caught)
    put(slopes, ADDED, by_added)
    put(slopes, PERSISTENCE, by_persistence)
