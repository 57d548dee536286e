"""What the checks of a hidden Markov family share: its steps, and how well a fit forecast each."""

import numpy as np
from scipy.special import logsumexp

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records

# Checks hold a number for each draw and row, so they take fewer draws of long records.
_MOST_NUMBERS = 1_000_000


def chain_family(fit: Fit) -> ChainFamily:
    if not isinstance(fit.family, ChainFamily):
        raise InputError(f"This check needs a lake or a run, and not the {fit.family.name} model.")
    return fit.family


def affordable_draws(records: Records, most: int = 400) -> int:
    return int(np.clip(_MOST_NUMBERS // len(records.table), 40, most))


def log_mean(log_values: Floats) -> Floats:
    """The logarithm of the mean over draws."""
    return logsumexp(log_values, axis=0) - np.log(len(log_values))
