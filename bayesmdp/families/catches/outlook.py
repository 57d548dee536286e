"""What a planner expects of one step: the mean catch, and the chance of each group of catches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.families.catches.probabilities import expected_catch
from bayesmdp.modelling.family import Parameters

_CANDIDATE_CUTS = 30
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


@dataclass(frozen=True)
class Groups:
    """Ranges of catches that a planner treats alike.

    Attributes:
        cuts: The least catch of each group but the first.
        pay: `[group]`, the typical catch in each.
        names: `[group]`.
    """

    cuts: Ints
    pay: Floats
    names: list[str]

    def of(self, catch: Floats) -> Ints:
        return np.searchsorted(self.cuts, catch, side="right")


CAUGHT_OR_NOT = Groups(np.array([1]), np.array([0.0, 1.0]), ["miss", "catch"])


@dataclass(frozen=True)
class Outlook:
    """A step at each site in each hidden state.

    Attributes:
        arrivals: `[draw, site, s]`, the fish expected to arrive on an average day.
        expected: `[draw, site, s]`, the mean catch.
        chances: `[draw, site, s, group]`.
        groups: What a planner observes.
    """

    arrivals: Floats
    expected: Floats
    chances: Floats
    groups: Groups

    @classmethod
    def of(cls, arrivals: Floats, parameters: Parameters, groups: Groups) -> Outlook:
        counts = groups is not CAUGHT_OR_NOT
        expected = expected_catch(arrivals, parameters, counts)
        chances = (
            _chances(arrivals, parameters, groups.cuts) if counts else np.stack([1 - expected, expected], -1)
        )
        return cls(arrivals, expected, chances, groups)

    @property
    def unpaid(self) -> Floats:
        """`[draw, site, s]`: the mean catch less what the groups pay. A reward of this removes their bias."""
        return self.expected - self.chances @ self.groups.pay


def count_groups(arrivals: Floats, parameters: Parameters, wanted: int | Sequence[int]) -> Groups:
    """Groups with the `wanted` cuts, or that number of groups, cut so as to say most about the hidden state."""
    top = 3 + 5 * arrivals.mean(axis=0).max()
    grid = np.unique(np.geomspace(max(1, arrivals.mean(axis=0).min() / 3), top, _CANDIDATE_CUTS).round())
    grid = grid if isinstance(wanted, int) else np.union1d(grid, wanted)
    cells = _chances(arrivals, parameters, grid).mean(axis=0)
    if isinstance(wanted, int):
        starts = [0]
        for _ in range(min(wanted - 1, len(grid))):
            options = [sorted([*starts, new]) for new in range(len(grid) + 1) if new not in starts]
            starts = max(options, key=lambda option: _information(np.add.reduceat(cells, option, axis=-1)))
    else:
        starts = [0, *(np.searchsorted(grid, wanted) + 1)]

    least = np.append(0, grid).astype(np.int64)
    middles = np.append((least[:-1] + least[1:] - 1) / 2, least[-1])
    weights = cells.mean(axis=(0, 1)) + np.finfo(float).tiny  # A group that never occurs still has a middle.
    pay = np.add.reduceat(weights * middles, starts) / np.add.reduceat(weights, starts)
    cuts = least[starts[1:]]
    ranges = zip([0, *cuts[:-1]], cuts - 1, strict=True)
    names = [f"{low} to {high}" if high > low else str(low) for low, high in ranges]
    return Groups(cuts, pay, [*names, f"{cuts[-1]} or more"])


def _information(chances: Floats) -> float:
    """Between the hidden state and the group, summed over the sites of `chances[site, s, group]`."""
    return float(special.entr(chances.mean(axis=1)).sum() - special.entr(chances).mean(axis=1).sum())


def _chances(arrivals: Floats, parameters: Parameters, cuts: Ints | Floats) -> Floats:
    """`[draw, site, s, group]`. A count is Poisson, with a gamma factor for dispersion and another for the day."""
    # Most of a lake's states leave a site at the same level, and need no work of their own.
    columns = arrivals.reshape(len(arrivals), -1)
    _, first, same = np.unique(columns, axis=1, return_index=True, return_inverse=True)
    means = columns[:, first, None]
    shapes = [
        parameters[name] ** power for name, power in (("shape", 1), ("day_sd", -2)) if name in parameters
    ]
    if not shapes:
        below = special.gammaincc(cuts, means)
    else:
        # The wider factor is summed out exactly, which leaves a smooth function of the narrower one.
        wide, narrow = (extreme(shapes, axis=0)[:, None, None] for extreme in (np.min, np.max))
        factors, weights = np.ones((1, 1)), np.ones(1)
        if len(shapes) == 2:
            factors = special.gammaincinv(narrow, special.ndtr(_NODES)[:, None, None, None]) / narrow
            weights = _WEIGHTS / _WEIGHTS.sum()
        below = sum(
            weight * special.betainc(wide, cuts, wide / (wide + means * factor))
            for factor, weight in zip(factors, weights, strict=True)
        )
    # Rounding may leave the chances a hair out of order.
    below = np.maximum.accumulate(np.minimum(below, 1), axis=-1)
    return np.diff(below, prepend=0, append=1)[:, same].reshape(*arrivals.shape, -1)
