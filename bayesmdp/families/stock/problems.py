"""From draws of a stock to harvest problems."""

from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.grid import Grid
from bayesmdp.problems import Ensemble, Measure

_MOST_NUMBERS = 150_000_000


def grid_for(stocks: Stocks, decision: StockDecision, *catches: float) -> Grid:
    """The grid for these draws, with further `catches` on offer."""
    return Grid.covering(stocks, decision.refine, decision.most_catch, [*decision.catches, *catches])


def harvest_problems(stocks: Stocks, grid: Grid, decision: StockDecision) -> Ensemble:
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
        for values in stocks.fished(
            grid.biomass[:, None, None], (1 + decision.overrun) * grid.catches[:, None]
        )
    )
    names: dict[str, Any] = grid.names()
    if decision.known_biomass:
        del names["observations"]
        observation = None
    elif decision.lag:
        observation = grid.sightings(stocks, *_year_before(stocks, grid, left[..., 0], decision))
    else:
        sightings = grid.sightings(stocks, grid.biomass[None, None])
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
            "biomass": Measure(np.broadcast_to(grid.biomass[:, None], shape), "mean"),
        },
        **names,
    )


def _year_before(stocks: Stocks, grid: Grid, grown: Floats, decision: StockDecision) -> tuple[Floats, Floats]:
    """`[draw, a, s]`: what a late index measured, given the catch and the biomass since; and its log's variance."""
    before_catch = grid.biomass + (1 + decision.overrun) * grid.catches[:, None]
    earlier = np.array([np.interp(before_catch, np.maximum.accumulate(own), grid.biomass) for own in grown])
    return earlier, decision.lag * stocks.process_variance
