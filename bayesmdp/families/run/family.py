"""A run of fish whose level all sites share, and an angler who fishes or waits ashore."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesmdp.core.errors import whole_number
from bayesmdp.families.catches.family import CatchFamily
from bayesmdp.families.catches.hidden_states import Dynamics
from bayesmdp.families.run.task import RunTask

_MOST_LEVELS = 20


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(CatchFamily):
    """An angler fishes, at a cost, or stays ashore. Abundance is at a hidden level that all sites share.

    By default it jumps between ordered levels, each with its `rate` and its chance `p_stay` of lasting a step.

    Args:
        levels: How many levels it jumps between, from 2 to 20. By default 2.
        dynamics: "jumps" by default, or "drift" for a log level that wanders round its mean; `analyze` chooses.
        sites: Their names in order, or their number. By default those of the records.
        catches: "caught-or-not", "poisson" or "negative-binomial". By default the first where no catch is above 1,
            and otherwise the last.
        hidden: False for no hidden level. By default there is one; `analyze` chooses.
        site_effects: Lasting differences between sites. By default on for counts at several; `analyze` chooses.
        trip_effects: Good and bad trips or seasons. By default off; `analyze` chooses.
        season: The number of yearly harmonics. True is 2. By default 0; `analyze` chooses.
        day_effects: Good and bad days that all sites share. By default on where a step has several sites.
        formula: Covariates that scale the rate, such as `"log(depth) + gear"`. By default none.
        pool: Columns whose groups get partly pooled effects, such as `"boat"`. By default none.
        priors: Replacements for default priors by name, such as `{"p_stay": "Beta(20, 2)"}`.
        learnt: What a fit took from its records. Leave it out.

    Examples:
        >>> bm.Run().problem(rate=[1, 8], effort_cost=3).actions
        ('A', 'ashore')
    """

    name, least_sites, allowed_dynamics = "run", 1, ("jumps", "drift")
    task_type = RunTask

    levels: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levels is not None:
            self.__dict__.update(levels=whole_number("levels", self.levels, least=2, most=_MOST_LEVELS))

    @property
    def rate_names(self) -> list[str]:
        middle = ["middle"] if self.levels == 3 else [f"middle {n}" for n in range(1, (self.levels or 2) - 1)]
        return ["low", *middle, "high"]

    @property
    def implied_dynamics(self) -> Dynamics | None:
        return super().implied_dynamics or ("jumps" if self.levels else None)

    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        lengths = {k: len(v) for k, v in given.items() if isinstance(v, list | tuple | np.ndarray)}
        jumps = self.moving_part == "jumps"
        family = dataclasses.replace(
            self,
            catches=self.catches or ("negative-binomial" if "shape" in given else "poisson"),
            levels=lengths.get("rate", self.levels) if jumps else None,
            sites=self.sites or lengths.get("site_effect"),
        )
        rate = np.geomspace(1, 8, len(family.level_names)) / (1 if family.counts else 8)
        return family, ({"p_stay": 0.95} if jumps else {}) | {"rate": rate} | given
