"""What a lake and a run share: a model of catches, with its options."""

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.catches import options, priors, stated_parameters
from bayesmdp.families.catches.covariates import Covariates
from bayesmdp.families.catches.design import Design, gaps
from bayesmdp.families.catches.distinct_steps import distinct
from bayesmdp.families.catches.forecaster import CatchForecaster
from bayesmdp.families.catches.hidden_states import Dynamics, HiddenStates
from bayesmdp.families.catches.model_data import model_data, search_starts, variables_of
from bayesmdp.families.catches.narrator import CatchNarrator
from bayesmdp.families.catches.options import KINDS, MOST_POOLS
from bayesmdp.families.catches.probabilities import Circumstances
from bayesmdp.families.catches.rivals import ranked_rivals
from bayesmdp.families.catches.simulation import laid_out
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.priors import Prior
from bayesmdp.modelling.rivals import Rivals
from bayesmdp.native.recipe import build_model
from bayesmdp.records.records import Records

if TYPE_CHECKING:
    import pymc as pm

# With fewer, a plain lake's posterior bends, and adapting to its correlations does harm.
_ROWS_FOR_A_NORMAL_POSTERIOR = 5000
# The grid of trips is coarser where each of its points multiplies other states.
_TRIP_POINTS = {1: 21, 2: 11, 3: 7, 4: 7}
_FEWEST_TRIP_POINTS = 5


