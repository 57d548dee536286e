"""When a solver must stop."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from numba.core import event

from bayesmdp.core.errors import InputError, number, positive, whole_number
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.planning.pomdp.work import SECOND
from bayesmdp.planning.tolerance import reward_span, tolerance
from bayesmdp.problems import POMDP, Ensemble

type Stop = Literal["tol", "time_limit", "work_limit", "memory_limit", "interrupt", "method", "rounding"]

DEFAULT_MEMORY = 2e9
_REACH_OF_A_TOTAL = 1000


class OutOfTime(Exception):
    """Unwinds a round of a solver at the time limit."""


class Clock(event.TimingListener):
    """Seconds since it was made. While it is `discounting_compilation`, a first run is not cut short by that."""

    def __init__(self) -> None:
        super().__init__()
        self._start = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start - (self.duration if self.done else 0)

    @contextmanager
    def discounting_compilation(self) -> Iterator[None]:
        with event.install_listener("numba:compile", self):
            yield


@dataclass(frozen=True)
class Budget:
    """What is asked of a solver, and its limits.

    `total` means discount 1 and no horizon, and `reach` is the number of steps that count. The solver aims for
    `tol`, and has converged within `promised`. The rewards range over `span`.
    """

    horizon: int | None
    total: bool
    reach: float
    tol: float
    promised: float
    span: float
    is_restricted: bool
    work: float
    memory: float
    seconds: float
    seed: int
    clock: Clock = field(default_factory=Clock)

    @classmethod
    def of(
        cls,
        problem: POMDP | Ensemble,
        usual_work: float,
        usual_tol: float = 1e-3,
        *,
        horizon: int | None = None,
        tol: float | None = None,
        time_limit: float | None = None,
        effort: float | None = None,
        memory_limit: float = DEFAULT_MEMORY,
        seed: Seed = 0,
    ) -> Budget:
        """Check a user's options, which `solve_pomdp` describes."""
        discount, memory = problem.discount, positive("memory_limit", memory_limit)
        if (horizon := problem.steps_of(horizon)) is not None:
            horizon = whole_number("horizon", horizon)
            if 200 * horizon * problem.n_states * problem.n_actions > memory:
                raise InputError(
                    f"A plan for {horizon:,} steps does not fit in memory_limit={memory:.3g} bytes. "
                    "Raise the limit, or plan with a discount below 1 and no horizon."
                )
        elif discount == 1 and not problem.terminal.any():
            raise InputError(
                "With discount 1 and no terminal state, a POMDP needs a horizon, such as horizon=100, "
                "or a lower discount."
            )
        total = horizon is None and discount == 1
        shortest = min(
            1 if stage.duration is None or horizon else stage.duration.min() for stage in problem.stages
        )
        reach = 1 / (1 - discount**shortest) if discount < 1 else _REACH_OF_A_TOTAL if total else math.inf
        promised, aim = tolerance(None if tol is None else number("tol", tol, least=0), usual_tol, problem)
        if effort is not None:
            usual_work *= positive("effort", effort)
        return cls(
            horizon,
            total,
            reach=min(horizon or math.inf, reach),
            tol=aim,
            promised=promised,
            span=reward_span(problem),
            is_restricted=problem.is_restricted,
            work=math.inf if effort is None and time_limit is not None else usual_work,
            memory=memory,
            seconds=math.inf if time_limit is None else positive("time_limit", time_limit),
            seed=child_seeds(seed, 1)[0],
        )

    @property
    def affordable(self) -> float:
        """About the work that fits in both the limit on work and the time left."""
        return min(self.work, SECOND * self.seconds_left)

    def met(self, lower: Any, upper: Any) -> Any:
        """Whether bounds, or arrays of them, are within `tol`, or as near as rounding allows."""
        return upper - lower <= self.tol + 1e-13 * self.reach * abs(upper)

    def outcome(self, gap: float, stop: Stop) -> Stop:
        """Why a solve ended with this gap, if the solver gave the reason `stop`."""
        if gap <= self.promised + 1e-13 * self.reach**2 * self.span * (not self.promised):
            return "tol"
        return "rounding" if stop == "tol" else stop

    @property
    def seconds_left(self) -> float:
        return self.seconds - self.clock.seconds

    @property
    def expired(self) -> bool:
        return self.seconds_left <= 0

    def check(self) -> None:
        if self.expired:
            raise OutOfTime
