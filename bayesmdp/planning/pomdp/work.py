"""The price list by which the search counts its work, in multiplications of a tight loop: about 0.1 ns each.

Solvers stop on work and not on time, so that results repeat. Kernels report their own multiplications.
"""

from dataclasses import dataclass
from typing import NamedTuple

SECOND = 1e10
CALL = 150_000  # What Python spends around one kernel.
_GRAIN = 1_500_000  # The least work that is worth a thread.


class Price(NamedTuple):
    """A task costs `each` for an item, and some `calls` besides."""

    each: float
    calls: float = 0


KERNEL = Price(1, 1)

# The lower bound.
TRIP_ENTRY, TRIP_STEP = Price(500, 20), Price(5000)
BACKUPS = Price(1.5, 4)
NEW_VECTOR, VECTOR_TERM = Price(400), Price(15)
KEPT_VALUE, FOLDED_VALUE, KEPT_EDGE = Price(60, 14), Price(300, 10), Price(100, 10)
SOLVED_SWEEP = Price(500, 100)
SCORED_EDGE = Price(3000, 200)

# The upper bound.
GATHERED_PART, BLENDED_ENTRY, EXPANDED_ENTRY = Price(60, 1), Price(20, 1), Price(80, 3)
MIXTURES, NEW_POINT, SWEEP = Price(1, 2), Price(5000, 8), Price(1, 0.25)
RANKED_EDGE, SPLIT = Price(500, 30), Price(0, 8)
SPREAD_PASS, SPREAD_LAYER = Price(10), Price(60)


@dataclass
class Meter:
    """The work done so far."""

    total: float = 0.0

    def add(self, price: Price, items: float = 0) -> None:
        self.total += price.each * items + price.calls * CALL


def grain(work_per_item: float) -> int:
    """The fewest items that are worth a thread."""
    return int(1 + _GRAIN / (work_per_item + 1))


def per_mixed_entry(n_actions: int) -> int:
    """Reading one part of an edge, for all actions."""
    return 8 + 4 * n_actions
