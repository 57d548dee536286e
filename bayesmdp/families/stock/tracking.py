"""A particle filter, which carries a fit's draws through the years that have passed since."""

from dataclasses import replace

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import generator
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.modelling.fit import Fit

_PARTICLES = 16_000
_FEWEST_EFFECTIVE = 100
# An index that is this many times what was expected, or that much smaller, is taken for a slip.
_ABSURD = 30


def tracked(
    fit: Fit, stocks: Stocks, catches: Floats, index: Floats, known: Floats, times: Floats
) -> tuple[Stocks, bool]:
    """Equally likely stocks after the `catches`, and whether any year was more than the draws could explain.

    `index`, the `known` part of its log's variance and its `times` are `[year, index]`, with one year more.
    """
    rng, drawn, surprised = generator(fit.seed), fit.parameters(), False
    draws = np.arange(len(stocks) * -(-_PARTICLES // len(stocks))) % len(stocks)
    now = stocks[draws]
    for year in range(len(index)):
        after = (
            now.disturbed(now.fished(now.biomass, catches[year])[1], rng)
            if year < len(catches)
            else now.biomass
        )
        log_weights, is_left = np.zeros(len(now)), after > 0
        if not is_left.any():
            raise _too_far()
        for column in np.flatnonzero(~np.isnan(index[year])):
            q, variance = (
                drawn[name].reshape(len(stocks), -1)[draws, column] for name in ("q", "observation_variance")
            )
            late, variance = times[year, column], variance + known[year, column]
            errors = np.log(
                index[year, column] / (q * now.biomass * np.where(is_left, after / now.biomass, 1) ** late)
            )
            if abs(np.median(errors)) > np.log(_ABSURD) + 3 * np.sqrt(np.median(variance)):
                raise _too_far()
            log_weights -= (errors**2 / variance + np.log(variance)) / 2
        weights = is_left * np.exp(log_weights - log_weights[is_left].max())
        # A written rule needs no forecast, so a surprise must not end the advice. It counts for less instead.
        while weights.sum() ** 2 < min(_FEWEST_EFFECTIVE, np.count_nonzero(weights) / 2) * (weights**2).sum():
            weights, surprised = np.sqrt(weights), True
        total = weights.cumsum()
        kept = np.searchsorted(total, (np.arange(len(now)) + 0.5) * total[-1] / len(now))
        now, draws = replace(now, biomass=after)[kept], draws[kept]
    return now, surprised


def _too_far() -> InputError:
    return InputError(
        "The new records are too far from what the fit expected to advise from it. Check their units, "
        "or add them to the old records and fit again."
    )
