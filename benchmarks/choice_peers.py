"""Pooled rules of choice as users write them without this package: a PyMC `scan`, and NumPyro's `lax.scan`.

Both go through all trips side by side, and only the memory is computed inside the loop. The priors are those of
`Choices`. `centre` is the weight or the log of the sharpness, the stickiness, and the probit of the rule's chance.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.peers import run_numpyro, run_nutpie

NAMES = ["centre", "subject_sd"]
_PRIORS = {"delta": np.array([[1, 0, 0], [1.25, 5, 1]]), "trace": np.array([[0.0, 0, 0], [5, 5, 1]])}


class Trips(NamedTuple):
    """`fished` and `caught` are `[step, site, trip]`. `side` and `last` are `[step, trip]`: -1, 1, or 0 for none."""

    fished: np.ndarray
    caught: np.ndarray
    side: np.ndarray
    last: np.ndarray
    subject: np.ndarray


def trips_of(table):
    """From a DataFrame with subject, trip, site and catch. A missed step changes nothing in these rules."""
    table = table.dropna(subset="catch")
    trip, step = pd.factorize(table["trip"])[0], table.groupby("trip").cumcount().to_numpy()
    fished, caught = np.zeros((2, step.max() + 1, 2, trip.max() + 1))
    at = step, pd.factorize(table["site"])[0], trip
    fished[at], caught[at] = 1, table["catch"]
    side, subject = fished[:, 1] - fished[:, 0], pd.factorize(table["subject"].groupby(trip).first())[0]
    return Trips(fished[:-1], caught[:-1], side[1:], side[:-1], subject)


def _learnt(fished, caught, values, rate):
    return values + rate * (caught - fished * values)


def _faded(caught, trace, decay):
    return decay * trace + caught


def _log_likelihood(arrays, scan, erfc, rule, trips, own):
    """`own` is `[trip, parameter]`, and `scan(update, casts, first, chance)` gives the memory after each cast."""
    chance = erfc(-own[:, 2] * 0.5**0.5) / 2
    if rule == "delta":
        values = scan(_learnt, [trips.fished, trips.caught], np.full(trips.fished.shape[1:], 0.5), chance)
        pull = arrays.exp(own[:, 0]) * (values[:, 1] - values[:, 0])
    else:
        signed = trips.caught[:, 1] - trips.caught[:, 0]
        pull = own[:, 0] * scan(_faded, [signed], np.zeros(signed.shape[1]), chance)
    log_odds = pull + own[:, 1] * trips.last
    return -(np.abs(trips.side) * arrays.log1p(arrays.exp(-log_odds * trips.side))).sum()


def sample_scan(rule, table, centred, **sizes):
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    def scan(update, casts, first, chance):
        casts = [pt.as_tensor(values) for values in casts]
        return pytensor.scan(update, casts, [pt.as_tensor(first)], [chance], return_updates=False)

    trips = trips_of(table)
    shape = trips.subject.max() + 1, 3
    with pm.Model() as model:
        centre, spread = pm.Normal("centre", *_PRIORS[rule]), pm.Gamma("subject_sd", 2, 3, shape=3)
        own = pm.Normal("own", *(centre, spread) if centred else (0, 1), shape=shape)
        own = own if centred else centre + spread * own
        pm.Potential("choices", _log_likelihood(pt, scan, pt.erfc, rule, trips, own[trips.subject]))
    return run_nutpie(model, NAMES, **sizes)


def sample_numpyro(rule, table, centred, **sizes):
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro.distributions import Gamma, Normal

    def scan(update, casts, first, chance):
        return jax.lax.scan(
            lambda memory, cast: (update(*cast, memory, chance),) * 2, first, casts, unroll=4
        )[1]

    def model(trips):
        centre = numpyro.sample("centre", Normal(*_PRIORS[rule]))
        spread = numpyro.sample("subject_sd", Gamma(2, 3).expand([3]))
        prior = Normal(centre, spread) if centred else Normal()
        own = numpyro.sample("own", prior.expand([trips.subject.max() + 1, 3]))
        own = own if centred else centre + spread * own
        erfc = jax.scipy.special.erfc
        numpyro.factor("choices", _log_likelihood(jnp, scan, erfc, rule, trips, own[trips.subject]))

    return run_numpyro(model, trips_of(table), NAMES, {"centre": _PRIORS[rule][0]}, **sizes)
