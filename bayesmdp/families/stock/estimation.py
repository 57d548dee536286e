"""The stock's model as a family: its options, priors and posterior. family.py adds the advice."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import show
from bayesmdp.core.errors import InputError, SamplingError, number, positive
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, child_seeds, generator
from bayesmdp.families.stock import imagined
from bayesmdp.families.stock.coordinates import coordinates
from bayesmdp.families.stock.parameters import BY_INDEX, MOST, index_priors, usual_priors
from bayesmdp.families.stock.sampling import add_sampled_variables, as_modelled
from bayesmdp.families.stock.scenarios import Scenarios, checked_scenarios, mixture, usual_scenarios
from bayesmdp.families.stock.series import Series
from bayesmdp.inference.posterior import Posterior
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.priors import Prior
from bayesmdp.native.pytensor_config import double_precision
from bayesmdp.native.recipe import Recipe, build_model
from bayesmdp.records.cells import header_key
from bayesmdp.records.records import Records

if TYPE_CHECKING:
    import pymc as pm

# Adapting to correlations takes time that grows with the cube of the years.
_MOST_CORRELATED_YEARS = 120
# With fewer, one of a stock's many variables often misses the limit on R-hat by chance, and all is done again.
_SCENARIO_DRAWS = 800
_SHAPES = {"schaefer": 2.0, "fox": 1.0, "pella-tomlinson": None}


@dataclass(frozen=True, kw_only=True, repr=False)
class StockModel(Family):
    """All of `Stock` that leads up to the posterior. The options are described there."""

    latent: ClassVar[tuple[str, ...]] = ("biomass", "true_catch", "scenario", "noise", "free")

    production: str | None = None
    shape: float | None = None
    initial_depletion: float | None = None
    indices: Sequence[str] | None = None
    scenarios: Scenarios | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.production is not None:
            if (production := str(self.production).lower()) not in _SHAPES:
                raise InputError(
                    f"There is no production curve {self.production!r}. Choose from {', '.join(_SHAPES)}."
                )
            object.__setattr__(self, "production", production)
        if self.shape is not None and self.production != "pella-tomlinson":
            raise InputError(
                f'The {self.production or "schaefer"} curve has its own shape. Set production to "pella-tomlinson".'
            )
        for name in ("shape", "initial_depletion"):
            if (value := getattr(self, name)) is not None:
                number(name, positive(name, value), least=0, most=MOST[name])
        if self.indices is not None:
            if not isinstance(self.indices, list | tuple):
                raise InputError(
                    f'indices must list columns, as in ["index", "survey"], not {self.indices!r}.'
                )
            object.__setattr__(
                self, "indices", tuple(dict.fromkeys(header_key(str(n)) for n in self.indices))
            )
        if self.scenarios is not None:
            object.__setattr__(self, "scenarios", checked_scenarios(self.scenarios))
            self.members()

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that are set, and not estimated."""
        shape = _SHAPES[self.production or "schaefer"] or self.shape
        stated = {"shape": shape, "initial_depletion": self.initial_depletion}
        return {name: float(value) for name, value in stated.items() if value is not None}

    def series(self, records: Records) -> Series:
        """The checked yearly arrays in `records`, with this family's indices."""
        return Series.of(records, None if self.indices is None else tuple(self.indices))

    def members(self) -> dict[str, Self]:
        """Each scenario's own family, by name. With no scenarios it is this one, with no name."""
        members = {}
        for name, scenario in (self.scenarios or {}).items():
            # What a scenario says of the shape or the first biomass takes the place of the family's.
            options: dict[str, Any] = dict.fromkeys(
                {"shape", "initial_depletion"} & scenario["priors"].keys()
            )
            options |= {"shape": None} if "production" in scenario else {}
            options |= {key: value for key, value in scenario.items() if key not in ("weight", "priors")}
            one = replace(self, scenarios=None, **options)
            shared = {key: prior for key, prior in self.priors.items() if key not in one.fixed}
            members[name] = replace(one, priors=shared | scenario["priors"])
        return members or {"": self}

    @property
    def weights(self) -> Floats:
        """The share of each of `members`."""
        weights = np.array([one["weight"] for one in (self.scenarios or {}).values()] or [1.0])
        return weights / weights.sum()

    def shapes(self, parameters: Parameters) -> Floats:
        """`[draw]`: the growth curve's shape, whether it was estimated or set."""
        if "shape" in parameters:
            return parameters["shape"]
        each = np.array([one.fixed["shape"] for one in self.members().values()])
        return each[
            parameters["scenario"].astype(int) if self.scenarios else np.zeros(len(parameters["r"]), int)
        ]

    def choose_options(self, records: Records) -> Self:
        names = self.series(records).names
        if not names and any("depletion" not in one.priors for one in self.members().values()):
            raise InputError(
                f"{records.source} has no index, and catches alone cannot show how depleted a stock is. Name an "
                "index with --indices, or state a prior for the present share of K, such as "
                "--prior 'depletion=Beta(4, 6)'. That prior will then decide the advice."
            )
        # The one index of a stock is printed without its name.
        plain = {f"{name}[{names[0]}]": name for name in BY_INDEX} if len(names) == 1 else {}
        priors = {plain.get(name, name): prior for name, prior in self.priors.items()}
        production = self.production or (None if self.scenarios else "schaefer")
        return replace(self, indices=names, production=production, priors=priors)

    def settled(self, records: Records) -> Self:
        records.check_outliers()
        return Family.settled(self.choose_options(records), records)

    def default_priors(self, records: Records) -> dict[str, Prior]:
        series, members = self.series(records), self.members().values()
        priors = usual_priors(series)
        for name in BY_INDEX if series.names else ():
            priors |= {k: v for k, v in index_priors(priors, name, series.names).items() if k in self.priors}
        priors |= {name: prior for name, prior in self.priors.items() if name == "depletion"}
        own = [scenario["priors"] for scenario in (self.scenarios or {}).values()] or [{}]
        return {
            name: prior
            for name, prior in priors.items()
            if any(
                name not in one.fixed and name not in stated for one, stated in zip(members, own, strict=True)
            )
        }

    def support(self, parameter: str) -> tuple[float, float]:
        return 0.0, MOST.get(parameter, np.inf)

    def model_data(self, records: Records) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
        series = self.series(records)
        data = coordinates(self.priors, self.fixed, series) | {"uncertain": series.uncertain}
        coords: dict[str, Sequence[Any]] = {
            "coordinate": range(len(data["placing"]) + len(series.years) + len(series.uncertain)),
            "year": series.all_years.tolist(),
            "index": series.names,
            "uncertain_year": series.years[series.uncertain].tolist(),
        }
        return {name: np.array(values, order="C") for name, values in data.items()}, coords

    def build(self, data: Mapping[str, Any]) -> None:
        add_sampled_variables(data)

    def recipe(self, records: Records) -> Recipe:
        if (recipe := super().recipe(records)).key is None:
            return recipe
        # No option or prior shapes the built-in graph.
        data = {name: values for name, values in recipe.data.items() if not name.endswith("_prior")}
        return Recipe(partial(build_model, self.build, data, recipe.coords), data, recipe.coords, key="stock")

    def model(self, records: Any) -> "pm.Model":
        """The model as plain PyMC, for `pm.sample` and PyMC's predictive tools.

        Args:
            records: A file, a DataFrame or `Records`.

        Returns:
            A model with a variable for each prior, the path `biomass`, and the observed `log_index`.
        """
        if self.scenarios:
            raise InputError("Each scenario has a model of its own. Take one from `members()`.")
        family = self.settled(records := self.read(records))
        with double_precision():
            from bayesmdp.families.stock.model import plain_model

            return plain_model(family.priors, family.fixed, family.series(records))

    def sampler_settings(self, records: Records) -> dict[str, Any]:
        # With larger steps, half of all stocks diverge and are sampled again, which takes as long in all.
        return {"target_accept": 0.95, "tune": 200, "low_rank": len(records.table) <= _MOST_CORRELATED_YEARS}

    def sample(
        self, records: Records, seed: int, executor: Executor | None = None, **sampler: Any
    ) -> Posterior:
        if self.scenarios:
            members = {name: one.settled(records) for name, one in self.members().items()}
            jobs = zip(members.items(), child_seeds(seed, len(members)), strict=True)
            work = partial(_sample_scenario, records, {"draws": _SCENARIO_DRAWS} | sampler)
            parts = run_jobs(work, jobs, executor=executor, label="Scenarios")
            return mixture(parts, self.weights, [one.fixed for one in members.values()])
        if (most := self.priors["K"].draw(generator(0), 2000).max()) < (
            catch := records.table["catch"].max()
        ):
            raise InputError(
                f"The prior for K all but rules out a stock above {show(most)}, yet one year's catch is "
                f"{show(catch)}. Give it in the catches' units."
            )
        return as_modelled(super().sample(records, seed, **sampler), self.fixed)

    def with_usual_scenarios(self) -> Self:
        """This family with scenarios for the options that it leaves open, unless it has its own."""
        if self.scenarios is not None:
            return self
        starts = self.initial_depletion is None and "initial_depletion" not in self.priors
        return replace(self, scenarios=usual_scenarios(curves=self.production is None, starts=starts))

    def fit(
        self, records: Any, *, seed: Seed = None, executor: Executor | None = None, **sampler: Any
    ) -> Fit:
        """Sample the posterior: of one model, or of the mixture of the stated scenarios.

        Args:
            records: A file, a DataFrame, `Records`, or the list of one stock's tables.
            seed: The same seed gives the same draws. By default a fresh one.
            executor: Where to fit the scenarios. By default here.
            sampler: Any of `draws` (1,000 a chain, or 800 in a scenario), `tune` (200), `chains` (4) and `search`.

        Returns:
            The fit. With scenarios, the variable `scenario` says which each draw is from.

        Raises:
            SamplingError: If the draws miss the limits on divergences, R-hat or effective size.
        """
        return super().fit(records, seed=seed, executor=executor, **sampler)

    def fit_for_advice(
        self, records: Records, *, seed: int, executor: Executor | None = None, **sampler: Any
    ) -> Fit:
        """`fit`, with the usual scenarios unless the family has its own."""
        return self.with_usual_scenarios().fit(records, seed=seed, executor=executor, **sampler)

    def draw_prior(self, records: Records, draws: int, seed: Seed = None) -> Parameters:
        rng, series = generator(seed), self.series(records)
        members = [one.settled(records) for one in self.members().values()]
        each = [imagined.prior_draws(one.priors, one.fixed, series, draws, rng) for one in members]
        which = rng.choice(len(each), draws, p=self.weights)
        names = [name for name in each[0] if any(name not in one.fixed for one in members)]
        return {name: np.array([one[name] for one in each])[which, np.arange(draws)] for name in names}

    def replicate(self, parameters: Parameters, records: Records, seed: Seed = None) -> Records:
        series, years = self.series(records), records.table["year"]
        drawn = imagined.indices(parameters, series, seed)
        return records.with_columns(**{name: drawn[name].reindex(years).to_numpy() for name in drawn})

    def simulate(
        self, *, years: int = 30, catch: Any = None, seed: Seed = None, **parameters: float
    ) -> Records:
        """Records from known parameters.

        Args:
            years: How many, by default 30. Fishing grows to twice the rate that gives MSY, and then eases.
            catch: Each year's catch, in place of that history.
            seed: For the process and observation errors. By default a fresh one.
            parameters: Any of `r` (0.3 a year), `K` (1,000, in the catch's unit), `q` (0.01), `process_variance`
                (0.0025), `observation_variance` (0.01), `initial_depletion` (1) and `shape` (2).

        Returns:
            A row for each year from 1991, with `catch`, `index` and the true `biomass`.
        """
        return imagined.simulated_records(imagined.known_stock(self.fixed | parameters), years, catch, seed)

    def statistics(self, records: Records) -> dict[str, float]:
        if not (logs := [np.log(column[~np.isnan(column)]) for column in self.series(records).index.T]):
            return super().statistics(records)
        steps = np.concatenate([np.diff(values) for values in logs])
        return {"trend in the index": steps.mean(), "scatter in the index": steps.std()}


def stock_of(fit: Fit) -> StockModel:
    if not isinstance(family := getattr(fit, "family", None), StockModel):
        raise InputError("This needs the fit of a stock, from Stock().fit(records).")
    return family


def series_of(fit: Fit) -> Series:
    return stock_of(fit).series(fit.records)


def scenario_fits(fit: Fit) -> dict[str, Fit]:
    """Each scenario's share of a fit, as a fit of its own, by name. With no scenarios it is the fit."""
    if not (family := stock_of(fit)).scenarios:
        return {"": fit}
    which = fit.idata["posterior"]["scenario"].to_numpy()[0]
    return {
        name: replace(fit, family=one.settled(fit.records), idata=fit.idata.isel(draw=which == at))
        for at, (name, one) in enumerate(family.members().items())
    }


def _sample_scenario(
    records: Records, sampler: Mapping[str, Any], job: tuple[tuple[str, StockModel], int]
) -> Posterior:
    (name, family), seed = job
    try:
        return family.sample(records, seed, **sampler)
    except SamplingError as error:
        raise SamplingError(f"In the scenario {name!r}: {error}") from None