@dataclass(frozen=True, kw_only=True, repr=False)
class CatchFamily(ChainFamily):
    """`fit` gives an option that is left at None its default. `analyze` chooses it by the forecasts, where it says so.

    Attributes:
        sites: Their names in order, or their number. By default those of the records.
        catches: "caught-or-not", "poisson" or "negative-binomial". By default the first where no catch is above
            1, and otherwise the last.
        hidden: False for catches that follow no hidden state. By default there is one; `analyze` chooses.
        dynamics: What is hidden: "school", or a level that all sites share, which "jumps" or has a "drift". By
            default a school in a lake and jumps in a run; `analyze` chooses.
        site_effects: Lasting differences between sites. By default on for counts at several sites; `analyze` chooses.
        trip_effects: Good and bad trips, or seasons of one long log. By default off; `analyze` chooses.
        season: The number of yearly harmonics in a seasonal curve. True is 2. By default 0; `analyze` chooses.
        day_effects: Good and bad days that all sites share. By default on where a step has several sites.
        formula: Covariates that scale the rate, such as `"log(depth) + gear"` or `"condition"`. By default none.
        pool: Columns whose groups get partly pooled effects, such as `"subject"` or `["boat", "year"]`.
        priors: Replacements for default priors by name, such as `{"p_stay": "Beta(20, 2)"}`.
        learnt: What a fit took from its records: the typical effort, and how covariates are coded.
    """

    least_sites: ClassVar[int]
    # The first is the default.
    allowed_dynamics: ClassVar[tuple[Dynamics, ...]]
    forecaster_type, narrator_type = CatchForecaster, CatchNarrator
    # A subclass adds to these, as in `{**Lake.figures, ...}`.
    figures, meanings = CatchNarrator.figures, CatchNarrator.meanings
    latent = (
        *("destination", "move_weight", "site_contrast", "standard_effect", "group_effect"),
        *(f"group_contrast_{pool}" for pool in range(MOST_POOLS)),
    )

    sites: Any = None
    catches: str | None = None
    hidden: bool | None = None
    dynamics: Any = None
    site_effects: bool | None = None
    trip_effects: bool | None = None
    season: int | None = None
    day_effects: bool | None = None
    formula: str | None = None
    pool: Sequence[str] = ()
    learnt: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.__dict__.update(options.checked_options(self))

    def problem(self, **named: Any) -> Any:
        """The POMDP for stated parameters.

        Args:
            named: Parameters, such as `p_stay`, `p_high`, `p_low`, `rate`, `shape`, `day_sd`, `site_effect` and
                `movement`; and the fields of the family's decision, such as `switch_cost` and `discount`.

        Returns:
            A `POMDP`, or `Stages` of them if a setting changes with the step.
        """
        family, parameters, decision = stated_parameters.stated(self, named)
        return family.task.problem(parameters, decision)

    def simulate(
        self,
        *,
        seed: Seed = None,
        policy: Any = None,
        trips: int = 20,
        steps: int = 100,
        like: Any = None,
        **named: Any,
    ) -> Records:
        """Records from stated parameters.

        Args:
            seed: By default a fresh one.
            policy: How the angler chooses: a policy, or a rule's text such as `"Threshold(0.3)"`.
            trips: How many.
            steps: How many in each trip.
            like: Records whose trips, steps, sites, efforts and covariates are kept, in place of a policy's.
            named: As for `problem`.

        Returns:
            Records, as `read_records` gives them.
        """
        if like is not None and policy is not None:
            raise InputError(
                "Records like others keep their sites, so no policy chooses them. Give one of the two."
            )
        records = None if like is None else laid_out(like)
        family, parameters, decision = stated_parameters.stated(self, named, records)
        if records is not None:
            return family.replicate(parameters, records, seed)
        return family.task.simulated(parameters, decision, policy, (trips, steps), seed)

    # What a lake and a run each say of themselves

    @property
    @abstractmethod
    def rate_names(self) -> list[str]:
        """The names of the rates of a school or of jumps, from the lowest."""

    @property
    def moves_freely(self) -> bool:
        """Whether each state has its own chances of moving."""
        return self.moving_part == "jumps"

    @property
    def has_chances(self) -> bool:
        """Whether the levels are chances, such as `p_low` and `p_high`, in place of `rate`."""
        return False

    @property
    def implied_dynamics(self) -> Dynamics | None:
        """What the user's options and priors take for granted."""
        if self.dynamics or not self.priors.keys() & priors.OF_A_HIDDEN_STATE:
            return self.dynamics
        return "drift" if self.priors.keys() & {"persistence", "level_sd"} else self.allowed_dynamics[0]

    @abstractmethod
    def completed(self, given: dict[str, Any], decision: Any) -> tuple[Self, dict[str, Any]]:
        """This family with the sizes and kind of catch that `given` parameters imply, and those with defaults."""

    # What the options come to

    @property
    def counts(self) -> bool:
        return self.catches != KINDS[0]

    @property
    def moving_part(self) -> Dynamics:
        return "none" if self.hidden is False else self.implied_dynamics or self.allowed_dynamics[0]

    @property
    def has_hidden_state(self) -> bool:
        return self.hidden is not False

    @property
    def hidden_name(self) -> str:  # type: ignore[override]
        return self.narrator.hidden_name  # type: ignore[attr-defined]

    @property
    def level_names(self) -> list[str]:
        return ["usual"] if self.moving_part in ("none", "drift") else self.rate_names

    @property
    def site_names(self) -> list[str]:
        return (
            self.sites
            if isinstance(self.sites, list)
            else options.unnamed_sites(self.sites or self.least_sites)
        )

    @cached_property
    def hidden_states(self) -> HiddenStates:
        states = HiddenStates(self.moving_part, self.site_names, self.level_names)
        points = _TRIP_POINTS.get(len(states.moving), _FEWEST_TRIP_POINTS) if self.trip_effects else 1
        return dataclasses.replace(states, trip_points=points)

    @property
    def states(self) -> list[str]:
        """The names of the hidden states."""
        return self.hidden_states.names

    @property
    def typical_effort(self) -> float | None:
        """The median in the fitted records, if they have an effort."""
        return self.learnt["effort"] if self.learnt else None

    @property
    def covariates(self) -> Covariates:
        return Covariates(**self.learnt["covariates"]) if self.learnt else Covariates(None, 0, {}, {}, {})

    def exposure(self, effort: Floats) -> Floats:
        """Effort in the unit of the rates. A chance of a catch is that at the typical effort."""
        return effort / self.typical_effort if self.has_chances and self.typical_effort else effort

    def site_of(self, sites: pd.Series) -> Ints:
        return options.site_places(sites, self.site_names, self.name)

    def cases(self, site: Ints, rows: pd.DataFrame) -> tuple[Circumstances, Ints]:
        """The distinct sites with covariates among `rows`, and each row's place among them."""
        covariates, group = self.covariates.centred(rows), self.covariates.group_of(rows)
        first, case = distinct(site, *covariates.T, *group.T)
        return Circumstances(site[first], covariates[first], group[first]), case

    def design(self, records: Records) -> Design:
        rows, gap = records.usable, gaps(records.table, bool(self.trip_effects))
        has_effort = self.typical_effort and "effort" in rows
        effort = rows["effort"].to_numpy() if has_effort else np.full(len(rows), self.typical_effort or 1.0)
        return Design(
            self.hidden_states,
            KINDS.index(str(self.catches)),
            bool(self.day_effects),
            *self.cases(self.site_of(rows["site"]), rows),
            exposure=self.exposure(effort),
            catch=rows["catch"].to_numpy(),
            step=((gap != 0).cumsum() - 1)[rows.index],
            gap=gap[gap != 0],
        )

    # The hooks of a `Family`

    def choose_options(self, records: Records) -> Self:
        rows = records.usable
        if rows.empty:
            raise InputError(f"{records.source} has no row with both a catch and some effort to fit.")
        sites = options.sites_in(records, self.sites, self.least_sites)
        catches = self.catches or KINDS[2 if rows["catch"].max() > 1 else 0]
        options.check_catches(records, self.name, catches != KINDS[0])
        if self.site_effects and len(sites) < 2:
            raise InputError(f"{records.source} has one site, so there are no site effects. Turn them off.")
        site = rows["site"].cat.codes.to_numpy()
        shares_steps = bool(((gaps(rows)[1:] == 0) & (np.diff(site) != 0)).any())
        defaults = {
            "hidden": True,
            "site_effects": catches != KINDS[0] and bool(np.ptp(site)),
            "trip_effects": "trip_effect_sd" in self.priors,
            "day_effects": shares_steps,
            "season": 0,
        }
        learnt = self.learnt or {
            "effort": float(rows["effort"].median()) if "effort" in rows else None,
            "covariates": dataclasses.asdict(
                Covariates.learnt(rows, self.formula, self.season or 0, self.pool)
            ),
        }
        chosen: Any = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        dynamics = self.moving_part if self.has_hidden_state else None
        return dataclasses.replace(
            self, sites=sites, catches=catches, dynamics=dynamics, learnt=learnt, **chosen
        )

    def default_priors(self, records: Records) -> dict[str, Prior]:
        return {name: priors.default_prior(name, records.usable) for name in priors.names_for(self)}

    def support(self, parameter: str) -> tuple[float, float]:
        return priors.support(parameter)

    def settled(self, records: Records) -> Self:
        family = super().settled(records)
        return dataclasses.replace(family, priors=priors.consistent(dict(family.priors)))

    def model_data(self, records: Records) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
        return model_data(self, self.design(records))

    def graph_fields(self) -> dict[str, Any]:
        return self.options() | {"sites": len(self.site_names), "learnt": None}

    def build(self, data: Mapping[str, Any]) -> None:
        from bayesmdp.families.catches.model import build

        build(
            variables_of(self),
            self.hidden_states,
            KINDS.index(str(self.catches)),
            bool(self.day_effects),
            data,
        )

    def model(self, records: Any) -> "pm.Model":
        records = self.read(records)
        recipe = (family := self.settled(records)).recipe(records)
        return build_model(family.build, recipe.data, recipe.coords, fixed=True)

    def sampler_settings(self, records: Records) -> dict[str, Any]:
        plain = self.priors.keys() == {"p_stay", "p_high", "p_low"} and not self.moves_freely
        if plain and len(records.usable) < _ROWS_FOR_A_NORMAL_POSTERIOR:
            return {"target_accept": 0.9}
        if self.moving_part == "drift":  # Its draws are dear, and all but independent.
            return {"low_rank": True, "tune": 200, "draws": 600}
        # Only states that can trade places give several peaks.
        return {"search": not plain and self.moving_part in ("school", "jumps"), "low_rank": True}

    def starts(self, records: Records) -> dict[str, np.ndarray]:
        return search_starts(self, records)

    def draw_prior(self, records: Records, draws: int, seed: Seed = None) -> Parameters:
        return variables_of(self, self.design(records)).drawn(draws, generator(seed))

    def replicate(self, parameters: Parameters, records: Records, seed: Seed = None) -> Records:
        first = {name: values[:1] for name, values in parameters.items()}
        return records.with_catches(self.design(records).replicate(first, generator(seed))[0])

    def rivals(self, records: Records, *, seed: int, executor: Executor | None = None) -> Rivals:
        return ranked_rivals(self, records, seed, executor)

    def without_hidden_state(self) -> Self:
        kept = {name: prior for name, prior in self.priors.items() if name not in priors.OF_A_HIDDEN_STATE}
        return dataclasses.replace(self, hidden=False, dynamics=None, priors=kept)

    def best_without_hidden_state(self, records: Records, seed: int) -> Fit:
        """It may also have the sites, trips and season that this model lacks."""
        reopened: Any = {
            name: getattr(self, name) or None for name in ("site_effects", "trip_effects", "season")
        }
        rivals = dataclasses.replace(self.without_hidden_state(), learnt=None, **reopened).rivals(
            records, seed=seed
        )
        return rivals.fits[rivals.chosen]

    def _blocks(self) -> Sequence[Block]:
        defaults = type(self)().options()
        stated = {k: v for k, v in self.options().items() if v != defaults[k] and k != "learnt"}
        call = f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in stated.items())})"
        return [call, *([dict(self.priors)] if self.priors else [])]
