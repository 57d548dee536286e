"""What the checks of forecasts share: the forecaster, and how much of the posterior and the records they take."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.forecaster import Forecaster
from bayesmdp.records.records import Records

# Checks hold a number for each draw and row, so they take fewer draws of long records.
_MOST_NUMBERS = 1_000_000
# More rows than these would only find faults too small to matter.
_MOST_ROWS, _STRETCHES = 100_000, 50


def forecaster_of(fit: Fit) -> Forecaster:
    if (forecaster := fit.family.forecaster) is None:
        raise InputError(f"This needs a model that forecasts its records, and {fit.family.title} does not.")
    return forecaster


def affordable_draws(records: Records, most: int = 400) -> int:
    return int(np.clip(_MOST_NUMBERS // max(len(records.table), 1), 40, most))


def with_affordable_records(fit: Fit) -> Fit:
    """The fit with some whole trips of long records, or with evenly spaced stretches of long trips."""
    records = fit.records
    if records.rows <= _MOST_ROWS or "trip" not in records.table:
        return fit
    unit = records.table["trip"].cat.codes.to_numpy()
    if records.trips < _STRETCHES * records.rows / _MOST_ROWS:
        unit = np.arange(records.rows) // (_MOST_ROWS // _STRETCHES)
    return replace(fit, records=records.subset(unit % -(-records.rows // _MOST_ROWS) == 0))


def log_mean(log_values: Floats) -> Floats:
    """The logarithm of the mean over draws."""
    return logsumexp(log_values, axis=0) - np.log(len(log_values))
