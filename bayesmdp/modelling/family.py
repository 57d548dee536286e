"""A family: a model of records, bundled with its task, forecaster and narrator."""

import dataclasses
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayesmdp.core.display import Block, Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.inference.posterior import Posterior
from bayesmdp.modelling import predictive
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.fit import Parameters as Parameters
from bayesmdp.modelling.forecaster import Forecaster
from bayesmdp.modelling.narrator import Narrator
from bayesmdp.modelling.priors import Prior, as_priors
from bayesmdp.modelling.rivals import Rivals
from bayesmdp.modelling.task import Task
from bayesmdp.native.recipe import Recipe, build_model
from bayesmdp.native.sources import is_built_in
from bayesmdp.records.reading import read_records
from bayesmdp.records.records import Records

if TYPE_CHECKING:
    import pymc as pm

SAMPLER_SETTINGS = ("draws", "tune", "chains", "search", "target_accept", "low_rank")


@dataclass(frozen=True, kw_only=True, repr=False)
class Family(Displayed, ABC):
    """A kind of model: records become a posterior, and parameters become a problem.

    A subclass is a frozen dataclass whose fields are its options, as plain JSON values. An option left at
    None is chosen from the records by `choose_options`. The other hooks are called on the settled family.

    The model is written here. The hooks of a `Task`, a `Forecaster` and a `Narrator` are either further methods of
    the subclass, or classes of their own.

    Attributes:
        priors: Replacements for default priors, by parameter name.
    """

    name: ClassVar[str]
    task_type: ClassVar[type[Task[Any]]] = Task
    narrator_type: ClassVar[type[Narrator[Any]]] = Narrator
    forecaster_type: ClassVar[type[Forecaster] | None] = None
    # A subclass of `Records`, for rows that are not catches.
    records_type: ClassVar[type[Records] | None] = None
    # Variables that the table of estimates leaves out, such as one value for each year.
    latent: ClassVar[tuple[str, ...]] = ()
    # Those that no problem is made from, so that their priors cannot decide any advice.
    nuisance: ClassVar[tuple[str, ...]] = ()

    priors: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", as_priors(self.priors))

    @property
    def title(self) -> str:
        return f"the {self.name} model"

    # The parts

    @property
    def task(self) -> Task[Any]:
        return self.task_type(self)

    @property
    def narrator(self) -> Narrator[Any]:
        return self.narrator_type(self)

    @property
    def forecaster(self) -> Forecaster | None:
        return None if self.forecaster_type is None else self.forecaster_type(self)

    def __getattr__(self, name: str) -> Any:
        """A hook is found on the family, whichever part holds it."""
        for kind in (self.task_type, self.narrator_type, self.forecaster_type or Forecaster):
            if name in kind.hooks() and not hasattr(type(self), name):
                return getattr(kind(self), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    # The model

    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Records:
        """The records in a file or DataFrame. The arguments are those of `read_records`."""
        return read_records(source, columns, **reading)

    def choose_options(self, records: Records) -> Self:
        """This family with no option left open. Records that do not suit it are refused here."""
        return self

    @abstractmethod
    def default_priors(self, records: Records) -> dict[str, Prior]:
        """A prior for each variable that takes one, under the variable's name in the posterior."""

    def support(self, parameter: str) -> tuple[float, float]:
        """The values that a parameter can take. A user's prior is truncated to them."""
        return (0.0, 1.0) if parameter.startswith("p_") else (0.0, np.inf)

    @abstractmethod
    def model_data(self, records: Records) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
        """All that the model needs of the records, as arrays of free length, and the coordinates."""

    @abstractmethod
    def build(self, data: Mapping[str, Any]) -> None:
        """Add the variables to the current `pm.Model`. Only options and the symbolic `data` may shape it."""

    def graph_fields(self) -> dict[str, Any]:
        """All the options. A built-in family leaves out those that reach `build` only as data or labels."""
        return self.options()

    def sampler_settings(self, records: Records) -> dict[str, Any]:
        """This family's defaults for `sample_posterior`."""
        return {}

    def starts(self, records: Records) -> dict[str, np.ndarray]:
        """Points to add to the search for peaks, as in `Recipe.starts`."""
        return {}

    def draw_prior(self, records: Records, draws: int, seed: Seed = None) -> Parameters:
        """Draws from the prior of `build`. Override it only if a `Potential` is part of that prior."""
        return predictive.prior_draws(self.recipe(records).build(), draws, seed)

    def replicate(self, parameters: Parameters, records: Records, seed: Seed = None) -> Records:
        """New records from the first draw in `parameters`, with the sites, dates and efforts of `records`."""
        return predictive.replicated(self.recipe(records).build(), parameters, records, seed)

    def simulate(self, *, seed: Seed = None, **parameters: Any) -> Any:
        """Records from given parameters, as `bayesmdp simulate` writes them."""
        raise InputError(f"The {self.name} model cannot simulate records from given parameters.")

    def statistics(self, records: Records) -> dict[str, float]:
        """What the prior predictive check compares between real and imagined records, by name."""
        catch = records.usable["catch"]
        return {"mean catch": catch.mean(), "share of blanks": (catch == 0).mean()}

    def checks(self, fit: Fit, *, thorough: bool, seed: Seed, executor: Any = None) -> list[Check]:
        """Checks of this family's own, which `analyze` runs beside the general ones."""
        return []

    def rivals(self, records: Records, *, seed: int, executor: Executor | None = None) -> Rivals | None:
        """The models that the options left open allow, ranked cheaply. `analyze` samples the chosen one."""
        return None

    def fit_for_advice(
        self, records: Records, *, seed: int, executor: Executor | None = None, **sampler: Any
    ) -> Fit:
        """The fit that `analyze` advises from, where that takes more than `fit`, such as several scenarios."""
        return self.fit(records, seed=seed, **sampler)

    # Written once for all families

    def options(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.name != "priors"}

    def settled(self, records: Records) -> Self:
        """This family with its open options chosen from `records`, and all its priors filled in."""
        records.check_outliers()
        family = self.choose_options(records)
        priors = family.default_priors(records)
        for name, prior in self.priors.items():
            if name not in priors:
                raise InputError(f"This {self.name} model has no prior {name!r}. It has {', '.join(priors)}.")
            priors[name] = prior.within(*family.support(name))
        return dataclasses.replace(family, priors=priors)

    def prior_variable(
        self, name: str, data: Mapping[str, Any], dims: str | None = None, **options: Any
    ) -> Any:
        """In `build`: the PyMC variable `name` with its prior. `options` go to `Model.register_rv`."""
        import pymc as pm

        model = pm.modelcontext(None)
        shape = None if dims is None else (model.dim_lengths[dims],)
        dist = self.priors[name].dist(data[f"{name}_prior"], shape=shape)
        return model.register_rv(dist, name, dims=None if dims is None else (dims,), **options)

    def recipe(self, records: Records) -> Recipe:
        """How the sampler gets this settled family's model: compiled once, and given these data."""
        data, coords = self.model_data(records)
        data = data | predictive.imagined_data(records)
        data = data | {f"{name}_prior": prior.numbers for name, prior in self.priors.items()}

        # The priors' numbers are data. Any code but the package's own can change unnoticed, so it gets no key.
        kind, forms = type(self), {name: prior.form for name, prior in self.priors.items()}
        is_own = is_built_in(kind) and is_built_in(kind.build)
        key = json.dumps([kind.__module__, kind.__qualname__, self.graph_fields(), forms]) if is_own else None
        return Recipe(partial(build_model, self.build, data, coords), data, coords, self.starts(records), key)

    def sample(
        self, records: Records, seed: int, executor: Executor | None = None, **sampler: Any
    ) -> Posterior:
        """Draws from this settled family's posterior. A family with exact draws overrides this."""
        from bayesmdp.inference.sampling import sample_posterior

        return sample_posterior(self.recipe(records), seed=seed, **self.sampler_settings(records) | sampler)

    def model(self, records: Any) -> "pm.Model":
        """The plain PyMC model, on which `pm.sample` and the predictive samplers work.

        Args:
            records: A file, a DataFrame or `Records`.

        Returns:
            A model with named priors, in which the records are observed.
        """
        records = self.read(records)
        return self.settled(records).recipe(records).build()

    def fit(
        self,
        records: Any,
        *,
        seed: Seed = None,
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        search: bool | None = None,
        target_accept: float | None = None,
        low_rank: bool | None = None,
        executor: Executor | None = None,
    ) -> Fit:
        """Sample the posterior. A setting left at None is the one that suits the model.

        Args:
            records: A file, a DataFrame or `Records`.
            seed: The same seed gives the same draws. By default a fresh one.
            draws: The draws to keep from each chain; usually 1,000.
            tune: The draws that each chain first spends on adapting; usually 400.
            chains: The number of chains; usually 4.
            search: Look for several peaks first.
            target_accept: A higher value takes smaller steps; usually 0.8.
            low_rank: Adapt to correlations between the parameters as well as to their scales.
            executor: Where to fit a model's independent parts, such as a stock's scenarios. By default here.

        Returns:
            The fit, with its `summary`, `ensemble` and `advisor`.

        Raises:
            SamplingError: If the draws miss the limits on divergences, R-hat or effective size.
        """
        stated = zip(SAMPLER_SETTINGS, (draws, tune, chains, search, target_accept, low_rank), strict=True)
        sampler: dict[str, Any] = {k: v for k, v in (*stated, ("executor", executor)) if v is not None}
        records, seed = self.read(records), stated_seed(seed)
        family = self.settled(records)
        return Fit.from_posterior(family.sample(records, seed, **sampler), family, records, seed)

    def _blocks(self) -> Sequence[Block]:
        options = ", ".join(f"{k}={v!r}" for k, v in self.options().items() if v is not None)
        return [f"{type(self).__name__}({options})", *([dict(self.priors)] if self.priors else [])]
