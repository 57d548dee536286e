"""All that a lake and a run say about records: the model, its priors, its forecasts and the hidden path."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesmdp.checks.steps import affordable_draws
from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.catches import priors, probabilities
from bayesmdp.families.catches.design import Design
from bayesmdp.families.catches.options import KINDS, MOST_POOLS, CatchOptions
from bayesmdp.families.catches.probabilities import Patterns
from bayesmdp.families.catches.tally import distinct
from bayesmdp.filtering.program import compress
from bayesmdp.filtering.steps import NEW_TRIP
from bayesmdp.modelling.family import Parameters
from bayesmdp.modelling.priors import Prior

if TYPE_CHECKING:
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.records.records import Records

# Where the search starts: the log odds of staying, and the least gap between log rates.
_LASTING, _LEAST_RISE = 3.0, 0.05
# With fewer, a plain lake's posterior bends, and adapting to its correlations does harm.
_ROWS_FOR_A_NORMAL_POSTERIOR = 5000


@dataclass(frozen=True, kw_only=True, repr=False)
class CatchLikelihood(CatchOptions):
    latent = (
        *("destination", "site_contrast", "standard_effect", "group_effect"),
        *(f"group_contrast_{pool}" for pool in range(MOST_POOLS)),
    )
    meanings: ClassVar[Mapping[str, str]] = {
        "p_stay": "chance that the fish stay as they are for a step",
        "movement": "chance of each move in a step",
        "p_high": "chance of a catch at the school",
        "p_low": "chance of a catch away from the school",
        "rate": "mean catch for one unit of effort",
        "shape": "evenness of the catches: the lower, the patchier",
        "day_sd": "spread of good and bad days, as a share of the mean",
        "site_effect": "log of the site's lasting advantage",
        "effect": "change in the log rate for one unit of the covariate",
        "group_sd": "spread of the log rate between groups",
    }

    def patterns(self, site: Ints, rows: pd.DataFrame) -> tuple[Patterns, Ints]:
        """The distinct sites with covariates among `rows`, and each row's place among them."""
        covariates, group = self.covariates.centred(rows), self.covariates.group_of(rows)
        first, pattern = distinct(site, *covariates.T, *group.T)
        level_of = self.levels_at_sites()[site[first]].astype(np.int32)
        if not self.hidden:  # The level that the others are measured from, so that its posterior is plain.
            level_of[:] = self.has_chances
        return Patterns(site[first], covariates[first], group[first], level_of), pattern

    def hidden_chain(self, parameters: Parameters) -> tuple[Floats, Floats]:
        """A new trip's `initial[draw, s]`, and `transition[draw, s, s']`."""
        transition = probabilities.transition(parameters, len(self.states))
        return np.full(transition.shape[:2], 1 / len(self.states)), transition

    def arrivals(self, parameters: Parameters, rows: pd.DataFrame) -> Floats:
        """`[draw, row, s]`: the fish expected to arrive, for rows of `site`, `effort` and any covariates."""
        rows = rows.assign(site=rows["site"].astype("category"))
        patterns, pattern = self.patterns(self.site_of(rows["site"]), rows)
        effort = rows["effort"].to_numpy(float) if "effort" in rows else self.typical_effort or 1.0
        return probabilities.rates(parameters, patterns)[:, pattern] * np.reshape(
            self.exposure(effort), (-1, 1)
        )

    @property
    def school_of(self) -> Ints | None:
        """`[s]`: the school's site in each hidden state, or None where the model has no school."""
        return np.arange(len(self.states)) if self.state_dim == "site" else None

    @property
    def has_level(self) -> bool:
        """Whether a level that all sites share is hidden."""
        return self.state_dim == "level"

    def design(self, records: Records) -> Design:
        rows, gap = records.usable, _gaps(records.table)
        starts_step = gap != 0
        effort = np.full(len(rows), self.typical_effort or 1.0)
        if self.typical_effort and "effort" in rows:
            effort = rows["effort"].to_numpy()
        return Design(
            KINDS.index(str(self.catches)),
            bool(self.day_effects),
            *self.patterns(self.site_of(rows["site"]), rows),
            exposure=self.exposure(effort),
            catch=rows["catch"].to_numpy(),
            step=(starts_step.cumsum() - 1)[rows.index],
            gap=gap[starts_step],
        )

    def default_priors(self, records: Records) -> dict[str, Prior]:
        return priors.default_priors(self, records.usable)

    def support(self, parameter: str) -> tuple[float, float]:
        return (-np.inf, np.inf) if parameter.endswith("_effect") else super().support(parameter)

    def settled(self, records: Records) -> Self:
        family = super().settled(records)
        return dataclasses.replace(family, priors=priors.consistent(dict(family.priors)))

    def model_data(self, records: Records) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
        design, covariates = self.design(records), self.covariates
        tally, index = design.tallied
        data = {
            "kind": np.array(design.kind, np.int32),
            "program": compress(index, design.gap, design.n_states),
            **{f"pattern_{name}": values for name, values in design.patterns._asdict().items()},
            **{f"tally_{name}": values for name, values in tally._asdict().items()},
        }
        coords: dict[str, Sequence[Any]] = {"site": self.site_names, "level": self.level_names}
        coords[f"next_{self.state_dim}"] = self.states
        if self.site_effects:
            coords["site_freedom"] = range(len(self.site_names) - 1)
        if self.has_chances:
            data["p_low_bounds"] = np.array([self.priors["p_low"].lower, self.priors["p_low"].upper], float)
        if covariates.terms:
            data["term_scale"], coords["term"] = covariates.scales, list(covariates.terms)
        if self.pool:
            data["group_information"] = design.group_information()
            coords |= {"pool": self.pool, "group": covariates.group_names}
            for at, groups in enumerate(covariates.groups.values()):
                coords[f"group_freedom_{at}"] = range(len(groups) - 1)
        return data, coords

    def build(self, data: Mapping[str, Any]) -> None:
        from bayesmdp.families.catches.model import build

        build(self, data)

    def graph_options(self) -> dict[str, Any]:
        """The rest show in which priors there are, or reach the graph as data."""
        return {"states": len(self.states), "moves_freely": self.moves_freely, "pools": len(self.pool)}

    def sampler_settings(self, records: Records) -> dict[str, Any]:
        # All but the plain lake can have several peaks.
        plain = self.priors.keys() == {"p_stay", "p_high", "p_low"} and not self.moves_freely
        if plain and len(records.usable) < _ROWS_FOR_A_NORMAL_POSTERIOR:
            return {"target_accept": 0.9}
        return {"search": not plain, "low_rank": True}

    def starts(self, records: Records) -> dict[str, np.ndarray]:
        """Lasting levels that split the steps in many ways. Random starts miss a peak where one level is rare."""
        rate = self.priors.get("rate")
        # A bounded prior puts its variable on another scale.
        if rate is None or rate.lower > 0 or rate.upper < np.inf or rate.form != rate.distribution:
            return {}
        log_rates = np.log(self.design(records).split_rates(len(self.level_names)))
        rises = np.log(np.maximum(np.diff(log_rates), _LEAST_RISE))
        starts = {"rate_chain__": np.hstack([log_rates[:, :1], rises])}
        if self.priors["p_stay"].form == "Beta":
            starts["p_stay_logodds__"] = np.full(
                (len(rises), *[len(self.states)] * self.moves_freely), _LASTING
            )
        return starts

    def draw_prior(self, records: Records, draws: int, seed: Seed = None) -> Parameters:
        return priors.draw_prior(self, draws, generator(seed))

    def replicate(self, parameters: Parameters, records: Records, seed: Seed = None) -> Records:
        first = {name: values[:1] for name, values in parameters.items()}
        return records.with_catches(self.design(records).replicate(first, generator(seed))[0])

    def without_hidden_state(self) -> Self:
        return dataclasses.replace(self, hidden=False)

    def log_forecast(self, parameters: Parameters, records: Records) -> Floats:
        design = self.design(records)
        return design.tracked(parameters).log_predictive[:, design.seen]

    def draw_forecast(self, parameters: Parameters, records: Records, seed: Seed = None) -> Floats:
        return self.design(records).draw_forecast(parameters, generator(seed))

    def mean_forecast(self, parameters: Parameters, records: Records) -> Floats:
        return self.design(records).mean_forecast(parameters)

    def hidden_path(self, fit: Fit) -> pd.DataFrame:
        """The chance of each hidden state (columns) given all the records, by trip, step and any date (index)."""
        table = fit.records.table
        tracked = self.design(fit.records).tracked(
            fit.parameters(affordable_draws(fit.records, 100)), smooth=True
        )
        steps = table.loc[_gaps(table) != 0, [name for name in ("trip", "step", "date") if name in table]]
        columns = pd.Index(self.states, name=self.state_dim)
        return pd.DataFrame(tracked.smoothed.mean(axis=0), pd.MultiIndex.from_frame(steps), columns)


def _gaps(table: pd.DataFrame) -> Ints:
    """The steps between each row and the one before, or `NEW_TRIP`."""
    new_trip = np.diff(table["trip"].cat.codes.to_numpy(), prepend=-1) != 0
    return np.where(new_trip, NEW_TRIP, np.diff(table["step"].to_numpy(), prepend=0))
