"""A posterior, with the family and the records that it came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import DEFAULT_PROB, Floats, interval
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import whole_number
from bayesmdp.families.checks.check import Check
from bayesmdp.families.family import Family, Parameters

if TYPE_CHECKING:
    import xarray as xr

    from bayesmdp.families.advice import Advisor
    from bayesmdp.inference.sampling import Posterior
    from bayesmdp.policies.policy import Policy
    from bayesmdp.problems import Ensemble
    from bayesmdp.records.records import Records


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed):
    """Posterior draws that met the sampler's limits.

    Attributes:
        family: The model, with every option and prior as it was used.
        records: What it was fitted to.
        idata: The draws, for any ArviZ function.
        diagnosis: The sampler's settings, divergences, R-hat and effective draws.
        peaks: Each peak of the posterior, with its weight. Most posteriors have one.
        seed: The seed that repeats the fit.
        checks: The model checks, once `analyze` has run them.
    """

    family: Family
    records: Records
    idata: xr.DataTree
    diagnosis: Mapping[str, Any]
    peaks: Sequence[Mapping[str, Any]]
    seed: int
    checks: tuple[Check, ...] = ()

    @classmethod
    def from_posterior(cls, posterior: Posterior, family: Family, records: Records, seed: int) -> Fit:
        return cls(family, records, posterior.idata, posterior.diagnosis, posterior.peaks, seed)

    @property
    def n_draws(self) -> int:
        return self.idata["posterior"].sizes["chain"] * self.idata["posterior"].sizes["draw"]

    def parameters(self, draws: int | None = None) -> Parameters:
        """Arrays by name, whose first axis is the draw: all draws, or at most `draws` evenly spaced ones."""
        count = self.n_draws if draws is None else min(whole_number("draws", draws), self.n_draws)
        picked = np.arange(count) * self.n_draws // count
        variables = self.idata["posterior"].data_vars.items()
        return {str(name): v.values.reshape(self.n_draws, *v.shape[2:])[picked] for name, v in variables}

    def scalars(self, parameters: Parameters | None = None) -> dict[str, Floats]:
        """The reported parameters one number at a time, under names like `rate[low]`."""
        parameters = self.parameters() if parameters is None else parameters
        scalars = {}
        for name, variable in self.idata["posterior"].data_vars.items():
            if name in parameters and name not in self.family.latent:
                columns = parameters[str(name)].reshape(len(parameters[str(name)]), -1).T
                labels = product(*(variable[dim].values for dim in variable.dims[2:]))
                for label, column in zip(labels, columns, strict=True):
                    scalars[f"{name}[{', '.join(map(str, label))}]" if label else str(name)] = column
        return scalars

    def summary(self, prob: float = DEFAULT_PROB) -> pd.DataFrame:
        """A row for each parameter: mean, median, lower, upper, ess and r_hat."""
        rows = {}
        for name, draws in self.scalars().items():
            lower, upper = interval(draws, prob)
            mixing = self.diagnosis["variables"].get(name, {})
            rows[name] = [
                draws.mean(),
                np.median(draws),
                lower,
                upper,
                mixing.get("ess"),
                mixing.get("r_hat"),
            ]
        columns = ["mean", "median", "lower", "upper", "ess", "r_hat"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=float)

    def ensemble(self, draws: int | None = None, **decision: Any) -> Ensemble:
        """A problem for each of `draws` evenly spaced draws. `decision` takes costs and the discount."""
        parameters = self.parameters(self.family.ensemble_draws if draws is None else draws)
        return self.family.problems(
            parameters, self.records, self.family.decision_type.from_settings(decision)
        )

    def advisor(self, policy: Policy | None = None, **decision: Any) -> Advisor:
        """What follows new records cast by cast. By default it acts by the plan for the posterior."""
        from bayesmdp.planning.solve import solve

        settings = self.family.decision_type.from_settings(decision)
        if policy is None:
            policy = solve(
                self.ensemble(**decision), horizon=settings.planning_horizon, seed=self.seed
            ).policy
        return self.family.advisor(self, policy, settings)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, which `load_fit` and plain ArviZ both open."""
        from bayesmdp.families.fit_file import save_fit

        save_fit(self, path)

    def _blocks(self) -> Sequence[Block]:
        heading = (
            f"The {self.family.name} model, fitted to {counted(self.records.rows, 'row')}: "
            f"{counted(self.n_draws, 'draw')}, with 90% intervals."
        )
        return [heading, *self.family.choices(self.records), self.summary()]
