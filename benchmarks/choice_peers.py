"""The pooled delta rule as users write it without this package: a PyMC `scan`, and NumPyro's `lax.scan`.

Both go through all trips side by side, and only the two values are computed inside the loop. The priors are those
of `Choices`: `centre` is the log of the sharpness, the stickiness and the probit of the learning rate.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.peers import run_numpyro, run_nutpie

NAMES = ["centre", "subject_sd"]
_MEANS, _DEVIATIONS = np.array([1.0, 0.0, 0.0]), np.array([1.25, 5.0, 1.0])


class Trips(NamedTuple):
    """`fished` and `caught` are `[step, site, trip]`. `side` and `last` are `[step, trip]`: -1, 1, or 0 for none."""

    fished: np.ndarray
    caught: np.ndarray
    side: np.ndarray
    last: np.ndarray
    subject: np.ndarray


def trips_of(table):
    """From a DataFrame with subject, trip, site and catch. A missed step changes nothing in this rule."""
    table = table.dropna(subset="catch")
    trip, step = pd.factorize(table["trip"])[0], table.groupby("trip").cumcount().to_numpy()
    fished, caught = np.zeros((2, step.max() + 1, 2, trip.max() + 1))
    at = step, pd.factorize(table["site"])[0], trip
    fished[at], caught[at] = 1, table["catch"]
    side, subject = fished[:, 1] - fished[:, 0], pd.factorize(table["subject"].groupby(trip).first())[0]
    return Trips(fished[:-1], caught[:-1], side[1:], side[:-1], subject)


def _log_likelihood(arrays, scan, erfc, trips, own):
    """`own` is `[trip, parameter]`. `scan(kept, added)` gives each `value = kept * value + added`, from a half."""
    rate = erfc(-own[:, 2] * 0.5**0.5) / 2
    values = scan(1 - rate * trips.fished, rate * trips.caught)
    log_odds = arrays.exp(own[:, 0]) * (values[:, 1] - values[:, 0]) + own[:, 1] * trips.last
    return -(np.abs(trips.side) * arrays.log1p(arrays.exp(-log_odds * trips.side))).sum()


def sample_scan(table, centred, **sizes):
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    def scan(kept, added):
        first = pt.full(trips.fished.shape[1:], 0.5, dtype="float64")
        return pytensor.scan(lambda k, a, value: k * value + a, [kept, added], [first], return_updates=False)

    trips = trips_of(table)
    shape = trips.subject.max() + 1, 3
    with pm.Model() as model:
        centre, spread = pm.Normal("centre", _MEANS, _DEVIATIONS), pm.Gamma("subject_sd", 2, 3, shape=3)
        own = pm.Normal("own", *(centre, spread) if centred else (0, 1), shape=shape)
        own = own if centred else centre + spread * own
        pm.Potential("choices", _log_likelihood(pt, scan, pt.erfc, trips, own[trips.subject]))
    return run_nutpie(model, NAMES, **sizes)


def sample_numpyro(table, centred, **sizes):
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro.distributions import Gamma, Normal

    def scan(kept, added):
        def step(value, cast):
            return (after := cast[0] * value + cast[1]), after

        return jax.lax.scan(step, jnp.full(kept.shape[1:], 0.5), (kept, added))[1]

    def model(trips):
        centre = numpyro.sample("centre", Normal(_MEANS, _DEVIATIONS))
        spread = numpyro.sample("subject_sd", Gamma(2, 3).expand([3]))
        prior = Normal(centre, spread) if centred else Normal()
        own = numpyro.sample("own", prior.expand([trips.subject.max() + 1, 3]))
        own = own if centred else centre + spread * own
        erfc = jax.scipy.special.erfc
        numpyro.factor("choices", _log_likelihood(jnp, scan, erfc, trips, own[trips.subject]))

    return run_numpyro(model, trips_of(table), NAMES, {"centre": _MEANS}, **sizes)
