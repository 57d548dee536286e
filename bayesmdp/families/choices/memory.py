"""A mechanism followed one cast at a time, for subjects whose choices decide their catches."""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.families.choices.rules import FIRST_BIAS, FIRST_MEMORY, Mechanism


class Memory:
    """What subjects with `mechanisms[..., trip, number]` have kept of their trips so far."""

    def __init__(self, mechanisms: Floats) -> None:
        numbers = np.ascontiguousarray(np.moveaxis(mechanisms, -1, 0))
        self._own, self._bias = Mechanism(*numbers[:FIRST_BIAS]), numbers[FIRST_BIAS:]
        self._sites = np.arange(len(self._bias)).reshape(-1, *[1] * (self._bias.ndim - 1))
        self._memory, self.last = np.full(self._bias.shape, FIRST_MEMORY), np.array(-1)

    def chances(self) -> Floats:
        """`[..., trip, site]`, for the next choice."""
        own = self._own
        log_odds = own.gain * self._memory + self._bias + own.stickiness * (self._sites == self.last)
        odds = np.exp(log_odds - log_odds.max(axis=0))
        return np.moveaxis(odds * ((1 - own.lapse) / odds.sum(axis=0)) + own.lapse / len(odds), 0, -1)

    def update(self, site: Ints, catch: Ints) -> None:
        """Take in a cast in each trip. The site is -1 in a missed step."""
        own, caught = self._own, catch > 0
        here = np.where(caught, own.here_after_catch, own.here_after_miss) * self._memory
        elsewhere = np.where(
            site < 0, 1, np.where(caught, own.elsewhere_after_catch, own.elsewhere_after_miss)
        )
        memory = np.where(self._sites == site, here + caught * own.added_by_catch, elsewhere * self._memory)
        if own.normalised.any():
            memory = memory * (own.persistence / memory.sum(axis=0)) + (1 - own.persistence) / len(memory)
        self._memory, self.last = memory, np.where(site < 0, self.last, site)
