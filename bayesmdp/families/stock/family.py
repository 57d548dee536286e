"""The stock family: a state-space surplus-production model, and harvest rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayesmdp.core.display import in_words, show
from bayesmdp.core.errors import InputError, number, positive
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.stock import imagined, status
from bayesmdp.families.stock.coordinates import BY_INDEX, SCALARS, coordinates
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.harvest import Harvest, harvest_problems
from bayesmdp.families.stock.rules import ConstantCatch, parsed_rule
from bayesmdp.families.stock.series import Series
from bayesmdp.families.stock.tuning import tuned_rules
from bayesmdp.modelling.family import Family, Parameters
from bayesmdp.modelling.priors import Prior
from bayesmdp.records.cells import header_key

if TYPE_CHECKING:
    import pandas as pd

    from bayesmdp.inference.posterior import Posterior
    from bayesmdp.modelling.advisor import Advisor
    from bayesmdp.modelling.check import Check
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.policies.policy import Policy
    from bayesmdp.problems import Ensemble, Problem
    from bayesmdp.records.records import Records

# Adapting to correlations takes time that grows with the cube of the years.
_MOST_CORRELATED_YEARS = 120
_SHAPES = {"schaefer": 2.0, "fox": 1.0, "pella-tomlinson": None}
# Past r = 2 an unfished stock would not settle at K.
_MOST = {"r": 2.0, "initial_depletion": 2.0, "shape": 10.0}


@dataclass(frozen=True, kw_only=True, repr=False)
class Stock(Family):
    """A fish stock, known from yearly catches and one or more indices of abundance.

    Attributes:
        production: The growth curve: "schaefer", "fox" or "pella-tomlinson".
        shape: Fixes Pella and Tomlinson's shape, which is otherwise estimated. Schaefer's is 2, and Fox's 1.
        initial_depletion: Fixes the first year's biomass as a share of K, before that year's process error.
        indices: The columns that hold indices. By default index, index_2 and so on.
    """

    name: ClassVar[str] = "stock"
    decision_type: ClassVar[type[Harvest]] = Harvest
    latent: ClassVar[tuple[str, ...]] = ("biomass", "noise", "free")
    ensemble_draws: ClassVar[int] = 256
    information_draws: ClassVar[int] = 16
    figures: ClassVar[Mapping[str, str]] = {
        "The biomass through time, with the level that gives the greatest lasting catch.": "plot_biomass",
        "Each index, on the scale of the fitted biomass.": "plot_indices",
        "The Kobe plot: the stock's path, and the doubt about its last year.": "plot_kobe",
    }
    meanings: ClassVar[Mapping[str, str]] = {
        "r": "yearly growth rate of a small stock",
        "K": "biomass of the unfished stock",
        "q": "index per unit of biomass",
        "process_variance": "variance of the yearly luck in log biomass",
        "observation_variance": "variance of the error in the log index",
        "initial_depletion": "first year's biomass as a share of K",
        "shape": "shape of the growth curve (Schaefer 2, Fox 1)",
        "msy": "greatest lasting yearly catch",
        "b_msy": "biomass that gives MSY",
        "f_msy": "harvest rate that gives MSY",
        "depletion": "present biomass as a share of K",
        "b_bmsy": "present biomass over b_msy",
        "f_fmsy": "last year's harvest rate over f_msy",
    }

    production: str = "schaefer"
    shape: float | None = None
    initial_depletion: float | None = None
    indices: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (production := str(self.production).lower()) not in _SHAPES:
            raise InputError(
                f"There is no production curve {self.production!r}. Choose from {', '.join(_SHAPES)}."
            )
        object.__setattr__(self, "production", production)
        if self.shape is not None and _SHAPES[production] is not None:
            raise InputError(
                f'The {production} curve has its own shape. Set production to "pella-tomlinson".'
            )
        for name in ("shape", "initial_depletion"):
            if (value := getattr(self, name)) is not None:
                number(name, positive(name, value), least=0, most=_MOST[name])
        if self.indices is not None:
            if not isinstance(self.indices, list | tuple) or not self.indices:
                raise InputError(
                    f'indices must list columns, as in ["index", "survey"], not {self.indices!r}.'
                )
            names = dict.fromkeys(header_key(str(name)) for name in self.indices)
            object.__setattr__(self, "indices", tuple(names))

    @property
    def has_several_indices(self) -> bool:
        return len(self.indices or ()) > 1

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that are set, and not estimated."""
        given = {"shape": _SHAPES[self.production] or self.shape, "initial_depletion": self.initial_depletion}
        return {name: float(value) for name, value in given.items() if value is not None}

    def series(self, records: Records) -> Series:
        return Series.of(records, self.indices)

    # The model

    def choose_options(self, records: Records) -> Self:
        return replace(self, indices=self.series(records).names)

    def default_priors(self, records: Records) -> dict[str, Prior]:
        series = self.series(records)
        log_capacity = np.log(8 * series.catch.max())
        priors = {
            "r": Prior("LogNormal", np.log(0.3), 0.7, upper=1.2),
            "K": Prior("LogNormal", log_capacity, 1),
            # All but flat in the log, so that no index's units matter.
            "q": Prior("LogNormal", series.typical_log_index.mean() - log_capacity, 10),
            "process_variance": Prior("InverseGamma", 2, 0.01, upper=1),
            "observation_variance": Prior("LogNormal", np.log(0.15**2), 1.4),
            "initial_depletion": Prior("Beta", 3, 1),
            "shape": Prior("LogNormal", np.log(1.5), 0.5, upper=5),
        }
        return {name: prior for name, prior in priors.items() if name not in self.fixed}

    def support(self, parameter: str) -> tuple[float, float]:
        return 0.0, _MOST.get(parameter, np.inf)

    def model_data(self, records: Records) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
        series = self.series(records)
        labels, data = coordinates(self.priors, self.fixed, series)
        data |= {
            "catch": series.catch,
            "log_index": np.log(series.index[series.seen]),
            "places": np.argwhere(series.seen),
        }
        coords = {"year": series.all_years.tolist(), "index": series.names, "parameter": labels}
        return {name: np.array(values, order="C") for name, values in data.items()}, coords

    def build(self, data: Mapping[str, Any]) -> None:
        from bayesmdp.families.stock.model import build_stock

        build_stock(self, data)

    def sampler_settings(self, records: Records) -> dict[str, Any]:
        # With larger steps, half of all stocks diverge and are sampled again, which takes as long in all.
        return {"target_accept": 0.95, "low_rank": len(records.table) <= _MOST_CORRELATED_YEARS}

    def sample(self, records: Records, seed: int, **sampler: Any) -> Posterior:
        if (most := self.priors["K"].draw(generator(0), 2000).max()) < (
            catch := records.table["catch"].max()
        ):
            raise InputError(
                f"The prior for K all but rules out a stock above {show(most)}, yet one year's catch is "
                f"{show(catch)}. Give it in the catches' units."
            )
        return super().sample(records, seed, **sampler)

    def draw_prior(self, records: Records, draws: int, seed: Seed = None) -> Parameters:
        return imagined.prior_draws(self, self.series(records), draws, seed)

    def replicate(self, parameters: Parameters, records: Records, seed: Seed = None) -> Records:
        return records.with_columns(**imagined.indices(parameters, self.series(records), seed))

    def simulate(
        self, *, years: int = 30, catch: Any = None, seed: Seed = None, **parameters: float
    ) -> Records:
        """Records from known parameters, with the true biomass in a column of its own.

        Args:
            years: How many. By default fishing grows to twice the rate that gives MSY, and then eases.
            catch: Each year's catch, in place of that history.
            seed: For the process and observation errors.
            parameters: Any of r, K, q, process_variance, observation_variance, initial_depletion and shape.
        """
        return imagined.simulated_records(imagined.known_stock(self.fixed | parameters), years, catch, seed)

    def statistics(self, records: Records) -> dict[str, float]:
        series = self.series(records)
        logs = [np.log(column[~np.isnan(column)]) for column in series.index.T]
        steps = np.concatenate([np.diff(values) for values in logs])
        return {"trend in the index": steps.mean(), "scatter in the index": steps.std()}

    def choices(self, records: Records) -> list[str]:
        series, start = self.series(records), self.initial_depletion
        return [
            f"A {self.production.title()} surplus-production model of {series.years[0]} to {series.years[-1]}, "
            f"following {in_words(series.names)}. The first biomass is "
            f"{'estimated' if start is None else f'near {start:.0%} of K'}. Depletion and b_bmsy are for the start "
            f"of {series.all_years[-1]}, and f_fmsy for {series.years[-1]}."
        ]

    def checks(self, fit: Fit, *, thorough: bool, seed: Seed, executor: Any = None) -> list[Check]:
        from bayesmdp.families.stock.checks import stock_checks

        return stock_checks(fit, thorough, seed, executor)

    def findings(self, fit: Fit) -> list[str]:
        return status.findings(fit)

    def hidden_path(self, fit: Fit) -> pd.DataFrame:
        return status.trajectory(fit)

    # The decision

    def settled_decision(self, decision: Harvest, records: Records) -> Harvest:
        series = self.series(records)
        if decision.index not in (None, *series.names):
            raise InputError(f"The fit has no index {decision.index!r}. It has {in_words(series.names)}.")
        return replace(decision, index=decision.index or series.current_index)

    def stocks(self, parameters: Parameters, decision: Harvest) -> Stocks:
        """What decides each draw's future, when the manager follows the decision's index."""
        count, column = len(parameters["r"]), list(self.indices or ()).index(str(decision.index))
        return Stocks(
            **{name: parameters[name] for name in ("r", "K", "process_variance")},
            **{
                name: parameters[name].reshape(count, -1)[:, column] for name in ("q", "observation_variance")
            },
            shape=np.broadcast_to(self.fixed.get("shape") or parameters["shape"], count),
            biomass=parameters["biomass"][:, -1],
        )

    def problem(self, **values: Any) -> Problem:
        """The harvest problem for known parameters, as `simulate` takes them, and any of `Harvest`'s settings.

        It starts from `initial_depletion`. With `known_biomass=True` it is an MDP.
        """
        parameters = {name: values.pop(name) for name in (*SCALARS, *BY_INDEX) if name in values}
        stock, decision = imagined.known_stock(self.fixed | parameters), Harvest.from_settings(values)
        return harvest_problems(stock, decision.grid(stock), decision)[0]

    def problems(self, parameters: Parameters, records: Records, decision: Harvest) -> Ensemble:
        stocks = self.stocks(parameters, decision)
        return harvest_problems(stocks, decision.grid(stocks), decision)

    def ensemble(self, fit: Fit, parameters: Parameters, decision: Harvest) -> Ensemble:
        return harvest_problems(
            self.stocks(parameters, decision), status.common_grid(fit, decision), decision
        )

    def rules(self, fit: Fit, ensemble: Ensemble, decision: Harvest) -> dict[str, Policy]:
        recent = ConstantCatch(status.recent_catch(fit, decision)).informed(ensemble)
        return {
            "recent catch": recent,
            **tuned_rules(ensemble, status.common_grid(fit, decision).q, decision),
        }

    def rule(self, text: str, fit: Fit, decision: Harvest) -> Policy:
        return parsed_rule(text)

    def in_words(self, policy: Policy, fit: Fit, decision: Harvest) -> str | None:
        from bayesmdp.families.stock.advisor import policy_in_words

        return policy_in_words(policy, fit, decision)

    def advisor(self, fit: Fit, policy: Policy, decision: Harvest) -> Advisor:
        from bayesmdp.families.stock.advisor import StockAdvisor

        return StockAdvisor(fit, policy, decision)
