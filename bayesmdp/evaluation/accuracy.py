"""How closely a policy on beliefs is scored, and how much work may go into it.

Work is counted in the vector products of `Reach.work`, and never in time, so that results repeat.
"""

import numpy as np

from bayesmdp.core.arrays import Floats

# Shares of the return: the default tolerance, and what is aimed for while it comes cheaply.
TOLERANCE, AIM = 1e-3, 1e-4
CHEAP_WORK, MOST_WORK = 2e7, 6e8
# The most probabilities that are held as beliefs at one time.
MOST_NUMBERS = 2e7
# Errors from simulation are the half-widths of 99% intervals.
STANDARD_ERRORS = 2.58


def return_size(returns: Floats, turnover: float) -> float:
    """What tolerances are shares of. Where gains and costs cancel, it is half the `turnover`: their summed sizes."""
    return float(max(np.abs(returns).mean(), turnover / 2))
