"""From draws of a stock to harvest problems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesmdp.core.display import percent, show
from bayesmdp.core.errors import InputError, number, positive, whole_number
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.grid import Grid
from bayesmdp.modelling.decision import Decision
from bayesmdp.problems import Ensemble, Measure

_MOST_YEARS = 1000
_MOST_ADDED_CATCHES = 50
_MOST_NUMBERS = 150_000_000


@dataclass(frozen=True, kw_only=True)
class Harvest(Decision):
    """How a stock is to be managed. Plans have no end, and `horizon` is the years that are reported.

    Attributes:
        most_risk: The highest risk that the recommended rule may run.
        low_depletion: The risk is the chance of ever falling below this share of K.
        index: The index that rules follow. By default the longest of those that run latest.
        most_catch: The largest yearly catch. By default about three times MSY.
        catches: Yearly catches to put on offer beside the usual ones.
        refine: Divides every step of the grid.
        known_biomass: Let rules see the true biomass, which makes the problems MDPs.
    """

    plans_without_end: ClassVar[bool] = True

    discount: float = 0.95
    horizon: int = 20
    most_risk: float | None = None
    low_depletion: float = 0.2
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
        whole_number("horizon", self.horizon, most=_MOST_YEARS)
        whole_number("refine", self.refine, most=16)
        number("low_depletion", self.low_depletion, least=0, most=1)
        if self.most_risk is not None:
            number("most_risk", self.most_risk, least=0, most=1)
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
        return f"of discounted catch in {self.horizon} years"

    def grid(self, stocks: Stocks, *catches: float) -> Grid:
        """The grid for these draws, with further `catches` on offer."""
        return Grid.covering(stocks, self.refine, self.most_catch, [*self.catches, *catches])

    def limits(self) -> dict[str, float]:
        return {} if self.most_risk is None else {"risk": self.most_risk}

    def trade_off(self, own: Mapping[str, float], other: Mapping[str, float], name: str) -> list[str]:
        return [
            f"It yields {show(own['yield'])} a year, and its chance of ever falling below {self.low_depletion:.0%} "
            f"of K is {percent(own['risk'])}.",
            f"For {name} those are {show(other['yield'])} and {percent(other['risk'])}.",
        ]

    def assumptions(self, records: Any) -> list[str]:
        seen = (
            "the true biomass"
            if self.known_biomass
            else f"the column {self.index}, read at the start of the year"
        )
        return [
            f"Each year's catch is set from {seen}. Plans have no end, at discount {show(self.discount)}.",
            f"Over {self.horizon} years, yield is the mean yearly catch, risk the chance of ever falling below "
            f"{self.low_depletion:.0%} of K, and catch_change the mean change in the set catch from year to year.",
        ]


def harvest_problems(stocks: Stocks, grid: Grid, decision: Harvest) -> Ensemble:
    """A problem for each draw. In a step: the stock grows, is fished and disturbed, and the index is read."""
    shape = len(stocks), len(grid.biomass), len(grid.catches)
    if (
        np.prod(shape) * (10 * decision.refine if decision.known_biomass else len(grid.readings))
        > _MOST_NUMBERS
    ):
        raise InputError(
            f"{shape[0]:,} draws on a grid of {shape[1]} biomasses and {shape[2]} catches need too much memory. "
            "Take fewer draws, or a lower refine."
        )
    catch, left = (
        np.moveaxis(values, -1, 0)
        for values in stocks.fished(grid.biomass[:, None, None], grid.catches[:, None])
    )
    names: dict[str, Any] = grid.names()
    if decision.known_biomass:
        del names["observations"]
        observation = None
    else:
        sightings = grid.sightings(stocks)[:, None]
        observation = np.broadcast_to(sightings, (len(stocks), len(grid.catches), *sightings.shape[2:]))
    return Ensemble.from_arrays(
        grid.landing(left.reshape(len(stocks), -1), stocks.process_variance),
        catch,
        observation=observation,
        initial=grid.landing(stocks.biomass[:, None], np.zeros(len(stocks))).toarray(),
        discount=decision.discount,
        parameters=vars(stocks),
        measures={
            "yield": Measure(catch, "mean"),
            "risk": Measure(
                (grid.biomass < decision.low_depletion * stocks.K[:, None]).astype(float), "ever"
            ),
            "catch_change": Measure(grid.catches, "change"),
        },
        **names,
    )
