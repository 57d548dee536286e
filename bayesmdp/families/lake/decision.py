"""The costs of fishing a lake."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.problems import checks

_USUAL_SWITCH_COST = 0.25


@dataclass(frozen=True, kw_only=True)
class LakeDecision(CatchDecision):
    """The costs of moving. The other settings are those of `CatchDecision`.

    Attributes:
        switch_cost: Paid for any move, in fish. By default 0.25, or nothing where there are travel costs.
        travel_costs: `[from site, to site]`, in fish, paid on top of that. By default none.
        travel_steps: The steps that a move takes before its cast, as one number or `[from site, to site]`. The
            school moves unseen in them, and nothing is caught. By default 0.
        start: The site where a trip starts. By default the best one.
    """

    cost = "switch_cost"

    switch_cost: float | None = None
    travel_costs: Any = None
    travel_steps: Any = 0
    start: str | int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        cost, travel, steps = self.switch_cost, self.travel_costs, self.travel_steps
        if travel is None and isinstance(cost, list | tuple | np.ndarray):
            cost, travel = None, cost
        cost = _USUAL_SWITCH_COST * (travel is None) if cost is None else number("switch_cost", cost, least=0)
        if np.iterable(steps):
            steps = _between_sites("travel_steps", steps).tolist()
            if np.any(np.mod(steps, 1)):
                raise InputError("travel_steps must be whole numbers.")
        self.__dict__.update(
            switch_cost=cost,
            travel_costs=None if travel is None else _between_sites("travel_costs", travel).tolist(),
            travel_steps=steps if isinstance(steps, list) else whole_number("travel_steps", steps, least=0),
        )

    def costs(self, sites: list[str]) -> Floats:
        """`[from site, to site]`."""
        return _for_sites("travel_costs", self.travel_costs or 0, sites) + _for_sites(
            "", self.switch_cost, sites
        )

    def travel(self, sites: list[str]) -> Ints:
        """`[from site, to site]`, in steps."""
        return _for_sites("travel_steps", self.travel_steps, sites).astype(int)


def _between_sites(name: str, given: Any) -> Floats:
    table = np.asarray(checks.as_table(name, given))
    if table.ndim != 2 or not (table >= 0).all() or table.diagonal().any():
        raise InputError(f"{name} must be a table [from site, to site] of costs, with 0 for staying.")
    return table


def _for_sites(name: str, given: Any, sites: list[str]) -> Floats:
    table = np.array(given, float) if np.ndim(given) else given * (1 - np.eye(len(sites)))
    checks.check_finite(name, table, [("from site", tuple(sites)), ("to site", tuple(sites))])
    return table
