"""From parameters to moves and catch rates, once for the likelihood, the simulator and the planner.

Where a function takes `xp`, that is NumPy, whose arrays start with a draw axis, or `pytensor.tensor`. A model
has an effect if its parameters hold it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayesmdp.core.arrays import Floats
from bayesmdp.modelling.fit import Parameters


class Circumstances(NamedTuple):
    """The distinct cases among some rows: all about a row, but for its effort and the hidden state, that sets its rate.

    Attributes:
        site: `[case]`.
        covariates: `[case, term]`, centred.
        group: `[case, pooled column]`, a place in `group_effect`, or -1 for a newcomer.
    """

    site: Any
    covariates: Any
    group: Any


def movement(stay: Any, destination: Any, n_states: int, xp: Any = np) -> Any:
    """`[s, s']`, from the chance to stay, `[s]` or `[1]`, and where a move leads, `[s, other]` or None for even."""
    own, to = np.indices((n_states, n_states))
    share = 1 / (n_states - 1) if destination is None else destination[..., own, to - (to >= own)]
    return xp.where(own == to, stay[..., None], (1 - stay[..., None]) * share)


def transition(parameters: Mapping[str, Any], n_states: int, xp: Any = np) -> Any:
    """`[s, s']`: how the hidden state moves in a step."""
    if "movement" in parameters:
        return parameters["movement"]
    stay = parameters["p_stay"]
    return movement(stay[..., None] if stay.ndim == (xp is np) else stay, None, n_states, xp)


def log_levels(parameters: Mapping[str, Any], count: int, xp: Any = np) -> Any:
    """`[count]` log rates. A chance of a catch is the chance of one or more fish arriving at such a rate."""
    with np.errstate(divide="ignore"):
        if "rate" in parameters:
            return xp.log(parameters["rate"][..., :count])
        # Fits in format 1 that have no hidden state hold their one chance as p_high.
        names = ["p_catch"] if "p_catch" in parameters else ["p_low", "p_high"][-count:]
        return xp.log(-xp.log1p(-xp.stack([parameters[name] for name in names], axis=-1)))


def zero_sum(contrasts: Any, xp: Any = np) -> Any:
    """`[n]` effects that sum to zero, from `[n - 1]` contrasts. Lengths are kept, so no effect is singled out."""
    total, root = contrasts.sum(axis=-1, keepdims=True), xp.sqrt(contrasts.shape[-1] + 1)
    return xp.concatenate([contrasts - total / (root + root * root), -total / root], axis=-1)


def shifts(parameters: Mapping[str, Any], cases: Circumstances, xp: Any = np) -> Any:
    """`[case]`: what the site, covariates and groups add to the log rate."""
    total = xp.zeros(cases.site.shape)
    if "site_effect" in parameters:
        total = total + parameters["site_effect"][..., cases.site]
    if "effect" in parameters:
        effect = parameters["effect"]
        # A matrix product would tie a stored model to the BLAS library.
        total = total + (
            effect @ cases.covariates.T if xp is np else (effect * cases.covariates).sum(axis=-1)
        )
    if "group_effect" in parameters:
        total = total + (parameters["group_effect"][..., cases.group] * (cases.group >= 0)).sum(axis=-1)
    return total


def newcomer(spread: Floats) -> Floats:
    """Normal effects with these standard deviations. The last digits of each serve as its random number."""
    return spread * special.ndtri((np.floor(np.frexp(spread)[0] * 2**40) % 2**16 + 0.5) / 2**16)


def spreads(parameters: Mapping[str, Any], xp: Any = np) -> Any:
    """`[2]`: the shapes of the negative binomial and of the day effect. One that the model lacks is never read."""
    present = parameters.get("shape", parameters.get("day_sd"))
    one = xp.ones(()) if present is None else xp.ones_like(present)
    return xp.stack([parameters.get("shape", one), parameters.get("day_sd", one) ** -2], axis=-1)


def expected_catch(arrivals: Floats, parameters: Parameters, counts: bool) -> Floats:
    """The mean catch over good and bad days, where `arrivals[draw, ...]` fish are expected to arrive."""
    if counts:
        return arrivals
    if "day_sd" in parameters:
        variance = _by_draw(parameters["day_sd"] ** 2, arrivals)
        arrivals = np.log1p(arrivals * variance) / variance
    return -np.expm1(-arrivals)


def draw_catches(arrivals: Floats, step: Any, parameters: Parameters, counts: bool, rng: Any) -> Floats:
    """`[draw, row]`: catches where `arrivals[draw, row]` are expected. Rows of one `step` share their day."""
    if "day_sd" in parameters:
        variance = _by_draw(parameters["day_sd"] ** 2, arrivals)
        arrivals = arrivals * rng.gamma(1 / variance, variance, (len(arrivals), step.max() + 1))[:, step]
    if not counts:
        return (rng.standard_exponential(arrivals.shape) < arrivals).astype(float)
    if "shape" in parameters:
        shape = _by_draw(parameters["shape"], arrivals)
        arrivals = arrivals * rng.gamma(shape, 1 / shape, arrivals.shape)
    return rng.poisson(arrivals).astype(float)


def _by_draw(values: Floats, like: Floats) -> Floats:
    return values.reshape(-1, *[1] * (like.ndim - 1))
