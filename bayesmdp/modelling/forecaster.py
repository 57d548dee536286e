"""The part of a family that forecasts each record from those before it."""

import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.seeds import Seed
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.part import Part
from bayesmdp.records.records import Records


class Forecaster(Part):
    """One-step-ahead forecasts, for checks, for ranking models and for ArviZ.

    The hooks also take other records than the fitted ones, such as the first part of each trip.
    """

    # The name of what is forecast: a column of `observed`, and a variable in ArviZ's groups.
    observed_name: str = "catch"
    # Whether the general checks of blanks, spread and streaks suit it.
    has_usual_checks: bool = True

    def observed(self, records: Records) -> pd.DataFrame:
        """The rows that are forecast, in order, with `trip`, `step`, `site` and what was observed."""
        return records.usable

    def log_forecast(self, parameters: Parameters, records: Records) -> Floats:
        """`[draw, step]`: the log-probability of each distinct trip and step, given the trip's earlier steps."""
        raise NotImplementedError

    def draw_forecast(self, parameters: Parameters, records: Records, seed: Seed = None) -> Floats:
        """`[draw, row]`: values drawn for each row, given what was really observed in earlier steps."""
        raise NotImplementedError

    def mean_forecast(self, parameters: Parameters, records: Records) -> Floats:
        """`[draw, row]`: the expectation of `draw_forecast`."""
        raise NotImplementedError

    def remedy(self, fit: Fit, check: str) -> str:
        """A sentence on what is left to try after the check of that name fails. Never what was done already."""
        return ""

    def hidden_path(self, fit: Fit) -> pd.DataFrame | None:
        """The hidden state through time, given all the records."""
        return None
