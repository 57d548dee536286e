"""The stock family: a state-space surplus-production model, and harvest rules."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from bayesmdp.core.seeds import Seed
from bayesmdp.families.stock.checks import stock_checks
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.estimation import StockModel
from bayesmdp.families.stock.imagined import known_stock
from bayesmdp.families.stock.narrator import StockNarrator
from bayesmdp.families.stock.parameters import BY_INDEX, SCALARS
from bayesmdp.families.stock.problems import grid_for, harvest_problems
from bayesmdp.families.stock.status import trajectory
from bayesmdp.families.stock.task import StockTask
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit
from bayesmdp.problems import Problem


@dataclass(frozen=True, kw_only=True, repr=False)
class Stock(StockModel):
    """A fish stock, known from yearly catches and indices of abundance.

    Args:
        production: The growth curve: "schaefer", "fox" or "pella-tomlinson". By default `fit` takes Schaefer's,
            and `analyze` both Schaefer's and Fox's.
        shape: Fixes Pella and Tomlinson's shape, which is otherwise estimated. Schaefer's is 2, and Fox's 1.
        initial_depletion: Fixes the first year's biomass as a share of K, before that year's process error.
            By default it is estimated.
        indices: The columns that hold indices. By default all that the records name as such.
        scenarios: Models to mix, by name. Each may set `weight` (1), `priors` and the first three options.
            By default `analyze` mixes the usual ones and `fit` none. With `{}`, both fit one model.
        priors: Replacements for default priors, by printed name, such as `r` or `q[index_2]`. A prior for
            `depletion`, the present share of K, lets catches be fitted with no index.

    Examples:
        >>> stock = bm.Stock(scenarios={"slow": {"priors": {"r": "Beta(2, 8)"}}, "Fox": {"production": "fox"}})
        >>> list(stock.members())
        ['slow', 'Fox']
    """

    name: ClassVar[str] = "stock"
    task_type = StockTask
    narrator_type = StockNarrator
    # A subclass adds to these, as in `{**Stock.figures, ...}`.
    figures, meanings = StockNarrator.figures, StockNarrator.meanings

    def checks(self, fit: Fit, *, thorough: bool, seed: Seed, executor: Any = None) -> list[Check]:
        """The runs test, the weight of the priors, the retrospective and the hindcast."""
        return stock_checks(fit, thorough, seed, executor)

    def hidden_path(self, fit: Fit) -> pd.DataFrame:
        """The same as `trajectory(fit)`."""
        return trajectory(fit)

    def problem(self, **values: Any) -> Problem:
        """The harvest problem for known parameters. It starts from `initial_depletion`.

        Args:
            values: Any of the parameters that `simulate` takes, and of the settings in `StockDecision`.

        Returns:
            A POMDP, or with `known_biomass=True` an MDP.
        """
        parameters = {name: values.pop(name) for name in (*SCALARS, *BY_INDEX) if name in values}
        stock, decision = known_stock(self.fixed | parameters), StockDecision.from_settings(values)
        return harvest_problems(stock, grid_for(stock, decision), decision)[0]
