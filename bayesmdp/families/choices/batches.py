"""Choices laid out for the likelihood's kernel: several trips side by side."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.families.choices.casts import Casts
from bayesmdp.families.choices.likelihood import log_likelihood
from bayesmdp.families.choices.side_by_side import CATCH, CHOICE, SITE, WIDTH


class Packed(NamedTuple):
    """The kernel's data.

    Attributes:
        recorded: `[choice]`, the site chosen.
        places: `[choice]`, its `step * WIDTH + sequence` in `casts`.
        casts: `[step, 3, sequence]`: one batch after another, the longest first.
        ends: The steps at which the batches begin and end.
        cells: `[batch, sequence]`, whose mechanism each follows.
    """

    recorded: Ints
    places: Ints
    casts: Floats
    ends: Ints
    cells: Ints


@dataclass(frozen=True)
class Batches:
    """The choices to score, in sequences: a trip is gone through once for each condition that it holds.

    The methods take `mechanisms[cell, number]`.
    """

    packed: Packed
    # `[sequence]`
    trips: Ints

    @classmethod
    def of(cls, casts: Casts, scored: Bools | None = None) -> Batches:
        """`scored[choice]` picks the choices, by default all. A sequence ends at its last one."""
        table = casts.table
        step, site, catch = (table[name].to_numpy() for name in ("step", "site", "catch"))
        rows = casts.choices if scored is None else casts.choices[scored]
        groups = table.iloc[rows].reset_index().groupby(["trip", "cell"])
        lasts = groups["index"].last().to_numpy()
        order = np.argsort(-step[lasts], kind="stable")
        lasts, own = lasts[order], np.argsort(order)[groups.ngroup()]
        ends = np.cumsum([0, *step[lasts[::WIDTH]] + 1])
        batch, column = np.divmod(np.arange(len(lasts)), WIDTH)

        counts = table["position"].to_numpy()[lasts] + 1
        sequence = np.repeat(np.arange(len(lasts)), counts)
        row = np.arange(len(sequence)) + (lasts + 1 - counts.cumsum())[sequence]
        laid = np.zeros((ends[-1], 3, WIDTH))
        laid[:, [SITE, CHOICE]] = -1
        laid[ends[batch[sequence]] + step[row], SITE, column[sequence]] = site[row]
        laid[ends[batch[sequence]] + step[row], CATCH, column[sequence]] = catch[row]
        laid[at := ends[batch[own]] + step[rows], CHOICE, column[own]] = site[rows]
        cells = np.zeros((len(ends) - 1, WIDTH), int)
        cells[batch, column] = table["cell"].to_numpy()[lasts]
        # PyMC keeps whole numbers in 32 bits, and the kernel is compiled for one type.
        whole = [part.astype(np.int32) for part in (site[rows], at * WIDTH + column[own], ends, cells)]
        return cls(Packed(whole[0], whole[1], laid, whole[2], whole[3]), table["trip"].to_numpy()[lasts])

    def gradient(self, mechanisms: Floats) -> Floats:
        """Of the log-likelihood, by `mechanisms`."""
        return log_likelihood(mechanisms, self.packed.recorded, *self.packed, 0)[1]

    def by_trip(self, mechanisms: Floats) -> Floats:
        """The log-likelihood of each trip, up to the last one that is scored."""
        totals = log_likelihood(mechanisms, self.packed.recorded, *self.packed, 0)[2]
        return np.bincount(self.trips, totals[: len(self.trips)])

    def chances(self, mechanisms: Floats) -> Floats:
        """`[choice, site]`, each from the casts before it."""
        return log_likelihood(mechanisms, self.packed.recorded, *self.packed, 1)[3]
