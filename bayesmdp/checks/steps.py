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


def affordable_records(records: Records, most: int = _MOST_ROWS) -> Records:
    """Some whole trips of long records, or evenly spaced stretches of long trips."""
    if records.rows <= most or "trip" not in records.table:
        return records
    unit = records.table["trip"].cat.codes.to_numpy()
    if records.trips < _STRETCHES * records.rows / most:
        unit = np.arange(records.rows) // (most // _STRETCHES)
    return records.subset(unit % -(-records.rows // most) == 0)


def with_affordable_records(fit: Fit) -> Fit:
    return replace(fit, records=affordable_records(fit.records))


def log_mean(log_values: Floats) -> Floats:
    """The logarithm of the mean over draws."""
    return logsumexp(log_values, axis=0) - np.log(len(log_values))
