"""A stock's future under a policy, in the continuous model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.grid import Grid, nearest
from bayesmdp.families.stock.rules import Manager, written_rule
from bayesmdp.policies.actor import Moment, Start
from bayesmdp.policies.policy import Policy

_FUTURES = 8000


class Futures(NamedTuple):
    """`[year, future]`: the catches set and taken, and the biomass at each year's start and after the last."""

    quota: Floats
    catch: Floats
    biomass: Floats


@dataclass(frozen=True, eq=False)
class World:
    """Futures whose luck is drawn beforehand, so that all policies share it.

    Attributes:
        draws: The true stocks. Each has `repeats` futures, in pairs with opposite luck.
        grid: Its `q` turns the index into a reading, and a policy that is no written rule acts on it.
        survey_time: When the index is measured, as a share of the year.
    """

    draws: Stocks
    grid: Grid
    decision: StockDecision
    survey_time: float = 0.0
    seed: Seed = 0

    @property
    def repeats(self) -> int:
        return 2 * -(-_FUTURES // (2 * len(self.draws)))

    @cached_property
    def stocks(self) -> Stocks:
        """The true stock of each future."""
        return self.draws[np.tile(np.arange(len(self.draws)), self.repeats)]

    @cached_property
    def points(self) -> dict[str, Floats]:
        return self.stocks.points

    @cached_property
    def _luck(self) -> tuple[Floats, Floats]:
        """`[year, future]`: the process error, and the reading for a unit of biomass."""
        stocks = self.stocks
        errors = generator(self.seed).normal(size=(self.decision.horizon + 1, 2, len(stocks) // 2))
        process, observation = np.concatenate([errors, -errors], axis=-1).swapaxes(0, 1)
        return (
            np.exp(np.sqrt(stocks.process_variance) * process),
            np.exp(np.sqrt(stocks.observation_variance) * observation) * stocks.q / self.grid.q,
        )

    def by_draw(self, values: Floats) -> Floats:
        """The mean of `values[future]` over each draw's futures."""
        return values.reshape(self.repeats, -1).mean(axis=0)

    def under(self, policy: Policy) -> Futures:
        """A written rule needs its outlook, and any other policy must be bound to the grid."""
        rule = written_rule(policy)
        manager = Manager(rule, len(self.stocks)) if rule else _GridManager(policy, self)

        def quota(biomass: Floats, year: int) -> Floats:
            if (reading := self._reading(biomass, year)) is not None:
                manager.read(reading)
            return manager.set_catch()

        return self._futures(quota)

    def under_catch(self, catch: float) -> Futures:
        return self._futures(lambda *_: catch)

    def below_limit(self, futures: Futures) -> Bools:
        """`[year, future]`, with a last row for the end of the last year."""
        return futures.biomass < self.decision.low_depletion * self.stocks.K

    def above_bmsy(self, futures: Futures) -> Bools:
        return futures.biomass[:-1] >= self.points["b_msy"]

    def below_fmsy(self, futures: Futures) -> Bools:
        """An emptied stock is not."""
        biomass = futures.biomass[:-1]
        return (futures.catch <= self.points["f_msy"] * biomass) & (biomass > 0)

    def green(self, futures: Futures) -> Bools:
        return self.above_bmsy(futures) & self.below_fmsy(futures)

    def _futures(self, set_catch: Callable[[Floats, int], Floats | float]) -> Futures:
        stocks, years = self.stocks, self.decision.horizon
        quota, catch, biomass = (np.empty((years + more, len(stocks))) for more in (0, 0, 1))
        biomass[0] = stocks.biomass
        for year in range(years):
            quota[year] = set_catch(biomass, year)
            catch[year], left = stocks.fished(biomass[year], (1 + self.decision.overrun) * quota[year])
            biomass[year + 1] = left * self._luck[0][year]
        return Futures(quota, catch, biomass)

    def _reading(self, biomass: Floats, year: int) -> Floats | None:
        """What arrives in time for this year's catch. The fit already holds all that came before the first."""
        if self.decision.known_biomass:
            return biomass[year]
        if not year or (then := year - self.decision.lag) < 0 or self.decision.index is None:
            return None
        measured = biomass[then]
        if self.decision.lag and self.survey_time:
            measured = measured ** (1 - self.survey_time) * biomass[then + 1] ** self.survey_time
        return measured * self._luck[1][then]


class _GridManager:
    """A policy for the grid, which is shown the nearest reading."""

    def __init__(self, policy: Policy, world: World) -> None:
        self._grid, self._rng, self._year, count = world.grid, generator(0), 0, len(world.stocks)
        is_known, now = world.decision.known_biomass, world.stocks.biomass
        self._points = world.grid.biomass if is_known else world.grid.readings
        self._seen = nearest(self._points, now if is_known else np.full(count, np.median(now)))
        start = Start(
            np.arange(count) % len(world.draws), self._seen if is_known else None, self._rng.random(count)
        )
        self._horizon, self._action = policy.horizon and world.decision.horizon, np.zeros(count, int)
        self._actor = (policy.controller(self._horizon) or policy).actor(start)

    def read(self, reading: Floats) -> None:
        self._seen = nearest(self._points, reading)

    def set_catch(self) -> Floats:
        if self._year:
            self._actor.observe(self._action, self._seen, self._grid.catches[self._action])
        self._action = self._actor.act(Moment(self._year, self._horizon, self._rng.random(len(self._seen))))
        self._year += 1
        return self._grid.catches[self._action]
