"""A school that moves between sites, and an angler who follows it by the catches."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.core.errors import InputError
from bayesmdp.families.catches import probabilities
from bayesmdp.families.catches.family import CatchFamily
from bayesmdp.families.catches.findings import level_findings, rough
from bayesmdp.families.lake.task import LakeTask

if TYPE_CHECKING:
    from bayesmdp.modelling.fit import Fit


@dataclass(frozen=True, kw_only=True, repr=False)
class Lake(CatchFamily):
    """A school sits at one site, stays with chance `p_stay` in a step, and raises the catch where it is.

    Caught-or-not records have the chances `p_high` at the school and `p_low` elsewhere. Counts have a `rate` for
    each of the two. The options that it shares with `Run` are those of `CatchOptions`.

    Attributes:
        movement: "even", for one `p_stay` and moves to any other site alike, or "matrix".
    """

    name, hidden_name, state_dim, least_sites = "lake", "a school", "site", 2
    task_type = LakeTask

    movement: str = "even"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.movement, str) or self.movement not in ("even", "matrix"):
            raise InputError(f'movement must be "even" or "matrix", not {self.movement!r}.')

    @property
    def states(self) -> list[str]:
        return self.site_names

    @property
    def level_names(self) -> list[str]:
        return ["low", "high"]

    @property
    def moves_freely(self) -> bool:
        return self.movement == "matrix"

    @property
    def has_chances(self) -> bool:
        return not self.counts

    def levels_at_sites(self) -> Ints:
        return np.eye(len(self.states), dtype=int)

    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        implied = (
            "negative-binomial" if "shape" in given else "poisson" if "rate" in given else "caught-or-not"
        )
        by_site = [decision.travel_costs, *map(given.get, ("site_effect", "movement", "p_stay"))]
        sites = self.sites or next(
            (len(one) for one in by_site if isinstance(one, list | tuple | np.ndarray)), None
        )
        family = dataclasses.replace(self, catches=self.catches or implied, sites=sites)
        usual: dict[str, Any] = {"rate": [1, 3]} if family.counts else {"p_high": 0.3, "p_low": 0.1}
        return family, {"p_stay": 0.96} | usual | given

    def findings(self, fit: Fit) -> list[str]:
        parameters = fit.parameters()
        stay = probabilities.transition(parameters, len(self.states)).diagonal(axis1=1, axis2=2).mean(axis=1)
        low, high, unit, sites = level_findings(self, parameters)
        steps = "days" if "date" in fit.records.table else "steps"
        return [
            f"The school stays about {rough(np.median(1 / (1 - stay)))} {steps} at a site, where {unit} is "
            f"{high}, against {low} elsewhere.",
            *sites,
        ]
