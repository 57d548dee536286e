"""A run of fish whose level all sites share, and an angler who fishes or waits ashore."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.core.errors import whole_number
from bayesmdp.families.catches.family import CatchFamily
from bayesmdp.families.catches.findings import level_findings, rough
from bayesmdp.families.run.task import RunTask

if TYPE_CHECKING:
    from bayesmdp.modelling.fit import Fit

_MOST_LEVELS = 8


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(CatchFamily):
    """Abundance is at one of some ordered levels, each with its `rate` and its chance `p_stay` of lasting a step.

    The options that it shares with `Lake` are those of `CatchOptions`.

    Attributes:
        levels: How many there are.
    """

    name, hidden_name, state_dim, least_sites = "run", "a run that comes and goes", "level", 1
    task_type = RunTask

    levels: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.__dict__.update(levels=whole_number("levels", self.levels, least=2, most=_MOST_LEVELS))

    @property
    def level_names(self) -> list[str]:
        middle = ["middle"] if self.levels == 3 else [f"middle {n}" for n in range(1, self.levels - 1)]
        return ["low", *middle, "high"]

    @property
    def states(self) -> list[str]:
        return self.level_names

    @property
    def moves_freely(self) -> bool:
        return True

    def levels_at_sites(self) -> Ints:
        return np.tile(np.arange(self.levels), (len(self.site_names), 1))

    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        lengths = {k: len(v) for k, v in given.items() if isinstance(v, list | tuple | np.ndarray)}
        family = dataclasses.replace(
            self,
            catches=self.catches or ("negative-binomial" if "shape" in given else "poisson"),
            levels=lengths.get("rate", self.levels),
            sites=self.sites or lengths.get("site_effect"),
        )
        rate = np.geomspace(1, 8, family.levels) / (1 if family.counts else 8)
        return family, {"p_stay": 0.95, "rate": rate} | given

    def findings(self, fit: Fit) -> list[str]:
        parameters = fit.parameters()
        low, high, unit, sites = level_findings(self, parameters)
        low_spell, *_, high_spell = map(rough, np.median(1 / (1 - parameters["p_stay"]), axis=0))
        steps = "days" if "date" in fit.records.table else "steps"
        return [
            f"A high run lasts about {high_spell} {steps}, and a low one {low_spell}. In a high run {unit} is "
            f"{high}, against {low}.",
            *sites,
        ]
