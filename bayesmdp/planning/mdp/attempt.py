"""What a solver is allowed, and the record of what it did."""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints

_MOST_NUMBERS_KEPT = 10**6


class Answer(NamedTuple):
    """`value`, `continuation` and `error` as in `TableValue`, with the actions that earn them."""

    value: Floats
    continuation: Floats
    actions: Ints
    error: float


@dataclass
class Attempt:
    """One solve: its tolerance and limits, and a line of history for each iteration.

    The solver aims for `tol`, and has converged within `promised`.
    """

    tol: float
    max_iterations: int
    seconds: float = math.inf
    keeps_iterates: bool = False
    promised: float = 0.0
    start: float = field(default_factory=time.perf_counter)
    iterations: int = 0
    gave_way: bool = False  # To the time limit, before it came.
    history: list[tuple[float, float, int]] = field(default_factory=list)
    iterates: list[Floats] = field(default_factory=list)

    @property
    def seconds_left(self) -> float:
        return self.seconds - (time.perf_counter() - self.start)

    @property
    def is_late(self) -> bool:
        return self.seconds_left < 0

    @property
    def is_over(self) -> bool:
        return self.iterations >= self.max_iterations or self.is_late

    def record(self, change: float, error: float, policy_changes: int, iterate: Floats) -> None:
        self.iterations += 1
        self.history.append((change, error, policy_changes))
        if self.keeps_iterates and self.iterations * iterate.size <= _MOST_NUMBERS_KEPT:
            self.iterates.append(np.array(iterate))

    def aside(self, tol: float | None = None, max_iterations: int = 10_000) -> Attempt:
        """A run for a part of the work, with the same deadline and its own history."""
        return Attempt(self.tol if tol is None else tol, max_iterations, self.seconds, start=self.start)

    def begun_again(self) -> Attempt:
        return Attempt(self.tol, self.max_iterations, self.seconds, promised=self.promised)
