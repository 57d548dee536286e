"""The results of solving POMDPs."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import Block, Displayed, counted, show
from bayesmdp.core.errors import warn_short
from bayesmdp.planning.pomdp.budget import Stop
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.streaks import streak_rule

_WHY = {
    "time_limit": "at the time limit",
    "work_limit": "at the work limit, which effort or time_limit lifts",
    "memory_limit": "at the memory limit",
    "interrupt": "on being interrupted",
    "method": "since this method goes no further",
    "rounding": "since rounding allows no better for values of this size",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Bounds(Displayed):
    tol: float
    stopped: Stop
    horizon: int | None

    @property
    def converged(self) -> bool:
        """Whether the gap between the bounds is within `tol`."""
        return self.stopped == "tol"

    @property
    def error(self) -> float:
        raise NotImplementedError

    def warn_if_short(self) -> None:
        if not self.converged:
            warn_short(self._ending())

    def _ending(self) -> str:
        if self.converged:
            return f"The gap of {self.error:.2g} is within tol={self.tol:g}."
        return f"The solver stopped short of tol={self.tol:g}, with a gap of {self.error:.2g}, {_WHY[self.stopped]}."

    def _subject(self) -> str:
        return "return" if self.horizon is None else f"return over {counted(self.horizon, 'step')}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class POMDPSolution(_Bounds):
    """A policy, and bounds at the first belief that hold however the solver stopped.

    Attributes:
        policy: Alpha vectors and their graph.
        lower: The policy earns at least this.
        upper: No policy earns more.
        tol: The gap that was asked for.
        stopped: "tol", "time_limit", "work_limit", "memory_limit", "interrupt", "method" or "rounding".
        horizon: The steps planned for, or None for no end.
    """

    policy: AlphaPolicy
    lower: float
    upper: float

    @property
    def value(self) -> float:
        """`lower`, under the name that other results use."""
        return self.lower

    @property
    def gap(self) -> float:
        """`upper - lower`."""
        return self.upper - self.lower

    @property
    def error(self) -> float:
        """`gap`, under the name that other results use."""
        return self.gap

    def _blocks(self) -> Sequence[Block]:
        return [
            f"The best expected {self._subject()} lies between {self.lower:.7g} and {self.upper:.7g}.",
            self._ending(),
            *(streak_rule(self.policy) or self.policy)._blocks(),
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class POMDPSolutions(_Bounds):
    """Bounds on every draw's own optimum, at its first belief.

    Attributes:
        lower: `[draw]`, what a policy made for the draw earns at least.
        upper: `[draw]`, what no policy exceeds.
        weights: Those of the draws.
    """

    lower: Floats
    upper: Floats
    weights: Floats

    @property
    def value(self) -> Floats:
        """`lower`, which is as a rule the nearer bound."""
        return self.lower

    @property
    def gap(self) -> Floats:
        return self.upper - self.lower

    @property
    def error(self) -> float:
        """The widest gap."""
        return float(self.gap.max())

    def _blocks(self) -> Sequence[Block]:
        least, most = (show(float(end)) for end in interval(self.lower, weights=self.weights))
        return [
            f"Over {counted(len(self.lower), 'draw')}, the best expected {self._subject()} has a mean of "
            f"{show(float(self.lower @ self.weights))}, and a 90% interval from {least} to {most}.",
            self._ending(),
        ]
