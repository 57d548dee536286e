"""A user's own PyMC model, or a posterior from anywhere, in the place of a family."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.forecaster import Forecaster
from bayesmdp.modelling.predictive import prior_draws
from bayesmdp.records.records import Records

HIDDEN_PATH = "hidden_path"


class ObservedValues(Records):
    """`table` has the `variable` and `value` of every observation."""

    @classmethod
    def of(cls, observed: Mapping[str, Any]) -> Self:
        arrays = {str(name): np.ravel(values) for name, values in observed.items()}
        arrays = {name: values for name, values in arrays.items() if values.dtype.kind in "biuf"}
        codes = np.repeat(np.arange(len(arrays)), [len(values) for values in arrays.values()])
        names = pd.Categorical.from_codes(codes, pd.Index(list(arrays), dtype=str))
        values = np.concatenate([np.empty(0), *arrays.values()])
        return cls(pd.DataFrame({"variable": names, "value": values}), "Your model")

    def summary(self) -> dict[str, Any]:
        return {"rows": self.rows, "variables": self.table["variable"].cat.categories.tolist()}

    def _cautions(self) -> list[str]:
        return []

    def _blocks(self) -> Sequence[Block]:
        if not self.rows:
            return ["The posterior came without its observations."]
        values = self.table.groupby("variable")["value"].agg(["count", "mean", "min", "max"])
        return [f"The model observes {counted(self.rows, 'value')}.", values.rename_axis(None)]


class _HiddenMarkovForecaster(Forecaster):
    """The model holds its own records, so those that the hooks are given go unused."""

    def __init__(self, family: OwnModel) -> None:
        # The family's `hidden_path` reads what this one has worked out, and so must not stand in for it.
        self.family, self.observed_name = family, family.chain_names[0]

    def _forecasts(self, parameters: Parameters, seed: Seed = None) -> Any:
        from bayesmdp.inference.forecasts import hidden_forecasts

        return hidden_forecasts(self.family.source, parameters, self.observed_name, seed=seed)

    def observed(self, records: Records) -> pd.DataFrame:
        rows = self._forecasts(self.family.some_draw).observed
        streams = rows["stream"].astype(str) + " " + rows["site"].astype(str)
        return rows[["trip", "step"]].assign(**{"site": streams, self.observed_name: rows["value"]})

    def log_forecast(self, parameters: Parameters, records: Records) -> Floats:
        return self._forecasts(parameters).log_forecast

    def draw_forecast(self, parameters: Parameters, records: Records, seed: Seed = None) -> Floats:
        return self._forecasts(parameters, seed).drawn

    def mean_forecast(self, parameters: Parameters, records: Records) -> Floats:
        return self._forecasts(parameters).mean

    def hidden_path(self, fit: Fit) -> pd.DataFrame:
        return self._forecasts(fit.parameters(100)).hidden_path


@dataclass(frozen=True, kw_only=True, repr=False)
class OwnModel(Family):
    """What `bm.fit` puts in `Fit.family`.

    Attributes:
        latent: Variables with too many values for the table of estimates.
        has_path: Whether the fit holds a hidden path.
        source: The `pm.Model`. It is not saved.
        some_draw: Any one draw of it.
    """

    name, title, records_type = "own", "your model", ObservedValues

    latent: Sequence[str] = ()  # type: ignore[assignment,misc]
    has_path: bool = False
    source: Any = field(default=None, compare=False)
    some_draw: Any = field(default=None, compare=False)

    def options(self) -> dict[str, Any]:
        return {"latent": list(self.latent), "has_path": self.has_path}

    @cached_property
    def chain_names(self) -> list[str]:
        if self.source is None:
            return []
        from bayesmdp.inference.forecasts import hidden_markov_names

        return hidden_markov_names(self.source)

    @property
    def forecaster(self) -> Forecaster | None:
        return _HiddenMarkovForecaster(self) if self.chain_names else None

    @property
    def figures(self) -> dict[str, str]:
        return (
            {"The chance of each hidden state, given all the records.": "plot_hidden_state"}
            if self.has_path
            else {}
        )

    @property
    def has_proper_prior(self) -> bool:
        """Whether the prior is at hand, and can be drawn from."""
        try:
            return self.source is not None and bool(prior_draws(self.source, 1, 0))
        except NotImplementedError:
            return False

    def hidden_path(self, fit: Fit) -> pd.DataFrame | None:
        """The chance of each hidden state (columns) by trip and step. It is kept with the fit."""
        if not self.has_path:
            return None
        kept = fit.idata[HIDDEN_PATH]
        index = pd.MultiIndex.from_arrays(
            [kept["trip"].to_numpy(), kept["step"].to_numpy()], names=["trip", "step"]
        )
        return pd.DataFrame(kept["chance"].to_numpy(), index, kept["state"].to_numpy())

    def draw_prior(self, records: Records, draws: int, seed: Seed = None) -> Parameters:
        return prior_draws(self.source, draws, seed)

    def model(self, records: Any = None) -> Any:
        return self.source

    def default_priors(self, *_: Any) -> Any:
        raise InputError("Your model holds its own records and priors. To fit it again, call bm.fit(model).")

    model_data = build = default_priors  # type: ignore[assignment]
