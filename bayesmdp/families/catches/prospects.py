"""What a planner expects of one step: the mean catch, and the chance of each group of catches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.families.catches.probabilities import expected_catch
from bayesmdp.modelling.fit import Parameters

NOTHING_SEEN = "nothing seen"
_CANDIDATE_CUTS = 30
# Chances for more means than this, in one draw, are interpolated between as many.
_MOST_MEANS = 96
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

    @property
    def below(self) -> list[str]:
        """For each cut, what a catch under it is called."""
        return ["miss" if cut == 1 else f"catch under {cut}" for cut in self.cuts]

    def of(self, catch: Floats) -> Ints:
        return np.searchsorted(self.cuts, catch, side="right")


CAUGHT_OR_NOT = Groups(np.array([1]), np.array([0.0, 1.0]), ["miss", "catch"])


@dataclass(frozen=True)
class Prospects:
    """A step at each site in each hidden state.

    Attributes:
        arrivals: `[draw, site, s]`, the fish expected to arrive on an average day.
        expected: `[draw, site, s]`, the mean catch.
        chances: `[draw, site, s, group]`.
        groups: What a planner observes.
        unseen_variance: `[draw, site, s]`, by how much the variance of the catch exceeds that of what its group pays.
    """

    arrivals: Floats
    expected: Floats
    chances: Floats
    groups: Groups
    unseen_variance: Floats

    @classmethod
    def of(cls, arrivals: Floats, parameters: Parameters, groups: Groups) -> Prospects:
        counts = groups is not CAUGHT_OR_NOT
        expected = expected_catch(arrivals, parameters, counts)
        chances = (
            _chances(arrivals, parameters, groups.cuts) if counts else np.stack([1 - expected, expected], -1)
        )
        factors = (
            np.ones(len(arrivals))
            * (1 + 1 / parameters.get("shape", np.inf))
            * (1 + parameters.get("day_sd", 0) ** 2)
        )
        finite = arrivals if counts else expected  # A sure catch has no end of arrivals.
        variance = finite + finite**2 * (factors - 1).reshape(-1, 1, 1)
        unseen = variance - chances @ groups.pay**2 + (chances @ groups.pay) ** 2
        return cls(arrivals, expected, chances, groups, unseen.clip(0) * counts)

    def of_sites(self, sites: slice) -> Prospects:
        """Several steps are held as one with more sites. These are the sites of one of them."""
        return replace(self, **{k: table[:, sites] for k, table in vars(self).items() if k != "groups"})

    @property
    def unpaid(self) -> Floats:
        """`[draw, site, s]`: the mean catch less what the groups pay. A reward of this removes their bias."""
        return self.expected - self.chances @ self.groups.pay


def groups_below(cut: int, problem: Any, rule: str) -> Ints:
    """For each of a problem's observations: 1 if it is a catch under `cut`, 0 if not, and -1 if it is no catch."""
    names = [str(name) for name in problem.observations if name != NOTHING_SEEN]
    least = (
        [int(name.split()[0]) for name in names]
        if names[-1].endswith(" or more")
        else list(range(len(names)))
    )
    if cut not in least:
        raise InputError(
            f"{rule} cannot tell catches under {cut} from the others: the groups are {', '.join(names)}. "
            f"Set catch_groups={sorted([*least[1:], cut])}."
        )
    return np.append(np.array(least) < cut, [-1] * (problem.n_observations - len(names))).astype(int)


def count_groups(
    arrivals: Floats, parameters: Parameters, wanted: int | Sequence[int], likely: Floats
) -> Groups:
    """Groups with the `wanted` cuts, or that many, cut to say most about a state that has the chances `likely[s]`."""
    top = 3 + 5 * arrivals.mean(axis=0)[:, likely > 0.02 * likely.max()].max()
    grid = np.unique(np.geomspace(max(1, arrivals.mean(axis=0).min() / 3), top, _CANDIDATE_CUTS).round())
    grid = grid if isinstance(wanted, int) else np.union1d(grid, wanted)
    cells = _chances(arrivals, parameters, grid).mean(axis=0)
    if (
        isinstance(wanted, int) and len(likely) == 1
    ):  # With no hidden state, a catch speaks of the parameters.
        cells, likely = (
            _chances(arrivals[..., 0, None] * [0.7, 1.4], parameters, grid).mean(axis=0),
            np.full(2, 0.5),
        )
    if isinstance(wanted, int):
        starts = [0]
        for _ in range(min(wanted - 1, len(grid))):
            options = [sorted([*starts, new]) for new in range(len(grid) + 1) if new not in starts]
            starts = max(
                options, key=lambda option: _information(np.add.reduceat(cells, option, axis=-1), likely)
            )
    else:
        starts = [0, *(np.searchsorted(grid, wanted) + 1)]

    least = np.append(0, grid).astype(np.int64)
    middles = np.append((least[:-1] + least[1:] - 1) / 2, least[-1])
    weights = (
        likely @ cells.mean(axis=0) + np.finfo(float).tiny
    )  # A group that never occurs still has a middle.
    pay = np.add.reduceat(weights * middles, starts) / np.add.reduceat(weights, starts)
    cuts = least[starts[1:]]
    ranges = zip([0, *cuts[:-1]], cuts - 1, strict=True)
    names = [f"{low} to {high}" if high > low else str(low) for low, high in ranges]
    return Groups(cuts, pay, [*names, f"{cuts[-1]} or more"])


def _information(chances: Floats, likely: Floats) -> float:
    """Between the hidden state and the group, summed over the sites of `chances[site, s, group]`."""
    return float(special.entr(likely @ chances).sum() - (likely @ special.entr(chances)).sum())


def _chances(arrivals: Floats, parameters: Parameters, cuts: Ints | Floats) -> Floats:
    """`[draw, site, s, group]`. A count is Poisson, with a gamma factor for dispersion and another for the day."""
    # Most of a lake's states leave a site at the same level, and need no work of their own.
    columns = arrivals.reshape(len(arrivals), -1)
    _, first, same = np.unique(
        np.log(columns + 1e-300).sum(axis=0) + columns[0], return_index=True, return_inverse=True
    )
    if len(first) > _MOST_MEANS:
        logs = np.log(columns.clip(1e-6))
        least, step = (
            logs.min(axis=1, keepdims=True),
            np.ptp(logs, axis=1, keepdims=True) / (_MOST_MEANS - 1) + 1e-12,
        )
        known = _chances(np.exp(least + step * np.arange(_MOST_MEANS))[:, None], parameters, cuts)[:, 0]
        share, place = np.modf(((logs - least) / step).clip(max=_MOST_MEANS - 1 - 1e-9))
        place = place.astype(int) + _MOST_MEANS * np.arange(len(logs))[:, None]
        known = known.reshape(-1, len(cuts) + 1)
        return (known[place] + share[..., None] * np.diff(known, axis=0)[place]).reshape(*arrivals.shape, -1)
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
