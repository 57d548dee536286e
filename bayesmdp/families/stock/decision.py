"""How a stock is to be managed: the standards that advice must meet, and how catches are set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesmdp.core.display import counted, show
from bayesmdp.core.errors import InputError, number, positive, whole_number
from bayesmdp.modelling.decision import Decision

_MOST_YEARS = 1000
_MOST_ADDED_CATCHES = 50


@dataclass(frozen=True, kw_only=True)
class StockDecision(Decision):
    """The settings that `analyze`, `fit.ensemble` and `fit.advisor` take for a stock.

    Attributes:
        discount: The weight of next year's catch, by default 0.95. Plans have no end.
        horizon: The years that are reported, by default 20.
        least_green: The least `p_green` that the advice may have, by default 0.6.
        most_yearly_risk: The highest chance of being below the limit in any one year, by default 0.05.
        most_risk: The highest chance of ever being below the limit. By default there is none.
        low_depletion: The limit, as a share of K, by default 0.2.
        lag: The age in years of the latest index when a catch is set, by default 1.
        most_change: The largest change in the catch, as a share of the last one, by default 0.25. None
            or False lifts it.
        fixed_years: The years for which each catch stands, by default 1.
        interim_catch: The catch of the first year to come, if it is already set. Advice then starts a year later.
        overrun: The share by which real catches exceed those that are set, by default 0.
        index: The index that rules follow. By default the longest of those that run latest.
        most_catch: The largest yearly catch. By default about three times MSY.
        catches: Yearly catches to add to the grid and to the Kobe II matrix. By default none.
        refine: Divides every step of the grid, by default 1.
        known_biomass: Let rules see the true biomass, which makes the problems MDPs. By default False.
    """

    plans_without_end: ClassVar[bool] = True

    discount: float = 0.95
    horizon: int = 20
    least_green: float = 0.6
    most_yearly_risk: float = 0.05
    most_risk: float | None = None
    low_depletion: float = 0.2
    lag: int = 1
    most_change: float | None = 0.25
    fixed_years: int = 1
    interim_catch: float | None = None
    overrun: float = 0.0
    index: str | None = None
    most_catch: float | None = None
    catches: Sequence[float] = ()
    refine: int = 1
    known_biomass: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.discount == 1:
            raise InputError(
                "A harvest is planned with no end, so its discount must be below 1, such as 0.95."
            )
        if self.most_change is False:  # A study file has no None.
            object.__setattr__(self, "most_change", None)
        whole_number("horizon", self.horizon, most=_MOST_YEARS)
        whole_number("refine", self.refine, most=16)
        whole_number("lag", self.lag, least=0, most=10)
        whole_number("fixed_years", self.fixed_years, most=20)
        number("overrun", self.overrun, least=0, most=5)
        for name in ("least_green", "most_yearly_risk", "low_depletion"):
            number(name, getattr(self, name), least=0, most=1)
        for name, most in (("most_risk", 1), ("most_change", 1), ("interim_catch", np.inf)):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), least=0, most=most)
        if self.most_catch is not None:
            positive("most_catch", self.most_catch)
        if not isinstance(self.known_biomass, bool):
            raise InputError(f"known_biomass must be true or false, not {self.known_biomass!r}.")
        if not isinstance(self.catches, list | tuple | np.ndarray) or len(self.catches) > _MOST_ADDED_CATCHES:
            raise InputError(
                f"catches must be a list of up to {_MOST_ADDED_CATCHES} numbers, such as [18, 19.5]."
            )
        most = np.inf if self.most_catch is None else self.most_catch
        catches = tuple(number("Each of catches", catch, least=0, most=most) for catch in self.catches)
        object.__setattr__(self, "catches", catches)

    @property
    def unit(self) -> str:
        return f"of discounted catch in {counted(self.horizon, 'year')}"

    def limits(self) -> dict[str, float]:
        return {} if self.most_risk is None else {"risk": self.most_risk}

    def assumptions(self, records: Any) -> list[str]:
        age = f"{counted(self.lag, 'year')} late" if self.lag else "read at the start of the year"
        seen = (
            f"the column {self.index}, {age}" if self.index else "the assessment alone, as there is no index"
        )
        overrun = f" Real catches exceed it by {self.overrun:.0%}." if self.overrun else ""
        return [
            f"Each catch is set from {'the true biomass' if self.known_biomass else seen}.{overrun} "
            f"Returns are discounted by {show(self.discount)} a year.",
            f"Over {counted(self.horizon, 'year')}, yield is the mean yearly catch, and catch_change its mean "
            f"change. The limit is {self.low_depletion:.0%} of K: risk is the chance of ever being below it, and "
            "yearly_risk that in the worst year after any time to rebuild. p_green is the chance of the Kobe "
            "plot's green quadrant in the last five years, and p_closure that of ever closing the fishery.",
        ]
