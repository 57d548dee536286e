"""A posterior, with the family and the records that it came from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesmdp.core.arrays import DEFAULT_PROB, Floats, interval
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.draws import labelled_scalars, posterior_draws
from bayesmdp.core.errors import InputError
from bayesmdp.inference.posterior import Posterior
from bayesmdp.modelling.advisor import Advisor
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.decision import Decision
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble
from bayesmdp.records.records import Records

# Values by name. Each array's first axis is the draw.
type Parameters = Mapping[str, Floats]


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
        settings: The costs and horizon that `analyze` was given, which later decisions keep unless told otherwise.
        asked: The family as `analyze` was given it, if `family` was then chosen among its rivals.
        own_task: The task for a user's own `problem=`, in place of the family's. It is not saved.
    """

    family: Any  # A `Family`, which lies above this module since it makes fits.
    records: Records
    idata: xr.DataTree
    diagnosis: Mapping[str, Any]
    peaks: Sequence[Mapping[str, Any]]
    seed: int
    checks: tuple[Check, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    asked: Any = None
    own_task: Any = None

    @classmethod
    def from_posterior(cls, posterior: Posterior, family: Any, records: Records, seed: int) -> Fit:
        return cls(family, records, posterior.idata, posterior.diagnosis, posterior.peaks, seed)

    @property
    def task(self) -> Any:
        return self.own_task or self.family.task

    @property
    def n_draws(self) -> int:
        return self.idata["posterior"].sizes["chain"] * self.idata["posterior"].sizes["draw"]

    def parameters(self, draws: int | None = None) -> Parameters:
        """Arrays by name, whose first axis is the draw: all draws, or at most `draws` evenly spaced ones."""
        return posterior_draws(self.idata, draws)

    def scalars(self, parameters: Parameters | None = None) -> dict[str, Floats]:
        """The reported parameters one number at a time, under names like `rate[low]`."""
        parameters = self.parameters() if parameters is None else parameters
        return labelled_scalars(
            self.idata, {k: v for k, v in parameters.items() if k not in self.family.latent}
        )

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

    def decision(self, **settings: Any) -> Decision:
        """The family's costs, discount and horizon, with `settings` in place of their defaults."""
        decision = self.task.decision_type.from_settings({**self.settings, **settings})
        return self.task.settled_decision(decision, self.records)

    def ensemble(self, draws: int | None = None, **settings: Any) -> Ensemble:
        """A problem for each of `draws` evenly spaced draws. `settings` are the costs and the discount."""
        parameters = self.parameters(self.task.ensemble_draws if draws is None else draws)
        return self.task.ensemble(self, parameters, self.decision(**settings))

    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Records:
        """New records, under the headers of the fitted file or else under the usual ones."""
        fitted = self.records.reading.get("columns", {})
        own = {role: header for role, header in fitted.items() if header.lower() != role}
        try:
            return self.family.read(source, own | dict(columns or {}), **reading)
        except InputError as error:
            with suppress(InputError):
                return self.family.read(source, columns, **reading)
            raise error

    def check(self, name: str) -> Check:
        """The check of that name, once `analyze` has run it."""
        for check in self.checks:
            if check.name == name:
                return check
        raise InputError(f"This fit has no check {name!r}. Run `bm.check(fit)` to check it.")

    def policy(self, subject: str | None = None, *, condition: str | None = None) -> Policy:
        """For a fit of `Choices`: what the group or one subject does, as a policy that `compare` can score."""
        return self.task.behaviour(self, subject, condition)

    def named_policy(self, policy: Policy | str, decision: Decision) -> Policy:
        """The policy that a text such as `"Threshold(0.3)"` names. A policy stands for itself."""
        return self.task.rule(policy, self, decision) if isinstance(policy, str) else policy

    def advisor(self, policy: Policy | str | None = None, **settings: Any) -> Advisor:
        """What follows new records cast by cast. By default it acts by the policy that `analyze` recommends."""
        from bayesmdp.advice.recommendation import recommend
        from bayesmdp.checks.suite import check

        decision = self.decision(**settings)
        if policy is None:
            checked = self if self.checks else replace(self, checks=check(self, seed=self.seed))
            policy = recommend(checked, decision, seed=self.seed).policy
        return self.task.advisor(self, self.named_policy(policy, decision), decision)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, which `load_fit` and plain ArviZ both open."""
        from bayesmdp.modelling.fit_file import save_fit

        save_fit(self, path)

    @property
    def heading(self) -> str:
        return (
            f"The {self.family.name} model, fitted to {counted(self.records.rows, 'row')}: "
            f"{counted(self.n_draws, 'draw')}, with 90% intervals."
        )

    def _blocks(self) -> Sequence[Block]:
        return [self.heading, *self.family.narrator.choices(self.records), self.summary()]
