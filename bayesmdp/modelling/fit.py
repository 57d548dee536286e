"""A posterior, with the family and the records that it came from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bayesmdp
from bayesmdp.core.arrays import DEFAULT_PROB, Floats, interval
from bayesmdp.core.atomic import PathLike, atomic_path
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.draws import labelled_scalars, posterior_draws
from bayesmdp.core.errors import InputError
from bayesmdp.inference.posterior import Posterior
from bayesmdp.modelling.advisor import Advisor
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit_file import fit_bytes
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
        rivals: Those rivals. They are not saved, but ranked again from `asked` when needed.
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
    rivals: Any = None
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
        """The posterior as plain arrays.

        Args:
            draws: The most draws to take, evenly spaced. By default all.

        Returns:
            Arrays by name, whose first axis is the draw.
        """
        return posterior_draws(self.idata, draws)

    def scalars(self, parameters: Parameters | None = None) -> dict[str, Floats]:
        """The reported parameters one number at a time, under names like `rate[low]`."""
        parameters = self.parameters() if parameters is None else parameters
        return labelled_scalars(
            self.idata, {k: v for k, v in parameters.items() if k not in self.family.latent}
        )

    def summary(self, prob: float = DEFAULT_PROB) -> pd.DataFrame:
        """The estimates.

        Args:
            prob: The share of the draws inside each interval.

        Returns:
            A row for each parameter: `mean`, `median`, `lower`, `upper`, `ess` and `r_hat`.
        """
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
        """The costs, discount and horizon as they will be used.

        Args:
            settings: Any field of the family's `Decision`, in place of the fit's own or the default.

        Returns:
            A decision in which nothing is left open.
        """
        return self.task.decision_for(
            self, self.task.decision_type.from_settings({**self.settings, **settings})
        )

    def ensemble(self, draws: int | None = None, **settings: Any) -> Ensemble:
        """A decision problem for each draw.

        Args:
            draws: How many, evenly spaced. By default 1,000, or fewer where the problems are large.
            settings: As for `decision`, such as `switch_cost=0.25` or `date="2020-04-01", horizon=200`.

        Returns:
            The ensemble, for `solve` and `compare`. It has stages if the problems change through time.
        """
        decision = self.decision(**settings)
        parameters = self.parameters(self.task.draws_for(self, decision) if draws is None else draws)
        return self.task.ensemble(self, parameters, decision)

    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Records:
        """New records, under the headers of the fitted file or else under the usual ones."""
        try:
            return self.family.read(source, self.records.named_columns | dict(columns or {}), **reading)
        except InputError as error:
            with suppress(InputError):
                return self.family.read(source, columns, **reading)
            raise error

    def check(self, name: str) -> Check:
        """One of the checks that `analyze` ran.

        Args:
            name: Such as "streaks" or "hidden state".

        Returns:
            Whether it `passed`, with its `verdict` and `table`.
        """
        for check in self.checks:
            if check.name == name:
                return check
        raise InputError(f"This fit has no check {name!r}. Run `bm.check(fit)` to check it.")

    def policy(self, subject: str | None = None, *, condition: str | None = None) -> Policy:
        """For a fit of `Choices`: the fitted behaviour, with its uncertainty.

        Args:
            subject: Whose. By default the group's.
            condition: In which condition, if the records have several.

        Returns:
            A policy for `compare` and `simulate`.
        """
        return self.task.behaviour(self, subject, condition)

    def named_policy(self, policy: Policy | str, decision: Decision) -> Policy:
        """The policy that a text such as `"Threshold(0.3)"` names. A policy stands for itself."""
        return self.task.rule(policy, self, decision) if isinstance(policy, str) else policy

    def advisor(self, policy: Policy | str | None = None, **settings: Any) -> Advisor:
        """Start a trip, on which to follow new records as they come.

        Args:
            policy: What to follow, or a rule's text. By default what `analyze` recommends.
            settings: As for `decision`.

        Returns:
            An advisor, with `advice`, `update` and `read`.
        """
        decision = self.decision(**settings)
        # Advice lies above this layer, and is reached as users reach it.
        policy = bayesmdp.recommend(self, **settings).recommendation.rule if policy is None else policy
        return self.task.advisor(self, self.named_policy(policy, decision), decision)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, which `load_fit` and plain ArviZ both open.

        Args:
            path: Where. An earlier file is replaced only once the new one is whole.
        """
        content = self.to_bytes()
        with atomic_path(path) as scratch:
            scratch.write_bytes(content)

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        tree = self.idata.copy()
        tree["records"] = self.records.to_dataset()
        settings = {
            "family": self.family.name,
            **_as_json(self.family),
            "asked": self.asked and _as_json(self.asked),
            "seed": self.seed,
            "diagnosis": self.diagnosis,
            "peaks": self.peaks,
            "checks": [check.to_json() for check in self.checks],
            "decision": self.settings,
        }
        return fit_bytes(tree, settings)

    @property
    def heading(self) -> str:
        fitted = f", fitted to {counted(self.records.rows, 'row')}" if self.records.rows else ""
        title = self.family.title
        return f"{title[0].upper()}{title[1:]}{fitted}: {counted(self.n_draws, 'draw')}, with 90% intervals."

    def _blocks(self) -> Sequence[Block]:
        return [self.heading, *self.family.narrator.choices(self.records), self.summary()]


def _as_json(family: Any) -> dict[str, Any]:
    return {
        "options": family.options(),
        "priors": {name: repr(prior) for name, prior in family.priors.items()},
    }
