"""Default tolerances, which follow the size of the rewards."""

from typing import NamedTuple

from bayesmdp.problems.tables import Tables

_MOST_SHARPENING = 1000


class Tolerance(NamedTuple):
    """A solve has converged within `promised`, and goes on until it is within `aim`."""

    promised: float
    aim: float


def reward_span(problem: Tables) -> float:
    least, most = problem.reward_range
    return (most - least) or abs(most) or 1.0


def tolerance(tol: float | None, usual: float, problem: Tables) -> Tolerance:
    """`tol`, or else `usual` for rewards that range over 2, and in proportion for others.

    Rewards in the tens and hundreds are common, and their values are read to the same decimals, so there it aims lower.
    """
    if tol is not None:
        return Tolerance(tol, tol)
    promised = usual * reward_span(problem) / 2
    return Tolerance(promised, min(max(usual, promised / _MOST_SHARPENING), promised))
