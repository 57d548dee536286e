"""A school that moves between sites, and an angler who follows it by the catches."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesmdp.core.errors import InputError
from bayesmdp.families.catches.family import CatchFamily
from bayesmdp.families.catches.hidden_states import Dynamics
from bayesmdp.families.lake.task import LakeTask


@dataclass(frozen=True, kw_only=True, repr=False)
class Lake(CatchFamily):
    """An angler chooses a site in each step, and pays to move. A school raises the catch where it is.

    The school stays with the chance `p_stay` in a step. Caught-or-not records have the chances `p_high` at the
    school and `p_low` elsewhere, and counts a `rate` for each of the two. `analyze` may find that the records need
    something else than a school, which changes neither the actions nor the costs.

    Args:
        movement: "even", the default, for one `p_stay` and moves to any other site alike, or "matrix".
        sites: Their names in order, or their number. By default those of the records.
        catches: "caught-or-not", "poisson" or "negative-binomial". By default the first where no catch is above 1,
            and otherwise the last.
        hidden: False for no hidden state. By default there is one; `analyze` chooses.
        dynamics: "school" by default, or a level that all sites share, with "jumps" or a "drift"; `analyze` chooses.
        site_effects: Lasting differences between sites. By default on for counts; `analyze` chooses.
        trip_effects: Good and bad trips or seasons. By default off; `analyze` chooses.
        season: The number of yearly harmonics. True is 2. By default 0; `analyze` chooses.
        day_effects: Good and bad days that all sites share. By default on where a step has several sites.
        formula: Covariates that scale the rate, such as `"log(depth) + condition"`. By default none.
        pool: Columns whose groups get partly pooled effects, such as `"subject"`. By default none.
        priors: Replacements for default priors by name, such as `{"p_stay": "Beta(20, 2)"}`.
        learnt: What a fit took from its records. Leave it out.

    Examples:
        >>> records = bm.Lake().simulate(p_stay=0.95, p_high=0.4, p_low=0.1, trips=30, seed=1)
        >>> print(f"{bm.Lake().fit(records, seed=1).summary()['mean']['p_high']:.1f}")
        0.4
    """

    name, least_sites, allowed_dynamics = "lake", 2, ("school", "jumps", "drift")
    task_type = LakeTask

    movement: str = "even"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.movement, str) or self.movement not in ("even", "matrix"):
            raise InputError(f'movement must be "even" or "matrix", not {self.movement!r}.')

    @property
    def rate_names(self) -> list[str]:
        return ["low", "high"]

    @property
    def moves_freely(self) -> bool:
        return super().moves_freely or (self.movement == "matrix" and self.moving_part == "school")

    @property
    def has_chances(self) -> bool:
        return not self.counts

    @property
    def implied_dynamics(self) -> Dynamics | None:
        return super().implied_dynamics or ("school" if self.movement == "matrix" else None)

    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        implied = (
            "negative-binomial" if "shape" in given else "poisson" if "rate" in given else "caught-or-not"
        )
        by_site = [
            decision.travel_costs,
            decision.travel_steps,
            *map(given.get, ("site_effect", "movement", "p_stay")),
        ]
        sites = self.sites or next(
            (len(one) for one in by_site if isinstance(one, list | tuple | np.ndarray)), None
        )
        family = dataclasses.replace(self, catches=self.catches or implied, sites=sites)
        if len(family.level_names) == 1:
            return family, ({"rate": [2]} if family.counts else {"p_catch": 0.2}) | given
        usual: dict[str, Any] = {"rate": [1, 3]} if family.counts else {"p_high": 0.3, "p_low": 0.1}
        return family, {"p_stay": 0.96} | usual | given
